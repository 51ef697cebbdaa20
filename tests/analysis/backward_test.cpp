#include <gtest/gtest.h>

#include "tests/support/cells.h"

namespace kprof {
namespace {

constexpr Thread backward_thread{1, 99};

/// An op in a module of its own, which makes the node with this number.
void forward(Scene& s, std::string_view module, std::string_view op, std::int64_t sequence,
             std::string_view arguments = "") {
  s.span(Span::Kind::module, module, [&] { s.run(op, arguments).sequence = sequence; });
}

Span& node(Scene& s, std::string_view name, std::int64_t sequence, const Scene::Body& body = {}) {
  s.on_thread(backward_thread);
  Span& span = body ? s.op(name, "", body) : s.run(name, "");
  span.sequence = sequence;
  return span;
}

Rows backward_rows(Scene& s, std::string_view columns, std::size_t forward_rows) {
  const Rows rows = rows_of(s, columns);
  return {rows.begin() + static_cast<std::ptrdiff_t>(forward_rows), rows.end()};
}

TEST(Backward, InheritsItsForwardOpsModuleRangeAndSource) {
  Scene s;
  s.range("encoder",
          [&] { s.span(Span::Kind::frame, "model.py:7", [&] { forward(s, "Net.fc", "aten::addmm", 5); }); });
  s.on_thread(backward_thread);
  s.op("autograd::engine::evaluate_function: AddmmBackward0", "", [&] {
    node(s, "AddmmBackward0", 5, [&] { s.run("aten::mm", ""); });
    s.run("aten::sum", "");
  });
  EXPECT_EQ(
      backward_rows(s, "op,direction,module,range,source", 1),
      (Rows{"aten::mm|backward|Net.fc|encoder|model.py:7", "aten::sum|backward|Net.fc|encoder|model.py:7"}));
}

TEST(Backward, OfTheOpsThatShareANumberTheLastWithItsNameMadeTheNode) {
  Scene s;
  forward(s, "frozen", "aten::mm", 5);
  forward(s, "trained", "aten::mm", 5);
  forward(s, "cast", "aten::to", 5);
  node(s, "MmBackward0", 5);
  EXPECT_EQ(backward_rows(s, "module", 3), Rows{"trained"});
}

TEST(Backward, ANumberWhoseNameDisagreesLinksNothing) {
  Scene s;
  forward(s, "fc", "aten::addmm", 5, "f32[2] f32[2,2] f32[2,2] 1 1");
  node(s, "SoftmaxBackward0", 5);
  EXPECT_EQ(backward_rows(s, "direction,module,status", 1), Rows{"backward||unmodelled"});
}

TEST(Backward, NumbersThatAreOffByOneAreFoundByTheirNames) {
  Scene s;
  forward(s, "first", "aten::mm", 3);
  forward(s, "second", "aten::mm", 4);
  forward(s, "act", "aten::relu", 5);
  node(s, "ReluBackward0", 6);
  node(s, "MmBackward", 5);
  node(s, "MmBackward", 4);
  EXPECT_EQ(backward_rows(s, "module", 3), (Rows{"act", "second", "first"}));
}

TEST(Backward, NumbersCountPerForwardThread) {
  for (const bool forward_ops_are_numbered : {true, false}) {
    Scene s;
    for (const std::int16_t thread : {std::int16_t{1}, std::int16_t{2}}) {
      s.on_thread({1, thread});
      s.span(Span::Kind::module, thread == 1 ? "one" : "two", [&] {
        Span& op = s.run("aten::mm", "");
        op.sequence = 0;
        if (forward_ops_are_numbered) op.forward_thread = static_cast<std::int16_t>(3 - thread);
      });
    }
    node(s, "MmBackward0", 0).forward_thread = 2;
    node(s, "MmBackward0", 0).forward_thread = 1;
    EXPECT_EQ(backward_rows(s, "module", 2),
              forward_ops_are_numbered ? (Rows{"one", "two"}) : (Rows{"two", "one"}));
  }
}

TEST(Backward, WithoutArgumentsItsCostComesFromTheForwardOps) {
  Scene s;
  s.op("linear", "py f32[3,5] f32[7,5]", [&] { s.run("mm", "").sequence = 1; });
  forward(s, "conv", "aten::cudnn_convolution", 2, "f32[1,1,4,4] f32[1,1,1,1] [0] [1] [1] 1 0 0 1");
  forward(s, "attn", "FlashAttnFunc", 3, "f16[2,9,5,4] f16[2,9,5,4] f16[2,9,5,4] 0. None 0");
  node(s, "FlashAttnFuncBackward", 3);
  node(s, "CudnnConvolutionBackward", 2, [&] {
    s.op("cudnn_convolution_backward", "", [&] {
      s.launch("dgrad_engine");
      s.launch("wgrad_alg0_engine");
    });
  });
  node(s, "MmBackward", 1, [&] {
    s.run("mm", "");
    s.run("mm", "");
  });
  EXPECT_EQ(backward_rows(s, "family,flops,accuracy", 3),
            (Rows{"attention|32400|assumed", "conv|32|assumed", "conv|32|assumed", "gemm|210|assumed",
                  "gemm|210|assumed"}));
}

TEST(Recompute, KeepsTheModuleOfTheOpThatItRepeats) {
  Scene s;
  for (const int layer : {0, 1, 2})
    forward(s, "layer" + std::to_string(layer), "aten::mm", 10 + layer, "f32[2,2] f32[2,2]");
  node(s, "MmBackward0", 12, [&] {
    s.run("aten::mm", "f32[2,2] f32[2,2]").sequence = 0;
    s.run("aten::mm", "f32[2,2] f32[2,2]").sequence = 1;
    s.run("aten::mm", "f32[2,2] f32[2,2]");
  });
  EXPECT_EQ(backward_rows(s, "direction,module", 3),
            (Rows{"recompute|layer1", "recompute|layer2", "backward|layer2"}));
}

TEST(Recompute, AReentrantCheckpointsNodesLinkThroughTheRepeatedOps) {
  Scene s;
  s.op("CheckpointFunction", "", [&] { forward(s, "inner", "aten::mm", absent); }).sequence = 4;
  node(s, "CheckpointFunctionBackward", 4, [&] {
    s.run("aten::mm", "").sequence = 0;
    node(s, "MmBackward0", 0, [&] { s.run("aten::mm", ""); });
  });
  EXPECT_EQ(backward_rows(s, "direction,module", 1), (Rows{"recompute|inner", "backward|inner"}));
}

TEST(Recompute, IsNotMistakenWhereEveryOpHasANumber) {
  Scene s;
  forward(s, "fc", "mm", 4);
  node(s, "MmBackward", 4, [&] {
    s.run("mm", "").sequence = 0;
    s.run("mm", "").sequence = 0;
  });
  s.run("add_", "").sequence = 0;
  EXPECT_EQ(backward_rows(s, "direction", 1), (Rows{"backward", "backward", "backward"}));
}

TEST(ModuleView, IsATreeWhoseOwnTimesAddUpToTheTotal) {
  Scene s;
  s.run("aten::copy_", "", "k", 1);
  forward(s, "Net.block.fc", "aten::mm", 1);
  forward(s, "Net.head", "aten::relu", 2);
  forward(s, "Net.block", "aten::add", 3);
  node(s, "MmBackward0", 1);
  EXPECT_EQ(rows_of(s, "module,duration_ns,tree_ns,forward_ns,backward_ns", "module"),
            (Rows{"Net|0|4000|3000|1000", "Net.block|1000|3000|2000|1000", "Net.block.fc|2000|2000|1000|1000",
                  "Net.head|1000|1000|1000|0", "|1|1|1|0"}));
}

}  // namespace
}  // namespace kprof
