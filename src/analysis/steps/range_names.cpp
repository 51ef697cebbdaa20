#include "analysis/steps/range_names.h"

#include <algorithm>
#include <array>
#include <string>

#include "core/text.h"

namespace kprof {
namespace {

bool is_no_letter(char c) { return c < 'a' || c > 'z'; }

}  // namespace

bool loads_data(std::string_view range) {
  std::string letters = to_lower(range);
  std::erase_if(letters, is_no_letter);
  return letters == "data" ||
         std::ranges::any_of(
             std::array{"dataload", "datapipe", "loaddata", "getbatch", "nextbatch", "loadbatch"},
             [&](std::string_view word) { return contains(letters, word); });
}

bool evaluates(std::string_view range) {
  constexpr std::array names{"eval", "evaluate", "evaluation", "val", "validate", "validation"};
  constexpr std::array companions{"batch", "epoch", "iter", "iteration", "loop", "model", "run", "step"};
  std::string words = to_lower(range.substr(range.rfind('.') + 1));  // "DDPStrategy.validation_step"
  std::ranges::replace_if(words, is_no_letter, ' ');
  std::vector<std::string_view> rest = split(words, ' ');
  std::erase_if(rest, [&](std::string_view word) { return std::ranges::count(companions, word) > 0; });
  return rest.size() == 1 && std::ranges::count(names, rest.front()) > 0;
}

bool compiles(std::string_view range) { return range.ends_with("(dynamo_timed)"); }

}  // namespace kprof
