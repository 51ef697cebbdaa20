"""torch.compile under the recorder."""

import json
import unittest

from recording import TorchTest, needs_torch


@needs_torch
class Compile(TorchTest):
    def test_graphs_and_results_are_unchanged_and_tracing_counts_no_flops(self):
        """The backend aot_eager traces as Inductor does, without its minute of compiling C++."""
        command = self.script("""
            from torch._dynamo.utils import counters
            class Layer(nn.Linear):
                def __call__(self, x):
                    return super().__call__(x)
            class Broken(nn.Module):
                def forward(self, x):
                    x = x.sin()
                    torch._dynamo.graph_break()
                    return x.cos()
            torch.manual_seed(0)
            whole = torch.compile(nn.Sequential(Layer(4, 8), nn.ReLU()), backend="aot_eager", fullgraph=True)
            broken = torch.compile(nn.Sequential(nn.Tanh(), Broken()), backend="aot_eager")
            for _ in range(3):
                loss = broken(whole(torch.randn(2, 4))).sum()
                loss.backward()
            print(loss.item(), dict(counters["stats"]), dict(counters["frames"]))
        """)
        self.assertEqual(self.record(command).stdout, self.unrecorded(command).stdout)
        self.assertEqual(
            self.rows("run.sqlite", "flops", "--family", "gemm", by="family"), [str(3 * 2 * 128)]
        )
        self.assertIn("CompiledFunctionBackward", self.range_names())
        self.assertIn("Sequential", self.range_names())

    def test_a_triton_launch_becomes_an_op_with_its_arguments(self):
        """Inductor's own launcher, around a function that stands in for the compiled kernel."""
        run = self.record("""
            from torch._inductor.runtime.triton_heuristics import CachingAutotuner
            kernel = object.__new__(CachingAutotuner)
            kernel.inductor_meta = {"kernel_name": "triton_poi_fused_relu_0"}
            kernel._cached_launcher = lambda *arguments, stream: print(len(arguments), stream)
            kernel.run(torch.ones(6), object(), 6, stream=7)
        """)
        self.assertEqual(run.stdout, "3 7\n")
        [(kind, arguments)] = self.query("SELECT kind, arguments FROM ranges WHERE name LIKE 'triton%'")
        self.assertEqual(
            (kind, json.loads(arguments)), ("op", [{"dtype": "f32", "shape": [6], "strides": [1]}, None, 6])
        )


if __name__ == "__main__":
    unittest.main()
