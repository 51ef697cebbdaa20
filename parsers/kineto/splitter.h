#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "core/diagnostics.h"
#include "core/json_scan.h"
#include "parsers/kineto/importer.h"

namespace kprof {

/// Reads the file one member or event at a time, and saves what it can of damaged ones. It is the slow, sure
/// path: it gets the file's head, its tail, and every chunk that did not parse as a whole.
class Splitter {
 public:
  Splitter(KinetoImporter& importer, Diagnostics& diagnostics)
      : importer_(importer), diagnostics_(diagnostics) {}

  /// Takes the next piece of the file, which may end anywhere. `batch` is what it holds if it parsed as a run
  /// of whole events, or null. That guess stands only if the piece does begin between events.
  void feed(std::string_view text, const EventBatch* batch);

  /// Ends the file. `stream_fault` is the source's. Throws FileError if the file had no list of events.
  void finish(std::string_view stream_fault);

 private:
  enum class Place : std::uint8_t { start, members, events, damage, end };

  /// Each consumes from `rest_`, and returns false if it must wait for more text.
  bool read_start();
  bool read_member();
  bool read_event();
  bool salvage_event(const JsonExtent& extent);
  bool skip_damage();
  bool read_end();

  void advance();
  const EventBatch* parse_event(std::string_view json);
  bool import_event(std::string_view json);
  void import_whole_members(const JsonExtent& extent);
  void skip_separators();
  std::size_t next_landmark();
  std::size_t position() const { return offset_ + pending_.size() - rest_.size(); }

  KinetoImporter& importer_;
  Diagnostics& diagnostics_;
  EventParser parser_;
  std::string array_;  // the parser's input

  Place place_ = Place::start;
  std::string pending_;
  std::string_view rest_;   // the end of `pending_`, during `advance`
  std::size_t offset_ = 0;  // of `pending_` in the file
  std::size_t retry_size_ = 0;
  std::size_t searched_to_ = 0;  // in the file; no landmark lies between `position()` and there
  bool is_bare_array_ = false;
  bool found_events_ = false;
  bool is_last_ = false;
};

}  // namespace kprof
