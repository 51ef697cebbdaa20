#pragma once

#include <filesystem>
#include <string>
#include <unordered_map>

#include "record/writer/range_table.h"

namespace kprof::record {

/// Turns events into the rows of a recording that `create_recording` made. Faults throw FileError, and leave
/// the file as it was at the last commit.
class RecordingWriter {
 public:
  /// `max_bytes` is zero for no limit.
  RecordingWriter(const std::filesystem::path& path, std::int64_t max_bytes);

  void set_property(std::string_view name, std::string_view value);
  void set_rank(Rank job);
  const std::optional<Rank>& rank() const { return rank_; }

  /// Takes whole events, until one of them is the last or the file is full.
  void write(std::string_view events);

  /// False if a reader holds the file. The rows are then kept for the next commit.
  bool commit();

  /// Empty while recording goes on.
  const std::string& stop_reason() const { return stop_reason_; }
  bool is_discarded() const { return is_discarded_; }

  /// Notes how the recording ended. Without a reason so far, the process was killed. It is complete only if
  /// it lacks nothing that was asked for.
  void finish();

  std::int64_t ranges() const { return ranges_.rows_written(); }
  std::int64_t launches() const { return launches_; }

 private:
  struct CudaEvent {
    std::int64_t number;
    std::optional<Correlation> last_record;
  };

  void add(const event::RangeBegin& range, Strings strings);
  void add(const event::OpBegin& op, Strings strings);
  void add(const event::RangeEnd& range, Strings strings);
  void add(const event::Mark& mark, Strings strings) { ranges_.mark(mark, strings); }
  void add(const event::Step& step, Strings strings);
  void add(const event::Pause& pause, Strings strings);
  void add(const event::Call& call, Strings strings);
  void add(const event::Dependency& dependency, Strings strings);
  void add(const event::GraphEdge& edge, Strings strings);
  void add(const event::Overhead& overhead, Strings strings);
  void add(const event::Allocation& allocation, Strings strings);
  void add(const event::Rank& job, Strings /*strings*/) { set_rank(job); }
  void add(const event::Activity& launch, Strings strings);
  void add(const event::Device& device, Strings strings);
  void add(const event::Property& /*property*/, Strings strings) {
    set_property(strings.text, strings.detail);
  }
  void add(const event::Problem& problem, Strings strings);
  void add(const event::Finish& finish, Strings strings);
  void add(const event::Discard& /*discard*/, Strings /*strings*/) { is_discarded_ = true; }
  void end_batch();

  Database database_;
  std::int64_t max_bytes_;
  StringTable strings_{database_};
  RangeTable ranges_{database_, strings_};
  Statement insert_call_;
  Statement insert_launch_;
  Statement insert_dependency_;
  Statement insert_edge_;
  Statement insert_overhead_;
  Statement insert_allocation_;
  Statement count_problem_;
  std::unordered_map<std::uint64_t, CudaEvent> events_;  // by handle
  std::optional<Rank> rank_;
  Nanoseconds latest_ = 0;
  std::size_t batch_bytes_ = 0;
  std::int64_t launches_ = 0;
  std::string stop_reason_;
  bool lacks_records_ = false;
  bool lacks_arguments_ = false;
  bool is_discarded_ = false;
};

}  // namespace kprof::record
