// Mistakes are planted in the `asm` wrappers, to show that the probes would find them.

#include <re2/re2.h>

#include "core/file.h"
#include "core/text.h"
#include "tests/gen/probes.h"
#include "tests/gen/ptx/device.h"

namespace kprof::gen {
namespace {

struct Swap {
  std::size_t first, second;
};

/// An `asm` statement of GCC's syntax.
struct Statement {
  std::string text;
  std::size_t template_end = 0;          ///< Where the operands begin.
  std::vector<std::string> constraints;  ///< One for each operand: "r", "l"...

  /// From its keyword to its closing bracket.
  explicit Statement(std::string_view source) {
    std::string constraint;
    bool is_quoted = false;
    for (int depth = 0; depth > 0 || !text.ends_with(')');) {
      const char c = source.at(text.size());
      text += c;
      is_quoted ^= c == '"';
      if (depth == 1 && std::isalpha(c) != 0) constraint += c;
      if (is_quoted) continue;
      if (depth == 1 && c == ':' && template_end == 0) template_end = text.size();
      if (depth == 1 && c == '(' && template_end != 0) constraints.push_back(constraint);
      if (c == ':' || c == ',') constraint.clear();
      if (c == '(') ++depth;
      if (c == ')') --depth;
    }
  }

  /// Each operand with the next of its kind, which is the slip that still compiles. Of a long run of one
  /// kind, such as a wgmma's sums, only the ends. Where no two are alike, the first two.
  std::vector<Swap> swaps() const {
    constexpr std::size_t end_length = 6;
    std::vector<Swap> all;
    for (std::size_t first = 0; first < constraints.size(); ++first) {
      std::size_t next = first + 1;
      while (next < constraints.size() && constraints[next] != constraints[first]) ++next;
      const bool is_inner = first >= end_length && first + end_length < constraints.size();
      if (next < constraints.size() && !is_inner) all.push_back({first, next});
    }
    return all.empty() && constraints.size() > 1 ? std::vector<Swap>{{0, 1}} : all;
  }

  /// These multiply or AND their first two sources.
  bool is_harmless(Swap swap) const {
    return swap.first == 1 && swap.second == 2 && (contains(text, "\"fma.") || contains(text, "\"lop3."));
  }

  std::string with(Swap swap) const {
    std::string instructions = text.substr(0, template_end);
    const auto rename = [&](const auto& from, const auto& to) {
      RE2::GlobalReplace(&instructions, fmt::format(R"(%{}\b)", from), fmt::format("%{}", to));
    };
    rename(swap.first, "spare");
    rename(swap.second, swap.first);
    rename("spare", swap.second);
    return instructions + text.substr(template_end);
  }

  /// It goes into the PTX, wherever the statement is used.
  std::string mark() const { return fmt::format("/* {} */", std::hash<std::string>()(text)); }
  std::string marked() const {
    return std::string(text).insert(text.find('(') + 1, fmt::format("\"{}\" ", mark()));
  }
};

std::vector<Statement> statements_in(std::string_view source) {
  static const RE2 keyword(R"(\b((?:asm|__asm__)\s*(?:volatile\s*)?\())");
  std::vector<Statement> statements;
  re2::StringPiece rest(source.data(), source.size());
  for (re2::StringPiece found; RE2::FindAndConsume(&rest, keyword, &found);)
    statements.emplace_back(source.substr(found.data() - source.data()));
  return statements;
}

Kernel replaced(Kernel kernel, const std::string& text, const std::string& replacement) {
  kernel.prelude.replace(kernel.prelude.find(text), text.size(), replacement);
  return kernel;
}

Kernel kernel_of(const Probe& probe) { return probe.kernel(parse_target("sm_90a")); }

std::vector<std::byte> emulated(const Probe& probe) {
  Emulator emulator;
  return probe.result_on(emulator, kernel_of(probe)).bytes;
}

std::vector<std::byte> from_ptx(const Probe& probe, const Kernel& kernel) {
  PtxDevice device;
  return probe.result_on(device, kernel).bytes;
}

/// A probe that stops, or that no longer compiles, has also found the swap.
bool finds(const Probe& probe, const Statement& statement, Swap swap) {
  const Kernel planted = replaced(kernel_of(probe), statement.text, statement.with(swap));
  const std::vector<std::byte> expected = emulated(probe);
  try {
    return from_ptx(probe, planted) != expected;
  } catch (const Error&) {
    return true;
  }
}

/// For each statement of the runtime and of the probes' preludes, the probes whose PTX has it.
std::map<std::string, std::vector<Probe>> probes_by_statement() {
  std::map<std::string, std::vector<Probe>> users;
  for (const auto& file : std::filesystem::directory_iterator(KPROF_SOURCE_DIR "/src/gen/cuda/runtime")) {
    for (const Statement& statement : statements_in(read_text_file(file))) users[statement.text];
  }
  for (const Probe& probe : all_probes()) {
    Kernel kernel = kernel_of(probe);
    const std::vector<Statement> statements = statements_in(kernel.prelude);
    for (const Statement& statement : statements)
      kernel = replaced(kernel, statement.text, statement.marked());
    const std::string ptx = ptx_of(kernel);
    for (const Statement& statement : statements) {
      std::vector<Probe>& probes = users[statement.text];
      if (contains(ptx, statement.mark())) probes.push_back(probe);
    }
  }
  return users;
}

TEST(ProbesFromPtx, DoWhatTheEmulatorDoes) {
  for (const Probe& probe : all_probes())
    EXPECT_TRUE(from_ptx(probe, kernel_of(probe)) == emulated(probe)) << probe.name;
}

TEST(ProbesFromPtx, FindSwappedOperandsInEveryWrapper) {
  int planted = 0;
  int statements = 0;
  for (const auto& [text, probes] : probes_by_statement()) {
    const Statement statement(text);
    statements += statement.swaps().empty() ? 0 : 1;
    for (const Swap swap : statement.swaps()) {
      const auto finds_it = [&](const Probe& probe) { return finds(probe, statement, swap); };
      ++planted;
      EXPECT_EQ(std::ranges::any_of(probes, finds_it), !statement.is_harmless(swap))
          << fmt::format("with %{} and %{} swapped, in the {} probes that use\n{}", swap.first, swap.second,
                         probes.size(), text);
    }
  }
  EXPECT_GT(statements, 0);
  RecordProperty("statements", statements);
  RecordProperty("swaps", planted);
}

TEST(PtxSwaps, PairOperandsOfOneKind) {
  const auto found = statements_in(
      R"(f(); asm(OP("a(") " [%0], %1, %2, %10;" : "=r"(x[f(0)]) : "l"(p), "r"(y % 2) : "memory");)");
  ASSERT_EQ(found.size(), 1U);
  EXPECT_EQ(found[0].constraints, (std::vector<std::string>{"r", "l", "r"}));
  ASSERT_EQ(found[0].swaps().size(), 1U);
  EXPECT_TRUE(contains(found[0].with(found[0].swaps()[0]), "[%2], %1, %0, %10;"));
}

}  // namespace
}  // namespace kprof::gen
