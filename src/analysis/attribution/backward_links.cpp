#include "analysis/attribution/backward_links.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <tuple>

#include "core/autograd.h"
#include "core/lists.h"
#include "core/text.h"

// A node has the sequence number of the op that made it, but numbers count per thread, are shared with the
// ops that ran just before, and are off by one in some versions. And a node gives its forward thread only by
// PyTorch's own number. So the nodes of each such number vote for the thread and the offset under which most
// of their names agree.
//
//     forward    aten::addmm #7   aten::relu #8   aten::addmm #9
//     backward   AddmmBackward0 #10   ReluBackward0 #9   AddmmBackward0 #8
//
// With an offset of 0 no name agrees, and with -1 all three do.

namespace kprof {
namespace {

std::string letters_of(std::string_view name) {
  std::string letters = to_lower(name);
  std::erase(letters, '_');
  return letters;
}

std::string_view unqualified(std::string_view name) { return name.substr(name.find_last_of(": ") + 1); }
std::string stem_of_node(std::string_view node) {
  return letters_of(unqualified(node.substr(0, node.rfind("Backward"))));
}
std::string stem_of_op(std::string_view op) { return letters_of(base_name(unqualified(op))); }

/// "AddmmBackward0" goes with "aten::addmm", and "NllLossBackward0" with "aten::nll_loss_forward".
bool names_agree(std::string_view node, std::string_view op) {
  if (contains(node, "CppNode<") || contains(node, "CopySlices")) return true;  // any op can make these
  const std::string stem = stem_of_node(node);
  const std::string name = stem_of_op(op);
  constexpr std::size_t telling_length = 4;  // "mm" is in "addmm"
  return stem == name ||
         (std::min(stem.size(), name.size()) >= telling_length &&
          (contains(stem, name) || contains(name, stem))) ||
         (stem == "copy" && name == "to");
}

class Linker {
 public:
  Linker(const Trace& trace, const OpTree& ops) : trace_(trace), ops_(ops) {
    for (const SpanId i : trace.spans.ids()) {
      if (ops[i].kind != Span::Kind::op || ops[i].sequence < 0) continue;
      if (ops.is_node(i)) {
        nodes_[{process_of(i), ops[i].forward_thread}].push_back(i);
      } else {
        forward_ops_.push_back(i);
      }
    }
    // Of the ops with one number, the innermost of the last is the one that made the node.
    if (!nodes_.empty())
      std::ranges::sort(forward_ops_, {},
                        [&](SpanId i) { return std::tuple(key_of(i), -ops[i].end, ops[i].external_id); });
  }

  BySpan<SpanId> link() {
    BySpan<SpanId> links(trace_.spans.size(), absent);
    for (const auto& [group, nodes] : nodes_) {
      const std::optional<Choice> choice = vote(nodes);
      if (!choice) continue;
      const bool knows_thread = group.second != absent;
      if (knows_thread) taken_threads_.insert(choice->thread);
      for (const SpanId node : nodes) links[node] = pick(node, *choice, knows_thread);
    }
    // In NVTX ranges only the node has a number, not the engine's span around it.
    for (const auto& [group, nodes] : nodes_) {
      for (const SpanId node : nodes) {
        const SpanId outer = ops_.parent(node);
        if (outer != absent && ops_.name_of(outer).starts_with(autograd_engine_prefix))
          links[outer] = links[node];
      }
    }
    return links;
  }

 private:
  struct Choice {
    ThreadId thread;
    int offset;
    std::strong_ordering operator<=>(const Choice&) const = default;
  };
  using Key = std::tuple<std::int64_t, Total, Nanoseconds>;

  std::int64_t process_of(SpanId span) const { return trace_.process_of(ops_[span].thread); }
  Key key_of(SpanId op) const { return {process_of(op), ops_[op].sequence, ops_[op].start}; }

  /// The ops before the node whose number and name fit, the latest first, and one for each thread.
  std::vector<SpanId> candidates(SpanId node, int offset) {
    constexpr int most_tried = 64;
    const Key limit{process_of(node), Total{ops_[node].sequence} + offset, ops_[node].start};
    std::vector<SpanId> found;
    auto next = std::ranges::lower_bound(forward_ops_, limit, {}, [&](SpanId i) { return key_of(i); });
    for (int tried = 0; next != forward_ops_.begin() && tried < most_tried; ++tried) {
      const SpanId op = *--next;
      if (process_of(op) != std::get<0>(limit) || ops_[op].sequence != std::get<1>(limit)) break;
      const auto same_thread = [&](SpanId other) { return ops_[other].thread == ops_[op].thread; };
      if (fits(node, op) && std::ranges::none_of(found, same_thread)) found.push_back(op);
    }
    return found;
  }

  bool fits(SpanId node, SpanId op) {
    const auto theirs = ops_[op].forward_thread;
    if (theirs != absent && ops_[node].forward_thread != absent && theirs != ops_[node].forward_thread)
      return false;
    return cached(agreements_, {ops_[node].name, ops_[op].name},
                  [&] { return names_agree(ops_.name_of(node), ops_.name_of(op)); });
  }

  /// Threads that run the same model tie. PyTorch numbers threads in the order of their first ops.
  std::optional<Choice> vote(const std::vector<SpanId>& nodes) {
    constexpr std::size_t most_voters = 2000;
    std::map<Choice, int> votes;
    for (std::size_t i = 0; i < nodes.size(); i += 1 + nodes.size() / most_voters) {
      for (const int offset : {0, -1, 1}) {
        for (const SpanId op : candidates(nodes[i], offset)) ++votes[{ops_[op].thread, offset}];
      }
    }
    if (votes.empty()) return std::nullopt;
    const auto merit = [&](const std::pair<const Choice, int>& entry) {
      const auto [thread, offset] = entry.first;
      const Nanoseconds first_op = ops_[ops_.in_order(Span::Kind::op, thread).front()].start;
      return std::tuple(entry.second, offset == 0, !taken_threads_.contains(thread), -first_op, -offset);
    };
    return std::ranges::max_element(votes, {}, merit)->first;
  }

  /// Without a thread number, the node's own thread comes first: that is where checkpointing reruns ops.
  SpanId pick(SpanId node, Choice choice, bool knows_thread) {
    const std::vector<SpanId> found = candidates(node, choice.offset);
    for (const ThreadId thread : {knows_thread ? choice.thread : ops_[node].thread, choice.thread}) {
      const auto op = std::ranges::find(found, thread, [&](SpanId i) { return ops_[i].thread; });
      if (op != found.end()) return *op;
    }
    return !knows_thread && found.size() == 1 ? found.front() : absent;
  }

  const Trace& trace_;
  const OpTree& ops_;
  std::vector<SpanId> forward_ops_;
  std::map<std::pair<std::int64_t, int>, std::vector<SpanId>> nodes_;  // by process and forward thread
  std::map<std::pair<StringId, StringId>, bool> agreements_;
  std::set<ThreadId> taken_threads_;
};

}  // namespace

bool is_named_after(std::string_view node, std::string_view op) {
  const std::string stem = stem_of_node(node);
  const std::string name = stem_of_op(op);
  // PyTorch's nodes can name the backend, which a marker around the op does not.
  return contains(name, stem) || (stem == "copy" && name == "to") ||
         std::ranges::any_of(
             std::array{"native", "cudnn", "miopen", "thnn", "fused"},
             [&](const char* backend) { return stem == backend + name && !op.starts_with("aten::"); });
}

BySpan<SpanId> link_nodes_to_forward_ops(const Trace& trace, const OpTree& ops) {
  return Linker(trace, ops).link();
}

}  // namespace kprof
