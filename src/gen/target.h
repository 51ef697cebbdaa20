#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace kprof::gen {

/// Each includes those before it.
enum class Isa : std::uint8_t { portable, avx2, avx512, avx512_bf16 };

/// What code is generated for: a CPU's instruction set, or a CUDA architecture.
struct Target {
  Isa isa = Isa::portable;
  int sm = 0;  ///< 90 for sm_90, and 0 for a CPU.
  bool has_wgmma = false;
  int processors = 1;     ///< Threads on a CPU; multiprocessors on a GPU.
  bool has_vnni = false;  ///< For vectors of its `isa`. The last of those always has it.

  bool is_gpu() const { return sm != 0; }
  /// "cpu-avx2", "sm_90a"
  std::string name() const;
  /// The name without "-vnni": what a schedule is tuned for.
  std::string family() const;
  int vector_bytes() const { return 16 << static_cast<int>(std::min(isa, Isa::avx512)); }
  /// The most that a block can have.
  int shared_bytes() const;
};

/// "cpu" is the best that this machine runs. `threads` is 0 for all that it has. Throws UsageError.
Target parse_target(std::string_view name, int threads = 0);

/// What --target takes.
std::vector<std::string> target_names();

/// The widest instruction set of this machine.
Isa native_isa();

/// Whether this machine has all the instructions of a CPU target.
bool runs_here(const Target& target);

}  // namespace kprof::gen
