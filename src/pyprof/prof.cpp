#include "pyprof/prof.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/error.h"
#include "parsers/pyprof_dict.h"
#include "pyprof/params.h"

namespace kprof::pyprof {
namespace {

std::string text_of(const Literal& value) {
  return value.integer() ? std::to_string(*value.integer()) : std::string(value.text());
}

std::string joined(const Literal& list, std::string_view separator) {
  std::vector<std::string> items;
  for (const Literal& item : list.items()) items.push_back(text_of(item));
  return items.empty() ? "-" : fmt::format("{}", fmt::join(items, separator));
}

std::string outermost(const Literal& list) {
  return list.items().empty() ? "na" : text_of(list.items().front());
}

Row labels_of(const Literal& kernel) {
  return {.seq = joined(kernel["seqId"], ","),
          .altseq = joined(kernel["altSeqId"], ","),
          .tid = text_of(kernel["tid"]),
          .layer = joined(kernel["layer"], ":"),
          .trace = joined(kernel["trace"], ","),
          .dir = text_of(kernel["dir"]),
          .sub = text_of(kernel["subSeqId"]),
          .mod = outermost(kernel["mod"]),
          .op = outermost(kernel["op"]),
          .kernel = text_of(kernel["kShortName"]),
          .sil = text_of(kernel["kDuration"]),
          .device = text_of(kernel["device"]),
          .stream = text_of(kernel["stream"]),
          .grid = joined(kernel["grid"], ","),
          .block = joined(kernel["block"], ",")};
}

/// The line of the first kernel under an op. The reader gives each line one launch record, in order.
std::size_t first_line_of(const Trace& trace, SpanId op) {
  const auto record = std::ranges::lower_bound(trace.api_calls, trace.spans[op].start, {}, &ApiCall::start);
  return record - trace.api_calls.begin();
}

std::string tensor_core_cell(const Launch& launch, const Call& call) {
  if (launch.tensor_core == TensorCoreUse::yes) return "1";
  if (is_matrix_work(launch.family) && launch.traits.role != KernelRole::helper)
    return launch.tensor_core == TensorCoreUse::no ? "0" : "na";
  return call.op == absent ? "na" : "-";
}

void add_figures(Row& row, const Launch& launch, const Call& call) {
  row.tc = tensor_core_cell(launch, call);
  row.params = call.cost() ? params_cell(*call.cost()) : "na=na,";
  if (!call.cost()) return;
  row.flops = std::to_string(launch.work.flops.value());
  row.bytes = std::to_string(launch.work.bytes.value());
}

}  // namespace

Profile profile(ByteSource& dict, const Knowledge& knowledge) {
  std::vector<Row> rows;
  Trace trace = read_pyprof_dict(dict, [&](const Literal& kernel) { rows.push_back(labels_of(kernel)); });
  if (rows.empty()) throw FileError("it holds no kernels; give the output of `kprof pyprof parse`");
  const Analysis analysis = analyse(std::move(trace), knowledge);

  for (std::size_t i = 0; i < rows.size(); ++i) {
    const Launch& launch = analysis.launches[LaunchId(i)];
    const Call& call = analysis.calls[launch.call];
    Row& row = rows[i];
    row.idx = std::to_string(i + 1);
    if (call.context.direction == Direction::backward) row.dir = "bprop";
    add_figures(row, launch, call);
    if (call.forward_op == absent || row.mod != "na") continue;
    const Row& forward = rows.at(first_line_of(analysis.trace, call.forward_op));
    std::tie(row.mod, row.op, row.layer, row.trace) =
        std::tie(forward.mod, forward.op, forward.layer, forward.trace);
  }
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const Launch& launch = analysis.launches[LaunchId(i)];
    const bool is_product =
        launch.traits.family == Family::gemm || (launch.family == Family::gemm && launch.work.flops > 0);
    if (rows[i].op == "linear" && !is_product) rows[i].op = "bias";
  }
  return {std::move(rows), analysis.diagnostics};
}

}  // namespace kprof::pyprof
