#include "gen/lower/steps.h"

#include <algorithm>

#include "gen/ir/bounds.h"
#include "gen/ir/build.h"
#include "gen/ir/linear.h"
#include "gen/lower/axes.h"
#include "gen/lower/classify.h"

namespace kprof::gen {
namespace {

/// An epilogue is the only reader of a reduction, and reads each element at its own place.
bool is_epilogue(const Tensor& reader, const Tensor& stage, int id) {
  const auto is_own_place = [&](const Expr& e) { return std::ranges::equal(e->operands, reader.axes, same); };
  return reader.shape == stage.shape && !has_op(reader.value, Op::reduce) &&
         std::ranges::all_of(reads_of(reader.value, id), is_own_place);
}

bool should_inline(const std::vector<Tensor>& tensors, int id, bool keep_stages) {
  constexpr std::size_t max_inlined_size = 200;  // so that chains of stages do not grow exponentially
  const Tensor& stage = tensors[id];
  if (stage.role != Role::stage || stage.attributes.contains("stored")) return false;
  const auto is_stale = [&](const Expr& read) { return is_overwritten(tensors, read->id); };
  if (std::ranges::any_of(find_all(stage.value, Op::load), is_stale)) return false;

  std::vector<const Tensor*> readers;
  for (const Tensor& tensor : tensors) {
    const Exprs reads = reads_of(tensor.value, id);
    // A guard would vanish with an index that the stage ignores.
    const auto is_guarded = [](const Expr& read) { return has_op(read, Op::checked); };
    if (std::ranges::any_of(reads, is_guarded)) return false;
    if (!reads.empty()) readers.push_back(&tensor);
  }
  if (readers.empty()) return true;
  if (has_op(stage.value, Op::reduce)) return readers.size() == 1 && is_epilogue(*readers[0], stage, id);
  return stage.value->size <= max_inlined_size && (!keep_stages || stage.value->op == Op::load);
}

Expr with_stage(const Expr& value, const Tensor& stage, int id) {
  return rewrite(value, [&](const Expr& e) -> Expr {
    if (e->op != Op::load || e->id != id) return nullptr;
    Substitution indices;
    for (std::size_t i = 0; i < stage.axes.size(); ++i) {
      if (!is_constant(stage.axes[i])) indices[stage.axes[i]->id] = with_stage(e->operands[i], stage, id);
    }
    return substitute(stage.value, indices);
  });
}

Expr with_flat_loads(const Expr& value, const std::vector<Tensor>& tensors,
                     const std::vector<int>& buffer_of) {
  return rewrite(value, [&](const Expr& e) -> Expr {
    if (e->op != Op::load) return nullptr;
    Exprs indices;
    for (const Expr& index : e->operands) indices.push_back(with_flat_loads(index, tensors, buffer_of));
    return load(buffer_of[e->id], e->type, {flat_offset(indices, tensors[e->id].shape)});
  });
}

/// A guard stays in the kernel's interface, but need not be tested if no data can fail it.
Expr without_idle_guards(const Expr& value) {
  return rewrite(value, [](const Expr& e) -> Expr {
    const bool is_idle = e->op == Op::checked && e->operands[0]->op == Op::cast &&
                         e->range.contains(bounds_of(e->operands[0]));
    return is_idle ? without_idle_guards(e->operands[0]) : nullptr;
  });
}

/// Returns each tensor's buffer.
std::vector<int> add_buffers(const Program& program, Lowered& lowered) {
  using enum Buffer::Use;
  std::vector<int> buffer_of(program.tensors.size());
  const auto add = [&](int id, Buffer::Use use, const char* suffix) {
    const Tensor& tensor = program.tensors[id];
    buffer_of[id] = static_cast<int>(lowered.buffers.size());
    lowered.buffers.push_back(
        {tensor.name + suffix, use, tensor.type, tensor.elements(), tensor.is_constant(), tensor.has_rows});
  };
  for (const int id : program.ids_of(Role::input)) {
    const bool is_written = is_overwritten(program.tensors, id);
    add(id, is_written ? in_place : input, is_written ? "_inout" : "_in");
  }
  for (const int id : program.ids_of(Role::output)) {
    if (const int alias = program.tensors[id].alias; alias >= 0) {
      buffer_of[id] = buffer_of[alias];
    } else {
      add(id, output, "_out");
    }
  }
  if (!program.guards.empty()) lowered.buffers.push_back({"fault", fault, Type::index, 1});
  return buffer_of;
}

}  // namespace

Steps steps_of(const Program& program, bool keep_stages, Lowered& lowered) {
  std::vector<int> buffer_of = add_buffers(program, lowered);
  std::vector<Tensor> tensors = program.tensors;
  Steps steps;
  for (int id = 0; id < std::ssize(tensors); ++id) {
    const Tensor& tensor = tensors[id];
    if (tensor.role == Role::input) continue;
    if (should_inline(tensors, id, keep_stages)) {
      for (Tensor& reader : std::span(tensors).subspan(id + 1)) {
        if (reader.value) reader.value = with_stage(reader.value, tensor, id);
      }
      continue;
    }
    if (tensor.role == Role::stage)
      buffer_of[id] = lowered.add_scratch(tensor.name, tensor.type, tensor.elements());
    if (extent_of(tensor.axes) == 0) continue;
    if (tensor.has_rows) lowered.varying_axes.insert(tensor.axes.front()->id);

    const Expr value = with_flat_loads(without_idle_guards(tensor.value), tensors, buffer_of);
    steps.push_back({{tensor.name, value, buffer_of[id], flat_offset(tensor.place(), tensor.shape)},
                     filtered(tensor.axes, [](const Expr& axis) { return !is_constant(axis); }),
                     tensor.role == Role::output || tensor.attributes.contains("stored")});
  }
  return steps;
}

Nest nest_of(Lowered lowered, const Step& step) {
  return step.fused ? *step.fused : classify(lowered, step.axes, step);
}

Exprs reads_of(const Expr& value, int buffer) {
  return filtered(find_all(value, Op::load), [&](const Expr& read) { return read->id == buffer; });
}

bool reads(const Step& step, int buffer) {
  return std::ranges::any_of(step.fused ? exprs_of(*step.fused) : Exprs{step.value},
                             [&](const Expr& e) { return !reads_of(e, buffer).empty(); });
}

bool reads_any(const Step& step, std::span<const Step> others) {
  return std::ranges::any_of(others, [&](const Step& other) { return reads(step, other.buffer); });
}

Expr with_inlined(const Expr& value, const Step& stage) {
  return rewrite(value, [&](const Expr& e) -> Expr {
    if (e->op != Op::load || e->id != stage.buffer) return nullptr;
    return recombined(substitute(stage.value, unflattened(with_inlined(e->operands[0], stage), stage.axes)));
  });
}

bool is_overtaken(const Expr& value, std::span<const Step> steps, const Lowered& lowered) {
  return std::ranges::any_of(steps, [&](const Step& step) {
    return lowered.buffers[step.buffer].use == Buffer::Use::in_place && !reads_of(value, step.buffer).empty();
  });
}

bool is_safe_anywhere(const Expr& value, const Lowered& lowered) {
  if (value->op == Op::reduce || value->op == Op::checked) return value->op == Op::reduce;
  if (value->op == Op::load &&
      !Interval{0, lowered.buffers[value->id].elements - 1}.contains(value->operands[0]->range))
    return false;
  return std::ranges::all_of(value->operands,
                             [&](const Expr& operand) { return is_safe_anywhere(operand, lowered); });
}

std::string names_of(std::span<const Step> steps) { return listed(transformed(steps, &Step::name)); }

}  // namespace kprof::gen
