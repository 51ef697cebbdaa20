#include "parsers/input/local_numbers.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/error.h"
#include "core/text.h"

namespace kprof {
namespace {

constexpr std::string_view remedy = "use the file as the profiler wrote it";

char other_mark(char mark) { return mark == '.' ? ',' : '.'; }

/// Spaces and apostrophes only ever part thousands. They all become '_'.
std::string with_plain_gaps(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const auto consume = [&](std::string_view gap) { return consume_prefix(text, gap); };
    if (std::ranges::any_of(std::array{" ", "'", "\u00A0", "\u202F", "\u2019"}, consume)) {
      plain += '_';
    } else {
      plain += text.front();
      text.remove_prefix(1);
    }
  }
  return plain;
}

/// Whether these are digits in groups of three, or of two before the last as in India.
bool is_grouped(std::string_view digits, char separator) {
  const std::vector<std::string_view> groups = split(digits, separator);
  if (std::ssize(groups) != std::ranges::count(digits, separator) + 1) return false;
  if (groups.front().size() > 3 || groups.front().starts_with('0') || groups.back().size() != 3) return false;
  return std::all_of(groups.begin() + 1, groups.end(),
                     [](auto group) { return group.size() == 2 || group.size() == 3; });
}

/// The number, if it is well formed with this decimal mark.
std::optional<std::string> read_with(char mark, std::string_view text) {
  std::string plain = consume_prefix(text, "-") ? "-" : "";
  const std::string_view whole = text.substr(0, text.find_first_of(std::string{mark, 'e', 'E'}));
  const char separator = contains(whole, "_") ? '_' : other_mark(mark);
  if (whole.find(separator) != std::string_view::npos &&
      (!is_grouped(whole, separator) || text.find_first_of("eE") != std::string_view::npos))
    return std::nullopt;
  std::ranges::remove_copy(whole, std::back_inserter(plain), separator);
  text.remove_prefix(whole.size());
  if (consume_prefix(text, {&mark, 1})) plain += '.';
  plain += text;
  if (!std::isfinite(parse_number<double>(plain).value_or(NAN))) return std::nullopt;
  return plain;
}

/// Spreadsheets shorten numbers of 12 digits and more, and their scientific format keeps three digits of any.
bool is_rounded(std::string_view plain, double value) {
  const std::size_t exponent = plain.find_first_of("eE");
  if (exponent == std::string_view::npos) return false;
  const auto digits = std::ranges::count_if(plain.substr(0, exponent), is_digit);
  if (std::abs(value) < std::pow(10.0, static_cast<double>(digits))) return false;
  return std::abs(value) >= 1e11 || (digits == 3 && plain.substr(exponent).starts_with("E+"));
}

}  // namespace

void LocalNumbers::agree_on(Witness witness) {
  if (witness_ && witness_->mark != witness.mark) {
    throw FileError(
        "'{}' in line {} and '{}' in line {} disagree on the decimal mark, as when a spreadsheet of another "
        "locale has saved the file; {}",
        witness_->text, witness_->line, witness.text, witness.line, remedy);
  }
  if (!witness_ || (witness_->is_guess && !witness.is_guess)) witness_ = std::move(witness);
}

std::optional<std::string> LocalNumbers::plain(std::string_view text, std::int64_t line, bool is_whole) {
  const std::string spelled = with_plain_gaps(text);
  std::optional<std::string> with_point = read_with('.', spelled);
  const std::optional<std::string> with_comma = read_with(',', spelled);
  if (with_point == with_comma) return with_point;

  char mark = with_point ? '.' : ',';
  const bool is_ambiguous = with_point && with_comma;
  if (is_ambiguous) {
    mark = is_whole && contains(text, ".") ? ',' : '.';
    if (witness_ && !is_whole) return witness_->mark == '.' ? with_point : with_comma;
  }
  agree_on({mark, std::string(text), line, is_ambiguous && !is_whole});
  return mark == '.' ? with_point : with_comma;
}

std::optional<std::int64_t> LocalNumbers::integer(std::string_view text, std::int64_t line) {
  if (const auto integer = parse_number<std::int64_t>(text)) return integer;
  const std::optional<std::string> number = plain(text, line, true);
  if (!number) return std::nullopt;
  std::string_view digits = *number;
  if (contains(digits, ".") && digits.find_first_of("eE") == std::string_view::npos) {
    digits = digits.substr(0, digits.find_last_not_of('0') + 1);
    consume_suffix(digits, ".");
  }
  if (const auto integer = parse_number<std::int64_t>(digits)) return integer;

  const long double value = parse_number<long double>(*number).value_or(0);
  if (is_rounded(*number, static_cast<double>(value)))
    throw FileError("'{}' in line {} has lost digits, as when a spreadsheet has saved the file; {}", text,
                    line, remedy);
  if (std::abs(value) >= 0x1p63L) return std::nullopt;
  if (std::trunc(value) != value) {
    throw FileError(
        "'{}' in line {} should be a whole number; a spreadsheet may have taken a thousands separator for a "
        "decimal mark; {}",
        text, line, remedy);
  }
  return static_cast<std::int64_t>(value);
}

std::optional<double> LocalNumbers::real(std::string_view text, std::int64_t line) {
  const std::optional<std::string> number = plain(text, line, false);
  return number ? parse_number<double>(*number) : std::nullopt;
}

void LocalNumbers::finish() const {
  if (!witness_ || !witness_->is_guess) return;
  throw FileError(
      "'{}' in line {} may have a decimal mark or a thousands separator, and no other number tells; {}",
      witness_->text, witness_->line, remedy);
}

}  // namespace kprof
