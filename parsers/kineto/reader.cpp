#include "parsers/kineto/reader.h"

#include <algorithm>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "core/cores.h"
#include "core/text.h"
#include "parsers/input/input_stream.h"
#include "parsers/kineto/json_repair.h"
#include "parsers/kineto/splitter.h"

namespace kprof {
namespace {

constexpr unsigned most_threads = 8;

/// The place after the last comma that stands before an event, or the end if there is none.
std::size_t guess_cut(std::string_view text) {
  for (std::string_view before = text; true;) {
    const std::size_t brace = before.rfind('{');
    if (brace == std::string_view::npos) return text.size();
    before = trim_back(before.substr(0, brace));
    if (before.ends_with(',') && starts_event(text.substr(brace))) return before.size();
  }
}

/// A piece of the file that probably holds only whole events. Each thread reuses one, to keep its memory.
struct Chunk {
  std::string buffer;  // room for a bracket, the text, and room for the parser's padding
  std::size_t size = 0;
  std::size_t turn = 0;

  std::string_view text() const { return std::string_view(buffer).substr(1, size); }

  /// Parses the text as a run of events, each followed by a comma. Null if it is anything else.
  const EventBatch* parse_as_events(EventParser& parser) {
    if (!text().ends_with(',')) return nullptr;
    buffer.front() = '[';
    buffer[size] = ']';
    const EventBatch* batch = parser.parse(std::string_view(buffer).substr(0, size + 1));
    buffer[size] = ',';
    return batch;
  }
};

/// Threads take turns to read a chunk, parse their chunks at the same time on the guess that each holds whole
/// events, and hand them to the splitter in the file's order.
class ParallelReader {
 public:
  ParallelReader(ByteSource& source, std::size_t chunk_size, Splitter& splitter)
      : source_(source), chunk_size_(chunk_size), splitter_(splitter) {}

  void run(unsigned thread_count) {
    std::vector<std::jthread> helpers;
    for (unsigned i = 1; i < thread_count; ++i) helpers.emplace_back([this] { work(); });
    work();
    helpers.clear();  // which joins them
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  void work() try {
    Chunk chunk;
    EventParser parser;
    while (read(chunk)) {
      const EventBatch* batch = chunk.parse_as_events(parser);
      std::unique_lock lock(import_mutex_);
      turn_changed_.wait(lock, [&] { return chunks_imported_ == chunk.turn || failure_; });
      if (failure_) return;
      splitter_.feed(chunk.text(), batch);
      ++chunks_imported_;
      turn_changed_.notify_all();
    }
  } catch (...) {
    const std::scoped_lock lock(import_mutex_);
    if (!failure_) failure_ = std::current_exception();
    turn_changed_.notify_all();
  }

  /// Cuts the file where events seem to meet, without reading what lies between the cuts. False at its end.
  bool read(Chunk& chunk) {
    const std::scoped_lock lock(read_mutex_);
    const std::size_t carried = remainder_.size();
    const std::size_t needed = 1 + carried + chunk_size_ + EventParser::padding;
    if (chunk.buffer.size() < needed) chunk.buffer.resize(needed);
    char* const begin = chunk.buffer.data() + 1;
    std::ranges::copy(remainder_, begin);
    const std::string_view text(begin, carried + read_fully(source_, {begin + carried, chunk_size_}));
    if (text.empty()) return false;

    chunk.size = guess_cut(text);
    chunk.turn = chunks_read_++;
    remainder_ = text.substr(chunk.size);
    std::fill_n(begin + chunk.size, EventParser::padding, ' ');
    return true;
  }

  std::mutex read_mutex_;
  ByteSource& source_;
  std::size_t chunk_size_;
  std::string remainder_;
  std::size_t chunks_read_ = 0;

  std::mutex import_mutex_;
  std::condition_variable turn_changed_;
  Splitter& splitter_;
  std::size_t chunks_imported_ = 0;
  std::exception_ptr failure_;
};

}  // namespace

std::vector<Trace> read_kineto(ByteSource& source, const KinetoReadOptions& options) {
  TraceBuilder builder("PyTorch profiler");
  KinetoImporter importer(builder);
  Splitter splitter(importer, builder.trace().diagnostics);
  ParallelReader(source, options.chunk_size, splitter)
      .run(std::min(options.threads > 0 ? options.threads : available_cores(), most_threads));
  splitter.finish(source.fault());
  return importer.finish();
}

}  // namespace kprof
