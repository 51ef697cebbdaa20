#include "parsers/kineto/event.h"

#include <simdjson.h>

#include <algorithm>
#include <array>

#include "core/json_scan.h"
#include "core/text.h"
#include "parsers/kineto/python_calls.h"
#include "parsers/whole_number.h"

namespace kprof {
namespace {

namespace json = simdjson::ondemand;
using Category = KinetoEvent::Category;

static_assert(EventParser::padding >= simdjson::SIMDJSON_PADDING);

struct CategoryRow {
  std::string_view name;
  Category category;
  bool is_old = false;
};

constexpr auto categories = std::to_array<CategoryRow>({
    {"cpu_op", Category::op},
    {"python_function", Category::python_call},
    {"user_annotation", Category::annotation},
    {"fwdbwd", Category::autograd_arrow},
    {"forward_backward", Category::autograd_arrow},
    {"cuda_runtime", Category::api_call},
    {"cuda_driver", Category::api_call},
    {"kernel", Category::kernel},
    {"gpu_memcpy", Category::memcpy},
    {"gpu_memset", Category::memset},
    {"cuda_sync", Category::dependency},
    {"cpu_instant_event", Category::instant},
    {"Trace", Category::profiler},
    {"Operator", Category::op, true},
    {"Runtime", Category::api_call, true},
    {"Kernel", Category::kernel, true},
    {"Memcpy", Category::memcpy, true},
    {"Memset", Category::memset, true},
});

/// Other accelerators' plug-ins put their own name first: "xpu_runtime", "privateuse1_driver", "mlu_memcpy".
constexpr auto category_endings = std::to_array<CategoryRow>({
    {"_runtime", Category::api_call},
    {"_driver", Category::api_call},
    {"_memcpy", Category::memcpy},
    {"_memset", Category::memset},
});

/// The keys that matter hold no escapes, so there is no need to decode or copy one.
std::string_view key_of(json::field& field) {
  const char* begin = field.key().raw();
  const char* end = begin;
  while (*end != '"') ++end;
  return {begin, end};
}

/// A number's text, or a string's without its quotes: eras differ in which they write.
std::string_view scalar_text(json::value value) {
  const std::string_view token = trim_back(value.raw_json_token());
  if (!token.ends_with('"')) return token;
  // simdjson takes a stray byte and the string after it for one token.
  if (token.size() < 2 || token.front() != '"') throw simdjson::simdjson_error(simdjson::TAPE_ERROR);
  return token.substr(1, token.size() - 2);
}

template <typename Integer = std::int64_t>
Integer natural_number(json::value value) {
  return std::max<Integer>(parse_whole_number<Integer>(scalar_text(value)).value_or(absent), absent);
}

/// simdjson skips a value without matching its brackets, so one of the wrong kind is walked, to find out
/// whether it is damaged.
bool is(json::value value, char opener) {
  const std::string_view token = value.raw_json_token();
  if (token.starts_with(opener)) return true;
  if (token.starts_with('[')) value.count_elements().value();
  if (token.starts_with('{')) value.count_fields().value();
  if (!token.starts_with('[') && !token.starts_with('{')) scalar_text(value);
  return false;
}

std::string_view array_text(json::value value) {
  if (!is(value, '[')) return {};
  const std::string_view text = value.get_array().value().raw_json();
  return text.substr(0, text.rfind(']') + 1);
}

Geometry::Extent extent_of(json::value value) {
  Geometry::Extent extent{};
  if (!is(value, '[')) return extent;
  std::size_t axis = 0;
  for (json::value size : value.get_array()) {
    if (axis < extent.size())
      extent[axis++] = parse_whole_number<std::uint32_t>(scalar_text(size)).value_or(0);
  }
  return extent;
}

/// TraceLens shifts the ids of each rank that it merges, and keeps the profiler's own beside them. Those win,
/// whichever comes first.
void read_shifted_id(json::value value, std::int64_t& id) {
  if (id == absent) id = natural_number(value);
}

void read_merge_argument(std::string_view key, json::value value, KinetoEvent& event) {
  // clang-format off
  if (key == "rank") event.rank = natural_number(value);
  else if (key == "pid_raw") event.process = scalar_text(value);
  else if (key == "correlation_raw") event.correlation = natural_number(value);
  else if (key == "External id_raw") event.external_id = natural_number(value);
  else if (key == "name" || key == "labels") event.process_name = scalar_text(value);
  // clang-format on
}

void read_memory_argument(std::string_view key, json::value value, KinetoEvent& event) {
  // clang-format off
  if (key == "Total Allocated") event.allocated = natural_number(value);
  else if (key == "Total Reserved") event.reserved = natural_number(value);
  else if (key == "Addr") event.address = parse_whole_number(scalar_text(value)).value_or(absent);
  else if (key == "Bytes") event.allocated_change = parse_whole_number(scalar_text(value)).value_or(0);
  else read_merge_argument(key, value, event);
  // clang-format on
}

/// Of a collective, or of a wait for an event.
void read_wait_argument(std::string_view key, json::value value, KinetoEvent& event) {
  // clang-format off
  if (key == "Collective name") event.arguments.collective = scalar_text(value);
  else if (key == "In msg nelems") event.arguments.in_elements = scalar_text(value);
  else if (key == "Out msg nelems") event.arguments.out_elements = scalar_text(value);
  else if (key == "Group size") event.arguments.group_size = scalar_text(value);
  else if (key == "dtype") event.arguments.element_type = scalar_text(value);
  else if (key == "wait_on_stream") event.record_stream = natural_number(value);
  else if (key == "wait_on_cuda_event_record_corr_id") event.record = natural_number(value);
  else read_memory_argument(key, value, event);
  // clang-format on
}

void read_argument(std::string_view key, json::value value, KinetoEvent& event) {
  // clang-format off
  if (key == "External id" || key == "external id") read_shifted_id(value, event.external_id);
  else if (key == "correlation") read_shifted_id(value, event.correlation);
  else if (key == "Sequence number") event.sequence = natural_number(value);
  else if (key == "Fwd thread id") event.forward_thread = natural_number<std::int16_t>(value);
  else if (key == "Input Dims" || key == "Input dims") event.arguments.dims = array_text(value);
  else if (key == "Input type") event.arguments.types = array_text(value);
  else if (key == "Input Strides") event.arguments.strides = array_text(value);
  else if (key == "Concrete Inputs") event.arguments.values = array_text(value);
  else if (key == "device" || key == "Device Id") event.device = natural_number(value);
  else if (key == "stream") event.stream = natural_number(value);
  else if (key == "bytes") event.bytes = natural_number(value);
  else if (key == "graph id") event.graph = natural_number(value);
  else if (key == "graph node id") event.graph_node = natural_number(value);
  else if (key == "grid") event.geometry.grid = extent_of(value);
  else if (key == "block") event.geometry.block = extent_of(value);
  else if (key == "registers per thread") event.geometry.registers = natural_number<std::int32_t>(value);
  else if (key == "shared memory") event.geometry.shared_bytes = natural_number<std::int32_t>(value);
  else if (key == "kernel") event.kernel = scalar_text(value);
  else if (key == "sycl queue") event.is_of_other_vendor = true;
  else read_wait_argument(key, value, event);
  // clang-format on
}

void read_category(std::string_view name, KinetoEvent& event) {
  const auto* row = std::ranges::find(categories, name, &CategoryRow::name);
  event.category = row == categories.end() ? Category::ignored : row->category;
  event.has_old_category = row != categories.end() && row->is_old;
  if (row != categories.end()) return;
  for (const CategoryRow& ending : category_endings) {
    if (name.size() > ending.name.size() &&
        equal_ignoring_case(name.substr(name.size() - ending.name.size()), ending.name)) {
      event.category = ending.category;
      event.is_of_other_vendor = true;
    }
  }
}

bool is_kept_python_call(std::string_view name) {
  return module_called(name) || is_user_function(name) || runs_serving_step(name);
}

/// Most of a trace with stacks is Python calls of no interest. Their names are not even copied.
void read_name(json::value value, KinetoEvent& event) {
  if (event.category == Category::python_call && !is_kept_python_call(scalar_text(value))) {
    event.category = Category::ignored;
  } else {
    event.name = value.get_string();
  }
}

bool is_kept(const KinetoEvent& event) {
  if (event.phase == 'M') return event.name == "process_name" || event.name == "process_labels";
  switch (event.category) {
    case Category::ignored: return false;
    case Category::instant:
    case Category::unstated:
      return (event.name == "[memory]" || event.name == "[OutOfMemory]") && event.allocated != absent;
    case Category::autograd_arrow: return event.phase == 's' || event.phase == 'f';
    case Category::python_call: return event.phase == 'X' && is_kept_python_call(event.name);
    default: return event.phase == 'X';
  }
}

/// Visits every field even of an ignored event: that is what notices a bare quote.
void read_event(json::object object, KinetoEvent& event) {
  for (json::field field : object) {
    const std::string_view key = key_of(field);
    json::value value = field.value();
    if (key == "ph") {
      const std::string_view phase = scalar_text(value);
      event.phase = phase.empty() ? '?' : phase.front();
    } else if (key == "cat") {
      read_category(scalar_text(value), event);
    } else if (key == "ts") {
      event.timing.start = parse_microseconds(scalar_text(value));
    } else if (event.category == Category::ignored) {
      continue;
    } else if (key == "dur") {
      event.timing.duration = parse_microseconds(scalar_text(value));
    } else if (key == "name" && is(value, '"')) {
      read_name(value, event);
    } else if (key == "id") {
      event.arrow = natural_number(value);
    } else if (key == "pid" && event.process.empty()) {
      event.process = scalar_text(value);
    } else if (key == "tid") {
      event.thread = scalar_text(value);
    } else if (key == "args" && is(value, '{')) {
      for (json::field argument : value.get_object())
        read_argument(key_of(argument), argument.value(), event);
    }
  }
}

/// simdjson skips a value of any depth. Only a long event can pass the limit, so only those are scanned.
void check_nesting(const char* begin, const char* end) {
  const std::string_view event(begin, end);
  if (event.size() > 2 * max_json_nesting) check_json_nesting(event);
}

void read_events(json::array array, std::string_view text, EventBatch& batch) {
  const char* previous = text.begin();
  for (json::value value : array) {
    const char* begin = value.raw_json_token().begin();
    check_nesting(std::exchange(previous, begin), begin);
    KinetoEvent event;
    read_event(value.get_object(), event);
    if (is_kept(event)) {
      batch.events.push_back(event);
    } else if (const auto start = event.timing.start; event.phase == 'X' && start > 0) {
      batch.start = std::min(*start, batch.start.value_or(*start));
    }
  }
  check_nesting(previous, text.end());
}

/// Appends the digits at the front of `text` to `number`, and returns how many they were. Digits beyond what
/// 64 bits hold are counted in `dropped`.
int take_digits(std::string_view& text, std::uint64_t& number, int& dropped) {
  constexpr std::uint64_t full = UINT64_MAX / 10 - 1;
  int count = 0;
  for (; !text.empty() && is_digit(text.front()); text.remove_prefix(1), ++count) {
    if (number < full) {
      number = number * 10 + (text.front() - '0');
    } else {
      ++dropped;
    }
  }
  return count;
}

}  // namespace

std::optional<Nanoseconds> parse_microseconds(std::string_view text) {
  const bool negative = consume_prefix(text, "-");
  std::uint64_t digits = 0;
  int exponent = 3;  // the result is digits * 10^exponent
  if (take_digits(text, digits, exponent) == 0) return std::nullopt;
  if (consume_prefix(text, ".")) {
    const int decimals = take_digits(text, digits, exponent);
    exponent -= decimals;
  }
  if (!text.empty()) {
    if (!consume_prefix(text, "e") && !consume_prefix(text, "E")) return std::nullopt;
    consume_prefix(text, "+");
    const auto written = parse_number<std::int16_t>(text);
    if (!written) return std::nullopt;
    exponent += *written;
  }
  for (; exponent > 0 && digits <= max_time / 10; --exponent) digits *= 10;
  for (; exponent < 0 && digits > 0; ++exponent) digits = (digits + (exponent == -1 ? 5 : 0)) / 10;
  if (exponent > 0 || digits > max_time) return std::nullopt;
  return (negative ? -1 : 1) * static_cast<Nanoseconds>(digits);
}

struct EventParser::State {
  json::parser parser;
  EventBatch batch;
};

EventParser::EventParser() : state_(std::make_unique<State>()) {}
EventParser::~EventParser() = default;

const EventBatch* EventParser::parse(std::string_view array) try {
  EventBatch& batch = state_->batch;
  batch.events.clear();
  batch.start.reset();
  json::document document = state_->parser.iterate(array, array.size() + padding);
  read_events(document.get_array(), array, batch);
  const bool is_at_end = document.current_location().error() == simdjson::OUT_OF_BOUNDS;
  return is_at_end ? &batch : nullptr;
} catch (const simdjson::simdjson_error&) {
  return nullptr;
}

}  // namespace kprof
