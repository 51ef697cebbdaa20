#pragma once

#include <memory>
#include <string_view>

#include "parsers/input/byte_source.h"

namespace kprof {

/// Wraps `source` in the decoder that its first bytes call for (gzip or zstd), or returns it as it is.
/// Damaged data ends the stream with a fault; what came before it is delivered. Reading throws
/// FileError past the limit of expansion.
std::unique_ptr<ByteSource> decompress(std::unique_ptr<ByteSource> source, std::string_view first_bytes);

}  // namespace kprof
