#include "parsers/kineto/reader.h"

#include <algorithm>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "core/cores.h"
#include "parsers/kineto/chunker.h"
#include "parsers/kineto/splitter.h"

namespace kprof {
namespace {

constexpr unsigned most_threads = 8;

/// Threads take turns to read a chunk, parse their chunks at the same time on the guess that each holds whole
/// events, and import them in the file's order. A guess stands only if the chunk parsed and the splitter is
/// between events; otherwise the splitter gets the chunk's text.
class ParallelReader {
 public:
  ParallelReader(Chunker& chunker, Splitter& splitter, KinetoImporter& importer)
      : chunker_(chunker), splitter_(splitter), importer_(importer) {}

  void run(unsigned thread_count) {
    {
      std::vector<std::jthread> helpers;
      for (unsigned i = 1; i < thread_count; ++i) helpers.emplace_back([this] { work(); });
      work();
    }
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  void work() try {
    Chunk chunk;
    EventParser parser;
    while (const std::optional<std::size_t> turn = read(chunk)) {
      const EventBatch* batch = chunk.parse_as_events(parser);
      std::unique_lock lock(import_mutex_);
      turn_changed_.wait(lock, [&] { return chunks_imported_ == *turn || failure_; });
      if (failure_) return;
      import_chunk(chunk, batch);
      ++chunks_imported_;
      turn_changed_.notify_all();
    }
  } catch (...) {
    const std::scoped_lock lock(import_mutex_);
    if (!failure_) failure_ = std::current_exception();
    turn_changed_.notify_all();
  }

  std::optional<std::size_t> read(Chunk& chunk) {
    const std::scoped_lock lock(read_mutex_);
    return chunker_.next(chunk) ? std::optional(chunks_read_++) : std::nullopt;
  }

  void import_chunk(const Chunk& chunk, const EventBatch* batch) {
    if (batch && splitter_.is_between_events()) {
      importer_.add_events(*batch);
      splitter_.skip(chunk.text().size());
    } else {
      splitter_.feed(chunk.text());
    }
  }

  std::mutex read_mutex_;
  Chunker& chunker_;
  std::size_t chunks_read_ = 0;

  std::mutex import_mutex_;
  std::condition_variable turn_changed_;
  Splitter& splitter_;
  KinetoImporter& importer_;
  std::size_t chunks_imported_ = 0;
  std::exception_ptr failure_;
};

}  // namespace

std::vector<Trace> read_kineto(ByteSource& source, const KinetoReadOptions& options) {
  TraceBuilder builder("PyTorch profiler");
  KinetoImporter importer(builder);
  Splitter splitter(importer, builder.trace().diagnostics);
  Chunker chunker(source, options.chunk_size);
  ParallelReader(chunker, splitter, importer)
      .run(std::min(options.threads > 0 ? options.threads : available_cores(), most_threads));
  splitter.finish(source.fault());
  return importer.finish();
}

}  // namespace kprof
