#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "analysis/captures/replays.h"
#include "analysis/plain_products.h"
#include "core/lists.h"
#include "core/text.h"
#include "ops/kernels/kernel_name.h"
#include "ops/kernels/kernel_traits.h"
#include "ops/kernels/tiling.h"
#include "ops/serving/engine.h"

// A launch that is captured has an op around it, and no kernel. A replayed kernel has no op. The nth launch
// between the beginning and the end of a capture is the nth kernel of each of its replays.

namespace kprof {
namespace {

struct Graph {
  const CaptureSource* source;
  Interval time;
  std::optional<std::int64_t> tokens;
  std::vector<ApiCallId> nodes;
  std::map<ApiCallId, Gemm> products;  // of the nodes whose ops are plain ones

  /// Empty where the profiler does not tell, as on NVIDIA's GPUs.
  std::string_view kernel_of(ApiCallId node) const {
    return source->trace.strings[source->trace.api_calls[node].kernel];
  }
};

std::optional<std::int64_t> tokens_of_capture(const CaptureSource& source, const ApiCall& begin) {
  const OpTree& ops = source.ops;
  for (SpanId id = ops.innermost(Span::Kind::range, place_of(begin)); id != absent; id = ops.parent(id)) {
    if (const auto tokens = captured_tokens(ops.name_of(id))) return tokens;
  }
  return std::nullopt;
}

/// Where no range tells a graph's size, its products' rows do.
void add_products(Graph& graph, PlainProducts& products) {
  std::map<std::int64_t, int> by_rows;
  for (const ApiCallId node : graph.nodes) {
    const std::optional<Gemm> product = products.of(graph.source->op_of(node));
    if (!product) continue;
    graph.products.emplace(node, *product);
    ++by_rows[product->m];
  }
  if (!graph.tokens && !by_rows.empty()) graph.tokens = greatest(by_rows).first;
}

/// Any thread may launch into a capture, as autograd's does. A launch that has a kernel really ran.
void add_graphs(const CaptureSource& source, std::vector<Graph>& graphs) {
  const Trace& trace = source.trace;
  std::set<std::int64_t> seen;
  for (const Activity& activity : trace.activities) seen.insert(activity.correlation);
  std::vector<ApiCallId> calls;
  for (const ApiCallId id : trace.api_calls.ids()) calls.push_back(id);
  std::ranges::stable_sort(calls, {}, [&](ApiCallId id) { return trace.api_calls[id].start; });

  PlainProducts products(trace, source.ops);
  std::map<std::int64_t, Graph> open;  // by process
  for (const ApiCallId id : calls) {
    const ApiCall& call = trace.api_calls[id];
    const std::int64_t process = trace.process_of(call.thread);
    if (call.kind == ApiCall::Kind::begin_capture)
      open.insert_or_assign(process, Graph{&source, {call.start, call.end}, tokens_of_capture(source, call)});
    const auto graph = open.find(process);
    if (graph == open.end()) continue;
    std::vector<ApiCallId>& nodes = graph->second.nodes;
    // The driver's call inside the runtime's is the same launch.
    const bool is_inner = !nodes.empty() && trace.api_calls[nodes.back()].thread == call.thread &&
                          trace.api_calls[nodes.back()].end > place_of(call).time;
    if (call.launches_kernel() && !is_inner && seen.insert(call.correlation).second) nodes.push_back(id);
    if (call.kind != ApiCall::Kind::end_capture) continue;
    graph->second.time.end = call.end;
    add_products(graph->second, products);
    graphs.push_back(std::move(open.extract(graph).mapped()));
  }
}

/// A graph, with the node of each of a replay's kernels.
struct Fit {
  const Graph* graph;
  std::vector<ApiCallId> nodes;
};

/// The graphs that a replay may be of.
struct Candidates {
  std::vector<Fit> fits;
  bool do_the_same = true;
  bool is_in_doubt = false;
};

class GraphMatcher {
 public:
  GraphMatcher(const Trace& trace, const std::vector<CaptureSource>& sources) : trace_(trace) {
    for (const CaptureSource& source : sources) add_graphs(source, graphs_);
  }

  CaptureMatch run(const std::vector<Replay>& replays) && {
    if (graphs_.empty()) return {};
    using Look = std::pair<StringId, Geometry::Extent>;
    std::map<std::pair<std::vector<Look>, std::optional<std::int64_t>>, Candidates> known;
    const Graph* previous = nullptr;
    for (const Replay& replay : replays) {
      const auto looks = transformed(replay.kernels, [&](LaunchId id) {
        const Activity& kernel = trace_.activities[id];
        return Look(kernel.name, tilings_[kernel.name] ? kernel.geometry.grid : Geometry::Extent());
      });
      const Candidates& candidates =
          cached(known, {looks, replay.tokens}, [&] { return candidates_for(replay); });
      const Fit* fit = choose(candidates, previous, replay);
      previous = fit ? fit->graph : nullptr;
      for (std::size_t i = 0; fit && i < fit->nodes.size(); ++i)
        match_.links.push_back(
            {replay.kernels[i], &fit->graph->source->trace, fit->nodes[i], candidates.is_in_doubt});
    }
    return std::move(match_);
  }

 private:
  std::string_view name_of(LaunchId kernel) const { return trace_.strings[trace_.activities[kernel].name]; }

  /// The pieces of a model are alike from layer to layer, and are replayed in the order of their capture.
  const Fit* choose(const Candidates& candidates, const Graph* previous, const Replay& replay) {
    const std::vector<Fit>& fits = candidates.fits;
    if (fits.empty()) return nullptr;
    const Fit* chosen = candidates.do_the_same ? &fits.front() : nullptr;
    const auto follows = [&](const Fit& fit) {
      return previous && fit.graph == previous + 1 && fit.graph->tokens == previous->tokens &&
             (previous->tokens || candidates.do_the_same);
    };
    if (const auto next = std::ranges::find_if(fits, follows); next != fits.end()) chosen = &*next;
    if (!chosen) complain("{} captured graphs of different sizes fit a replay", fits.size());
    const Nanoseconds launched = trace_.record_of(trace_.activities[replay.kernels.front()])->start;
    return chosen && (&chosen->graph->source->trace != &trace_ || chosen->graph->time.end <= launched)
               ? chosen
               : nullptr;
  }

  Fit fit_of(const Graph& graph, const Replay& replay) const {
    return {&graph, replay.has_branches ? nodes_by_name(graph, replay) : graph.nodes};
  }

  Candidates candidates_for(const Replay& replay) {
    Candidates candidates;
    std::vector<Fit>& fits = candidates.fits;
    for (const Graph& graph : graphs_) {
      if (graph.nodes.size() != replay.kernels.size()) continue;
      Fit fit = fit_of(graph, replay);
      if (first_misfit(fit, replay) == fit.nodes.size()) fits.push_back(std::move(fit));
    }
    if (fits.empty()) explain_misfit(replay);
    if (!fits.empty() && replay.tokens) keep_fitting_size(replay, candidates);
    for (const Fit& fit : fits) {
      candidates.is_in_doubt |= fit.nodes != fit.graph->nodes;
      candidates.do_the_same &=
          std::ranges::equal(fit.nodes, fits.front().nodes, [&](ApiCallId a, ApiCallId b) {
            return are_alike(fit.graph->source->op_around(a), fits.front().graph->source->op_around(b));
          });
    }
    return candidates;
  }

  /// Unless a smaller size is among the captures, the right one may be missing.
  void keep_fitting_size(const Replay& replay, Candidates& candidates) {
    const std::int64_t tokens = *replay.tokens;
    std::set<std::int64_t> sizes;
    for (const Fit& fit : candidates.fits) {
      if (fit.graph->tokens) sizes.insert(*fit.graph->tokens);
    }
    if (sizes.empty()) return;
    const auto next = sizes.lower_bound(tokens);
    if (next == sizes.end() || !replay.may_run_as(*next)) {
      complain("a step has {} tokens, and the graphs are captured for {}", tokens, fmt::join(sizes, ", "));
      candidates.fits.clear();
      return;
    }
    std::erase_if(candidates.fits, [&](const Fit& fit) { return fit.graph->tokens != *next; });
    const auto is_smaller = [&](const Graph& graph) { return graph.tokens && graph.tokens < *next; };
    candidates.is_in_doubt = *next != tokens && std::ranges::none_of(graphs_, is_smaller);
  }

  /// Branches run in any order, so the nth kernel of a name takes the nth node of that name.
  std::vector<ApiCallId> nodes_by_name(const Graph& graph, const Replay& replay) const {
    std::multimap<std::string_view, ApiCallId> left;
    for (const ApiCallId node : graph.nodes) left.emplace(graph.kernel_of(node), node);
    std::vector<ApiCallId> nodes;
    for (const LaunchId kernel : replay.kernels) {
      const auto node = left.lower_bound(name_of(kernel));
      if (node == left.end() || node->first != name_of(kernel)) return graph.nodes;
      nodes.push_back(left.extract(node).mapped());
    }
    return nodes;
  }

  /// Without the kernel's name, all that can be asked is whether the op could have launched it.
  bool can_be(const Graph& graph, ApiCallId node, LaunchId kernel) const {
    if (!graph.kernel_of(node).empty()) return graph.kernel_of(node) == name_of(kernel);
    const KernelTraits traits = traits_[trace_.activities[kernel].name];
    const Family of_op = graph.source->ops.family_of(graph.source->op_of(node));
    if (of_op == Family::other || traits.family == Family::other || traits.role >= KernelRole::epilogue)
      return true;
    return is_matrix_work(of_op) == is_matrix_work(traits.family);
  }

  bool fits_grid(const Graph& graph, ApiCallId node, LaunchId id) const {
    const Activity& kernel = trace_.activities[id];
    const std::optional<Tiling>& tiling = tilings_[kernel.name];
    const auto product = graph.products.find(node);
    if (!tiling || tiling->is_routed || product == graph.products.end()) return true;
    const auto device = std::ranges::find(trace_.devices, kernel.device, &Device::id);
    const Gemm& gemm = product->second;
    return tiling->allows(kernel.geometry.grid, {gemm.m, gemm.m}, {gemm.n, gemm.n},
                          device == trace_.devices.end() ? 0 : device->resources.multiprocessors);
  }

  std::size_t first_misfit(const Fit& fit, const Replay& replay) const {
    std::size_t i = 0;
    while (i < fit.nodes.size() && can_be(*fit.graph, fit.nodes[i], replay.kernels[i]) &&
           fits_grid(*fit.graph, fit.nodes[i], replay.kernels[i]))
      ++i;
    return i;
  }

  void explain_misfit(const Replay& replay) {
    const Graph& nearest = *std::ranges::min_element(graphs_, {}, [&](const Graph& graph) {
      return std::abs(std::ssize(graph.nodes) - std::ssize(replay.kernels));
    });
    if (nearest.nodes.size() != replay.kernels.size())
      return complain("a replay has {} kernels, and the nearest captured graph {}", replay.kernels.size(),
                      nearest.nodes.size());
    const Fit fit = fit_of(nearest, replay);
    const std::size_t i = first_misfit(fit, replay);
    const ApiCallId node = fit.nodes[i];
    if (can_be(nearest, node, replay.kernels[i])) {
      const Gemm& product = nearest.products.at(node);
      return complain("kernel {} of a replay has the grid {}, which is not that of the captured m={},n={}",
                      i + 1, fmt::join(trace_.activities[replay.kernels[i]].geometry.grid, ","), product.m,
                      product.n);
    }
    const std::string_view captured = nearest.kernel_of(node);
    complain("kernel {} of a replay is {}, where the capture has {}", i + 1,
             ellipsize(short_kernel_name(name_of(replay.kernels[i])), 100),
             ellipsize(captured.empty() ? nearest.source->op_around(node).name : short_kernel_name(captured),
                       100));
  }

  template <typename... Args>
  void complain(fmt::format_string<Args...> format, Args&&... args) {
    if (match_.misfit.empty()) match_.misfit = fmt::format(format, std::forward<Args>(args)...);
  }

  const Trace& trace_;
  const PerName<KernelTraits> traits_{trace_.strings, kernel_traits};
  const PerName<std::optional<Tiling>> tilings_{trace_.strings, tiling_of};
  std::vector<Graph> graphs_;
  CaptureMatch match_;
};

}  // namespace

CaptureMatch match_graphs(const Trace& trace, const std::vector<Replay>& replays,
                          const std::vector<CaptureSource>& sources) {
  return GraphMatcher(trace, sources).run(replays);
}

}  // namespace kprof
