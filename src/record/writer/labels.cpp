#include "record/writer/labels.h"

#include "record/writer/op_decoder.h"
#include "trace/marker_fields.h"

namespace kprof::record {

using recording::RangeKind;

LabelledRange Labels::of_range(Strings strings) {
  Label label{.domain = strings_.id_of(strings.detail), .collective = strings_.id_of(strings.collective)};
  const std::optional<MarkerFields> marker = split_marker(strings.text);
  if (!marker) {
    label.name = strings_.id_of(strings.text);
    return {label};
  }
  label.kind = marker->op.empty() ? RangeKind::module : RangeKind::op;
  label.name = strings_.id_of(marker->op.empty() ? marker->module : marker->op);
  label.arguments = strings_.id_of(marker->arguments);
  label.source = strings_.id_of(marker->source);
  label.parameters = strings_.id_of(marker->parameters);
  label.forward_thread = marker->forward_thread;
  label.grad_enabled = marker->grad_enabled;
  return {label, marker->sequence};
}

Label Labels::of_mark(Strings strings) {
  return {.kind = RangeKind::mark,
          .name = strings_.id_of(strings.text),
          .domain = strings_.id_of(strings.detail)};
}

const Label& Labels::of_op(std::string_view encoded) {
  // Some arguments differ at every step, and memory must stay flat.
  constexpr std::size_t max_remembered_bytes = 4 << 20;
  if (remembered_bytes_ > max_remembered_bytes) {
    ops_ = {};
    op_labels_.resize(1);
    remembered_bytes_ = 0;
  }
  const auto id = static_cast<std::size_t>(ops_.intern(encoded));
  if (id < op_labels_.size()) return op_labels_[id];

  remembered_bytes_ += encoded.size() + 2 * sizeof(Label);
  const DecodedOp op = decode_op(encoded);
  return op_labels_.emplace_back(Label{.kind = RangeKind::op,
                                       .name = strings_.id_of(op.name),
                                       .arguments = strings_.id_of(op.arguments),
                                       .source = strings_.id_of(op.source),
                                       .collective = strings_.id_of(op.collective),
                                       .forward_thread = op.forward_thread,
                                       .grad_enabled = op.grad_enabled});
}

}  // namespace kprof::record
