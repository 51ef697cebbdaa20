#pragma once

#include <gtest/gtest.h>

#include <random>

#include "gen/emulator/emulator.h"
#include "gen/ops/library.h"

namespace kprof::gen {

/// "matmul m=8,n=8,k=8", or the text of an op followed by a line with its parameters.
Program program_of(const std::string& text);

Kernel kernel_of(const std::string& text, std::string_view target, std::string_view schedule = "");

/// On a CPU that lacks the target's instructions, the same text is compiled to narrower ones.
Kernel for_this_cpu(Kernel kernel);

/// The message of the Error that `work` throws.
std::string error_of(const std::function<void()>& work);

/// How the kernel differs from the interpreter on small integers or on random data. Empty if it does not.
std::string mistake_of(Device& device, const Kernel& kernel);

/// The same on the CPU or, under every timing, in the emulator. There a bank conflict is a mistake too.
std::string mistake_of(const Kernel& kernel);

struct Case {
  const char* name;
  std::string text;
};
inline std::ostream& operator<<(std::ostream& out, const Case& each) { return out << each.name; }

/// Each reference op, with ragged shapes, and ops of users that reach the rest of the language.
std::vector<Case> all_cases();

/// An op with random parameters, and any of its legal schedules.
Kernel draw_kernel(std::mt19937& random, std::string_view target);

}  // namespace kprof::gen
