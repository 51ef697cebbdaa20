#pragma once

#include <map>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "trace/trace.h"

namespace kprof {

inline bool is_possible(std::optional<Nanoseconds> time) {
  return time && *time >= -max_time && *time <= max_time;
}

/// When an event ran, as far as its file tells.
struct Timing {
  std::optional<Nanoseconds> start;
  std::optional<Nanoseconds> duration;

  static Timing between(std::optional<Nanoseconds> start, std::optional<Nanoseconds> end);
};

/// Fills a Trace, and does for every format what each would otherwise repeat: it shares equal names, threads
/// and argument lists, demangles kernels, and counts impossible times instead of passing them on.
class TraceBuilder {
 public:
  explicit TraceBuilder(std::string_view format) { trace_.format = format; }

  Trace& trace() { return trace_; }
  void note(Anomaly anomaly, std::string_view detail = {}) { trace_.diagnostics.note(anomaly, detail); }

  ThreadId thread(Thread thread);
  StringId name(std::string_view text);
  StringId kernel_name(std::string_view possibly_mangled);

  /// The argument list that `text` spells. `decode()` runs once for each distinct text, and returns nothing
  /// if the text makes no sense.
  template <typename Decode>
  ArgumentsId arguments(std::string_view text, Decode decode) {
    const auto key = static_cast<std::size_t>(argument_texts_.intern(text));
    if (key == argument_lists_.size()) argument_lists_.push_back(store(decode(), text));
    return argument_lists_[key];
  }

  /// These fill in the record's times. A host record without a start is of no use, and is dropped.
  void add(Span span, Timing timing);
  void add(ApiCall call, Timing timing);
  void add(Activity activity, Timing timing);
  /// For a format that has no clock.
  void add_untimed(Activity activity, std::optional<Nanoseconds> duration);

  /// Lets an event that is not kept mark the start of the trace.
  void observe(Nanoseconds start);

  Trace finish() &&;

 private:
  ArgumentsId store(std::optional<Arguments> arguments, std::string_view text);
  Nanoseconds checked_duration(std::optional<Nanoseconds> duration, StringId name);
  template <typename Record>
  void add_host_record(std::vector<Record>& records, Record record, Timing timing, StringId name);

  Trace trace_;
  std::map<Thread, ThreadId> threads_;
  std::unordered_map<StringId, StringId> replacements_;  // for names that are not UTF-8
  std::unordered_map<StringId, StringId> demangled_;
  StringPool argument_texts_;
  std::vector<ArgumentsId> argument_lists_{absent};  // by id in `argument_texts_`, where 0 is empty
};

/// `name` demangled if it is a mangled C++ name, and otherwise unchanged.
std::string demangle(std::string_view name);

}  // namespace kprof
