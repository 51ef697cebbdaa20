#include "parsers/kineto/splitter.h"

#include <algorithm>
#include <array>

#include "core/text.h"
#include "parsers/kineto/json_repair.h"
#include "parsers/record_limits.h"

namespace kprof {
namespace {

using Status = JsonExtent::Status;
constexpr std::size_t not_found = std::string_view::npos;
constexpr std::size_t longest_landmark = 1024;

/// The first place after damage where reading can go on: a comma before an event or a known top-level key.
std::size_t find_landmark(std::string_view text) {
  constexpr std::array keys{"traceEvents", "deviceProperties", "computeProperties", "distributedInfo",
                            "traceName"};
  for (std::size_t comma = text.find(','); comma != not_found; comma = text.find(',', comma + 1)) {
    const std::string_view next = trim_front(text.substr(comma + 1));
    if (starts_event(next) || std::ranges::find(keys, leading_key(next)) != keys.end()) return comma;
  }
  return not_found;
}

}  // namespace

void Splitter::feed(std::string_view text, const EventBatch* batch) {
  if (batch && place_ == Place::events && pending_.empty()) {
    offset_ += text.size();
    return importer_.add_events(*batch);
  }
  pending_ += text;
  if (pending_.size() >= retry_size_) advance();
}

void Splitter::advance() {
  rest_ = pending_;
  for (bool progressed = true; progressed;) {
    switch (place_) {
      case Place::start: progressed = read_start(); break;
      case Place::members: progressed = read_member(); break;
      case Place::events: progressed = read_event(); break;
      case Place::damage: progressed = skip_damage(); break;
      case Place::end: progressed = read_end(); break;
    }
  }
  offset_ = position();
  pending_.erase(0, pending_.size() - rest_.size());
  if (pending_.size() > max_record_bytes) throw record_too_long(offset_);
  // What is left is scanned again from its start, so a long value waits until it has doubled.
  retry_size_ = std::min(2 * pending_.size(), max_record_bytes + 1);
}

void Splitter::skip_separators() {
  while (!rest_.empty() && (is_space(rest_.front()) || rest_.front() == ',')) rest_.remove_prefix(1);
}

bool Splitter::read_start() {
  rest_.remove_prefix(std::min(rest_.find_first_of("{["), rest_.size()));
  if (rest_.empty()) return false;
  found_events_ = is_bare_array_ = rest_.front() == '[';
  place_ = is_bare_array_ ? Place::events : Place::members;
  rest_.remove_prefix(1);
  return true;
}

bool Splitter::read_member() {
  skip_separators();
  if (consume_prefix(rest_, "}")) {
    place_ = Place::end;
    return true;
  }
  const JsonExtent key = scan_json_value(rest_);
  std::string_view value = trim_front(rest_.substr(key.length));
  if (key.status == Status::incomplete || value.empty()) return false;
  const std::string_view name = leading_key(rest_);
  JsonExtent extent{Status::malformed};
  if (key.status == Status::complete && rest_.starts_with('"') && consume_prefix(value, ":")) {
    value = trim_front(value);
    if (name == "traceEvents" && consume_prefix(value, "[")) {
      rest_ = value;
      place_ = Place::events;
      return found_events_ = true;
    }
    extent = scan_json_value(value);
  }
  if (extent.status == Status::incomplete) return false;
  if (extent.status == Status::complete) {
    importer_.add_metadata(name, value.substr(0, extent.length));
    rest_ = value.substr(extent.length);
  } else {
    diagnostics_.note(Anomaly::unreadable_metadata, fmt::format("at byte {}", position()));
    place_ = Place::damage;
  }
  return true;
}

bool Splitter::read_event() {
  skip_separators();
  if (consume_prefix(rest_, "]")) {
    place_ = is_bare_array_ ? Place::end : Place::members;
    return true;
  }
  const JsonExtent extent = scan_json_value(rest_);
  if (extent.status == Status::incomplete) {
    if (is_last_) import_whole_members(extent);
    return false;
  }
  if (extent.status == Status::malformed || !import_event(rest_.substr(0, extent.length)))
    return salvage_event(extent);
  rest_.remove_prefix(extent.length);
  return true;
}

/// No text is searched twice, or many damaged events with no landmark between them would take quadratic time.
std::size_t Splitter::next_landmark() {
  const std::size_t searched = std::max(searched_to_, position()) - position();
  const std::size_t found = find_landmark(rest_.substr(searched));
  const std::size_t doubtful_end = std::min(rest_.size() - searched, longest_landmark);
  searched_to_ = position() + (found == not_found ? rest_.size() - doubtful_end : searched + found);
  return found == not_found ? not_found : searched + found;
}

bool Splitter::salvage_event(const JsonExtent& extent) {
  const std::size_t landmark = next_landmark();
  if (landmark == not_found && !is_last_ && rest_.size() < max_record_bytes) return false;
  const std::string_view damaged = rest_.substr(0, landmark);

  if (const auto repaired = repair_event(damaged); repaired && import_event(repaired->json)) {
    diagnostics_.note(Anomaly::repaired_event, fmt::format("at byte {}", position()));
    rest_.remove_prefix(repaired->original_length);
    return true;
  }
  import_whole_members(extent);
  const std::string_view tail = trim_back(damaged);
  if (landmark == not_found && is_last_ && !tail.ends_with('}') && !tail.ends_with(']'))
    return false;  // cut short
  diagnostics_.note(Anomaly::damaged_text, fmt::format("{} bytes at byte {}", damaged.size(), position()));
  place_ = Place::damage;
  return true;
}

bool Splitter::skip_damage() {
  const std::size_t landmark = next_landmark();
  if (landmark == not_found) {
    rest_.remove_prefix(rest_.size() - std::min(rest_.size(), longest_landmark));
    return false;
  }
  rest_ = trim_front(rest_.substr(landmark + 1));
  place_ = rest_.starts_with('{') ? Place::events : Place::members;
  found_events_ |= place_ == Place::events;
  return true;
}

bool Splitter::read_end() {
  rest_ = trim_front(rest_);
  if (rest_.starts_with(',') &&
      diagnostics_.count(Anomaly::trailing_text) == 0) {  // a stray bracket ended it early
    diagnostics_.note(Anomaly::damaged_text, fmt::format("before byte {}", position()));
    place_ = Place::damage;
    return true;
  }
  if (!rest_.empty() && diagnostics_.count(Anomaly::trailing_text) == 0) {
    diagnostics_.note(Anomaly::trailing_text, fmt::format("from byte {}", position()));
  }
  rest_.remove_prefix(rest_.size());
  return false;
}

const EventBatch* Splitter::parse_event(std::string_view json) {
  array_.assign("[").append(json).append("]").append(EventParser::padding, ' ');
  return parser_.parse(std::string_view(array_).substr(0, json.size() + 2));
}

bool Splitter::import_event(std::string_view json) {
  const EventBatch* batch = parse_event(json);
  if (batch) importer_.add_events(*batch);
  return batch != nullptr;
}

/// Keeps an event that breaks off, if it got as far as its name and times.
void Splitter::import_whole_members(const JsonExtent& extent) {
  if (extent.open_objects == 0) return;
  const EventBatch* batch =
      parse_event(std::string(rest_.substr(0, extent.length)).append(extent.open_objects, '}'));
  if (!batch || batch->events.empty()) return;
  const KinetoEvent& event = batch->events.front();
  if (!event.name.empty() && event.timing.start && event.timing.duration) importer_.add_events(*batch);
}

void Splitter::finish(std::string_view stream_fault) {
  is_last_ = true;
  advance();
  const bool is_cut = place_ != Place::end && place_ != Place::damage;
  if (!found_events_) {
    if (is_cut) throw FileError("its JSON breaks off before any \"traceEvents\"");
    throw FileError("it is JSON, but no PyTorch profiler trace: it has no \"traceEvents\" list");
  }
  if (is_cut) {
    const std::string_view lost = place_ == Place::events ? "events" : "metadata, but no events,";
    diagnostics_.note(Anomaly::cut_short, fmt::format("{} from byte {} on{}{}", lost, offset_,
                                                      stream_fault.empty() ? "" : ": ", stream_fault));
  } else if (!stream_fault.empty()) {
    diagnostics_.note(Anomaly::damaged_compression, stream_fault);
  }
}

}  // namespace kprof
