#include <fmt/core.h>
#include <gtest/gtest.h>

#include "ops/params.h"
#include "tests/support/arguments.h"

namespace kprof {
namespace {

struct Case {
  std::string_view op;
  std::string_view arguments;
  std::int64_t flops;
  std::int64_t bytes;
  std::string_view output;
  Accuracy accuracy = Accuracy::exact;
};

constexpr auto upper_bound = Accuracy::upper_bound;
constexpr auto assumed = Accuracy::assumed;

void expect_all(Family family, std::initializer_list<Case> cases, const Surroundings& surroundings = {}) {
  for (const auto& [op, arguments, flops, bytes, output, accuracy] : cases) {
    SCOPED_TRACE(fmt::format("{} {}", op, arguments));
    const Cost cost = cost_of(op, arguments, surroundings);
    EXPECT_EQ(fmt::format("{} {} {} {} {}", name_of(find_op(op)->family), cost.work.flops.value(),
                          cost.work.bytes.value(), output_text(cost), name_of(cost.accuracy)),
              fmt::format("{} {} {} {} {}", name_of(family), flops, bytes, output, name_of(accuracy)));
  }
}

// clang-format off
TEST(Pointwise, CountsOnePerOutputAndEachOperandAtItsOwnType) {
  expect_all(Family::pointwise, {
      {"aten::sub", "f32[2,3] f32[2,3] 1", 6, 72, "[2,3]"},
      {"aten::add", "f32[5,5] bool[5,5] 1", 25, 225, "[5,5]"},
      {"aten::add_", "f16[4] f32[4] 1", 4, 32, "[4]"},
      {"aten::mul", "bf16[4,1] bf16[3]", 12, 38, "[4,3]"},
      {"aten::mul", "f32[4,4] f32[4,4]/[0,1]", 16, 144, "[4,4]"},
      {"aten::mul", "bf16[4] f64[]", 4, 16, "[4]"},
      {"aten::mul", "f16[4] f16[4] f32[4]", 4, 32, "[4]"},
      {"aten::div", "i64[4] i64[4]", 4, 80, "[4]"},
      {"aten::gt", "f32[4] 0", 4, 20, "[4]"},
      {"aten::where", "bool[4] f16[4] f16[]", 4, 22, "[4]"},
      {"aten::expm1", "f32[4]", 4, 32, "[4]"},
      {"aten::native_dropout", "f32[4] 0.5 1", 4, 32, "[4]"},
      {"aten::normal_", "f32[4] 0. 1. None", 4, 16, "[4]"},
      {"aten::gelu_backward", "f16[4] f16[4] ?", 4, 24, "[4]"},
      {"aten::mse_loss", "f32[4] f32[4] 1", 4, 36, "[]"},
      {"__rmul__", "py f32[4] 2", 4, 32, "[4]"},
      {"add_", "py f32[4] -20 f32[4]", 4, 48, "[4]"},
      {"aten::_thnn_fused_lstm_cell", "f32[2,12] f32[2,12] f32[2,3] None None", 12, 264, "[2,3]"},
      {"triton_poi_fused_embedding_0", "i64[2] f32[1000,5] f32[2,5] 10", 10, 96, "", assumed},
      {"triton_poi_fused_add_0", "f32[10] f32[10] f16[10] 10", 10, 100, "", assumed},
  });
}

TEST(Norm, CountsEightPerElementAndNoSavedStatistics) {
  expect_all(Family::norm, {
      {"aten::native_layer_norm", "f16[4,8] [8] f16[8] f16[8] 1e-5", 256, 160, "[4,8]"},
      {"aten::native_layer_norm_backward", "f16[4,8] f16[4,8] [8] f32[4,1] f32[4,1] f16[8] f16[8] [1,1,1]", 256, 240, "[4,8]"},
      {"aten::native_layer_norm_backward", "f16[4,8] f16[4,8] [8] f32[4,1] f32[4,1] f16[8] f16[8] [1,0,0]", 256, 208, "[4,8]"},
      {"aten::_fused_rms_norm", "f16[4,8] [8] f16[8] None", 256, 144, "[4,8]"},
      {"aten::native_group_norm", "f32[1,4,2] None None 1 4 2 2 1e-5", 64, 64, "[1,4,2]"},
      {"aten::cudnn_batch_norm", "f16[2,2,2,2] f32[2] f32[2] f32[2] f32[2] 1 0.1 1e-5", 128, 96, "[2,2,2,2]"},
  });
  expect_all(Family::softmax, {
      {"aten::_softmax", "f16[4,8] -1 1", 160, 192, "[4,8]"},
      {"aten::_log_softmax_backward_data", "f32[4,8] f32[4,8] 1 6", 160, 384, "[4,8]"},
  });
}

TEST(Reduction, CountsOnePerInput) {
  expect_all(Family::reduction, {
      {"aten::sum", "f32[2,3,4] [0,-1] 0 None", 24, 108, "[3]"},
      {"aten::sum", "bool[2,3] None", 6, 14, "[]"},
      {"aten::sum", "f32[2,3] ? ? ?", 6, 28, "[]", assumed},
      {"aten::mean", "f16[2,3] [1] 1 6", 6, 20, "[2,1]"},
      {"aten::max", "f32[2,3] 1 0", 6, 48, "[2]"},
      {"aten::topk", "f32[2,8] 3 -1 1 1", 16, 136, "[2,3]"},
      {"aten::sort", "f32[8] -1 0", 8, 128, "[8]"},
      {"aten::bincount", "i64[8] None 0", 8, 64, "", assumed},
      {"aten::cumsum", "i32[8] 0 None", 8, 96, "[8]"},
      {"aten::nll_loss_forward", "f32[4,1000] i64[4] None 1 -100", 4, 52, "[]"},
      {"triton_red_fused_sum_1", "f32[4,8] f32[4] 4 8", 32, 144, "", assumed},
  });
}

TEST(Pooling, CountsOnePerTap) {
  expect_all(Family::pooling, {
      {"aten::max_pool2d_with_indices", "f32[1,1,4,4] [2,2] [] [0,0] [1,1] 0", 16, 80, "[1,1,2,2]"},
      {"aten::avg_pool2d", "f32[1,1,5,5] [2,2] [2,2] [0,0] 1 1 None", 36, 136, "[1,1,3,3]"},
      {"aten::_adaptive_avg_pool2d", "f32[1,2,4,4] [1,1]", 32, 136, "[1,2,1,1]"},
      {"aten::max_pool2d_with_indices_backward", "f32[1,1,2,2] f32[1,1,4,4] [2,2]", 16, 80, "[1,1,4,4]"},
      {"aten::upsample_bilinear2d", "f32[1,1,2,2] [4,4] 0 None None", 64, 80, "[1,1,4,4]"},
      {"aten::upsample_nearest2d_backward", "f32[1,1,4,4] [4,4] [1,1,2,2]", 16, 80, "[1,1,2,2]"},
  });
}

TEST(Index, ReadsOnlyWhatItPicks) {
  expect_all(Family::index, {
      {"aten::gather", "f16[1000,1000] 1 i64[1000,1] 0", 0, 12000, "[1000,1]", upper_bound},
      {"aten::embedding", "f32[1000,8] i64[2,3] -1 0 0", 0, 432, "[2,3,8]", upper_bound},
      {"embedding", "py i64[2,3] f32[1000,8]", 0, 432, "[2,3,8]", upper_bound},
      {"aten::index_select", "f32[2,8] 0 i64[10]", 0, 464, "[10,8]", upper_bound},
      {"aten::scatter_add_", "f32[100] 0 i64[4] f32[4]", 0, 80, "[100]", upper_bound},
      {"aten::embedding_dense_backward", "f32[6,8] i64[6] 1000 -1 0", 0, 432, "[1000,8]", upper_bound},
      {"aten::index", "f32[100,8] ?[3]", 0, 216, "[3,8]", assumed},
  });
}

TEST(Copy, MovesBytesAndCountsNoFlops) {
  expect_all(Family::copy, {
      {"aten::copy_", "f16[4,4] f32[4] 0", 0, 48, "[4,4]"},
      {"aten::fill_", "f32[4] 1.", 0, 16, "[4]"},
      {"aten::_chunk_cat", "{bf16[4];bf16[2,3]} 0 2 f32[2,5]", 0, 60, "[10]"},
      {"half", "py f32[4]", 0, 24, "[4]"},
      {"aten::reflection_pad1d", "f32[1,4] [1,2]", 0, 44, "[1,7]"},
  });
  expect_all(Family::copy, {
      {"aten::cat", "{?[4,100];?[6,100]} 0", 0, 4000, "[10,100]", assumed},
      {"aten::cat", "?[2,3] ?[2,5] ?", 0, 64, "[2,8]", assumed},
      {"zeros", "py 2 3", 0, 12, "[2,3]", assumed},
  }, {.kernel_dtype = Dtype::b16});
}

TEST(Optimizer, WalksItsListsInStep) {
  expect_all(Family::optimizer, {
      {"aten::_foreach_add_", "{f32[4];f32[6]} {f32[4];f32[6]} -0.1", 10, 120, ""},
      {"aten::_foreach_addcdiv_", "f32[4] f32[6] f32[4] f32[6] f32[4] f32[6] ?", 10, 160, ""},
      {"adam", "py f32[100] f16[100] f32[100] f32[100] f16[100]", 300, 2800, ""},
      {"aten::_fused_adamw_", "{f32[10]} {f32[10]} {f32[10]} {f32[10]} ? {f32[]} 0.1", 30, 280, ""},
  });
  EXPECT_EQ(no_cost_of("aten::_fused_adamw_", "? ? ?").reason, "the profiler did not record its lists of tensors");
}

TEST(MatrixWork, IncludesGroupedProductsCellsTemplatesAndFlashAttn) {
  expect_all(Family::gemm, {
      {"aten::_grouped_mm", "bf16[16,8] bf16[4,8,2] i32[4] None None", 512, 464, "[16,2]", upper_bound},
      {"aten::_grouped_mm", "bf16[8,16] bf16[16,2] i32[4] None None", 512, 464, "[4,8,2]", upper_bound},
      {"aten::_grouped_mm", "bf16[4,3,8] bf16[4,8,2] None None None", 384, 368, "[4,3,2]"},
      {"LSTMCell.forward", "py f32[2,10] f32[2,20] f32[2,20]", 9600, 9840, ""},
      {"aten::_cudnn_rnn", "f32[5,2,10] {f32[80,10];f32[80,20];f32[80]} 4 f32[2480] f32[1,2,20]", 48000, 10800, ""},
      {"triton_tem_fused_mm_0", "f16[4,4] f16[8,4] f16[4,8]", 256, 160, "[4,8]", assumed},
      {"addmm_", "py f16[3,4] 1 1 f16[3,5] f16[5,4]", 120, 118, "[3,4]"},
      {"triton_tem_fused_addmm_0", "f16[4] f16[3,5] f16[5,4] f16[3,4]", 120, 102, "[3,4]", assumed},
  });
  expect_all(Family::attention, {
      {"flash_attn::_flash_attn_forward", "f16[1,4,1,8] f16[1,10,1,8] f16[1,10,1,16] 0. 0.1 1 -1 -1", 1632, 672, "[1,4,1,16]"},
      {"FlashAttnFunc", "f16[1,4,1,8] f16[1,4,1,8] f16[1,4,1,8] 0. None 1 [1,0]", 224, 256, "[1,4,1,8]"},
      {"FlashAttnQKVPackedFunc", "f16[2,9,3,5,4] 0. None 0 [-1,-1]", 12960, 2880, "[2,9,5,4]"},
      {"flash_attn::_flash_attn_varlen_forward", "f16[100,2,8] f16[100,2,8] f16[100,2,8] i32[5] i32[5] 40 40 0. 0.1 0",
       230400, 12800, "[100,2,8]", upper_bound},
  });
}
// clang-format on

TEST(Collective, FollowsNcclTests) {
  const auto message_of = [](std::string_view name, int in, int out) {
    const auto arguments = fmt::format(
        "collective='{}' element_type='Float' in_elements={} out_elements={} group_size=8", name, in, out);
    const Message message = cost_of("record_param_comms", arguments).message.value();
    return std::pair(message.bytes.value(), message.bus_factor.value());
  };
  EXPECT_EQ(message_of("allreduce", 80, 80), std::pair(320L, 1.75));
  EXPECT_EQ(message_of("_allgather_base", 10, 80), std::pair(320L, 0.875));
  EXPECT_EQ(message_of("_reduce_scatter_base", 80, 10), std::pair(320L, 0.875));
  EXPECT_EQ(message_of("all_to_allv", 80, 90), std::pair(320L, 0.875));
  EXPECT_EQ(message_of("broadcast", 80, 80), std::pair(320L, 1.0));
  EXPECT_EQ(message_of("send", 80, 80), std::pair(320L, 1.0));
}

TEST(Collective, AnOldTraceNamesItInTheRangeAndGivesOnlyTheWorldSize) {
  const Arguments tensor = arguments_from("f16[10]");
  const Cost cost =
      cost_of("record_param_comms", "? ?", {.range = {"nccl:_all_gather_base", &tensor}, .world_size = 4});
  EXPECT_EQ(params_text(cost), "collective=all_gather,size=80,ranks=4,dtype=f16");
  EXPECT_EQ(cost.accuracy, assumed);
  EXPECT_FALSE(cost_of("c10d::allreduce_", "f16[10]").message->bus_factor);
}

}  // namespace
}  // namespace kprof
