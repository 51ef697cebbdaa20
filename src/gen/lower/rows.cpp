#include "gen/lower/axes.h"
#include "gen/lower/classify.h"
#include "gen/lower/fusion.h"

namespace kprof::gen {
namespace {

constexpr std::int64_t worth_splitting = 1 << 16;  // elements of a row
constexpr std::size_t largest_forwarded = 200;     // nodes of a value

/// Puts steps together as passes over the same rows. Its functions throw Obstacle.
class RowFuser {
 public:
  RowFuser(Lowered& lowered, const Step& reduction)
      : lowered_(lowered), row_(lowered.new_axis("row", extent_of(reduction.axes))) {
    if (lowered.varies(reduction.axes)) lowered.varying_axes.insert(row_->id);
  }

  void add(const Step& step) {
    Pass pass{step};
    Exprs row_axes = step.axes;
    const Exprs sums = find_all(step.value, Op::reduce);
    if (!sums.empty()) {
      pass.columns = axes_of(sums[0]);
      pass.term = sums[0]->operands[0];
      pass.combine = sums[0]->combine;
      pass.value = replaced(step.value, sums[0], accumulator(sums[0]->type));
    }
    if (extent_of(step.axes) != extent_of(row_)) {
      if (pass.term) throw Obstacle("it has other rows");
      pass.columns = step.axes;
      split_divided_axes(lowered_, pass.columns, exprs_in(pass));
      row_axes = take_row_axes(pass);
    }
    if (lowered_.varies(step.axes) != lowered_.varies(row_) ||
        lowered_.varies(row_axes) != lowered_.varies(row_))
      throw Obstacle("it has other rows");
    rename(pass, unflattened(row_, row_axes));
    merge_contiguous_axes(lowered_, pass.columns, exprs_in(pass));
    share_columns(pass);

    check_direction(pass);
    if (is_in_place(pass.buffer)) check_overwriting(pass);
    for (const Pass& earlier : passes_) take_over(earlier, pass);
    passes_.push_back(pass);
  }

  /// `is_needed` tells whether the value of a step is wanted outside.
  Nest nest(const std::function<bool(int buffer)>& is_needed) const {
    Nest nest{.name = passes_.back().name, .pattern = Pattern::rows};
    if (!is_constant(row_)) nest.rows = {row_};
    for (Pass pass : passes_) {
      const auto rereads = [&](Pass other) { return !loads_from(other, pass.buffer).empty(); };
      if (!is_needed(pass.buffer) && std::ranges::none_of(passes_, rereads)) pass.buffer = -1;
      if (pass.gives_scalar() || pass.buffer >= 0) nest.passes.push_back(pass);
    }
    return nest;
  }

 private:
  static ExprRefs exprs_in(Pass& pass) {
    return pass.term ? ExprRefs{&pass.value, &pass.offset, &pass.term} : ExprRefs{&pass.value, &pass.offset};
  }
  static Exprs loads_from(Pass& pass, int buffer) {
    return joined({reads_of(pass.value, buffer), reads_of(pass.term, buffer)});
  }
  static void rename(Pass& pass, const Substitution& values) {
    for (Expr* e : exprs_in(pass)) *e = recombined(substitute(*e, values));
  }
  bool is_in_place(int buffer) const { return lowered_.buffers[buffer].use == Buffer::Use::in_place; }

  /// A map's rows are the axes by which it reads a scalar, or else its leading ones.
  Exprs take_row_axes(Pass& map) const {
    Exprs axes;
    for (const Pass& earlier : passes_) {
      const Exprs loads = earlier.gives_scalar() ? reads_of(map.value, earlier.buffer) : Exprs();
      if (!loads.empty()) axes = find_all(loads[0], Op::axis);
    }
    const bool reads_a_scalar = !axes.empty();
    while (!reads_a_scalar && extent_of(axes) < extent_of(row_) && axes.size() < map.columns.size())
      axes.push_back(map.columns[axes.size()]);
    if (extent_of(axes) != extent_of(row_)) throw Obstacle("it has other rows");
    std::erase_if(map.columns, [&](const Expr& axis) { return is_among(axes, axis); });
    return axes;
  }

  /// So that a value which two passes compute is the same expression in both.
  void share_columns(Pass& pass) const {
    const auto extent = [](const Expr& axis) { return extent_of(axis); };
    for (const Pass& earlier : passes_) {
      if (!std::ranges::equal(earlier.columns, pass.columns, {}, extent, extent)) continue;
      rename(pass, unflattened(flat_index(earlier.columns), pass.columns));
      pass.columns = earlier.columns;
      return;
    }
  }

  static void check_direction(const Pass& pass) {
    if (pass.columns.empty()) return;
    const bool is_along = pass.term ? reads_along(pass.term, pass.columns) || !has_op(pass.term, Op::load)
                                    : stride_along(pass.offset, pass.columns.back()) == 1;
    if (!is_along) throw Obstacle("the elements of its rows are not neighbours in memory");
  }

  /// Whether `reader`'s load is of the element that `writer` stores at the same column.
  static bool is_same_place(const Expr& read, const Pass& reader, const Pass& writer) {
    if (writer.gives_scalar()) return same(read->operands[0], writer.offset);
    return extent_of(reader.columns) == extent_of(writer.columns) &&
           same(read->operands[0],
                recombined(
                    substitute(writer.offset, unflattened(flat_index(reader.columns), writer.columns))));
  }

  /// Other rows and columns may be written already, or not yet.
  void check_overwriting(const Pass& writer) {
    if (writer.gives_scalar()) throw Obstacle("it overwrites an input with one value for each row");
    for (Pass& earlier : passes_) {
      for (const Expr& read : loads_from(earlier, writer.buffer)) {
        if (!is_same_place(read, earlier, writer))
          throw Obstacle("it overwrites what {} reads elsewhere", earlier.name);
      }
    }
  }

  /// Makes `pass` use an earlier pass's value instead of its memory.
  void take_over(const Pass& earlier, Pass& pass) const {
    const bool is_forwarded = earlier.columns == pass.columns && earlier.value->size <= largest_forwarded &&
                              std::ranges::none_of(find_all(earlier.value, Op::load),
                                                   [&](const Expr& read) { return is_in_place(read->id); });
    for (const Expr& read : loads_from(pass, earlier.buffer)) {
      if (!is_same_place(read, pass, earlier))
        throw Obstacle("it reads {} in other {}", earlier.name,
                       earlier.gives_scalar() ? "rows" : "places than its own");
      if (!earlier.gives_scalar() && !is_forwarded) continue;
      const Expr value =
          earlier.gives_scalar() ? held(earlier.scalar_name(), read->type, false) : earlier.value;
      for (Expr* e : exprs_in(pass)) *e = replaced(*e, read, value);
    }
  }

  Lowered& lowered_;
  Expr row_;
  std::vector<Pass> passes_;
};

bool can_be_a_pass(const Lowered& lowered, const Step& step) {
  return !step.fused && nest_of(lowered, step).pattern != Pattern::contraction;
}

/// Throws Obstacle.
RowFuser fuser_of(Lowered& lowered, const Step& reduction, std::span<const Step> steps) {
  RowFuser fuser(lowered, reduction);
  for (const Step& step : steps) fuser.add(step);
  return fuser;
}

/// The steps from `first` up to `end`, which grow around a reduction.
class Group {
 public:
  Group(Lowered& lowered, Steps& steps, std::size_t reduction)
      : lowered_(lowered),
        steps_(steps),
        reduction_(steps[reduction]),
        first_(reduction),
        end_(reduction + 1) {}

  /// Returns the place after the last of them.
  std::size_t fuse(int processors) {
    while (end_ < steps_.size() && take_next()) continue;
    while (first_ > 0 && takes_previous()) --first_;
    if (members().size() < 2) return end_;
    Nest nest = fuser_of(lowered_, reduction_, members()).nest([&](int buffer) { return is_needed(buffer); });
    if (extent_of(nest.rows) < processors && nest.row_length() > worth_splitting) {
      lowered_.notes.push_back(
          fmt::format("{} are not fused, since their rows are too few to keep {} processors busy.",
                      names_of(members()), processors));
      return end_;
    }
    lowered_.notes.push_back(
        fmt::format("{} are one kernel, which finishes each row while it is at hand.", names_of(members())));
    steps_[end_ - 1].fused = std::move(nest);
    steps_.erase(at(first_), at(end_ - 1));
    return first_ + 1;
  }

 private:
  Steps::iterator at(std::size_t place) const { return steps_.begin() + static_cast<std::ptrdiff_t>(place); }
  std::span<const Step> members() const { return {at(first_), at(end_)}; }

  /// Why the steps from `first` up to `end` are no group. Empty if they are one.
  std::string obstacle_to(std::size_t first, std::size_t end) const try {
    fuser_of(lowered_, reduction_, {at(first), at(end)});
    return {};
  } catch (const Obstacle& obstacle) {
    return obstacle.what();
  }

  /// A step that has nothing to do with the group moves before it.
  bool take_next() {
    const Step& next = steps_[end_];
    const bool follows = reads_any(next, members());
    if (can_be_a_pass(lowered_, next) && (follows || has_op(next.value, Op::reduce))) {
      const std::string obstacle = obstacle_to(first_, end_ + 1);
      if (obstacle.empty()) return ++end_, true;
      if (follows)
        lowered_.notes.push_back(
            fmt::format("{} is not fused with {}, since {}.", next.name, names_of(members()), obstacle));
    }
    if (follows || next.fused || lowered_.buffers[next.buffer].use == Buffer::Use::in_place) return false;
    std::rotate(at(first_), at(end_), at(end_ + 1));
    ++first_;
    ++end_;
    return true;
  }

  /// What constants alone make is better made once.
  bool takes_previous() const {
    const Step& previous = steps_[first_ - 1];
    return can_be_a_pass(lowered_, previous) && !lowered_.is_constant(previous.value) &&
           std::ranges::any_of(members(),
                               [&](const Step& member) { return reads(member, previous.buffer); }) &&
           obstacle_to(first_ - 1, end_).empty();
  }

  bool is_needed(int buffer) const {
    return std::ranges::find(members(), buffer, &Step::buffer)->must_be_stored ||
           std::any_of(at(end_), steps_.end(), [&](const Step& later) { return reads(later, buffer); });
  }

  Lowered& lowered_;
  Steps& steps_;
  Step reduction_;
  std::size_t first_, end_;
};

}  // namespace

void fuse_rows(Lowered& lowered, Steps& steps, int processors) {
  for (std::size_t i = 0; i < steps.size();) {
    const bool starts = has_op(steps[i].value, Op::reduce) && can_be_a_pass(lowered, steps[i]);
    i = starts ? Group(lowered, steps, i).fuse(processors) : i + 1;
  }
}

}  // namespace kprof::gen
