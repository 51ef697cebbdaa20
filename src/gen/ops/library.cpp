#include "gen/ops/library.h"

#include <fmt/ranges.h>

#include <array>

#include "core/file.h"
#include "core/text.h"
#include "gen/syntax/varying_rows.h"
#include "gen/texts.h"

namespace kprof::gen {
namespace {

Source built_in(std::string_view name) {
  return {std::string(name), std::string(embedded_text(fmt::format("ops/{}.op", name))), true};
}

constexpr auto other_names = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"mm", "matmul"}, {"bmm", "matmul"}, {"conv", "conv2d"}});

}  // namespace

std::span<const Source> built_in_ops() {
  static const std::vector<Source> ops =
      transformed(split("matmul addmm sliced_matmul conv2d conv2d_grad gather elemany nc1hwc0_to_nchw add "
                        "mul softmax rms_norm layer_norm gated swiglu rotary attention quantized_matmul "
                        "scaled_matmul",
                        ' '),
                  built_in);
  return ops;
}

std::vector<std::string> op_names() {
  std::vector<std::string> names;
  for (const Source& op : built_in_ops()) {
    names.push_back(op.name);
    for (const auto& [other, usual] : other_names) {
      if (usual == op.name) names.emplace_back(other);
    }
  }
  return names;
}

Source find_op(std::string_view name) {
  for (const auto& [other, usual] : other_names) {
    if (other == name) name = usual;
  }
  for (const Source& op : built_in_ops()) {
    if (op.name == name) return op;
  }
  std::error_code missing;
  if (name == "-" || contains(name, "/") || contains(name, ".") || std::filesystem::exists(name, missing))
    return {std::string(name), read_text_file(name)};
  throw UnknownName(name, op_names(), "there is no op {}; give one of {}, or a file", name,
                    fmt::join(op_names(), ", "));
}

Program instantiate(const Source& op, const Assignments& arguments,
                    const std::optional<std::vector<Offer>>& offers, Rows rows) {
  static const Source common{"in a built-in function", built_in("common").text, true};
  const Program program = elaborate(op, common, arguments, offers);
  return rows == Rows::vary ? with_varying_rows(op, common, arguments, program).value_or(program) : program;
}

}  // namespace kprof::gen
