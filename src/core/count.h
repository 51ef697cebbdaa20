#pragma once

#include <compare>
#include <cstdint>
#include <stdexcept>

namespace kprof {

/// Wide enough to add up 64-bit figures from any number of launches.
__extension__ using Total = __int128;

/// A 64-bit integer whose arithmetic throws std::overflow_error instead of wrapping.
class Count {
 public:
  constexpr Count(std::int64_t value = 0) : value_(value) {}

  constexpr std::int64_t value() const { return value_; }

  friend constexpr Count operator+(Count a, Count b) { return narrow(Total{a.value_} + b.value_); }
  friend constexpr Count operator-(Count a, Count b) { return narrow(Total{a.value_} - b.value_); }
  friend constexpr Count operator*(Count a, Count b) { return narrow(Total{a.value_} * b.value_); }
  constexpr Count& operator+=(Count other) { return *this = *this + other; }
  constexpr Count& operator*=(Count other) { return *this = *this * other; }
  friend constexpr std::strong_ordering operator<=>(Count, Count) = default;

 private:
  static constexpr Count narrow(Total wide) {
    if (wide > INT64_MAX || wide < INT64_MIN) throw std::overflow_error("a count exceeds 64 bits");
    return static_cast<std::int64_t>(wide);
  }

  std::int64_t value_;
};

}  // namespace kprof
