#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kprof::ptx {

using Bits = std::uint64_t;

/// A place in Entry::registers. Constants and the addresses of variables have one too.
using Register = int;

/// A register starts as the sum of `offset` and what `base` stands for.
struct Preset {
  enum class Base : std::uint8_t {
    unset,
    zero,
    shared_memory,
    module_data,
    thread,
    threads,
    block,
    blocks,
    rank_in_cluster,
  };
  Base base = Base::unset;
  Bits offset = 0;
};

struct Operand {
  enum class Kind : std::uint8_t {
    value,    ///< a
    pair,     ///< a|b
    vector,   ///< {a, b}
    address,  ///< [a + offset] or [a, {b, c}]
    label,    ///< Of the instruction at `offset`.
  };
  Kind kind = Kind::value;
  std::vector<Register> registers;
  Bits offset = 0;
};

struct Instruction {
  int line = 0;
  std::optional<Register> guard;
  bool runs_if = true;  ///< What the guard must be.
  std::string name;     ///< With its modifiers: "ld.global.f32".
  std::vector<Operand> operands;
};

struct Parameter {
  std::size_t offset = 0;
  std::size_t bytes = 0;
};

struct Entry {
  std::string name;
  std::vector<Parameter> parameters;
  std::size_t local_bytes = 0;
  int most_threads = 1024;
  std::optional<int> cluster;
  std::vector<Preset> registers;
  std::vector<Instruction> instructions;
};

struct Module {
  std::vector<std::byte> data;  ///< Its variables in global memory.
  std::vector<Entry> entries;
};

/// Throws Error at any syntax or directive that it does not know.
Module parse(std::string_view text);

}  // namespace kprof::ptx
