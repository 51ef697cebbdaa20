"""Real PyTorch on the CPU: what the shim and the Python hooks record."""

import json
import unittest

from recording import TorchTest, needs_cuda_headers, needs_torch

TRAINING = """
    import contextlib
    from torch.utils.flop_counter import FlopCounterMode
    from models import Transformer, cnn, train_step
    torch.manual_seed(0)
    runs = [(cnn(), torch.randn(4, 3, 20, 20)), (Transformer(), torch.randint(50, (2, 12)))]
    for model, batch in runs:
        optimizer = torch.optim.AdamW(model.parameters())
        with FlopCounterMode(display=False) if "count" in sys.argv else contextlib.nullcontext() as counter:
            losses = [train_step(model, optimizer, batch).item() for _ in range(3)]
        print(*losses, counter.get_total_flops() if counter else "")
"""


@needs_torch
class Training(TorchTest):
    def test_flops_equal_pytorchs_own_count_and_results_are_unchanged(self):
        command = self.script(TRAINING)
        recorded = [line.split() for line in self.record(command).stdout.splitlines()]
        counted = [line.split() for line in self.unrecorded([*command, "count"]).stdout.splitlines()]
        self.assertEqual(recorded, [words[:3] for words in counted])
        for steps, words in zip(("0-2", "3-5"), counted, strict=True):
            rows = self.rows("run.sqlite", "flops", "--step", steps, "--family", "gemm,conv", by="family")
            self.assertEqual(sum(map(int, rows)), int(words[3]))

        self.assertEqual(set(self.rows("run.sqlite", "kind")), {"host"})
        self.assertEqual(self.report_warnings(), "")
        self.assertEqual(self.column("SELECT step FROM steps"), list(range(6)))
        modules = self.column("SELECT name FROM ranges WHERE kind = 'module'")
        self.assertEqual(modules.count("Transformer.blocks.1.mlp.3"), 3)
        self.assertEqual(self.range_names().count("Optimizer.step#AdamW.step"), 6)
        pairs = """SELECT count(*) FROM ranges f JOIN ranges b USING (sequence, forward_thread)
                   WHERE f.name = 'aten::bmm' AND b.name = 'BmmBackward0'"""
        self.assertEqual(self.column(pairs), [12])

    def arguments(self, op):
        return [json.loads(text) for text in self.column(f"SELECT arguments FROM ranges WHERE name = '{op}'")]

    def test_arguments_keep_their_types_strides_and_values(self):
        self.record("""
            import threading
            a = torch.ones(2, 3)
            a.masked_fill(a > 0, float("-inf"))
            torch.nn.functional.gelu(a.T, approximate="tanh")
            torch.cat([a, a.half()], dim=-1)
            a[:, torch.tensor([0])]
            with torch.autocast("cpu", torch.bfloat16):
                torch.mm(a, a.T)
            thread = threading.Thread(target=lambda: a.erf())
            thread.start(), thread.join()
            torch.sin(a.to_sparse()), torch.cos(torch.nested.nested_tensor([a, a])), torch.tan(a.to("meta"))
            torch.tanh(a.to_mkldnn())
            with torch.profiler.record_function('a "label"', "with a note"):
                torch.ones(1)
        """)
        a, transposed = (
            {"dtype": "f32", "shape": s, "strides": t} for s, t in [([2, 3], [3, 1]), ([3, 2], [1, 3])]
        )
        self.assertEqual(self.arguments("aten::masked_fill")[0][2], {"float": "-inf"})
        self.assertEqual(self.arguments("aten::gelu"), [[transposed, "tanh"]])
        self.assertEqual(self.arguments("aten::cat")[0], [[a, {**a, "dtype": "f16"}], -1])
        self.assertEqual(
            self.arguments("aten::index")[:1], [[a, [None, {"dtype": "i64", "shape": [1], "strides": [1]}]]]
        )
        self.assertEqual(
            [self.arguments(f"aten::{op}")[0] for op in ("sin", "cos")], [[{"strided": False}]] * 2
        )
        self.assertEqual(self.arguments("aten::tanh"), [[{"dtype": "f32", "shape": [2, 3]}]])
        self.assertEqual(self.arguments("aten::tan"), [], "an op on the meta device does no work")
        self.assertEqual(
            self.rows("run.sqlite", "dtype,flops", "--op", "mm", "--family", "gemm").count("bf16|24"), 1
        )
        self.assertEqual(self.column("SELECT count(DISTINCT thread) FROM ranges"), [2])
        self.assertEqual(self.column("SELECT name FROM ranges WHERE kind = 'range'"), ['a "label"'])

    def test_large_and_rare_tensors_keep_their_shapes(self):
        self.record("""
            torch.ones(1).expand(2**33, 3).t()
            torch.ones([1] * 300).detach()
            torch.ones(2, dtype=torch.float8_e5m2).t()
            torch.ones(2, dtype=torch.complex64).t()
        """)
        huge, small, complex_ = (tensor for [tensor] in self.arguments("aten::t"))
        self.assertEqual(huge, {"dtype": "f32", "shape": [2**33, 3], "strides": [0, 0]})
        self.assertEqual((small["dtype"], complex_["dtype"]), ("Float8_e5m2", "ComplexFloat"))
        self.assertEqual(self.arguments("aten::detach")[0][0]["shape"], [1] * 300)

    def test_each_op_tells_whether_gradients_were_on(self):
        self.record("""
            weight = torch.ones(2, requires_grad=True)
            weight.sin().sum().backward()
            with torch.no_grad():
                weight.tan()
            with torch.inference_mode():
                weight.erf()
        """)
        ops = (
            "SELECT name, grad_enabled FROM ranges "
            "WHERE name IN ('aten::sin', 'aten::cos', 'aten::tan', 'aten::erf')"
        )
        self.assertEqual(
            self.query(ops), [("aten::sin", 1), ("aten::cos", 0), ("aten::tan", 0), ("aten::erf", 0)]
        )

    def test_a_sparse_operand_is_not_costed_as_dense(self):
        self.record("""
            a = torch.eye(100)
            a.add(a), a.add(a.to_sparse())
        """)
        rows = self.rows("run.sqlite", "op,status,flops", "--op", "aten::add")
        self.assertEqual({r for r in rows[1:] if r.startswith("aten::add|")}, {"aten::add|unmodelled|"})
        self.assertEqual(rows[0], "aten::add|modelled|10000")

    def test_module_paths_and_source_lines(self):
        self.record(
            """
            import copy, pickle
            class Net(nn.Module):
                def __init__(self):
                    super().__init__()
                    self.parts = nn.ModuleDict({"in": nn.Linear(2, 2)})
                def forward(self, x):
                    return nn.Tanh()(self.parts["in"](x))
                __eq__ = lambda self, other: True
            net, x = Net(), torch.ones(2)
            net(x)
            net.parts["in"] = nn.ReLU()
            pickle.loads(pickle.dumps(net)), copy.deepcopy(net)
            net(x)
            try:
                nn.Linear(3, 3)(x)
            except RuntimeError:
                x.erf()
            torch.fx.symbolic_trace(nn.Sequential(nn.ReLU()))
            """,
            "--source-lines",
        )
        modules = self.column("SELECT name FROM ranges WHERE kind = 'module'")
        self.assertEqual(modules, [*["Net", "Net.parts.in", "Net.Tanh"] * 2, "Linear"])
        self.assertEqual(self.column("SELECT parent_id FROM ranges WHERE name = 'aten::erf'"), [None])
        self.assertEqual(
            self.column("SELECT source FROM ranges WHERE name = 'aten::tanh'"), ["train.py:12"] * 2
        )

    def test_torch_profiler_works_beside_it_and_a_window_follows_its_steps(self):
        run = self.record(
            """
            schedule = torch.profiler.schedule(wait=0, warmup=1, active=9)
            with torch.profiler.profile(schedule=schedule) as profiler:
                for n in range(4):
                    torch.ones(n + 1, 1).mm(torch.ones(1, 1))
                    profiler.step()
            print(sum(event.name == "aten::mm" for event in profiler.events()))
            """,
            "--steps=2",
        )
        self.assertEqual(run.stdout, "3\n")
        self.assertEqual(self.rows("run.sqlite", "step,flops", "--family", "gemm"), ["2|6"])


LAUNCHING_MM = """
    import fake_cuda
    library = torch.library.Library("aten", "IMPL")
    def mm(a, b):
        fake_cuda.launch("gemm")
        return (a[:, :, None] * b).sum(1)
    library.impl("mm", mm, "CPU")
"""


@needs_torch
@needs_cuda_headers
class WithFakeGpu(TorchTest):
    def test_kernels_of_both_passes_get_their_ops_and_ctrl_c_loses_none(self):
        code = """
    fake_cuda.init()
    nn.Linear(4, 8, bias=False)(torch.ones(2, 4)).sum().backward()
    signal.raise_signal(signal.SIGINT)
"""
        self.record(LAUNCHING_MM + code, status=-2)
        self.assertEqual(
            self.rows("run.sqlite", "kind,op,flops,direction"),
            ["kernel|aten::mm|128|forward", "kernel|aten::mm|128|backward"],
        )

    def test_without_the_python_hooks_the_shim_loads_when_cuda_starts(self):
        self.prelude += "sys.path += os.environ['PYTHONPATH'].split(':')[1:]\n"
        python, script = self.script(
            LAUNCHING_MM + "    fake_cuda.init(); torch.ones(2, 3).mm(torch.ones(3, 4))"
        )
        self.record([python, "-I", "-B", script])
        self.assertEqual(self.rows("run.sqlite", "kernel,flops"), ["gemm|48"])


if __name__ == "__main__":
    unittest.main()
