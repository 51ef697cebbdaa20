#pragma once

#include <optional>
#include <vector>

#include "record/common/events.h"
#include "record/writer/string_table.h"

namespace kprof::record {

/// What a range is, apart from where and when it ran. Its strings are rows of raw_strings.
struct Label {
  recording::RangeKind kind = recording::RangeKind::range;
  RowId name;
  RowId arguments;
  RowId source;
  RowId domain;
  RowId collective;
  RowId parameters;
  std::optional<std::int64_t> forward_thread;
  std::optional<bool> grad_enabled;

  bool operator==(const Label&) const = default;
};

struct LabelledRange {
  Label label;
  std::optional<std::int64_t> sequence;
};

/// Works out labels, and remembers those of the last few thousand ops.
class Labels {
 public:
  explicit Labels(StringTable& strings) : strings_(strings) {}

  /// For a marker, or any other text.
  LabelledRange of_range(Strings strings);
  Label of_mark(Strings strings);
  const Label& of_op(std::string_view encoded);

 private:
  StringTable& strings_;
  StringPool ops_;
  std::vector<Label> op_labels_{1};  // by the ids of `ops_`
  std::size_t remembered_bytes_ = 0;
};

}  // namespace kprof::record
