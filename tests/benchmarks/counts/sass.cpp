#include "tests/benchmarks/counts/sass.h"

#include <algorithm>
#include <fstream>
#include <map>
#include <span>

#include "core/error.h"
#include "core/file.h"
#include "core/text.h"
#include "gen/run/cache.h"
#include "os/child_process.h"

namespace kprof::gen {
namespace {

std::string listing_of(const std::string& cubin) {
  return read_cached_file(cached_file("listing\n" + cubin, [&](const std::filesystem::path& output) {
    const std::filesystem::path input = output.parent_path() / "kernel.cubin";
    std::ofstream(input, std::ios::binary) << cubin;
    if (!run_unnoticed({KPROF_NVDISASM, "--print-code", input}, output))
      throw Error("nvdisasm failed: {}", read_text_file(output));
  }));
}

struct Range {
  int first = 0, end = 0;

  int size() const { return end - first; }
  bool holds(Range other) const { return first <= other.first && other.end <= end && size() > other.size(); }
};

struct Code {
  std::vector<std::string_view> instructions;
  std::vector<Range> loops;

  /// The ways out of a wait are placed after the kernel's end, and branch back. Those are no loops.
  Code(std::string_view listing, const std::string& kernel) {
    const std::size_t start = listing.find("\n.text." + kernel + ":");
    if (start == std::string_view::npos) throw Error("the cubin has no kernel {}", kernel);
    std::map<std::string_view, int> labels;
    for (std::string_view line : split(listing.substr(start, listing.find("\n//--", start) - start), '\n')) {
      line = trim(line);
      const int place = static_cast<int>(instructions.size());
      if (consume_suffix(line, ":")) labels[line] = place;
      if (!line.starts_with("/*") || contains(line, " NOP")) continue;
      instructions.push_back(line);
      if (const std::size_t target = line.find("`(");
          contains(line, " BRA") && target != std::string_view::npos) {
        const auto label = labels.find(line.substr(target + 2, line.find(')', target) - target - 2));
        if (label != labels.end()) loops.push_back({label->second, place + 1});
      }
    }
    const auto exits = std::ranges::find_if(instructions.rbegin(), instructions.rend(), has(" EXIT"));
    std::erase_if(loops, [&](Range loop) { return loop.end > instructions.rend() - exits + 1; });
  }

  static std::function<bool(std::string_view)> has(std::string_view word) {
    return [word](std::string_view instruction) { return contains(instruction, word); };
  }

  int count(Range range, std::string_view word) const {
    return static_cast<int>(
        std::ranges::count_if(std::span(instructions).subspan(range.first, range.size()), has(word)));
  }

  Range step_loop() const {
    const Range whole{0, static_cast<int>(instructions.size())};
    const std::string_view word = count(whole, "MMA.") > 0 ? "MMA." : " FFMA";
    Range best;
    for (const Range loop : loops) {
      const auto is_inner = [&](Range other) { return loop.holds(other) && count(other, word) > 0; };
      if (std::ranges::none_of(loops, is_inner) && count(loop, word) > count(best, word)) best = loop;
    }
    return best;
  }
};

}  // namespace

IssueSlots issue_slots_of(const std::string& cubin, const std::string& kernel) {
  const std::string listing = listing_of(cubin);
  const Code code(listing, kernel);
  const int all = static_cast<int>(code.instructions.size());
  const Range step = code.step_loop();
  Range tile = step;
  for (const Range loop : code.loops) {
    if (loop.holds(tile)) tile = loop;
  }
  const auto wait = std::ranges::find_if(code.instructions, Code::has(" ACQBULK"));
  const Range early{0,
                    wait == code.instructions.end() ? 0 : static_cast<int>(wait - code.instructions.begin())};
  return {all, step.size(), tile.holds(step) ? tile.size() - step.size() : all - step.end,
          code.count(early, " LDG")};
}

}  // namespace kprof::gen
