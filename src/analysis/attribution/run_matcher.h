#pragma once

#include <algorithm>
#include <cstdint>
#include <unordered_map>
#include <vector>

namespace kprof {

/// Finds where a stretch of a sequence occurs again among the items that are known.
class RunMatcher {
 public:
  struct Item {
    std::uint32_t token;  ///< `edge` stands between streams, and at both ends.
    bool is_known;
  };
  static constexpr std::uint32_t edge = 0;
  /// How far to each side of a match its neighbours are compared.
  static constexpr std::size_t reach = 16;
  /// A shorter match may be chance, unless it is all that was asked for.
  static constexpr std::size_t telling_length = 3;

  struct Match {
    std::size_t length = 0;
    std::vector<std::size_t> places;  ///< All that fit about equally well.
    /// Places that fit for at least half the length and then run out of known items, with how long they fit.
    /// Nothing rules them out.
    std::vector<std::pair<std::size_t, std::size_t>> rivals;
  };

  explicit RunMatcher(const std::vector<Item>& items);

  /// The longest run of known items that equals a beginning of [begin, end). The work of all calls together
  /// is bounded in proportion to the sequence; past that nothing matches.
  Match longest_match(std::size_t begin, std::size_t end);

 private:
  /// For how long two places' neighbours are equal. What lies beyond the end of a stream may be, too.
  struct Agreement {
    std::size_t seen;
    std::size_t possible;
  };
  Agreement agreement(std::size_t own, std::size_t other, std::ptrdiff_t direction) const;

  const std::vector<Item>& items_;
  std::unordered_map<std::uint32_t, std::vector<std::size_t>> known_places_;
  std::int64_t steps_left_;
};

/// A persistent kernel has the same grid for every shape, so only its time gives another shape away.
constexpr bool take_as_long(std::int64_t a_ns, std::int64_t b_ns) {
  constexpr std::int64_t noise = 100'000;
  const auto [shorter, longer] = std::minmax(a_ns, b_ns);
  return longer - shorter <= noise || longer / 4 <= shorter;
}

}  // namespace kprof
