#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <span>

#include "advice/rules.h"
#include "core/units.h"

namespace kprof::advice {
namespace {

using Calls = std::span<const Call* const>;

/// Scaling, masking, a softmax that is written out, dropout and copies come to fewer calls than this.
constexpr std::size_t most_calls_in_a_pass = 24;

/// All zeros where the sizes are unknown.
Gemm sizes_of(const Cost* cost) {
  const Gemm* gemm = problem_of<Gemm>(cost);
  return gemm ? *gemm : Gemm{0, 0, 0, 0};
}

double score_bytes(const Cost* scores) {
  const Gemm gemm = sizes_of(scores);
  double bytes = scores ? size_of(scores->dtype) : 0;
  for (const std::int64_t size : {gemm.batch, gemm.m, gemm.n}) bytes *= static_cast<double>(size);
  return bytes;
}

bool is_batched_gemm(const Call& call) {
  return call.cost() ? sizes_of(call.cost()).batch > 1 : call.op_class.ends_with("bmm");
}

/// Do the calls, from one GEMM to the next, compute scores, normalise them and apply them?
bool is_attention(const Workload& work, Calls calls) {
  const Call& scores = *calls.front();
  const Gemm first = sizes_of(scores.cost());
  const Gemm second = sizes_of(calls.back()->cost());
  const auto normalises = [&](const Call* call) {
    // XLA fuses a softmax into reductions.
    const bool is_part = call->op_class == "exp" || call->op_class == "reduce";
    return work.family(*call) == Family::softmax || (is_part && scores.cost());
  };
  return calls.size() <= most_calls_in_a_pass && scores.context.direction != Direction::backward &&
         is_batched_gemm(scores) && is_batched_gemm(*calls.back()) && first.batch == second.batch &&
         first.m == second.m && first.n == second.k && std::ranges::any_of(calls, normalises);
}

/// The attention of one layer, forward and backward.
struct Pass {
  const Call* scores = nullptr;
  std::set<const Call*> calls;
};

/// Looks at each two GEMMs that follow each other on a stream. In
///
///     mm   bmm [B,Q,D]×[B,D,K]   mul   softmax   dropout   bmm [B,Q,K]×[B,K,D]   mm
///
/// the first bmm makes scores of [B,Q,K], a softmax follows, and the second bmm takes a matrix of that shape.
/// So the five calls from bmm to bmm are a pass, and K is its sequence length.
std::vector<Pass> forward_passes(const Workload& work) {
  std::vector<Pass> passes;
  for (const Calls stream : work.streams()) {
    auto first = stream.end();
    for (auto call = stream.begin(); call != stream.end(); ++call) {
      if (!is_matrix_work(work.family(**call))) continue;
      const bool ends_pass = first != stream.end() && is_attention(work, {first, call + 1});
      if (ends_pass) passes.push_back({*first, {first, call + 1}});
      first = ends_pass ? stream.end() : call;
    }
  }
  return passes;
}

/// A backward call belongs to the pass that the host was in when it ran the call's forward op.
void add_backward_calls(const Workload& work, std::vector<Pass>& passes) {
  const auto& spans = work.analysis().trace.spans;
  std::map<std::pair<ThreadId, Nanoseconds>, Pass*> by_thread_and_end;
  for (Pass& pass : passes) {
    const SpanId last = (*pass.calls.rbegin())->op;
    if (pass.scores->op != absent && last != absent)
      by_thread_and_end[{spans[last].thread, spans[last].end}] = &pass;
  }
  if (by_thread_and_end.empty()) return;
  for (const Call* call : work.calls()) {
    if (call->forward_op == absent) continue;
    const Span& forward = spans[call->forward_op];
    const auto found = by_thread_and_end.upper_bound({forward.thread, forward.start});
    if (found == by_thread_and_end.end() || found->first.first != forward.thread) continue;
    if (Pass& pass = *found->second; spans[pass.scores->op].start < forward.end) pass.calls.insert(call);
  }
}

/// All the attention with one sequence length.
struct Passes {
  Claim claim;  ///< Its floor lacks the rated GEMMs, whose part depends on the largest scores.
  Total count = 0;
  std::optional<Example> scores;  ///< The GEMM that writes the largest.
  Total gemm_time = 0;
  FlopRate gemm_rate;
  std::map<std::tuple<double, double, std::int64_t>, Total> rated_gemms;  ///< By roofline and bytes.
  KPROF_FIELDS(claim, count, scores, gemm_time, gemm_rate, rated_gemms)

  void add_gemm(const Call& call) {
    gemm_time += call.duration;
    gemm_rate.add(call);
    if (call.roofline && call.cost()->work.bytes != 0) {
      ++rated_gemms[{call.roofline->compute_ns, call.roofline->memory_ns, call.cost()->work.bytes.value()}];
    } else {
      claim.add_floor(unrated_share_kept * static_cast<double>(call.duration));
    }
  }

  /// A fused kernel still does the GEMMs, and moves all of their data but the scores.
  void complete_floor() {
    for (const auto& [gemm, calls] : rated_gemms) {
      const auto [compute_ns, memory_ns, bytes] = gemm;
      const double kept = 1 - score_bytes(scores->cost.get()) / static_cast<double>(bytes);
      claim.add_floor(std::max(compute_ns, kept * memory_ns), calls);
    }
  }
};
using PassesByLength = std::map<std::int64_t, Passes>;

void gather(const Workload& work, Ledger& ledger, PassesByLength& by_length) {
  std::vector<Pass> found = forward_passes(work);
  add_backward_calls(work, found);
  for (Pass& pass : found) {
    std::erase_if(pass.calls, [&](const Call* call) { return !work.is_chosen(call->window); });
    if (pass.calls.empty()) continue;
    const std::int64_t length = sizes_of(pass.scores->cost()).n;
    Passes& passes = by_length[length];
    passes.count += work.is_chosen(pass.scores->window) ? 1 : 0;
    work.offer(passes.scores, *pass.scores, score_bytes(pass.scores->cost()), length);
    for (const Call* call : pass.calls) {
      ledger.claim_call(passes.claim, *call);
      if (work.family(*call) == Family::gemm) passes.add_gemm(*call);
    }
  }
}

std::string evidence_of(const Adviser& adviser, const Passes& passes, bool is_misaligned) {
  const Total time = passes.claim.duration;
  std::string text = fmt::format("{} in {}, {} of it outside the products", adviser.per_step(time),
                                 adviser.count_per_step(passes.count, "layer", "layers"),
                                 human_share(share_of(time - passes.gemm_time, time)));
  if (const double bytes = score_bytes(passes.scores->cost.get()); bytes > 0 && bytes < 1e18)
    text += fmt::format("; a layer writes {}{} of scores", mark_of(passes.scores->rate.accuracy),
                        human_bytes(static_cast<Total>(bytes)));
  if (!is_misaligned) return text;
  return fmt::format("{}. The products run at {} TFLOP/s{}", text, passes.gemm_rate.text(),
                     adviser.beside_aligned(passes.scores->cost->dtype, passes.gemm_rate));
}

std::string how_to_fuse(const Setup& setup, const Example& scores) {
  if (!setup.uses_pytorch) return "Use a fused attention kernel, such as cuDNN's or FlashAttention";
  if (scores.caller.ends_with("scaled_dot_product_attention")) {
    return "F.scaled_dot_product_attention fell back to plain ops. Ask "
           "torch.backends.cuda.can_use_efficient_attention, with debug=True, what stands in the way";
  }
  return fmt::format("Call F.scaled_dot_product_attention{} in place of matmul, softmax and matmul",
                     setup.upgrade_note());
}

void tell(PassesByLength by_length, Adviser& adviser) {
  for (auto& [length, passes] : by_length) passes.complete_floor();
  for (const Pool<Passes>& pool : pool_sizes(by_length)) {
    const auto& [lengths, passes] = pool;
    if (!adviser.is_worth_telling(passes.claim)) continue;
    const std::int64_t length = lengths.front();
    const std::optional<Misalignment> odd = misalignment_of(passes.scores->cost.get());
    const bool is_misaligned = lengths.size() == 1 && odd && odd->size == length;
    std::string title = "Unfused attention";
    std::string change = how_to_fuse(adviser.setup(), *passes.scores);
    if (is_misaligned) {
      title += fmt::format(" on a misaligned sequence length, {}", length);
      change += fmt::format("; failing that, pad the length to a multiple of {}", odd->multiple);
    } else if (lengths.size() > 1) {
      title += fmt::format(" at {} sequence lengths, from {} to {}", lengths.size(), length, lengths.back());
    } else if (length > 0) {
      title += fmt::format(" at sequence length {}", length);
    }
    adviser.report(
        {"unfused_attention", pool.subject(), title, evidence_of(adviser, passes, is_misaligned), change},
        passes.claim, {Remedy::Kind::fewer_launches});
  }
}

}  // namespace

const Rule unfused_attention = rule_of<PassesByLength, gather, tell>;

}  // namespace kprof::advice
