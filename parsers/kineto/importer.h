#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "parsers/kineto/event.h"
#include "parsers/kineto/rank_sorter.h"
#include "parsers/kineto/thread_numbers.h"
#include "parsers/trace_builder.h"

namespace kprof {

/// Gives the parts of a PyTorch profiler file their meaning in a Trace.
class KinetoImporter {
 public:
  explicit KinetoImporter(TraceBuilder& builder) : builder_(builder) {}

  void add_events(const EventBatch& batch);

  /// A member of the top-level object. Only devices, the rank and the clock are kept: the rest can hold
  /// secrets.
  void add_metadata(std::string_view key, std::string_view json);

  /// Call once, after everything has been added. It empties the builder, and gives a trace for each rank.
  std::vector<Trace> finish();

 private:
  void add_event(const KinetoEvent& event);
  void add_span(const KinetoEvent& event, Span::Kind kind);
  void add_python_call(const KinetoEvent& event);
  void add_arrow(const KinetoEvent& event);
  void add_api_call(const KinetoEvent& event);
  void add_activity(const KinetoEvent& event, Activity::Kind kind);
  void add_dependency(const KinetoEvent& event);
  void add_memory_event(const KinetoEvent& event);
  void add_profiler_span(const KinetoEvent& event);
  ArgumentsId arguments_of(const KinetoEvent& event);
  void read_source(const KinetoEvent& event);
  Thread thread_of(const KinetoEvent& event);
  Vendor vendor() const;
  std::int64_t id_of(std::string_view label);

  TraceBuilder& builder_;
  RankSorter sorter_;
  RankSorter::Source source_;  // of the event that is being added
  std::string source_text_;    // the pid that `source_` was read from
  std::vector<ArrowEnd> arrows_;
  std::vector<Nanoseconds> profiler_starts_;
  std::string argument_key_;
  bool has_old_categories_ = false;
  bool saw_amd_ = false;
  bool saw_capture_ = false;
  bool saw_cuda_ = false;
  bool saw_other_vendor_ = false;
};

}  // namespace kprof
