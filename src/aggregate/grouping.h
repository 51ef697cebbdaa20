#pragma once

#include <deque>
#include <map>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "aggregate/cell.h"
#include "aggregate/filter.h"
#include "aggregate/totals.h"
#include "core/string_pool.h"

namespace kprof {

/// Something that each launch has, such as its op or its stream.
struct Attribute {
  std::string_view name;
  Cell (*of)(const LaunchRef&);  ///< Text lives as long as the launch's source.
};

/// How launches are cut into groups.
struct GroupBy {
  std::vector<Attribute> attributes;  ///< The keys, then those that a group has if its launches agree.
  std::size_t key_count = 0;
  bool is_per_step = false;  ///< Only of the launches that per-step figures rest on.
};

/// Sums launches by some of their attributes. It keeps nothing of a Source, so each can be added and let go.
class Grouping {
 public:
  struct Group {
    std::vector<Cell> cells;  ///< One for each attribute. It is empty once two launches have differed.
    RunningTotals totals;
  };

  bool is_partial = false;  ///< It lacks a summary that was written before there was such a grouping.

  explicit Grouping(GroupBy by) : by_(std::move(by)) {}

  void add(const Selection& selection);
  /// The other has the same keys, and at least these attributes.
  void merge(Grouping other);
  void merge(std::span<const Cell> cells, const RunningTotals& totals);
  void finish(std::span<const Window> final_windows);

  /// With another text for one key of each group. Groups that then have the same keys are one.
  Grouping with_keys(std::size_t key, const std::vector<std::string>& texts) const;

  std::size_t key_count() const { return by_.key_count; }
  const std::vector<Attribute>& attributes() const { return by_.attributes; }
  /// In the order they first ran.
  const std::deque<Group>& groups() const { return groups_; }
  /// Null if there is no such group.
  const Group* find(const std::vector<Cell>& key) const;
  const Cell& cell(const Group& group, std::string_view attribute) const;

 private:
  /// Makes it if it is new.
  Group& group_with(std::span<const Cell> cells);

  GroupBy by_;
  std::deque<Group> groups_;
  std::map<std::vector<Cell>, std::size_t> groups_by_key_;
  StringPool strings_;
};

}  // namespace kprof
