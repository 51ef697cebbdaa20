#pragma once

#include <archive.h>

#include <array>

// The parts of libarchive that kprof uses. The build tries whether the static library links with just these.

// The zip reader calls its ciphers through these two tables, and only once it has a password, which kprof
// never gives. Empty ones keep OpenSSL and Nettle out of a static link. A shared libarchive hides its own.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {
[[gnu::used]] inline std::array<void*, 16> __archive_cryptor{};
[[gnu::used]] inline std::array<void*, 16> __archive_hmac{};
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace kprof {

inline void support_tar_and_zip(archive* reader) {
  archive_read_support_format_tar(reader);
  archive_read_support_format_zip(reader);
}

inline void support_xz_and_bzip2(archive* reader) {
  archive_read_support_filter_xz(reader);
  archive_read_support_filter_bzip2(reader);
  archive_read_support_format_empty(reader);
  archive_read_support_format_raw(reader);
}

}  // namespace kprof
