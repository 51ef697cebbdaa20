#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <span>

#include "advice/rules.h"
#include "core/lists.h"
#include "core/text.h"
#include "core/units.h"

namespace kprof::advice {
namespace {

constexpr std::string_view optimizer_range = "Optimizer.step#";

/// An eager op that streams through memory, in a kernel that nothing has fused yet.
bool could_fuse(const Workload& work, const Call& call) {
  using enum Family;
  constexpr std::array families{pointwise, reduction, norm, softmax, copy};
  const LaunchId main = work.main_launch(call);
  const std::string_view op = work.analysis().op_of(call);
  return call.op != absent && call.attribution != Attribution::graph &&
         work.activity(main).kind == Activity::Kind::kernel &&
         std::ranges::count(families, work.launch(main).family) > 0 &&
         (op.starts_with("aten::") || !contains(op, "::")) && !op.starts_with("triton") &&
         !contains(work.text(call.caller), "Compiled") && call.op_class != "sort" &&
         call.op_class != "topk" && !work.text(call.context.range).starts_with(optimizer_range);
}

/// The calls of a stream that the model's code makes. Autograd adds to `.grad`, and DDP and FSDP move data,
/// outside any compiled graph.
std::vector<const Call*> calls_of_model(const Workload& work, const std::vector<const Call*>& stream) {
  return filtered(stream, [&](const Call* call) {
    return work.fsdp_around(*call) == Wrapper::none && !contains(work.text(call->caller), "AccumulateGrad");
  });
}

std::string chain_text(const Workload& work, std::span<const Call* const> chain) {
  constexpr std::size_t most = 6;
  std::vector<std::string> ops;
  for (const Call* call : chain.first(std::min(chain.size(), most))) ops.push_back(work.label(*call));
  return fmt::format("{}{}", fmt::join(ops, " → "),
                     chain.size() > most ? fmt::format(" and {} more", chain.size() - most) : "");
}

struct Chains {
  Claim claim;
  Total count = 0;
  TimeByName time_by_ops;
  KPROF_FIELDS(claim, count, time_by_ops)
};

/// One kernel for the chain has at least the inputs and outputs of its largest op.
void add_chain(const Workload& work, Ledger& ledger, std::span<const Call* const> chain, Chains& chains) {
  double floor = 0;
  Total& time = chains.time_by_ops[chain_text(work, chain)];
  for (const Call* call : chain) {
    ledger.claim_call(chains.claim, *call);
    time += call->duration;
    floor = std::max(floor, call->roofline ? least_time(*call) : static_cast<double>(call->duration));
  }
  chains.claim.add_floor(floor);
  ++chains.count;
}

void gather_chains(const Workload& work, Ledger& ledger, Chains& chains) {
  for (const std::vector<const Call*>& all : work.streams()) {
    const std::vector<const Call*> stream = calls_of_model(work, all);
    for (auto first = stream.begin(); first != stream.end();) {
      const auto last = std::find_if_not(first, stream.end(), [&](const Call* call) {
        return call->window == (*first)->window && work.is_chosen(call->window) &&
               call->context.direction == (*first)->context.direction && could_fuse(work, *call) &&
               ledger.is_open(*call);
      });
      if (last - first >= 2) add_chain(work, ledger, {first, last}, chains);
      first = std::max(first + 1, last);
    }
  }
}

std::string how_to_fuse(const Setup& setup) {
  if (setup.is_serving_engine())
    return "Choose a backend of the engine that has these fused, or write one kernel for each chain";
  if (!setup.can_compile()) return "Write one kernel for each chain";
  if (setup.engine == Engine::transformers) return std::string(how_to_compile_generation);
  return fmt::format("Wrap the code in torch.compile{}", setup.upgrade_note());
}

void tell_chains(const Chains& chains, Adviser& adviser) {
  if (!adviser.is_worth_telling(chains.claim)) return;
  const auto& [costliest, time] = greatest(chains.time_by_ops);
  const Total whole = chains.claim.duration;
  adviser.report(
      {"fusable_chains", "", "Chains of memory-bound ops that could fuse",
       fmt::format("{} in {}, each op a trip through memory; {} of it is {}", adviser.per_step(whole),
                   adviser.count_per_step(chains.count, "chain", "chains"),
                   human_share(share_of(time, whole)), costliest),
       how_to_fuse(adviser.setup())},
      chains.claim, {Remedy::Kind::fewer_launches});
}

/// From "Optimizer.step#AdamW.step".
std::string_view optimizer_in(std::string_view range) {
  return consume_prefix(range, optimizer_range) ? range.substr(0, range.find('.')) : "";
}

/// For launches that would go altogether, so that the GPU no longer waits for them.
void claim_with_waits(Ledger& ledger, Claim& claim, const Call& call) {
  ledger.claim_call(claim, call);
  for (const LaunchId i : call.launches) ledger.claim_wait(claim, i);
}

std::string launches_and_waits(const Adviser& adviser, const Claim& claim, std::string_view of_ops) {
  return fmt::format(
      "{}{}{}", adviser.time_in_launches(claim), of_ops,
      claim.idle > 0 ? fmt::format(", and the GPU waits {} for them", adviser.per_step(claim.idle)) : "");
}

/// Fused steps refuse sparse gradients and foreach=True.
std::string how_to_fuse_update(const Setup& setup, std::string_view optimizer, bool uses_foreach) {
  const auto is_among = [&](std::string_view names) {
    return std::ranges::count(split(names, ' '), optimizer) > 0;
  };
  if (setup.has_sparse_gradients) {
    return "Sparse gradients keep the update from being fused: give the dense parameters an optimizer of "
           "their own";
  }
  if (is_among("Adam AdamW SGD")) {
    return fmt::format("Pass fused=True to torch.optim.{}{}{}", optimizer, setup.upgrade_note(),
                       uses_foreach ? ", in place of any foreach=True" : "");
  }
  if (!uses_foreach && is_among("Adadelta Adafactor Adagrad Adamax ASGD NAdam RAdam RMSprop Rprop"))
    return fmt::format("Pass foreach=True to torch.optim.{}{}", optimizer, setup.upgrade_note());
  if (setup.can_compile()) return fmt::format("Wrap its step in torch.compile{}", setup.upgrade_note());
  return "Update all parameters in one kernel";
}

struct Update {
  Claim claim;
  TimeByName time_by_op;
  KPROF_FIELDS(claim, time_by_op)
};
using UpdatesByOptimizer = std::map<std::string, Update>;

void gather_updates(const Workload& work, Ledger& ledger, UpdatesByOptimizer& updates) {
  for (const Call* call : work.calls()) {
    const std::string_view name = optimizer_in(work.text(call->context.range));
    if (name.empty() || call->op == absent || call->attribution == Attribution::graph) continue;
    const Launch& launch = work.launch(work.main_launch(*call));
    const bool is_fused =
        launch.traits.family == Family::optimizer || contains(work.analysis().op_of(*call), "fused");
    const bool is_elementwise = launch.family == Family::pointwise || launch.family == Family::optimizer;
    if (is_fused || !is_elementwise || !ledger.is_open(*call)) continue;
    Update& update = updates[std::string(name)];
    claim_with_waits(ledger, update.claim, *call);
    update.time_by_op[work.label(*call)] += call->duration;
  }
}

void tell_updates(const UpdatesByOptimizer& updates, Adviser& adviser) {
  constexpr Total launches_when_fused = 2;
  for (const auto& [name, update] : updates) {
    // A fused update is one pass over the parameters, as each of these ops is.
    const auto& [longest_op, time] = greatest(update.time_by_op);
    Claim claim = update.claim;
    claim.add_floor(static_cast<double>(time));
    if (claim.launches <= launches_when_fused * adviser.background().windows ||
        !adviser.is_worth_telling(claim))
      continue;
    adviser.report(
        {"unfused_optimizer", name, fmt::format("Unfused optimizer, {}", name),
         launches_and_waits(adviser, claim,
                            " of " + counted(std::ssize(update.time_by_op), "op", "different ops")),
         how_to_fuse_update(adviser.setup(), name, longest_op.starts_with("_foreach_"))},
        claim, {Remedy::Kind::fewer_launches});
  }
}

void gather_zeroing(const Workload& work, Ledger& ledger, Claim& claim) {
  for (const Call* call : work.calls()) {
    if (work.text(call->context.range).starts_with("Optimizer.zero_grad#") && ledger.is_open(*call))
      claim_with_waits(ledger, claim, *call);
  }
}

void tell_zeroing(const Claim& claim, Adviser& adviser) {
  if (!adviser.is_worth_telling(claim)) return;
  adviser.report({"zeroed_gradients", "", "Gradients are filled with zeros",
                  launches_and_waits(adviser, claim, ""), "Call zero_grad(set_to_none=True)"},
                 claim, {Remedy::Kind::fewer_launches});
}

}  // namespace

const Rule fusable_chains = rule_of<Chains, gather_chains, tell_chains>;
const Rule unfused_optimizer = rule_of<UpdatesByOptimizer, gather_updates, tell_updates>;
const Rule zeroed_gradients = rule_of<Claim, gather_zeroing, tell_zeroing>;

}  // namespace kprof::advice
