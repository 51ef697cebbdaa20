#include "ops/op_table.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <map>

#include "core/text.h"
#include "ops/op_traits.h"
#include "tests/support/arguments.h"

namespace kprof {
namespace {

TEST(OpTable, AllSpellingsShareAClass) {
  for (const char* op : {"aten::addmm", "aten::addmm_", "aten::addmm.out", "addmm"})
    EXPECT_EQ(op_class_of(op, find_op(op)), "addmm");
  for (const char* op : {"aten::conv2d", "aten::cudnn_convolution", "aten::convolution_backward"})
    EXPECT_EQ(op_class_of(op, find_op(op)), "conv");
  EXPECT_EQ(op_class_of("mylib::fused", nullptr), "mylib::fused");
}

TEST(OpTable, NamesNoOpTwice) {
  std::map<std::string_view, int> rows;
  for (const OpSpec& spec : all_ops()) {
    for (const std::string_view name : split(spec.names, ' ')) {
      EXPECT_EQ(++rows[name], 1) << name;
      EXPECT_EQ(base_name(name), name);
    }
  }
}

TEST(OpTable, SaysWhyACallHasNoCost) {
  EXPECT_EQ(no_cost_of("mylib::fused", "f32[2]").why, WhyNoCost::no_model);
  EXPECT_EQ(std::get<NoCost>(estimate(find_op("mm"), {"aten::mm"})).why, WhyNoCost::no_shapes);
}

ArgumentValue any_value() {
  const auto number =
      rc::gen::element<std::int64_t>(-1, 0, 1, 1, 2, 2, 2, 2, 3, 4, 1 << 30, INT64_MAX, INT64_MIN);
  const auto list = [&] { return *rc::gen::container<Shape>(*rc::gen::inRange(0U, 6U), number); };
  const auto tensor = [&] { return Tensor{list(), list(), *rc::gen::element(Dtype::f16, Dtype::unknown)}; };
  switch (*rc::gen::inRange(0, 10)) {
    case 0: return Unrecorded{};
    case 1: return None{};
    case 2: return *number;
    case 3: return list();
    case 4: return TensorList{tensor(), tensor()};
    default: return tensor();
  }
}

RC_GTEST_PROP(OpTable, AnyArgumentsGiveEveryOpACostOrAReason, (bool omits_defaults)) {
  Arguments arguments{.omits_defaults = omits_defaults};
  for (int count = *rc::gen::inRange(0, 14); count > 0; --count) arguments.items.push_back({any_value()});
  for (const OpSpec& spec : all_ops()) {
    const Estimate result = estimate(&spec, {split(spec.names, ' ').front(), &arguments});
    if (const auto* cost = std::get_if<Cost>(&result)) {
      RC_ASSERT(std::min(cost->work.flops, cost->work.bytes).value() >= 0);
    } else {
      RC_ASSERT(!std::get<NoCost>(result).reason.empty());
    }
  }
}

TEST(OpTraits, TellWhatAnOpNeedsAndSaves) {
  EXPECT_TRUE(is_gpu_only("aten::cudnn_convolution"));
  EXPECT_FALSE(is_gpu_only("aten::mkldnn_convolution"));
  EXPECT_TRUE(needs_neighbours(*find_op("aten::max_pool2d")));
  EXPECT_FALSE(needs_neighbours(*find_op("aten::mm")));

  const Arguments with_number = arguments_from("f32[4] 2");
  const Arguments with_tensor = arguments_from("f32[4] f32[4]");
  EXPECT_TRUE(saves_inputs_only({"aten::mul", &with_tensor}));
  EXPECT_TRUE(saves_inputs_only({"aten::pow", &with_number}));
  EXPECT_FALSE(saves_inputs_only({"aten::pow", &with_tensor}));
  EXPECT_FALSE(saves_inputs_only({"aten::exp"}));
}

}  // namespace
}  // namespace kprof
