#pragma once

#include <string>
#include <string_view>

#include "parsers/kineto/event.h"
#include "parsers/kineto/thread_numbers.h"
#include "parsers/trace_builder.h"

namespace kprof {

/// Gives the parts of a PyTorch profiler file their meaning in a Trace.
class KinetoImporter {
 public:
  explicit KinetoImporter(TraceBuilder& builder) : builder_(builder) {}

  void add_events(const EventBatch& batch);

  /// A member of the top-level object. Only devices and the rank are kept: the rest can hold secrets.
  void add_metadata(std::string_view key, std::string_view json);

  /// Call once, after everything has been added.
  void finish();

 private:
  void add_span(const KinetoEvent& event, Span::Kind kind);
  void add_python_call(const KinetoEvent& event);
  void add_arrow(const KinetoEvent& event);
  void add_api_call(const KinetoEvent& event);
  void add_activity(const KinetoEvent& event, Activity::Kind kind);
  void add_memory_sample(const KinetoEvent& event);
  Index thread_of(const KinetoEvent& event);
  std::int64_t id_of(std::string_view label);

  TraceBuilder& builder_;
  ThreadNumbers thread_numbers_;
  std::string argument_key_;
  bool has_old_categories_ = false;
  bool saw_amd_ = false;
};

}  // namespace kprof
