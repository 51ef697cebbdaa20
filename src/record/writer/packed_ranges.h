#pragma once

#include <array>
#include <unordered_map>
#include <vector>

#include "record/writer/labels.h"

namespace kprof::record {

struct RangeRow : LabelledRange {
  RowId parent;
  ThreadId thread = 0;
  Nanoseconds start = 0;
  std::optional<Nanoseconds> duration;
};

/// Stores ranges as sites, blocks and packed rows. recording_schema.sql explains them.
class PackedRanges {
 public:
  explicit PackedRanges(const Database& database);

  /// Ids count from 1, without gaps. The row is in the file after the next `flush`.
  void add(std::int64_t id, const RangeRow& range);
  void flush();
  /// For a row that is in the file.
  void set_duration(std::int64_t id, Nanoseconds duration) { complete_.run(duration, id); }

 private:
  struct Site {
    Label label;
    ThreadId thread;
    std::optional<std::int64_t> parent_distance;
    RowId parent;
    std::optional<std::int64_t> sequence;

    bool operator==(const Site&) const = default;
  };
  struct SiteHash {
    std::size_t operator()(const Site& site) const;
  };
  struct Block {
    std::int64_t id = -1;
    Nanoseconds start = 0;
    std::int64_t sequence = 0;
  };
  using Packed = std::array<std::int64_t, 3>;

  std::int64_t id_of(const Site& site);

  Statement insert_site_;
  Statement insert_block_;
  Statement insert_one_;
  Statement insert_many_;
  Statement complete_;
  std::unordered_map<Site, std::int64_t, SiteHash> sites_;
  std::int64_t last_site_ = 0;
  std::int64_t last_sequence_ = 0;
  Block block_;
  std::vector<Packed> waiting_;
};

}  // namespace kprof::record
