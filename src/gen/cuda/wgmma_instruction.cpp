#include <fmt/format.h>

#include "gen/cuda/backend.h"
#include "gen/emit/cpp_printer.h"

namespace kprof::gen {
namespace {

/// As PTX calls it.
std::string_view operand_name(Type element) {
  if (element == Type::i8) return "s8";
  return name_of(element).substr(is_fp8(element) ? 2 : 0);
}

}  // namespace

std::string wgmma_instruction(Type element, int columns, bool transposes_a, bool transposes_b) {
  const bool is_integer = element == Type::i8;
  const int sums = columns / 2;
  std::string registers;
  std::string operands;
  for (int i = 0; i < sums; ++i) {
    if (i > 0) registers += i % 16 == 0 ? ", \"\n        \"" : ", ";
    if (i > 0) operands += i % 4 == 0 ? ",\n          " : ", ";
    registers += fmt::format("%{}", i);
    operands += fmt::format("\"+{}\"(d[{}][{}])", is_integer ? 'r' : 'f', i / 4, i % 4);
  }
  std::string modifiers = is_integer ? "" : ", 1, 1";
  if (size_of(element) == 2) modifiers += fmt::format(", {:d}, {:d}", transposes_a, transposes_b);
  const std::string instruction =
      fmt::format("wgmma.mma_async.sync.aligned.m64n{n}k{k}.{d}.{ab}.{ab}", fmt::arg("n", columns),
                  fmt::arg("k", 32 / size_of(element)), fmt::arg("d", is_integer ? "s32" : "f32"),
                  fmt::arg("ab", operand_name(element)));
  // The sums are the first operands of the asm statement, and its three inputs follow them.
  return fmt::format(R"(
template <>
struct Wgmma<{element}, {columns}, {transposes_a}, {transposes_b}> {{
  static INLINE void multiply({sum} (&d)[{fragments}][4], u64 a, u64 b, bool adds) {{
    asm volatile(
        "{{\n.reg .pred adds;\nsetp.ne.b32 adds, %{adds}, 0;\n"
        "{instruction} {{"
        "{registers}}}, %{a}, %{b}, adds{modifiers};\n}}"
        : {operands}
        : "l"(a), "l"(b), "r"(static_cast<int>(adds)));
  }}
}};
)",
                     fmt::arg("element", cpp_type(element)), fmt::arg("columns", columns),
                     fmt::arg("transposes_a", transposes_a), fmt::arg("transposes_b", transposes_b),
                     fmt::arg("sum", is_integer ? "int" : "float"), fmt::arg("fragments", columns / 8),
                     fmt::arg("instruction", instruction), fmt::arg("registers", registers),
                     fmt::arg("a", sums), fmt::arg("b", sums + 1), fmt::arg("adds", sums + 2),
                     fmt::arg("modifiers", modifiers), fmt::arg("operands", operands));
}

}  // namespace kprof::gen
