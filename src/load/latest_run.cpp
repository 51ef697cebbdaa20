#include "load/latest_run.h"

#include <fmt/core.h>
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <map>
#include <span>
#include <tuple>

#include "core/error.h"
#include "core/lists.h"
#include "load/file_kinds.h"
#include "parsers/rocm/run_files.h"

namespace kprof {
namespace {

using Part = const RunPart*;
using Parts = std::vector<Part>;

constexpr Nanoseconds least_restart = 500'000'000;         // from the end of one run to the work of the next
constexpr Nanoseconds most_clock_error = 600'000'000'000;  // between hosts

Total start_of(Part part) { return part->start.value_or(0); }
bool has_steps(Part part) { return part->first_step != absent; }

bool are_of_one_command(Part a, Part b) { return a->command_start && a->command_start == b->command_start; }

bool share_a_step(Part a, Part b) {
  return has_steps(a) && has_steps(b) && a->first_step <= b->last_step && b->first_step <= a->last_step;
}

/// Was it over before `later` began? Traces without a rank that use different GPUs are likely those of one
/// job, whose profilers and clocks need not agree.
bool ended_before(Part part, Part later) {
  if (!part->end || !later->start) return false;
  if (part->command_start && later->command_start) return *part->end < *later->start;
  const bool may_be_peers = !part->rank && !later->rank && part->device != later->device;
  return Total{*later->start} - *part->end > (may_be_peers ? most_clock_error : least_restart);
}

/// A profiler may write a process's steps to several files, and a command may start several programs.
bool leads_to(Part part, Part later) {
  if (has_steps(part) && has_steps(later) && part->last_step >= later->first_step) return false;
  if (part->command_start || later->command_start) return are_of_one_command(part, later);
  return part->process == later->process;
}

[[noreturn]] void refuse(Part a, Part b) {
  throw UsageError("{} and {} are of two runs, and neither is the later one; name the files of one run",
                   a->input->name, b->input->name);
}

auto grouped(const Parts& parts, auto key) {
  std::map<decltype(key(Part())), Parts> groups;
  for (const Part part : parts) groups[key(part)].push_back(part);
  return groups;
}

Part latest_of(const Parts& parts) { return std::ranges::max(parts, {}, start_of); }

/// How far it began from the nearest of the others.
Total distance(Part part, const Parts& others) {
  const auto gap = [&](Part other) {
    return std::max(start_of(part) - start_of(other), start_of(other) - start_of(part));
  };
  return gap(std::ranges::min(others, {}, gap));
}

class Chooser {
 public:
  explicit Chooser(const std::vector<RunPart>& parts) : parts_(parts) {
    drop_copies();
    keep_one_world_size();
    keep_one_run_of_each_rank();
    drop_old_recordings();
    for (const auto& [argument, of_path] :
         grouped(kept(false), [](Part part) { return part->input->argument; }))
      keep_latest_run(of_path);
    weigh_against_ranks();
  }

  /// Each with a file that stands in its place.
  std::map<const Input*, const Input*> copies;
  std::map<const Input*, const Input*> earlier;

  bool keeps(const Input* file) const { return !copies.contains(file) && !earlier.contains(file); }

 private:
  bool is_kept(Part part) const { return keeps(part->input); }

  Parts kept(bool with_rank) const {
    Parts found;
    for (const RunPart& part : parts_) {
      if (is_kept(&part) && part.rank.has_value() == with_rank) found.push_back(&part);
    }
    return found;
  }

  void drop(Part part, Part later) {
    if (part->input != later->input) earlier.try_emplace(part->input, later->input);
  }

  /// A trace goes before its export, and a summary of one rank before that of the job. Plain copies without a
  /// rank stay if each was named. Of rocprofv3's formats, the CSV holds the least.
  void drop_copies() {
    std::map<const Input*, std::pair<FileKind, int>> merits;
    for (const RunPart& part : parts_) {
      const auto [entry, is_new] = merits.try_emplace(part.input);
      if (is_new) entry->second.first = kind_of_file(part.input->path);
      ++entry->second.second;
    }
    Parts all = kept(true);
    append(all, kept(false));
    std::ranges::stable_sort(all, {}, [&](Part part) {
      return std::pair(merits[part->input], is_kernel_trace_csv(part->input->path));
    });
    const auto identity = [](Part p) {
      return std::tuple(p->rank, p->process, p->start, p->launches, p->duration, p->first_step, p->device,
                        p->launches == 0 ? p->name : "");
    };
    std::map<decltype(identity(Part())), Part> originals;
    for (const Part part : all) {
      if (!is_kept(part)) continue;
      const Input* first = originals.try_emplace(identity(part), part).first->second->input;
      const FileKind kind = merits[part->input].first;
      const bool is_export = kind == FileKind::database || kind == FileKind::summary;
      const bool came_along =
          first->argument == part->input->argument || are_named_as_one_run(first->path, part->input->path);
      if (first != part->input && (part->rank || is_export || came_along)) copies.emplace(part->input, first);
    }
  }

  /// A job writes over the files of its own ranks. So of two jobs that have no rank in common, the later one
  /// has the lower ranks, whatever the clocks of their hosts say.
  static Part anchor_among(const Parts& parts) {
    const auto is_recording = [](Part part) { return part->command_start.has_value(); };
    std::map<std::int64_t, std::int64_t> sizes;
    for (const Part part : parts) {
      if (sizes.try_emplace(*part->rank, part->world_size).first->second != part->world_size)
        return latest_of(parts);
    }
    return std::ranges::all_of(parts, is_recording) ? latest_of(parts)
                                                    : std::ranges::min(parts, {}, &RunPart::rank);
  }

  void keep_one_world_size() {
    const Parts sized = filtered(kept(true), [](Part part) { return part->world_size > 0; });
    if (sized.empty()) return;
    const Part anchor = anchor_among(sized);
    for (const Part part : sized) {
      if (part->world_size == anchor->world_size || part->input == anchor->input) continue;
      if (are_of_one_command(part, anchor) && !ended_before(part, anchor)) continue;
      if (part->rank == anchor->rank && !ended_before(part, anchor)) refuse(part, anchor);
      drop(part, anchor);
    }
  }

  /// Goes back in time from the latest, for as long as the files ran together or one leads to another.
  void keep_latest_run(Parts parts) {
    std::ranges::stable_sort(parts, std::greater(), start_of);
    Parts run{parts.front()};
    for (const Part part : std::span(parts).subspan(1)) {
      const auto is_linked = [&](Part later) { return !ended_before(part, later) || leads_to(part, later); };
      const auto repeats = [&](Part later) {
        return part->process == later->process && ended_before(part, later) && share_a_step(part, later);
      };
      if (std::ranges::any_of(run, is_linked) && std::ranges::none_of(run, repeats)) {
        run.push_back(part);
      } else {
        drop(part, run.front());
      }
    }
  }

  void refuse_rivals(const Parts& of_rank) const {
    for (const Part a : of_rank) {
      for (const Part b : of_rank) {
        if (a->input < b->input && is_kept(a) && is_kept(b) && share_a_step(a, b) &&
            !are_of_one_command(a, b))
          refuse(a, b);
      }
    }
  }

  /// A rank that is there only once goes with the run that is nearer in time.
  void keep_one_run_of_each_rank() {
    Parts old;
    Parts recent;
    Parts alone;
    for (const auto& [rank, of_rank] : grouped(kept(true), [](Part part) { return part->rank; })) {
      keep_latest_run(of_rank);
      refuse_rivals(of_rank);
      const bool is_one_run = std::ranges::all_of(of_rank, [&](Part part) { return is_kept(part); });
      for (const Part part : of_rank) {
        Parts& with_rival = is_kept(part) ? recent : old;
        (is_one_run ? alone : with_rival).push_back(part);
      }
    }
    if (old.empty() || recent.empty()) return;
    for (const Part part : alone) {
      const bool is_far = distance(part, old) < distance(part, recent) && ended_before(part, recent.front());
      if (is_far && ended_before(latest_of(old), latest_of(recent))) drop(part, recent.front());
    }
  }

  /// A job of the same size leaves the old file of a rank that recorded nothing.
  void drop_old_recordings() {
    const Parts recordings = filtered(kept(true), [](Part part) { return part->command_start && part->end; });
    if (recordings.empty()) return;
    const Part latest = latest_of(recordings);
    for (const Part part : recordings) {
      if (Total{*latest->command_start} - *part->end > most_clock_error) drop(part, latest);
    }
  }

  /// A file without a rank is of another run than the ranks if it is before or after them all. One that was
  /// named beside them stays, unless all are recordings, as `run*.sqlite` names them.
  void weigh_against_ranks() {
    const Parts ranks = kept(true);
    if (ranks.empty()) return;
    for (const Part part : kept(false)) {
      const auto competes = [&](Part rank) {
        return (part->input->argument == rank->input->argument ||
                (part->command_start && rank->command_start)) &&
               !are_of_one_command(part, rank);
      };
      if (!std::ranges::all_of(ranks, competes)) continue;
      if (std::ranges::all_of(ranks, [&](Part rank) { return ended_before(part, rank); }))
        drop(part, ranks.front());
      const Part later = part;
      if (!std::ranges::all_of(ranks, [&](Part each) { return ended_before(each, later); })) continue;
      for (const Part each : ranks) drop(each, later);
    }
  }

  const std::vector<RunPart>& parts_;
};

/// One warning for all the files of a kind.
void tell(const std::map<const Input*, const Input*>& left_out, std::string_view counter,
          std::string_view cause, std::vector<Warning>& warnings) {
  if (left_out.empty()) return;
  const auto [first, other] = *left_out.begin();
  const std::size_t more = left_out.size() - 1;
  warnings.push_back({first->name, counter, std::ssize(left_out),
                      fmt::format("left out as {} {}{}", cause, other->name,
                                  more == 0 ? "" : fmt::format(", with {} more like it", more))});
}

}  // namespace

RunChoice choose_latest_run(const std::vector<Input>& files, const std::vector<RunPart>& parts) {
  if (files.size() < 2) return {files};
  // A snapshot has no launches, and goes with any trace.
  const auto traces = filtered(parts, [](const RunPart& part) { return part.launches > 0; });
  const auto snapshots = filtered(parts, [](const RunPart& part) { return part.launches == 0; });
  Chooser chooser(traces);
  const Chooser of_snapshots(snapshots);
  chooser.earlier.insert(of_snapshots.earlier.begin(), of_snapshots.earlier.end());
  RunChoice choice{filtered(files, [&](const Input& file) { return chooser.keeps(&file); })};
  if (choice.files.size() == files.size()) return choice;
  const auto can_be_read_again = [](const Input& file) {
    std::error_code unreadable;
    return file.path != "-" && !std::filesystem::is_other(file.path, unreadable);
  };
  if (choice.files.empty() || !std::ranges::all_of(choice.files, can_be_read_again))
    throw UsageError("the files are of several runs, or repeat each other; name those of one run");

  // That a summary or a database repeats its traces is no news.
  std::erase_if(chooser.copies,
                [](const auto& copy) { return kind_of_file(copy.first->path) != FileKind::trace; });
  tell(chooser.copies, "copy", "a copy of", choice.warnings);
  tell(chooser.earlier, "earlier_run", "part of an earlier run than", choice.warnings);
  return choice;
}

}  // namespace kprof
