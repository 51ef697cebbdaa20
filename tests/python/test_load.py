"""`kprof.load`: what it compiles and packs and when, what it refuses, and how it meets PyTorch's compiler."""

import copy
import gc
import os
import pickle
import re
import struct
import subprocess
import sys
import unittest
import weakref
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import kprof
from harness import ROOT, CommandTest, rerun_with_torch

try:
    import torch
    import torch.nn.functional as F
    from kprof import _compiler, _launch, _packing
    from torch._subclasses import FakeTensorMode
    from torch.testing import assert_close
except ImportError:
    rerun_with_torch()
    torch = None

NO_TORCH = "needs PyTorch, which scripts/test installs"
TWO_OUTPUTS = """op step
param rows, n
input State: f32[rows, n]
input X: f32[rows, n]
output Twice[i in rows, j in n]: f32 = 2 * X[i, j]
update State[i in rows, j in n] = State[i, j] + X[i, j]
"""


def spy_on(owner, name):
    return patch.object(owner, name, autospec=True, side_effect=getattr(owner, name))


@unittest.skipUnless(torch, NO_TORCH)
class LoadTest(CommandTest):
    def setUp(self):
        super().setUp()
        torch.manual_seed(1)
        self.norm, self.linear = kprof.load("rms_norm"), kprof.load("matmul", tb=True)
        self.x, self.scale, self.weight = torch.randn(5, 48), torch.randn(48), torch.randn(40, 48)

    def assert_refused(self, message, function, *arguments, **keywords):
        with self.assertRaisesRegex(kprof.KprofError, message):
            function(*arguments, **keywords)

    def assert_linear(self, weight, x=None, linear=None):
        x = self.x if x is None else x
        got = (linear or self.linear)(x, weight)
        assert_close(got, (x.double() @ weight.double().T).float(), atol=1e-4, rtol=1e-4)


class Loading(LoadTest):
    def test_importing_kprof_does_not_import_torch(self):
        script = "import sys, kprof; kprof.load; print('torch' in sys.modules)"
        self.assertEqual(subprocess.check_output([sys.executable, "-B", "-c", script], text=True), "False\n")

    def test_the_manuals_example_runs_and_its_walkthrough_is_what_is_measured(self):
        first, *others = re.findall("```python\n(.*?)```", (ROOT / "docs/pytorch.md").read_text(), re.DOTALL)
        exec(first, {})
        script = (ROOT / "tests/benchmarks/faster_model.py").read_text()
        self.assertEqual([block in script for block in others], [True, True])

    def test_a_wrong_op_or_parameter_is_told_at_once(self):
        self.assert_refused("there is no op sofmax.*softmax", kprof.load, "sofmax")
        self.assert_refused("softmax has no parameter m", kprof.load, "softmax", m=3)
        self.assert_refused("n=1,k=2 is not supported", kprof.load, "matmul", n="1,k=2")
        self.assert_refused("threads must be", kprof.load, "softmax", threads=0)
        self.assert_refused("bad.op:1:", kprof.load, self.folder / self.write("bad.op", "input X f32"))

    def test_rows_vary_without_a_new_compile(self):
        norm = kprof.load("rms_norm", eps=0.25)
        with spy_on(_compiler, "build") as build:
            for rows in (0, 0), (1, 1), (1, 7), (3, 0), (5, 1031):
                x = torch.randn(*rows, 48)
                assert_close(norm(x, self.scale), F.rms_norm(x, [48], self.scale, 0.25))
            self.assertEqual(build.call_count, 1)
            norm(torch.randn(2, 3, 32), torch.randn(32))
            self.assertEqual(build.call_count, 2)

    def test_the_rows_of_a_sum_vary_together_unless_one_side_broadcasts(self):
        add = kprof.load("add")
        with spy_on(_compiler, "build") as build:
            for rows, other in (1, 1), (5, 5), (3, 1), (4, 1), (2, 2):
                assert_close(add(self.x[:rows], self.x[-other:]), self.x[:rows] + self.x[-other:])
        self.assertEqual(build.call_count, 2)

    def test_what_is_given_is_fixed(self):
        softmax = kprof.load("softmax", outer=[5], dtype=torch.float32)
        assert_close(softmax(self.x), self.x.softmax(-1))
        self.assert_refused(r"X must be \[5,48\], but .* is \[4,48\]", softmax, self.x[:4])
        self.assert_refused("X must be torch.float32, but is torch.float16", softmax, self.x.half())

    def test_threads_follow_pytorch_unless_they_are_given(self):
        self.addCleanup(torch.set_num_threads, torch.get_num_threads())
        with spy_on(_compiler, "build") as build:
            for count, keywords in (1, {}), (2, {}), (2, {"threads": 3}):
                torch.set_num_threads(count)
                kprof.load("rms_norm", eps=0.5, **keywords)(self.x, self.scale)
        self.assertEqual([call.args[2].processors for call in build.call_args_list], [1, 2, 3])

    def test_rows_that_were_tuned_get_their_own_kernel(self):
        table = {"KPROF_TUNING_TABLE": str(self.folder / "tuning.json")}
        job = ("rms_norm", "outer=5,n=48,eps=2", "--threads", 1, "--budget", 0.01, "--against", "copy")
        self.kprof("bench", *job, env=table)
        norm = kprof.load("rms_norm", eps=2, threads=1)
        with patch.dict(os.environ, table), spy_on(_compiler, "build") as build:
            for rows in 4, 5, 3, 5:
                assert_close(norm(self.x[:rows], self.scale), F.rms_norm(self.x[:rows], [48], self.scale, 2))
        self.assertEqual([call.args[1].row_axes for call in build.call_args_list], [1, 0])

    def test_a_schedule_is_taken_or_refused(self):
        self.assert_linear(self.weight, linear=kprof.load("matmul", tb=1, schedule="micro_m=2"))
        wrong = kprof.load("matmul", tb=1, schedule="micro_m=99")
        self.assert_refused("no legal schedule has micro_m=99", wrong, self.x, self.weight)

    def test_an_op_file_is_read_once_and_can_write_in_place(self):
        path = self.folder / self.write("a 'b' $(c)\udcff.op", TWO_OUTPUTS)
        step = kprof.load(path)
        path.unlink()
        state = torch.ones(5, 48)
        twice, same = step(state, self.x)
        self.assertIs(same, state)
        self.assertEqual(state._version, 1)
        assert_close((twice, state), (2 * self.x, 1 + self.x))

    def test_it_can_be_copied_and_pickled_with_a_model(self):
        self.assertIs(copy.deepcopy(self.norm), self.norm)
        self.assertIs(pickle.loads(pickle.dumps(self.norm)), self.norm)

    def test_threads_can_share_a_kernel_and_its_weights(self):
        inputs = [torch.randn(1 + i % 9, 48) for i in range(400)]
        with ThreadPoolExecutor(4) as pool:
            results = list(pool.map(lambda x: self.linear(x, self.weight), inputs))
        assert_close(torch.cat(results), torch.cat(inputs) @ self.weight.T, atol=1e-4, rtol=1e-4)


class Packing(LoadTest):
    def test_each_layers_weights_are_packed_once(self):
        layers = [torch.nn.Parameter(torch.randn(40, 48)), torch.randn(40, 48)]
        with torch.inference_mode(), spy_on(_launch.Launch, "_pack") as pack:
            stacked = torch.randn(2, 40, 48)
            for rows in 1, 9, 1:
                for weight in (*layers, stacked[0], stacked[1]):
                    self.assert_linear(weight, torch.randn(rows, 48))
        self.assertEqual(pack.call_count, 4)

    def test_any_change_is_seen_by_every_kernel(self):
        other = kprof.load("matmul", tb=1, threads=1)
        for mode in torch.no_grad, torch.inference_mode:
            with mode():
                weight = torch.randn(40, 48)
                for change in (
                    lambda w: w,
                    lambda w: w.mul_(2),
                    lambda w: w[3, 5:6].fill_(9),
                    lambda w: w.data.add_(1),
                    lambda w: w.numpy().fill(3),
                    lambda w: setattr(w, "data", torch.randn(40, 48)),
                ):
                    change(weight)
                    self.assert_linear(weight)
                    self.assert_linear(weight, linear=other)

    def test_a_pack_goes_with_its_weights_and_their_address_can_be_reused(self):
        gc.collect()
        before = set(_packing._packs)
        for _ in range(20):
            weight = torch.randn(40, 48)
            self.assert_linear(weight)
            (key,) = set(_packing._packs) - before
            memory = weakref.ref(_packing._packs[key].memory)
            del weight
            self.assertIsNone(memory())

    def test_weights_that_keep_looking_changed_are_warned_of(self):
        with self.assertWarnsRegex(kprof.KprofWarning, "B is packed again and again"):
            for _ in range(_packing.SUSPICIOUS_MARKINGS):
                self.weight.data_ptr()
                self.assert_linear(self.weight)

    def test_foreign_memory_is_packed_in_every_call_unless_it_is_frozen(self):
        array = self.weight.numpy().copy()
        weight = torch.from_numpy(array)
        for value in 1, 2:
            array[0, 0] = value
            with self.assertWarnsRegex(kprof.KprofWarning, "B is packed in every call"):
                self.assert_linear(weight)
        with spy_on(_launch.Launch, "_pack") as pack:
            for _ in range(3):
                self.assert_linear(weight, linear=kprof.load("matmul", tb=1, frozen=True))
        self.assertEqual(pack.call_count, 1)


class BadInput(LoadTest):
    def test_a_tensor_that_does_not_fit_is_named(self):
        self.norm(self.x, self.scale)
        emptied = torch.randn(48)
        emptied.untyped_storage().resize_(0)
        for message, scale in [
            (r"W must be \[48\], but .* is \[47\]", self.scale[:47]),
            (r"for W is \[1,48\]", self.scale[None]),
            ("W must be f32, but .* holds f16", self.scale.half()),
            ("W is torch.float64", self.scale.double()),
            ("W must be f32, but .* holds i32", self.scale.int()),
            ("W is on meta, but X is on cpu", self.scale.to("meta")),
            ("W must be contiguous", torch.randn(96)[::2]),
            ("W must be contiguous", torch.ones(1).expand(48)),
            ("W must be dense, but is torch.sparse_coo", self.scale.to_sparse()),
            ("W must be dense, but is nested", torch.nested.nested_tensor([self.x], layout=torch.jagged)),
            ("W is a negated view", torch._neg_view(self.scale)),
            ("W must be a torch.Tensor, and not ndarray", self.scale.numpy()),
            ("W has no memory", emptied),
        ]:
            with self.subTest(message):
                self.assert_refused(message, self.norm, self.x, scale)
        self.assert_refused(
            "X is on meta, where no kernel runs", self.norm, self.x.to("meta"), self.scale.to("meta")
        )
        self.assert_refused("X must be dense", self.norm, self.x.to_sparse_csr(), self.scale)
        self.assert_refused(r"takes 2 tensors \(X, W\), and not 1", self.norm, self.x)

    def test_inputs_must_agree_in_their_rows(self):
        gated = kprof.load("gated")
        gated(self.x, self.x)
        self.assert_refused(r"Up must be \[5,48\]", gated, self.x, self.x[:4])

    def test_the_cpu_takes_any_alignment(self):
        x = torch.randn(5 * 48 + 1)[1:].view(5, 48)
        assert_close(self.norm(x, self.scale), F.rms_norm(x, [48], self.scale, 1e-6))

    def test_what_is_written_may_not_overlap(self):
        add, memory = kprof.load("add", inplace=1), torch.zeros(16)
        add(memory[:8], memory[8:])
        self.assert_refused("A is written in place, and overlaps B", add, memory[:8], memory[7:15])

    def test_an_index_out_of_range_raises(self):
        gather = kprof.load("gather")
        for index in 5, -1, 2**31 - 1:
            message = f"index {index} is out of range for axis 0 of Params, which has size 5"
            self.assert_refused(message, gather, self.x, torch.tensor([0, index], dtype=torch.int32))
        assert_close(gather(self.x, torch.tensor([4, 0], dtype=torch.int32)), self.x[[4, 0]])

    def test_a_gradient_raises_only_when_it_is_asked_for(self):
        scale = self.scale.clone().requires_grad_()
        for norm in (
            self.norm,
            torch.compile(lambda x, w: self.norm(x, w), backend="aot_eager", fullgraph=True),
        ):
            y = norm(self.x, scale)
            assert_close(y, F.rms_norm(self.x, [48], scale, 1e-6))
            self.assert_refused("rms_norm: a generated kernel has no gradient", y.sum().backward)
        self.assert_refused("has no gradient", kprof.load("add", inplace=1), torch.zeros(48), scale)
        self.assert_refused("has no gradient", torch.func.grad(lambda x: self.norm(x, scale).sum()), self.x)
        self.assert_refused("has no gradient", torch.func.jvp, self.norm, (self.x, scale), (self.x, scale))


class OnMockedStreams(LoadTest):
    """What Python does for a GPU, around a CPU's library, which ignores its stream."""

    def setUp(self):
        super().setUp()
        self.cuda = self.enterContext(patch.object(_launch.torch, "cuda"))
        self.cuda.is_current_stream_capturing.return_value = False
        self.stream = self.cuda.current_stream.return_value
        self.enterContext(patch.object(torch.Tensor, "record_stream"))
        self.steps = []

    def launcher(self, is_frozen):
        op = _compiler.find_op("matmul", {"tb": 1})
        interface = _compiler.interface_for(op, (("f32", (5, 48)), ("f32", (40, 48))), rows_vary=True)
        library = _compiler.build(op, interface, _compiler.Target("cpu", 1), "")
        launch = _launch.GpuLaunch(op, interface, library, (self.x, self.weight), is_frozen)

        def entry(request):
            step, _, stream = struct.unpack_from("3Q", request)
            self.steps.append(("prepare" if step else "run", stream))
            return library.handle.run_loaded_kernel(request)

        launch.entry = entry
        return lambda *tensors: launch(tensors)[0]

    def test_other_streams_wait_for_the_packing_and_a_graph_packs_for_itself(self):
        linear = self.launcher(is_frozen=False)
        for stream in 1, 2, 3:
            self.stream.cuda_stream, self.cuda.is_current_stream_capturing.return_value = stream, stream == 3
            self.assert_linear(self.weight, linear=linear)
        self.assertEqual(self.steps, [("prepare", 1), ("run", 1), ("run", 2), ("prepare", 3), ("run", 3)])
        self.stream.synchronize.assert_called_once()

    def test_what_a_gpu_cannot_take_is_refused(self):
        linear, shifted = self.launcher(is_frozen=True), torch.randn(241)[1:].view(5, 48)
        self.assert_refused("A must start at a multiple of 16 bytes", linear, shifted, self.weight)
        self.cuda.is_current_stream_capturing.return_value = True
        self.assert_refused("once before capturing a graph", linear, self.x, self.weight)
        self.assertEqual(self.steps, [])


class InGraphs(LoadTest):
    def test_one_graph_holds_it_for_any_rows(self):
        graphs = []

        def backend(graph, inputs):
            graphs.append([str(node.target) for node in graph.graph.nodes if node.op == "call_function"])
            return graph

        compiled = torch.compile(lambda x, w: self.norm(x, w), backend=backend, fullgraph=True, dynamic=True)
        for rows in 7, 3, 900:
            x = torch.randn(2, rows, 48)
            assert_close(compiled(x, self.scale), F.rms_norm(x, [48], self.scale, 1e-6))
        self.assertEqual(graphs, [[str(self.norm.operator)]])

    def test_inductor_keeps_writes_in_order_and_weights_packed(self):
        step = kprof.load(self.folder / self.write("step.op", TWO_OUTPUTS))

        @torch.compile(fullgraph=True)
        def model(state, x, weight):
            before = state.sum()
            twice, _ = step(state, x.t().contiguous())
            return self.linear(twice + state, weight) + before

        with spy_on(_launch.Launch, "_pack") as pack:
            for _ in range(2):
                state = torch.ones(5, 48)
                y = model(state, self.x.t().contiguous(), self.weight)
                assert_close((y, state), ((3 * self.x + 1) @ self.weight.T + 240, 1 + self.x))
        self.assertEqual(pack.call_count, 1)

    def test_pytorch_finds_the_operators_well_formed(self):
        for kernel, inputs in [
            (self.norm, (self.x, self.scale)),
            (kprof.load("add", inplace=1), (torch.zeros(8), torch.ones(8))),
        ]:
            self.assertEqual(set(torch.library.opcheck(kernel.operator, inputs).values()), {"SUCCESS"})

    def test_fake_tensors_give_a_shape(self):
        with FakeTensorMode():
            self.assertEqual(self.linear(torch.empty(9, 48), torch.empty(40, 48)).shape, (9, 40))

    def test_the_profiler_sees_it(self):
        with torch.profiler.profile() as profile:
            self.norm(self.x, self.scale)
        self.assertIn(self.norm.operator.name(), [event.name for event in profile.events()])


if __name__ == "__main__":
    unittest.main()
