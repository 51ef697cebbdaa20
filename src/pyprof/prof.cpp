#include "pyprof/prof.h"

#include <fmt/core.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <string>

#include "core/error.h"
#include "core/lists.h"
#include "core/text.h"
#include "ops/cost.h"
#include "ops/params.h"
#include "parsers/pyprof_dict.h"

namespace kprof::pyprof {
namespace {

std::string type_name(Dtype dtype) {
  std::string_view name = name_of(dtype);
  if (consume_prefix(name, "f")) return fmt::format("fp{}", name);
  if (consume_prefix(name, "i")) return fmt::format("int{}", name);
  return consume_prefix(name, "u") ? fmt::format("uint{}", name) : std::string(name);
}

/// PyProf takes cuBLAS's column-major view, in which M and N trade places.
std::string sizes_of(const Gemm& gemm) {
  return fmt::format("{}M={},N={},K={},", gemm.batch == 1 ? "" : fmt::format("B={},", gemm.batch), gemm.n,
                     gemm.m, gemm.k);
}

/// Takes a 2-d convolution. A gradient's output is no guide to P and Q.
std::string sizes_of(const Conv& conv, const Cost& cost) {
  std::string positions = "P=na,Q=na";
  if (const std::optional<Shape>& output = cost.output_shape; output && cost.backward)
    positions = fmt::format("P={},Q={}", output->size() == 3 ? 1 : output->at(2), output->back());
  const ConvAxis& h = conv.axes[0];
  const ConvAxis& w = conv.axes[1];
  return fmt::format("N={},C={},H={},W={},K={},{},R={},S={},ph={},pw={},U={},V={},dh={},dw={},g={},",
                     conv.batch, conv.channels, conv.image[0], conv.image[1], conv.filters, positions,
                     h.kernel, w.kernel, h.pad, w.pad, h.stride, w.stride, h.dilation, w.dilation,
                     conv.groups);
}

/// Each with a comma after it.
std::string sizes_of(const Cost& cost) {
  if (const auto* gemm = std::get_if<Gemm>(&cost.problem)) return sizes_of(*gemm);
  if (const auto* conv = std::get_if<Conv>(&cost.problem); conv && conv->axes.size() == 2)
    return sizes_of(*conv, cost);
  const std::string sizes = params_text(cost.problem);
  return sizes.empty() ? "na=na," : sizes + ",";
}

/// A cost's params as PyProf writes them: "M=256,N=128,K=64,fp16," or "[32,64]fp16".
std::string params_cell(const Cost& cost) {
  const std::string type = type_name(cost.dtype);
  if (const auto* generic = std::get_if<Generic>(&cost.problem)) {
    const auto shape = std::ranges::find(generic->params, "shape", &Param::name);
    if (shape != generic->params.end()) return fmt::format("[{}]{}", value_text(*shape), type);
  }
  return sizes_of(cost) + (type.empty() ? "" : type + ",");
}

std::string text_of(const Literal& value) {
  return value.integer() ? std::to_string(*value.integer()) : std::string(value.text());
}

std::string joined(const Literal& list, std::string_view separator) {
  const std::vector<std::string> items = transformed(list.items(), text_of);
  return items.empty() ? "-" : fmt::format("{}", fmt::join(items, separator));
}

std::string outermost(const Literal& list) { return list.items().empty() ? "na" : text_of(list.items()[0]); }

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
    row.tc = tensor_core_cell(launch, call);
    row.params = call.cost() ? params_cell(*call.cost()) : "na=na,";
    if (call.cost()) {
      row.flops = std::to_string(launch.work.flops.value());
      row.bytes = std::to_string(launch.work.bytes.value());
    }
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
