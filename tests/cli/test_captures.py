"""Replayed kernels take their ops from a graph's capture, or from the same job without graphs."""

import json
import unittest
from dataclasses import replace

from harness import CommandTest
from synthetic_serving import Engine, Kernel, mark, product

RELU = Kernel("relu_elementwise_kernel", 3, "aten::relu", ((16, 512),))


def mlp(tokens, width=512):
    return [product(tokens, width, 256), RELU, product(tokens, 256, width)]


def flops(tokens, width=512):
    return [str(2 * tokens * width * 256), "8192", str(2 * tokens * width * 256)]


class Captures(CommandTest):
    def run_of(self, *graphs, tokens=16, name="run.json"):
        engine = Engine()
        with engine.step(mark(requests=tokens, keys=100)):
            for graph in graphs:
                engine.replay(graph)
        return self.write(name, engine.text())

    def capture_of(self, by_size, name="capture.json", names_kernels=True, **metadata):
        engine = Engine()
        engine.launch([RELU])
        for size, graphs in by_size.items():
            with engine.span("user_annotation", f"capture_{size}_FULL" if size else "warm-up"):
                for layer, graph in enumerate(graphs):
                    with engine.span("python_function", f"nn.Module: Layer_{layer}"):
                        engine.capture(graph, names_kernels)
        return self.write(name, engine.text(**metadata))

    def test_a_replay_has_the_ops_of_its_capture_which_adds_no_rows(self):
        for names_kernels in (True, False):
            capture = self.capture_of({16: [mlp(16)]}, names_kernels=names_kernels)
            rows = self.rows(self.run_of(mlp(16)), "op,flops,attribution,accuracy,step", "--capture", capture)
            ops = ["aten::mm", "aten::relu", "aten::mm"]
            self.assertEqual(rows, [f"{op}|{n}|graph|exact|0" for op, n in zip(ops, flops(16), strict=True)])

    def test_a_folder_of_captures_is_used_beside_or_among_the_inputs(self):
        self.run_of(mlp(16), name="job/run.json")
        self.run_of(mlp(16), name="elsewhere/run.json")
        self.capture_of({16: [mlp(16)]}, name="job/capture_traces/a.json")
        self.write("job/capture_traces/execution_details.json", "[]")
        for path in ("job", "job/run.json"):
            self.assertEqual(self.rows(path, "flops"), flops(16))
        self.assertEqual(self.rows("elsewhere", "flops"), [""] * 3)
        self.assertEqual(self.rows("elsewhere", "flops", "job/capture_traces/"), flops(16))

    def test_a_rank_takes_its_own_capture(self):
        engine = Engine()
        engine.replay(mlp(16))
        self.write("run.json", engine.text(distributedInfo={"rank": 1, "world_size": 2}))
        for rank, width in [(0, 500), (1, 512)]:
            self.capture_of({16: [mlp(16, width)]}, name=f"capture_traces/bs_16_rank{rank}.json")
        self.assertEqual(self.rows("run.json", "flops"), flops(16))

    def test_a_batch_is_padded_to_the_next_captured_size(self):
        capture = self.capture_of({size: [mlp(size)] for size in (32, 16, 8)})
        rows = self.rows(self.run_of(mlp(16), tokens=11), "flops,accuracy", "--capture", capture)
        self.assertEqual(rows, [f"{n}|exact" for n in flops(16)])

    def test_the_cost_is_a_guess_if_the_right_size_may_be_missing(self):
        capture = self.capture_of({16: [mlp(16)]})
        rows = self.rows(self.run_of(mlp(16), tokens=11), "accuracy", "--capture", capture)
        self.assertEqual(rows, ["assumed"] * 3)

    def test_pieces_that_are_alike_are_told_apart_by_their_order(self):
        pieces = [[RELU], mlp(16), mlp(16, 1024), mlp(16)]
        capture = self.capture_of({16: pieces})
        rows = self.rows(self.run_of(*pieces), "module,flops", "--capture", capture, "--family", "gemm")
        expected = [(1, 512), (2, 1024), (3, 512)]
        self.assertEqual(rows[::2], [f"Layer_{layer}|{flops(16, width)[0]}" for layer, width in expected])

    def test_without_ranges_or_grids_a_graphs_products_tell_its_size(self):
        def untiled(tokens):
            return [replace(k, name="gemm") if k.op == "aten::mm" else k for k in mlp(tokens)]

        run = self.run_of(untiled(16))
        capture = self.capture_of({0: [untiled(64), untiled(16), untiled(8)]})
        self.assertEqual(self.rows(run, "flops", "--capture", capture), flops(16))
        capture = self.capture_of({0: [untiled(256)]})
        self.assert_fails(1, "the graphs are captured for 256", "report", run, "--capture", capture)

    def test_an_ambiguous_replay_stays_unattributed(self):
        self.capture_of({0: [mlp(16), [product(16, 512, 128), *mlp(16)[1:]]]}, name="capture_traces/a.json")
        report = self.json("report", self.run_of(mlp(16)), "--by", "launch")
        self.assertEqual([row["status"] for row in report["rows"]], ["unattributed"] * 3)
        self.assertIn("2 captured graphs of different sizes fit", report["warnings"][0]["message"])

    def test_a_capture_that_does_not_fit_is_refused_with_what_differs(self):
        other = [replace(kernel, name="gelu_kernel") if kernel is RELU else kernel for kernel in mlp(16)]
        for graphs, names_kernels, message in [
            ({16: [mlp(16)[:2]]}, True, "a replay has 3 kernels, and the nearest captured graph 2"),
            (
                {16: [other]},
                True,
                "kernel 2 of a replay is relu_elementwise_kernel, where the capture has gelu",
            ),
            ({16: [[RELU] * 3]}, False, "kernel 1 of a replay is nvjet"),
            ({64: [mlp(16)]}, True, "a step has 16 tokens, and the graphs are captured for 64"),
            ({16: [mlp(16, 128)]}, False, "the grid 8,1,1, which is not that of the captured m=16,n=128"),
        ]:
            capture = self.capture_of(graphs, names_kernels=names_kernels)
            self.assert_fails(1, message, "report", self.run_of(mlp(16)), "--capture", capture)
        self.assert_fails(1, "nowhere: cannot open it", "report", "run.json", "--capture", "nowhere")
        self.assert_fails(1, "notes.txt", "report", "run.json", "--capture", self.write("notes.txt", "hello"))

    def test_a_capture_in_the_trace_itself_is_used(self):
        engine = Engine()
        engine.capture(mlp(16))
        engine.replay(mlp(16))
        self.assertEqual(self.rows(self.write("run.json", engine.text()), "flops"), flops(16))

    def test_branches_are_matched_by_name(self):
        trace = json.loads((self.folder / self.run_of([RELU, *mlp(16)[::2]])).read_text())
        next(event for event in trace["traceEvents"] if event["cat"] == "kernel")["args"]["stream"] = 8
        capture = self.capture_of({16: [mlp(16)]})
        rows = self.rows(self.write("run.json", json.dumps(trace)), "op,accuracy", "--capture", capture)
        self.assertEqual(rows, ["aten::relu|assumed", "aten::mm|assumed", "aten::mm|assumed"])

    def test_an_eager_trace_of_the_same_job_serves_too(self):
        for tokens, name in [(16, "eager.json"), (64, "larger.json"), (9, "smaller.json")]:
            engine = Engine()
            for step in range(2):
                with engine.step(f"ProfilerStep#{step}"):
                    engine.launch(mlp(tokens))
            self.write(name, engine.text())
        run = self.run_of([*mlp(16), Kernel("fill", 1)])
        rows = self.rows(run, "flops,attribution,accuracy,step", "--capture", "eager.json")
        self.assertEqual(rows, [*(f"{n}|inferred|assumed|0" for n in flops(16)), "|graph||0"])
        for other in ("larger.json", "smaller.json"):
            self.assert_fails(1, "with the same grids and batch", "report", run, "--capture", other)

    def test_each_layer_of_a_replay_is_counted_however_many_the_eager_trace_has(self):
        other = [Kernel("fill", 1), Kernel("fill", 1)]
        run = self.run_of(3 * [*mlp(16), *other])
        for layers in (1, 3):
            engine = Engine()
            engine.launch(layers * mlp(16))
            eager = self.write("eager.json", engine.text())
            rows = self.rows(run, "flops", "--capture", eager, "--op", "mm,relu")
            self.assertEqual(rows, 3 * flops(16))

    def test_exports_keep_the_ops_and_no_output_replaces_a_capture(self):
        run, capture = self.run_of(mlp(16)), self.capture_of({16: [mlp(16)]})
        self.kprof("export", run, "--capture", capture, "-o", "run.sqlite")
        self.assertEqual(self.rows("run.sqlite", "flops"), flops(16))
        self.assertEqual(self.rows("run.sqlite", "start_ns"), self.rows(run, "start_ns"))
        self.assert_fails(2, "capture.json", "report", run, "--capture", capture, "-o", capture, "--force")


if __name__ == "__main__":
    unittest.main()
