#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <unordered_map>

#include "core/hlo_arguments.h"
#include "core/lists.h"
#include "core/text.h"
#include "parsers/sqlite/stored_arguments.h"
#include "parsers/xla/hlo_call.h"
#include "parsers/xla/op_name.h"
#include "parsers/xla/records.h"

namespace kprof::xla {
namespace {

using Sites = std::span<const std::pair<Site, SiteId>>;

/// "custom-call" for "custom-call.12.clone".
std::string_view stem_of(std::string_view instruction) {
  return instruction.substr(0, instruction.find('.'));
}

/// Such an op only runs others. A command buffer is XLA's word for a CUDA or HIP graph.
bool is_control_flow(std::string_view op) {
  return op == "call" || op == "while" || op == "conditional" || op.starts_with("command_buffer");
}

class OpFinder {
 public:
  OpFinder(const Records& records, TraceBuilder& builder) : records_(records), builder_(builder) {
    ops_.by_site.resize(records.sites.size());
  }

  Ops run() && {
    const std::vector<std::pair<Site, SiteId>> sites(records_.sites.begin(), records_.sites.end());
    for (auto first = sites.begin(); first != sites.end();) {
      const auto last = std::find_if(first, sites.end(), [&](const auto& entry) {
        return entry.first.program != first->first.program ||
               entry.first.program_id != first->first.program_id;
      });
      program_ = text(first->first.program);
      const auto hlo = records_.programs.find(fmt::format("{}({})", program_, first->first.program_id));
      if (hlo == records_.programs.end()) {
        find_by_names({first, last});
      } else {
        find_in(hlo->second, {first, last});
      }
      first = last;
    }
    return std::move(ops_);
  }

 private:
  std::string_view text(StringId name) const { return records_.names[name]; }

  void find_by_names(Sites sites) {
    trains_ = std::ranges::any_of(
        sites, [&](const auto& s) { return mentions_backward_pass(text(s.first.op_name)); });
    std::map<StringId, OpId> known;
    for (const auto& entry : sites)
      ops_.by_site[entry.second] =
          cached(known, entry.first.instruction, [&] { return by_name(entry.first); });
  }

  OpId by_name(const Site& site) {
    const std::string_view op = stem_of(text(site.instruction));
    if (op.empty() || is_control_flow(op)) return absent;
    Scope scope = scope_of(text(site.op_name), program_, trains_);
    if (site.op_name == StringId::empty) scope.direction = "";
    return add(op, {}, scope, "");
  }

  void find_in(std::string_view hlo, Sites sites) {
    const HloModule module(hlo);
    if (!module.is_whole())
      builder_.note(Anomaly::unreadable_metadata, fmt::format("the HLO of {}", program_));
    trains_ = mentions_backward_pass(hlo);
    // An instruction is read once for each of its users. This keeps the time linear whatever they share.
    budget_ = 32 * hlo.size() + (1 << 20);
    std::map<std::pair<StringId, StringId>, OpId> known;
    std::map<StringId, bool> tells_op;
    for (const auto& entry : sites) {
      const Site& site = entry.first;
      const std::optional<Instruction> named = module.instruction_named(text(site.instruction));
      const bool is_told = cached(tells_op, site.instruction, [&] {
        return named && !is_control_flow(named->fields.text(instruction::opcode));
      });
      ops_.by_site[entry.second] =
          cached(known, {site.instruction, is_told ? StringId::empty : site.kernel}, [&] {
            if (is_told) return by_hlo(*named, module, true);
            const std::optional<Instruction> fusion = module.fusion_of_kernel(text(site.kernel));
            if (fusion) return by_hlo(*fusion, module, !module.lends_its_kernel(*fusion));
            return named ? OpId() : by_name(site);
          });
    }
  }

  /// Unless it `is_sure`, an equal instruction from another place in the program may be the one that ran.
  OpId by_hlo(const Instruction& ran, const HloModule& module, bool is_sure) {
    std::optional<HloCall> call = call_of(ran, module, budget_);
    if (!call) {
      const std::string_view name = ran.fields.text(instruction::name);
      builder_.note(Anomaly::unreadable_arguments, name);
      call = HloCall{std::string(stem_of(name))};
    }
    const Message metadata = is_sure ? call->metadata : Message();
    return add(call->op, std::move(call->arguments),
               scope_of(metadata.text(op_metadata::op_name), program_, trains_), module.source_of(metadata));
  }

  OpId add(std::string_view op, Arguments arguments, const Scope& scope, std::string_view source) {
    arguments.items.push_back({std::string(scope.direction), "direction"});
    return ops_.all.add({builder_.name(fmt::format("{}{}", hlo_op_prefix, op)), shared(std::move(arguments)),
                         builder_.name(scope.module), builder_.name(source)});
  }

  /// The layers of a model repeat the same instructions.
  ArgumentsId shared(Arguments arguments) {
    auto& all = builder_.trace().arguments;
    ArgumentsId& id = by_hash_[std::hash<std::string>()(stored_text(arguments))];
    arguments.items.shrink_to_fit();
    if (id == absent || all[id] != arguments) id = all.add(std::move(arguments));
    return id;
  }

  const Records& records_;
  TraceBuilder& builder_;
  Ops ops_;
  std::unordered_map<std::size_t, ArgumentsId> by_hash_;

  // Of the program at hand.
  std::string_view program_;
  bool trains_ = false;
  std::size_t budget_ = 0;
};

}  // namespace

Ops find_ops(const Records& records, TraceBuilder& builder) { return OpFinder(records, builder).run(); }

void add_call(const Op& op, ThreadId thread, Nanoseconds start, Nanoseconds end, TraceBuilder& builder) {
  const Timing timing = Timing::between(start, end);
  builder.add(Span{.name = op.name, .arguments = op.arguments, .thread = thread}, timing);
  if (op.module != StringId::empty)
    builder.add(Span{.name = op.module, .thread = thread, .kind = Span::Kind::module}, timing);
  if (op.source != StringId::empty)
    builder.add(Span{.name = op.source, .thread = thread, .kind = Span::Kind::frame}, timing);
}

}  // namespace kprof::xla
