#pragma once

#include <cstddef>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include "pyprof/prof.h"

namespace kprof::pyprof {

inline constexpr std::string_view default_columns = "idx,dir,sub,mod,op,kernel,params,sil";

struct ColumnHelp {
  std::string_view name;
  std::string_view help;
};
std::vector<ColumnHelp> column_help();

/// PyProf's three layouts: fields between spaces, CSV with every field quoted, and fixed widths.
class Printer {
 public:
  /// A `width` of zero means none. Throws UsageError for an unknown column, and Error if the width is too
  /// small.
  Printer(std::string_view names, bool as_csv, std::size_t width);

  void print(const std::vector<Row>& rows, std::ostream& out) const;

  struct Column;

 private:
  std::string field(const Column& column, std::string_view text, bool is_header) const;

  std::vector<const Column*> columns_;
  bool as_csv_;
  bool is_fixed_;
  std::size_t shared_width_ = 0;  // of `kernel` and of `params`
};

}  // namespace kprof::pyprof
