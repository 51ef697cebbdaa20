#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "trace/trace.h"

namespace kprof {

/// What a tool that merges traces wrote about an event's rank.
struct RankLabel {
  std::int64_t pipeline_stage = 0;
  std::int64_t replica = 0;
  std::int64_t rank = absent;  ///< Within its stage and replica, or within the whole job.

  bool is_known() const { return rank != absent; }
  friend std::strong_ordering operator<=>(const RankLabel&, const RankLabel&) = default;
};

struct LabelledProcess {
  RankLabel label;
  std::string_view process;  ///< What is left without the label.
};

/// Takes apart "rank3_4100", "4100 (Rank 3)", and SGLang's "[TP03-PP01] 4100". Any other text has no label.
LabelledProcess split_rank_label(std::string_view text);

/// The lists that an importer fills. The last two are its own, and no part of a Trace.
enum class RecordList : std::uint8_t {
  spans,
  api_calls,
  activities,
  dependencies,
  memory,
  arrows,
  profiler_starts
};
inline constexpr std::size_t record_list_count = 7;

/// For each record of a list, the part of the file that it belongs to.
class PartsOfRecords {
 public:
  struct Run {
    std::size_t first;
    int part;
  };

  /// From `position` on, records belong to `part`. Positions never decrease.
  void set_from(std::size_t position, int part);
  int operator[](std::size_t position) const;
  std::span<const Run> runs() const { return runs_; }

 private:
  std::vector<Run> runs_;
};

/// The traces that a file was merged from.
struct FileParts {
  std::vector<std::optional<std::int64_t>> ranks;  ///< Of each part, in order. There is at least one part.
  std::array<PartsOfRecords, record_list_count> lists;

  const PartsOfRecords& operator[](RecordList list) const { return lists[static_cast<std::size_t>(list)]; }
};

/// Works out which rank each record of a file is from. Tools that merge traces put the rank into each event's
/// arguments, into its pid, into the name of its process, or nowhere. The profiler itself traces one process,
/// so even then two processes that both launch work are two traces.
class RankSorter {
 public:
  /// What an event says of where it is from.
  struct Source {
    std::int64_t process = absent;
    std::int64_t stated_rank = absent;  ///< Among its arguments.
    RankLabel label;                    ///< In its pid.

    friend std::strong_ordering operator<=>(const Source&, const Source&) = default;
  };

  /// Call before the record goes to that position of its list.
  void add(RecordList list, std::size_t position, const Source& source);
  void name_process(std::int64_t process, RankLabel label) { process_labels_[process] = label; }

  FileParts sort(const Trace& trace) const;

 private:
  /// Records that cannot be told apart.
  struct Lane {
    Source source;
    bool is_on_device = false;
    /// For a device's records, the process of the host's last record before them.
    std::int64_t preceding_process = absent;

    friend std::strong_ordering operator<=>(const Lane&, const Lane&) = default;
  };
  /// A part of the file: a rank, or else a process.
  struct Owner {
    RankLabel label;
    std::int64_t process = absent;

    friend std::strong_ordering operator<=>(const Owner&, const Owner&) = default;
  };
  using Owners = std::vector<std::optional<Owner>>;  // by lane

  const PartsOfRecords& lanes_of(RecordList list) const { return lists_[static_cast<std::size_t>(list)]; }
  std::vector<RankLabel> label_lanes() const;
  Owners find_owners(const Trace& trace) const;
  void match_devices_to_hosts(const Trace& trace, Owners& owners) const;

  std::vector<Lane> lanes_;
  std::map<Lane, int> lane_numbers_;
  std::array<PartsOfRecords, record_list_count> lists_;  // with lanes for parts
  std::map<std::int64_t, RankLabel> process_labels_;
  std::int64_t host_process_ = absent;
  std::int64_t spans_with_rank_ = 0;
  std::int64_t spans_without_rank_ = 0;
  bool launches_state_rank_ = false;
};

/// Gives each part its records, and all of them what the file says of itself: its devices and its damage.
std::vector<Trace> split_trace(const Trace& whole, const FileParts& parts);

}  // namespace kprof
