#include "ops/kernels/kernel_spelling.h"

#include <re2/re2.h>

#include <algorithm>

#include "core/text.h"
#include "ops/kernels/kernel_name.h"

namespace kprof {
namespace {

/// Casts, parameters and the numbers of lambdas are in parentheses.
std::string outside_parentheses(std::string_view text) {
  std::string outside;
  int depth = 0;
  for (const char c : text) {
    if (c == '(' && depth++ == 0) outside += ' ';
    if (depth == 0) outside += c;
    if (c == ')' && depth > 0) --depth;
  }
  return outside;
}

/// Unqualified names, and values as plain numbers.
std::vector<std::string> words_in(std::string_view arguments) {
  static const RE2 next_word(R"((\w+)(\s*::)?)");
  static const RE2 number(R"((\d+)[uUlL]*)");
  static const RE2 filler(R"(T\d+|void|const|operator|lambda|unnamed)");
  const std::string text = outside_parentheses(arguments);
  std::vector<std::string> words;
  std::string word;
  std::string scope;
  for (re2::StringPiece rest(text); RE2::FindAndConsume(&rest, next_word, &word, &scope);) {
    if (!scope.empty() || RE2::FullMatch(word, filler)) continue;
    if (word == "true" || word == "false") word = word == "true" ? "1" : "0";
    std::string digits;
    words.push_back(RE2::FullMatch(word, number, &digits) ? digits : word);
  }
  return words;
}

bool is_subsequence(const std::vector<std::string>& part, const std::vector<std::string>& whole) {
  auto next = part.begin();
  for (const std::string& word : whole) {
    if (next != part.end() && *next == word) ++next;
  }
  return next == part.end();
}

}  // namespace

KernelSpelling::KernelSpelling(std::string_view name) {
  static const RE2 noise(R"(^std::enable_if<.*?>::type |^void |<?unnamed>::|\(anonymous namespace\)::)");
  std::string plain(name);
  RE2::GlobalReplace(&plain, noise, "");
  const std::string_view text = plain;
  const std::size_t end = std::min(text.find_first_of("<("), text.size());
  function_ = unqualified(trim(text.substr(0, end)));
  words_ = words_in(text.substr(end));
}

bool KernelSpelling::may_be(const KernelSpelling& other) const {
  return function_ == other.function_ &&
         (is_subsequence(words_, other.words_) || is_subsequence(other.words_, words_));
}

}  // namespace kprof
