#include "load/loader.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <map>
#include <set>

#include "core/lists.h"
#include "core/short_paths.h"
#include "export/summary_file.h"
#include "load/input_archives.h"
#include "load/latest_run.h"

namespace kprof {
namespace {

struct Rank {
  std::int64_t process;
  std::string first_file;
  std::map<std::int64_t, std::string> files_by_step;
};
using SeenRanks = std::map<std::optional<std::int64_t>, Rank>;

/// Returns an earlier file with the same rank, or likewise without one, that is not of the same run. The
/// profiler may write a rank's steps to several files, but from one process, and never one step twice.
std::optional<std::string> add_to_rank(SeenRanks& ranks, const Digest::File& file) {
  if (file.windows.empty()) return std::nullopt;
  Rank& rank = ranks.try_emplace(file.rank, file.process, file.name).first->second;
  std::optional<std::string> rival;
  if (rank.process != file.process && rank.process != absent && file.process != absent)
    rival = rank.first_file;
  // Steps that kprof found by itself count from 0 in every file.
  if (file.provenance.first_step == absent && file.windows.front().step != absent) return rival;
  for (const Window& window : file.windows) {
    if (const auto other = rank.files_by_step.find(window.step); other != rank.files_by_step.end())
      rival = other->second;
  }
  for (const Window& window : file.windows) rank.files_by_step.try_emplace(window.step, file.name);
  return rival;
}

/// A file while it is read.
struct Turn {
  const Input& file;
  Reading reading;
  /// Waits for the earlier files. It comes before anything that they share is touched, and after it the file
  /// can no longer be skipped.
  std::function<void()> await;
};

/// Making one reads the files, in parallel, and keeps their warnings in order.
class FileBatch {
 public:
  using Read = std::function<void(FileBatch&, const Turn&)>;

  FileBatch(Loader& loader, const std::vector<Input>& files, const Filter& filter, const Read& read)
      : loader_(loader), files_(files), filter_(filter) {
    for (const Warning& warning : archive_warnings(files)) tell(warning);
    if (files.size() == 1) tell_warnings();  // they may be why it cannot be read
    const auto memory = transformed(files, [](const Input& file) { return memory_to_read(file.path); });
    in_parallel(memory, loader.limits, std::bind_front(&FileBatch::take_turn, this, std::cref(read)));
  }

  const std::vector<RunPart>& parts() const { return parts_; }

  /// Tells those that have not been told.
  void tell_warnings() {
    for (Warning& warning : std::exchange(warnings_, {})) {
      loader_.warn(warning);
      warning.message = without_folders(warning.message);
      loader_.warnings.push_back(std::move(warning));
    }
    if (skipped_ == files_.size())
      throw FileError("none of the {} files is a trace that can be read", files_.size());
  }

  void admit(const Input& input, Digest::File& file) {
    parts_.push_back({file.provenance, &input, file.name, file.rank, file.world_size, file.process});
    const bool is_repeated = file.diagnostics.count(Anomaly::repeated_rank) > 0;
    const std::optional<std::string> rival = add_to_rank(ranks_, file);
    if (rival && file.rank && !is_repeated)
      file.diagnostics.note(Anomaly::repeated_rank, fmt::format("rank {} is also in {}", *file.rank, *rival));
    for (const Warning& warning : file.diagnostics.warnings(file.name)) tell(warning);
    if (rival && rival != file.name && !file.rank && !std::exchange(has_told_of_no_rank_, true)) {
      tell({file.name, "no_rank", 1,
            fmt::format("neither it nor {} names a rank, so they may be two runs; they are added up",
                        *rival)});
    }
    if (files_.size() == 1) tell_warnings();  // before its rows, whose reader may not wait for the end
  }

 private:
  void take_turn(const Read& read, std::size_t index, unsigned threads, const AwaitTurn& await_turn) {
    const Input& file = files_[index];
    const bool is_one_of_many = files_.size() > 1;
    bool has_turn = false;
    const auto await = [&] {
      await_turn();
      has_turn = true;
    };
    const Turn turn{file,
                    {loader_.knowledge, loader_.limits.memory_bytes, threads,
                     is_one_of_many ? ReadProgress() : loader_.progress, filter_.needed_steps()},
                    await};
    try {
      naming_lack_of_memory(file.shown, is_one_of_many, [&] { read(*this, turn); });
    } catch (const UnreadableFile& error) {
      if (!is_one_of_many || has_turn) throw;
      await();
      Diagnostics skipped;
      skipped.note(Anomaly::skipped_file, error.cause);
      for (const Warning& warning : skipped.warnings(file.name)) tell(warning);
      ++skipped_;
    }
    if (is_one_of_many && loader_.progress) loader_.progress({index + 1, files_.size(), "files"});
  }

  /// Each rank of a merged file has the file's damage, which is told once.
  void tell(const Warning& warning) {
    if (told_.emplace(warning.file, warning.message).second) warnings_.push_back(warning);
  }

  Loader& loader_;
  const std::vector<Input>& files_;
  const Filter& filter_;
  std::vector<Warning> warnings_;
  std::set<std::pair<std::string, std::string>> told_;
  std::size_t skipped_ = 0;
  std::vector<RunPart> parts_;
  SeenRanks ranks_;
  bool has_told_of_no_rank_ = false;
};

/// A folder may hold several runs, which shows only once the files are read. So this reads all, and if some
/// are of an earlier run, forgets the result and reads the others again.
void read_one_run(Loader& loader, const std::vector<Input>& files, const Filter& filter,
                  const FileBatch::Read& read, const std::function<void()>& forget) {
  FileBatch all(loader, files, filter, read);
  const RunChoice choice = choose_latest_run(files, all.parts());
  if (choice.files.size() == files.size()) return all.tell_warnings();
  forget();
  FileBatch(loader, choice.files, filter, read).tell_warnings();
  for (const Warning& warning : choice.warnings) loader.warn(loader.warnings.emplace_back(warning));
}

bool is_summary(const Input& file) {
  return naming_errors(file, [&] { return is_summary_file(file.path); });
}

[[noreturn]] void refuse_summary(const Input& file, std::string_view why) {
  throw UsageError("{} is a summary, so {}; give the trace that it was made from", file.shown.string(), why);
}

Digest stored_digest(const Input& file, const Filter& filter, const Knowledge& knowledge) {
  if (filter.names_launches() || !filter.steps.empty() || !filter.devices.empty() || !filter.phases.empty())
    refuse_summary(file, "only --rank can filter it");
  if (!knowledge.step_range.empty()) refuse_summary(file, "its steps are fixed");
  if (knowledge.model || !knowledge.captures.empty()) refuse_summary(file, "its costs are fixed");
  if (knowledge.counters) refuse_summary(file, "it has no launches for --counters");
  Digest digest = naming_errors(file, [&] { return read_summary_file(file.path); });
  const auto passes = [&](const Digest::File& each) { return filter.allows_rank(each.rank); };
  if (std::ranges::any_of(digest.files, passes) && !std::ranges::all_of(digest.files, passes))
    refuse_summary(file, "--rank cannot part its several ranks");
  return digest;
}

/// One for each of the file's traces, or the stored one.
std::deque<Digest> digests_of(const Turn& turn, const Needs& needs) {
  std::deque<Digest> digests;
  if (is_summary(turn.file)) {
    digests.push_back(stored_digest(turn.file, needs.filter, turn.reading.knowledge));
    if (!digests.back().replays.has(needs.replay.changes))
      refuse_summary(turn.file, "it can tell only of the changes that it was exported with, by --change");
  } else {
    read_sources(turn.file, turn.reading,
                 {.needs = needs, .digested = [&](Digest& digest) { digests.push_back(std::move(digest)); }});
  }
  return digests;
}

/// Passes on the sources of a file, with their calls numbered on from the `calls` of earlier files.
void relay(const std::function<void(const Source&)>& use, std::int64_t& calls, FileBatch& batch,
           const Turn& turn) {
  if (is_summary(turn.file)) refuse_summary(turn.file, "it has no launches");
  const auto admit = [&](Digest& outline) {
    turn.await();
    batch.admit(turn.file, outline.files.front());
  };
  std::int64_t own_calls = 0;
  const auto add = [&](Source& source) {
    turn.await();
    own_calls = source.end_call_id;
    source.first_call_id += calls;
    use(source);
  };
  read_sources(turn.file, turn.reading, {.add = add, .digested = admit});
  calls += own_calls;
}

}  // namespace

Digest Loader::digest(const std::vector<Input>& files, const Needs& needs) {
  Digest whole(needs);
  const auto read = [&](FileBatch& batch, const Turn& turn) {
    std::deque<Digest> parts = digests_of(turn, needs);
    turn.await();
    for (Digest& part : parts) {
      for (Digest::File& file : part.files) batch.admit(turn.file, file);
      whole.merge(std::move(part));
    }
  };
  read_one_run(*this, files, needs.filter, read, [&] { whole = Digest(needs); });
  return whole;
}

void Loader::each_source(const std::vector<Input>& files, const Filter& filter,
                         const std::function<void(const Source&)>& use, const std::function<void()>& forget) {
  std::int64_t earlier_calls = 0;
  read_one_run(*this, files, filter, std::bind_front(relay, std::cref(use), std::ref(earlier_calls)), [&] {
    earlier_calls = 0;
    forget();
  });
}

void Loader::feed(const Input& file, const Filter& filter, const SourceSink& sink) const {
  std::ranges::for_each(archive_warnings({&file, 1}), warn);
  std::set<std::string> told;
  SourceSink with_warnings = sink;
  with_warnings.digested = [&](Digest& digest) {
    for (const Warning& warning : digest.files.front().diagnostics.warnings(name_of_input(file.shown))) {
      if (told.insert(warning.message).second) warn(warning);
    }
    sink.digested(digest);
  };
  const Reading reading{knowledge, limits.memory_bytes, limits.jobs, progress, filter.needed_steps()};
  naming_lack_of_memory(file.shown, false, [&] { read_sources(file, reading, with_warnings); });
}

}  // namespace kprof
