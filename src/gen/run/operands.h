#pragma once

#include "gen/reference/array.h"
#include "gen/run/device.h"

namespace kprof::gen {

/// A program's inputs and outputs on a device, each between two guard bands.
class Operands {
 public:
  /// `program` must outlive this.
  Operands(Device& device, const Program& program);

  /// Copies the inputs in, and marks all else as unwritten.
  void reset(std::span<const Array> inputs);

  /// In the order that a kernel takes them: inputs, outputs with memory of their own, and the fault if any.
  std::span<void* const> arguments() const { return arguments_; }

  /// Throws Error if a guarded index was out of range.
  std::vector<Array> outputs() const;
  /// The same, into arrays from `blank_outputs`.
  void read_outputs(std::span<Array> arrays) const;

  /// What a run did that it must not do, in words. Empty if it left its inputs and the guard bands alone.
  std::string damage(std::span<const Array> inputs) const;

 private:
  void* address_of(int tensor) const;

  Device& device_;
  const Program& program_;
  std::vector<int> tensors_;  // of the arguments
  std::vector<void*> arguments_;
  Memory memory_;
  std::int64_t bytes_ = 0;
};

std::vector<Array> blank_outputs(const Program& program);

/// The bytes of a program's inputs and outputs. What is written in place counts once.
std::int64_t operand_bytes(const Program& program);

/// Throws Error, with both figures, if `needed` exceeds `free`.
void check_memory(double needed, std::int64_t free, std::string_view where);

/// Runs a kernel once.
std::vector<Array> evaluate(Device& device, const Kernel& kernel, std::span<const Array> inputs);

}  // namespace kprof::gen
