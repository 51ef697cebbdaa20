"""torch.compile under the recorder."""

import json
import unittest

from recording import TorchTest, needs_cuda_headers, needs_torch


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

    KERNEL = """
        from torch._inductor.runtime.triton_heuristics import CachingAutotuner
        kernel = object.__new__(CachingAutotuner)
        kernel.inductor_meta = {"kernel_name": "triton_poi_fused_relu_0"}
        kernel._cached_launcher = lambda *arguments, stream: print(len(arguments), stream)
    """

    def test_a_triton_launch_becomes_an_op_with_its_arguments_and_their_use(self):
        """Inductor's own launcher, around a function that stands in for the compiled kernel."""
        run = self.record(
            self.KERNEL
            + """
        names = ["in_out_ptr0", "in_ptr0", "in_ptr1", "out_ptr0", "xnumel", "XBLOCK"]
        kinds = ["*fp32", "*bf16", "*i64", "*fp8e4nv", "i32", "constexpr"]
        kernel.triton_meta = {"signature": dict(zip(names, kinds))}
        kernel.mutated_arg_names = ["in_out_ptr0", "in_ptr1"]
        types = [torch.float32, torch.bfloat16, torch.int64, torch.float8_e4m3fn]
        with torch.no_grad():
            kernel.run(*[torch.empty(6, dtype=dtype) for dtype in types], 6, stream=7)
        kernel.run(torch.ones(6), object(), 2**70, float("inf"), stream=7)
        """
        )
        self.assertEqual(run.stdout, "5 7\n4 7\n")
        columns = "kind, grad_enabled, arguments, coalesce(parameters, 'null')"
        whole, odd = [
            (kind, grad, *map(json.loads, texts))
            for kind, grad, *texts in self.query(f"SELECT {columns} FROM ranges WHERE name LIKE 'triton%'")
        ]
        tensors = [
            {"dtype": dtype, "shape": [6], "strides": [1]}
            for dtype in ("f32", "bf16", "i64", "float8_e4m3fn")
        ]
        self.assertEqual(whole[:3], ("op", 0, [*tensors, 6]))
        self.assertEqual(
            [(parameter["type"], parameter["access"]) for parameter in whole[3]],
            [
                ("fp32", "read_write"),
                ("bf16", "read"),
                ("i64", "read_write"),
                ("fp8e4nv", "write"),
                ("i32", None),
            ],
        )
        self.assertEqual(odd, ("op", 1, [tensors[0], None, 2**70, {"float": "inf"}], None))

    @needs_cuda_headers
    def test_the_launches_of_autotuning_are_not_the_ops(self):
        self.record(
            "import fake_cuda; fake_cuda.init()\nif True:"
            + self.KERNEL
            + """
        def tune(*arguments):
            fake_cuda.launch("trial"), fake_cuda.launch("trial")
            raise TimeoutError
        def launcher(*arguments, stream):
            try:
                kernel.autotune_to_one_config(*arguments)
            except TimeoutError:
                fake_cuda.launch("triton_poi_fused_relu_0")
        kernel.benchmark_all_configs, kernel._cached_launcher = tune, launcher
        kernel.run(torch.ones(6), 6, stream=7)
        """
        )
        self.assertEqual(
            self.rows("run.sqlite", "kernel,op"),
            ["trial|inductor::autotune"] * 2 + ["triton_poi_fused_relu_0|triton_poi_fused_relu_0"],
        )


if __name__ == "__main__":
    unittest.main()
