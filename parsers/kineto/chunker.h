#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "parsers/input/byte_source.h"
#include "parsers/kineto/event.h"

namespace kprof {

/// A piece of the file that probably holds only whole events. Reuse one to keep its memory.
class Chunk {
 public:
  std::string_view text() const { return std::string_view(buffer_).substr(1, size_); }

  /// Parses the text as a run of events, each followed by a comma. Null if it is anything else.
  const EventBatch* parse_as_events(EventParser& parser);

 private:
  friend class Chunker;
  std::string buffer_;  // room for a bracket, the text, and room for the parser's padding
  std::size_t size_ = 0;
};

/// Cuts a file into chunks where events seem to meet, without reading what lies between the cuts.
class Chunker {
 public:
  Chunker(ByteSource& source, std::size_t chunk_size) : source_(source), chunk_size_(chunk_size) {}

  /// Says whether there was anything left.
  bool next(Chunk& chunk);

 private:
  ByteSource& source_;
  std::size_t chunk_size_;
  std::string remainder_;
};

}  // namespace kprof
