#include "parsers/trace_builder.h"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "core/lists.h"
#include "core/text.h"
#include "parsers/record_kinds.h"

namespace kprof {

Timing Timing::between(std::optional<Nanoseconds> start, std::optional<Nanoseconds> end) {
  if (!is_possible(start) || !is_possible(end)) return {start, std::nullopt};
  return {start, *end - *start};
}

ThreadId TraceBuilder::thread(Thread thread) {
  return cached(threads_, thread, [&] { return trace_.threads.add(thread); });
}

StringId TraceBuilder::name(std::string_view text) {
  const std::size_t known = trace_.strings.size();
  const StringId id = trace_.strings.intern(text);
  if (trace_.strings.size() > known) {
    if (const std::string valid = valid_utf8(text); valid != text) {
      note(Anomaly::repaired_event, valid);
      replacements_[id] = trace_.strings.intern(valid);
    }
  }
  const auto replacement = replacements_.find(id);
  return replacement == replacements_.end() ? id : replacement->second;
}

StringId TraceBuilder::kernel_name(std::string_view possibly_mangled) {
  if (possibly_mangled.empty()) note(Anomaly::missing_name);
  const StringId id = name(possibly_mangled);
  if (!possibly_mangled.starts_with("_Z")) return id;
  return cached(demangled_, id, [&] { return name(demangle(trace_.strings[id])); });
}

ArgumentsId TraceBuilder::store(std::optional<Arguments> arguments, std::string_view text) {
  if (!arguments) {
    note(Anomaly::unreadable_arguments, text);
    return absent;
  }
  return trace_.arguments.add(std::move(*arguments));
}

Nanoseconds TraceBuilder::checked_duration(std::optional<Nanoseconds> duration, StringId name) {
  if (is_possible(duration) && *duration >= 0) return *duration;
  note(Anomaly::negative_duration, trace_.strings[name]);
  return 0;
}

template <typename Record>
void TraceBuilder::add_host_record(std::vector<Record>& records, Record record, Timing timing,
                                   StringId name) {
  if (!is_possible(timing.start)) return note(Anomaly::missing_time, trace_.strings[name]);
  record.start = *timing.start;
  record.end = std::min(record.start + checked_duration(timing.duration, name), max_time);
  observe(record.start);
  records.push_back(record);
}

void TraceBuilder::add(Span span, Timing timing) { add_host_record(trace_.spans, span, timing, span.name); }

void TraceBuilder::add(ApiCall call, Timing timing) {
  add_host_record(trace_.api_calls, call, timing, StringId::empty);
}

void TraceBuilder::add(Activity activity, Timing timing) {
  // CUPTI leaves both times at zero when it could not collect them.
  if (is_possible(timing.start) && (*timing.start != 0 || timing.duration > 0)) {
    activity.start = timing.start;
    observe(*timing.start);
  } else {
    note(Anomaly::missing_time, trace_.strings[activity.name]);
  }
  add_untimed(activity, timing.duration);
}

void TraceBuilder::add_untimed(Activity activity, std::optional<Nanoseconds> duration) {
  activity.duration = checked_duration(duration, activity.name);
  trace_.activities.push_back(activity);
}

void TraceBuilder::observe(Nanoseconds start) {
  if (is_possible(start)) trace_.origin = std::min(start, trace_.origin.value_or(start));
}

Trace TraceBuilder::finish() && {
  classify_records(trace_);
  return std::move(trace_);
}

std::string demangle(std::string_view name) {
  const std::string terminated(name);
  const std::unique_ptr<char, decltype(&std::free)> plain(
      abi::__cxa_demangle(terminated.c_str(), nullptr, nullptr, nullptr), &std::free);
  return plain ? plain.get() : terminated;
}

}  // namespace kprof
