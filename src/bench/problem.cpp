#include "bench/problem.h"

#include <algorithm>

#include "core/text.h"

namespace kprof::bench {
namespace {

void transpose(View& matrix) {
  std::iter_swap(matrix.shape.rbegin(), matrix.shape.rbegin() + 1);
  std::iter_swap(matrix.strides.rbegin(), matrix.strides.rbegin() + 1);
}

bool has_fp8(const gen::Program& program) {
  return std::ranges::any_of(program.tensors, gen::is_fp8, &gen::Tensor::type);
}

struct Describer {
  const gen::Program& program;

  Matmul matmul() const {
    const std::size_t rank = program.tensors.back().shape.size();
    Matmul problem{view("A", rank).value(), view("B", rank).value(), view("Y", rank).value(),
                   tensor("B")->is_constant(), epilogue(rank)};
    if (text("ta") == "1") transpose(problem.a);
    if (text("tb") == "1") transpose(problem.b);
    return problem;
  }

  Matmul scaled_matmul() const {
    Matmul problem = matmul();
    transpose(problem.b);
    problem.scales = {view("ScaleA", 2).value(), view("ScaleB", 2).value()};
    return problem;
  }

  Matmul sliced_matmul() const {
    const Shape box = numbers("box");
    const auto part = [&](std::string_view name, std::size_t rows, std::size_t columns) {
      View whole = view(name, 2).value();
      whole.shape = {box[rows + 1] - box[rows], box[columns + 1] - box[columns]};
      whole.offset = box[rows] * whole.strides[0] + box[columns];
      return whole;
    };
    return {part("W", 2, 4), part("I", 4, 0), part("O", 2, 0), false, {.addend = part("O", 2, 0)}};
  }

  Convolution convolution() const {
    constexpr std::array from_nhwc{0, 3, 1, 2};
    constexpr std::array from_hwio{3, 2, 0, 1};
    const auto permuted = [](const View& stored, const std::array<int, 4>& order) {
      View result = stored;
      for (std::size_t i = 0; i < order.size(); ++i) {
        result.shape[i] = stored.shape[order[i]];
        result.strides[i] = stored.strides[order[i]];
      }
      return result;
    };
    const auto pair = [&](const char* name) { return Shape{numbers(name).front(), numbers(name).back()}; };
    Epilogue after = epilogue(4);
    for (std::optional<View>* each : {&after.addend, &after.residual}) {
      if (*each) *each = permuted(**each, from_nhwc);
    }
    const auto either = [&](const std::string& name) {
      return view(tensor(name) ? name : "D" + name, 4).value();
    };
    using enum Convolution::Result;
    const Convolution::Result gradient = tensor("DX") ? x : w;
    return {permuted(either("X"), from_nhwc),
            permuted(either("W"), text("weights") == "hwio" ? from_hwio : from_nhwc),
            permuted(either("Y"), from_nhwc),
            pair("stride"),
            pair("pad"),
            pair("dilation"),
            numbers("groups").front(),
            after,
            tensor("Y") ? y : gradient};
  }

  std::string text(std::string_view name) const {
    const auto found = program.parameters.find(name);
    return found == program.parameters.end() ? "" : found->second;
  }

  Shape numbers(std::string_view name) const {
    const auto number = [](std::string_view item) { return parse_number<std::int64_t>(item).value(); };
    return transformed(split(text(name), ','), number);
  }

  const gen::Tensor* tensor(std::string_view name) const {
    const auto found = std::ranges::find(program.tensors, name, &gen::Tensor::name);
    return found == program.tensors.end() ? nullptr : &*found;
  }

  /// Axes of size 1 are put in front, up to `rank`. In a built-in op the inputs come before the one output.
  std::optional<View> view(std::string_view name, std::size_t rank) const {
    const gen::Tensor* found = tensor(name);
    if (!found) return std::nullopt;
    const auto inputs_before =
        std::ranges::count(program.tensors.data(), found, gen::Role::input, &gen::Tensor::role);
    View result{static_cast<int>(inputs_before), found->type, found->shape, Shape(rank, 1)};
    result.shape.insert(result.shape.begin(), rank - found->shape.size(), 1);
    for (std::size_t i = rank - 1; i-- > 0;) result.strides[i] = result.strides[i + 1] * result.shape[i + 1];
    return result;
  }

  Epilogue epilogue(std::size_t rank) const {
    const auto factor = [&](std::string_view name) { return parse_number<double>(text(name)).value_or(1); };
    return {factor("alpha"), factor("beta"),
            factor("beta") == 0 ? std::nullopt : view(tensor("C") ? "C" : "Bias", rank),
            text("act").empty() ? "none" : text("act"), view("Residual", rank)};
  }
};

}  // namespace

bool Epilogue::has_bias(const View& y, std::size_t axis) const {
  return addend && beta == 1 && addend->argument != y.argument && addend->shape[axis] == y.shape[axis] &&
         element_count(addend->shape) == y.shape[axis];
}

std::optional<Problem> problem_of(const gen::Program& built_in) {
  constexpr std::array vendor_types{gen::Type::f32,  gen::Type::tf32, gen::Type::f16,
                                    gen::Type::bf16, gen::Type::i8,   gen::Type::i32};
  const auto is_known = [&](const gen::Tensor& tensor) {
    return std::ranges::count(vendor_types, tensor.type) > 0 || is_fp8(tensor.type);
  };
  if (!std::ranges::all_of(built_in.tensors, is_known)) return std::nullopt;
  const Describer describer{built_in};
  if (built_in.name == "matmul" || built_in.name == "addmm") return describer.matmul();
  if (built_in.name == "scaled_matmul" && is_fp8(built_in.tensors.front().type))
    return describer.scaled_matmul();
  if (built_in.name == "sliced_matmul") return describer.sliced_matmul();
  if (built_in.name.starts_with("conv2d") && !has_fp8(built_in)) return describer.convolution();
  return std::nullopt;
}

std::optional<Problem> vendor_problem_of(const Job& job, bool is_gpu) {
  if (!job.op.is_built_in || job.against != Against::usual) return std::nullopt;
  const gen::Program program = job.program();
  return is_gpu || !has_fp8(program) ? problem_of(program) : std::nullopt;
}

}  // namespace kprof::bench
