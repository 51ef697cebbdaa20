#include "parsers/kineto/chunker.h"

#include <algorithm>

#include "core/text.h"
#include "parsers/input/input_stream.h"
#include "parsers/kineto/json_repair.h"

namespace kprof {
namespace {

/// The place after the last comma that stands before an event, or the end if there is none.
std::size_t guess_cut(std::string_view text) {
  for (std::string_view before = text; true;) {
    const std::size_t brace = before.rfind('{');
    if (brace == std::string_view::npos) return text.size();
    before = trim_back(before.substr(0, brace));
    if (before.ends_with(',') && starts_event(text.substr(brace))) return before.size();
  }
}

}  // namespace

const EventBatch* Chunk::parse_as_events(EventParser& parser) {
  if (!text().ends_with(',')) return nullptr;
  buffer_.front() = '[';
  buffer_[size_] = ']';
  const EventBatch* batch = parser.parse(std::string_view(buffer_).substr(0, size_ + 1));
  buffer_[size_] = ',';
  return batch;
}

bool Chunker::next(Chunk& chunk) {
  const std::size_t carried = remainder_.size();
  const std::size_t needed = 1 + carried + chunk_size_ + EventParser::padding;
  if (chunk.buffer_.size() < needed) chunk.buffer_.resize(needed);
  char* const begin = chunk.buffer_.data() + 1;
  std::ranges::copy(remainder_, begin);
  const std::string_view text(begin, carried + read_fully(source_, {begin + carried, chunk_size_}));

  chunk.size_ = guess_cut(text);
  remainder_ = text.substr(chunk.size_);
  std::fill_n(begin + chunk.size_, EventParser::padding, ' ');
  return !text.empty();
}

}  // namespace kprof
