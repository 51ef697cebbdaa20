#pragma once

#include <string_view>

#include "parsers/xla/event.h"
#include "parsers/xla/records.h"

namespace kprof::xla {

/// Makes a trace from planes and their events, which may come in any order.
class Importer {
 public:
  explicit Importer(std::string_view format) : builder_(format) {}

  Diagnostics& diagnostics() { return builder_.trace().diagnostics; }
  void note(Anomaly anomaly, std::string_view detail = {}) { builder_.note(anomaly, detail); }

  void describe(Plane plane, const Stats& stats);
  void add(const Line& line, const Event& event);
  /// `name` is like "jit_train(30)". The HloProto must stay until `finish` returns.
  void add_program(std::string_view name, std::string_view hlo) { records_.programs.emplace(name, hlo); }

  /// Throws FileError for the profile of a TPU.
  Trace finish() &&;

 private:
  void add_activity(const Line& line, const Event& event);
  void add_api_call(const Line& line, const Event& event);
  void add_allocation(const Line& line, const Event& event);
  void add_host_event(const Line& line, const Event& event);
  SiteId site_of(const Event& event, std::string_view kernel);
  ThreadId thread_of(const Line& line);

  TraceBuilder builder_;
  Records records_;
  std::int64_t process_ = absent;
  Nanoseconds profile_start_ = 0;
  bool ran_on_tpu_ = false;
};

}  // namespace kprof::xla
