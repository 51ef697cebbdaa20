#include "analysis/model/role_calls.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "core/lists.h"

namespace kprof {

using Job = LayerKernel::Job;

/// Works out the task of each kernel of one pass.
class RoleCalls::Tasks {
 public:
  Tasks(RoleCalls& owner, const ForwardPass& pass, const LayerMatch& match, const Batch& batch)
      : owner_(owner), pass_(pass), match_(match), batch_(batch) {}

  std::vector<Task> all() && {
    std::vector<Task> tasks;
    for (place_ = 0; place_ < pass_.kernels.size(); ++place_) {
      tasks.push_back(task());
      if (const Product* product = match_.roles[place_].product) last_product_ = product;
      if (kind().multiplies() || kind().attends()) last_main_ = place_;
    }
    return tasks;
  }

 private:
  const LayerKernel& kind() const { return pass_.kernels[place_].kind; }
  std::size_t layer() const { return match_.roles[place_].layer; }

  Task task() {
    const std::int64_t tokens = pass_.tokens;
    switch (kind().job) {
      case Job::product:
      case Job::expert_product: return product(*match_.roles[place_].product);
      case Job::attention:
      case Job::linear_attention: return attention();
      case Job::norm: return norm();
      case Job::activation:
        if (!last_product_ || !last_product_->name.ends_with("up_proj") || last_product_->module != "mlp")
          return {};
        return made(
            "activation", Family::pointwise, "mlp", [&] { return plan_.activation(*last_product_, tokens); },
            last_product_->n);
      case Job::rotary:
        return made("rotary", Family::pointwise, "self_attn", [&] { return plan_.rotary(tokens); });
      case Job::cache_write:
        return made("cache_write", Family::index, "self_attn",
                    [&] { return plan_.cache_write(tokens, has_fp8_cache_); });
      case Job::all_reduce:
        if (plan_.deployment().gpus == 1) return {};
        return made("all_reduce", Family::communication, "", [&] { return plan_.all_reduce(tokens); });
      default: return {};
    }
  }

  /// Layers share an estimate, by its name and `variant`.
  Task made(std::string_view name, Family family, std::string_view module, auto estimate,
            std::int64_t variant = 0) {
    Additions& additions = owner_.additions_;
    std::string path(layer() == plan_.model().layers.size() ? "" : fmt::format("layers.{}", layer()));
    if (!path.empty() && !module.empty()) path += fmt::format(".{}", module);
    if (name == "lm_head") path = name;
    return {
        name, family,
        cached(estimates_, {name, variant}, [&] { return &additions.estimates.emplace_back(estimate()); }),
        additions.strings.intern(path)};
  }

  Task product(const Product& product) {
    const auto stored =
        cached(owner_.formats_, {&product, layer()}, [&] { return plan_.format_of(product, layer()); });
    const std::optional<WeightFormat> format = format_in(kind(), stored);
    // Of a prompt, only the last token is sampled.
    const std::int64_t tokens = product.rows == Product::Rows::sampled_tokens
                                    ? batch_.prefill.count + batch_.decode.tokens.value_or(0)
                                    : pass_.tokens;
    if (tokens == 0) return {};
    return made(
        product.name, Family::gemm, product.module, [&] { return plan_.cost_of(product, tokens, format); },
        format ? std::llround(1024 * format->bits) + static_cast<int>(format->activations) : 0);
  }

  /// A second kernel of one layer's attention is the first one's helper.
  Task attention() {
    if (last_main_ && pass_.kernels[*last_main_].kind.attends()) return {};
    if (kind().job == Job::linear_attention) {
      const std::int64_t requests = std::max<std::int64_t>(batch_.prefill.count + batch_.decode.count, 1);
      return made("linear_attention", Family::attention, "linear_attn",
                  [&] { return plan_.linear_attention(pass_.tokens, requests); });
    }
    const auto estimate = [&]() -> Estimate {
      if (auto cost = plan_.attention(layer(), batch_, has_fp8_cache_)) return *std::move(cost);
      return NoCost{WhyNoCost::no_lengths, "the step's mark does not tell how long its requests are"};
    };
    return made("attention", Family::attention, "self_attn", estimate,
                static_cast<int>(plan_.model().layers[layer()].attention));
  }

  /// Between a layer's first product and its attention, it is of the queries, the keys or both.
  Task norm() {
    std::int64_t width = plan_.model().hidden;
    const bool is_inner =
        last_product_ && last_product_->module == "self_attn" && last_product_->name != "o_proj";
    if (last_main_ && pass_.kernels[*last_main_].kind.attends()) return {};
    if (is_inner) {
      const auto is_norm = [](const ForwardPass::Kernel& each) { return each.kind.job == Job::norm; };
      const auto own = pass_.kernels.begin() + static_cast<std::ptrdiff_t>(place_);
      const auto end =
          std::find_if(own, pass_.kernels.end(), [](const auto& each) { return each.kind.attends(); });
      const auto later = std::count_if(own + 1, end, is_norm);
      const std::vector<std::int64_t> widths = plan_.inner_norms();
      if (later >= std::ssize(widths)) return {};
      const bool is_first = std::exchange(layer_of_inner_norm_, layer()) != layer();
      width = later == 0 && is_first ? std::reduce(widths.begin(), widths.end()) : widths.rbegin()[later];
    }
    const bool adds_residual = !is_inner && last_product_;
    return made(
        adds_residual ? "add_norm" : "norm", Family::norm, is_inner ? "self_attn" : "",
        [&] { return plan_.norm(pass_.tokens, width, adds_residual); }, width);
  }

  RoleCalls& owner_;
  const ForwardPass& pass_;
  const LayerMatch& match_;
  const Batch& batch_;
  const LayerPlan& plan_ = *match_.plan;
  const bool has_fp8_cache_ = std::ranges::any_of(
      pass_.kernels, [](const ForwardPass::Kernel& each) { return each.kind.has_fp8_cache; });
  std::map<std::pair<std::string_view, std::int64_t>, const Estimate*> estimates_;

  std::size_t place_ = 0;
  std::optional<std::size_t> last_main_;
  const Product* last_product_ = nullptr;
  std::size_t layer_of_inner_norm_ = SIZE_MAX;
};

void RoleCalls::add(const std::vector<LaunchId>& kernels, const ForwardPass& pass, const LayerMatch& match) {
  const Batch* batch = table_.call_of(kernels.front()).batch;
  const std::vector<Task>& tasks =
      cached(tasks_, {&match, batch}, [&] { return Tasks(*this, pass, match, *batch).all(); });
  std::optional<Move> main;  // of the last product or attention, if that has become a call
  std::vector<LaunchId> preparing;
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    const LayerKernel& kind = pass.kernels[i].kind;
    const bool has_task = tasks[i].estimate != nullptr;
    const bool becomes_call = has_task && is_open(kernels[i], tasks[i]);
    if (becomes_call) add_call(kernels[i], tasks[i]);
    if (kind.multiplies() || (kind.attends() && has_task)) {
      main = becomes_call ? std::optional(moves_.back()) : std::nullopt;
      for (const LaunchId helper : std::exchange(preparing, {})) add_helper(helper, main);
    } else if (kind.job == Job::finishes || kind.attends() ||
               (i > 0 && sums_experts(pass.kernels[i - 1].kind, kind, kernels[i]))) {
      add_helper(kernels[i], main);
    } else if (kind.job == Job::prepares) {
      preparing.push_back(kernels[i]);
    }
  }
}

/// An engine may add up the experts' results with one of PyTorch's generic kernels.
bool RoleCalls::sums_experts(const LayerKernel& previous, const LayerKernel& kind, LaunchId launch) const {
  return previous.job == Job::expert_product && kind.job == Job::unknown &&
         table_.launches[launch].traits.family == Family::reduction;
}

/// What the trace tells is kept, but an op of attention may not show its window.
bool RoleCalls::is_open(LaunchId launch, const Task& task) const {
  const Cost* own = table_.call_of(launch).cost();
  if (!own) return true;
  return task.family == Family::attention && own->accuracy != Accuracy::exact &&
         std::holds_alternative<Cost>(*task.estimate);
}

void RoleCalls::add_call(LaunchId launch, const Task& task) {
  const Call& old = table_.call_of(launch);
  Call& call = calls_.emplace_back(old);
  call.op_name = additions_.strings.intern(task.name);
  call.op_class = task.family == Family::gemm ? "mm" : task.name;
  call.estimate = task.estimate;
  if (call.context.module == StringId::empty || old.cost_source == CostSource::unknown_replay)
    call.context.module = task.module;
  call.context.direction = Direction::forward;
  const Move move{launch, calls_.size() - 1, {call.cost() ? call.cost()->work : Work(), task.family}};
  if (old.cost()) {
    for (const LaunchId other : old.launches) moves_.push_back({other, move.call, {{}, task.family}});
  }
  moves_.push_back(move);
}

void RoleCalls::add_helper(LaunchId launch, std::optional<Move> main) {
  if (main && !table_.call_of(launch).cost()) moves_.push_back({launch, main->call, {{}, main->cost.family}});
}

CallTable RoleCalls::applied_to(CallTable table) && {
  const std::size_t first = table.calls.size();
  append(table.calls, calls_);
  for (const auto& [launch, call, cost] : moves_) {
    table.launches[launch].call = CallId(first + call);
    static_cast<LaunchCost&>(table.launches[launch]) = cost;
  }
  return std::move(table).regrouped();
}

}  // namespace kprof
