#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace kprof {

/// Reads the numbers of one file, which a locale or a spreadsheet may have spelled: 1234.5, 1,234.5, 1.234,5,
/// 1 234,5, 1'234.5, 12,34,567 or 1.2345E+03. All must agree on the decimal mark.
///
/// Text that is no number gives nothing. A number that has lost its meaning throws FileError.
class LocalNumbers {
 public:
  /// For what was whole when it was written. So 1.234 is 1234, and a fraction or 1.23E+15 is a fault.
  std::optional<std::int64_t> integer(std::string_view text, std::int64_t line);
  /// 1.234 and 1,234 are read as in English, unless the file has shown otherwise. `finish` demands proof of
  /// that.
  std::optional<double> real(std::string_view text, std::int64_t line);

  void finish() const;

 private:
  /// The number that showed the decimal mark.
  struct Witness {
    char mark;
    std::string text;
    std::int64_t line;
    bool is_guess;
  };

  /// `text` as `from_chars` takes it.
  std::optional<std::string> plain(std::string_view text, std::int64_t line, bool is_whole);
  void agree_on(Witness witness);

  std::optional<Witness> witness_;
};

}  // namespace kprof
