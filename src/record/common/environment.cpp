#include "record/common/environment.h"

#include <array>

#include "core/text.h"

namespace kprof::record {

std::optional<Rank> rank_from_environment() {
  constexpr std::array launchers{
      std::pair{"RANK", "WORLD_SIZE"},
      std::pair{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
      std::pair{"PMI_RANK", "PMI_SIZE"},
      std::pair{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
  };
  for (const auto& [rank_variable, size_variable] : launchers) {
    const auto rank = parse_number<std::uint32_t>(environment_value(rank_variable));
    const auto size = parse_number<std::uint32_t>(environment_value(size_variable));
    if (rank && size) return Rank{*rank, *size};
  }
  return std::nullopt;
}

}  // namespace kprof::record
