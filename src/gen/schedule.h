#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace kprof::gen {

/// The main loop of a contraction, where it has a choice.
enum class Loop : std::uint8_t { none, fma, mma, wgmma, decode, decode_mma, attention, attention_mma, rows };
inline constexpr std::array loop_names{"none",       "fma",       "mma",           "wgmma", "decode",
                                       "decode_mma", "attention", "attention_mma", "rows"};

/// How the costliest nest of an op is computed. What does not apply is 0. See schedule_fields().
struct Schedule {
  int loop = 0;
  int tile_m = 0, tile_n = 0, tile_k = 0;
  int micro_m = 0, micro_n = 0;
  int warps_m = 0, warps_n = 0, warps_k = 0;
  int stages = 0;
  int split = 0;
  int order = 0;
  int pack = 0;
  int keep_stages = 0;
  int stream = 0;
  int ping_pong = 0, stream_k = 0, cluster = 0;

  Loop main_loop() const { return static_cast<Loop>(loop); }
  bool operator==(const Schedule&) const = default;
};

struct ScheduleField {
  std::string_view name;
  int Schedule::* member;
  std::string_view help;
};
std::span<const ScheduleField> schedule_fields();

/// "loop=mma,tile_m=128,..."
std::string to_text(const Schedule& schedule);

/// A legal schedule, and the nanoseconds that a rough model expects of it.
struct Candidate {
  Schedule schedule;
  double cost = 0;
  bool is_last_resort =
      false;  ///< It undoes a fusion or unpacks low-bit weights, and so needs far more memory.
};
using Candidates = std::vector<Candidate>;

/// Those that have the values that `wanted` names. If none has, this throws UsageError with the legal values.
Candidates matching_schedules(Candidates candidates, std::string_view wanted);

}  // namespace kprof::gen
