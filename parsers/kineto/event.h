#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "parsers/kineto/arguments.h"
#include "parsers/trace_builder.h"

namespace kprof {

/// The fields that kprof uses of one event in `traceEvents`. Its views borrow from the EventParser and its
/// text.
struct KinetoEvent {
  enum class Category : std::uint8_t {
    unstated,
    ignored,
    op,
    annotation,
    python_call,
    autograd_arrow,
    api_call,
    kernel,
    memcpy,
    memset,
    dependency,
    instant,
    profiler,  ///< The span of the whole trace.
  };

  Category category = Category::unstated;
  bool has_old_category = false;    ///< Spelled as before August 2022, when annotations were filed as ops.
  bool is_of_other_vendor = false;  ///< Neither NVIDIA's nor AMD's.
  char phase = 'X';
  std::string_view name;
  std::string_view process;  ///< A number in most files, but "stream 7" or another label in some.
  std::string_view thread;
  std::string_view process_name;  ///< What a metadata event calls its process.
  std::string_view kernel;        ///< What a launch on ROCm launches.
  Timing timing;

  std::int64_t rank = absent;  ///< Added by tools that merge traces.
  std::int64_t correlation = absent;
  std::int64_t external_id = absent;
  std::int64_t sequence = absent;
  std::int64_t device = absent;
  std::int64_t stream = absent;
  std::int64_t bytes = absent;
  std::int64_t graph = absent;
  std::int64_t graph_node = absent;
  std::int64_t record = absent;  ///< With `record_stream`, as in a Dependency.
  std::int64_t record_stream = absent;
  std::int64_t arrow = absent;
  std::int64_t allocated = absent;
  std::int64_t reserved = absent;
  std::int64_t address = absent;
  std::int64_t allocated_change = 0;
  std::int16_t forward_thread = absent;
  Geometry geometry;
  KinetoArguments arguments;
};

struct EventBatch {
  std::vector<KinetoEvent> events;   ///< Without the ignored ones.
  std::optional<Nanoseconds> start;  ///< Of the earliest event with a duration, ignored or not.
};

/// Decodes events with simdjson. One per thread.
class EventParser {
 public:
  /// The room that `parse` needs after its text.
  static constexpr std::size_t padding = 64;

  EventParser();
  ~EventParser();

  /// `array` is a JSON array of events, followed in memory by `padding` spaces. Null if it is anything else.
  /// The batch is valid until the next call.
  const EventBatch* parse(std::string_view array);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// A JSON number of microseconds, rounded to the nanosecond. It never passes through a double, which cannot
/// hold 1712195495505582.988.
std::optional<Nanoseconds> parse_microseconds(std::string_view text);

}  // namespace kprof
