"""The steps of serving engines and of generate(), their figures, and times that overlap or are shuffled."""

import json
import random
import unittest

from harness import ROOT, CommandTest, rerun_with_torch
from synthetic_serving import Engine, Kernel, forward, mark, product

try:
    import torch
except ImportError:
    rerun_with_torch()
    torch = None

SAMPLE = ROOT / "sample_traces/synthetic_serving"
RUN = SAMPLE / "run.json.gz"
TOKENS = "step,phase,prefill_tokens,decode_tokens"


def kernels_in(engine):
    return [event for event in engine.events if event["cat"] == "kernel"]


class Steps(CommandTest):
    def test_each_kind_of_mark_gives_a_phase_and_tokens(self):
        engine = Engine()
        for name, tokens in [
            ("execute_context_2(600)_generation_3(3)", 603),
            ("step[EXTEND bs=15 toks=512]", 512),
            ("execute_new_0_cached_0", 0),
            ("execute_new_1_cached_2", 42),
            ("execute_new_0_cached_3", 3),
            ("execute_new_0_cached_3", 300),
        ]:
            with engine.step(name):
                engine.launch(forward(tokens, 1, 0)[:5] if tokens else [])
        expected = ["0|mixed|600|3", "1|prefill|512|0", "2|mixed|40|2", "3|decode|0|3", "4|mixed|298|2"]
        self.assertEqual(self.rows(self.write("run.json", engine.text()), TOKENS, by="step"), expected)

    def test_a_mark_inside_another_is_the_same_step_and_sampling_after_it_belongs_to_it(self):
        engine = Engine()
        for _ in range(3):
            with engine.step(mark(requests=4, keys=99)), engine.span("user_annotation", "step[DECODE bs=4]"):
                engine.replay(forward(4, 4, 99)[:3])
            engine.launch([Kernel("argmax", 5)])
        rows = self.rows(self.write("run.json", engine.text()), f"{TOKENS},launches,range", by="step")
        self.assertEqual(rows, [f"{step}|decode|0|4|4|" for step in range(3)])

    def test_without_marks_the_model_runners_frames_are_the_steps(self):
        engine = Engine()
        for function, tokens in [("forward_extend", 100), ("forward_decode", 7)]:
            with engine.span("python_function", f"sglang/srt/model_executor/model_runner.py(9): {function}"):
                for _ in range(4):
                    with engine.span("python_function", f"sglang/srt/layers/backend.py(5): {function}"):
                        engine.launch([product(tokens, 64, 64)])
        rows = self.rows(self.write("run.json", engine.text()), TOKENS, by="step")
        self.assertEqual(rows, ["0|prefill|100|0", "1|decode|0|7"])

    def test_a_graphs_cache_write_tells_the_tokens(self):
        engine = Engine()
        with engine.span("python_function", "sglang/srt/model_executor/cuda_graph_runner.py(9): replay"):
            engine.replay([Kernel("store_kvcache<2048l, 4, true, long>(Params)", 2, blocks=24)])
        self.assertEqual(
            self.rows(self.write("run.json", engine.text()), TOKENS, by="step"), ["0|decode|0|24"]
        )

    def test_a_large_batch_is_neither_warm_up_nor_slow(self):
        engine = Engine()
        for requests, time in [(256, 9000), *[(2, 1000)] * 6, (300, 9500), (2, 1000), (2, 8000), (2, 1000)]:
            with engine.step(mark(requests=requests, keys=999)):
                engine.replay([Kernel("gemm", time)])
        text = self.kprof("report", self.write("run.json", engine.text()), env={"COLUMNS": "300"}).stdout
        self.assertRegex(text, r"These leave out slow step 9\.")

    def test_a_step_with_drafts_is_not_the_time_of_a_token(self):
        engine = Engine()
        with engine.step("execute_context_0(0)_generation_4(16)"):
            engine.replay(forward(16, 16, 8000))
        text = self.kprof("report", self.write("run.json", engine.text())).stdout
        self.assertRegex(text, r"Decode: \S+ ms a step, 16 tokens a step with drafts")

    def test_without_attentions_lengths_the_products_still_have_a_floor(self):
        engine = Engine()
        with engine.step("execute_context_0(0)_generation_16(16)"):
            engine.replay(forward(16, 16, 64000))
        run = self.write("run.json", engine.text())
        text = self.kprof("report", run, "--model", SAMPLE, env={"COLUMNS": "300"}).stdout
        self.assertRegex(text, r"floor ~1.36 ms for the 6\d.\d% of products and attention that has a cost")
        self.assertEqual(self.rows(run, "floor_ns", "--model", SAMPLE, by="phase"), [""])

    def test_waiting_for_requests_is_in_no_step(self):
        engine = Engine()
        for _ in range(2):
            with engine.step(mark(prompt=64)):
                engine.launch(forward(64, 1, 64))
            engine.host_time += 5e6
        first, second = map(int, self.rows(self.write("run.json", engine.text()), "wall_ns", by="step"))
        self.assertAlmostEqual(second / first, 1, delta=0.01)

    def test_decodings_floor_is_its_weights_and_cache_over_the_bandwidth(self):
        [row] = self.json("report", RUN, "--model", SAMPLE, "--by", "phase", "--phase", "decode")["rows"]
        weights = 8 * 4096 * (6144 + 4096 + 28672 + 14336) + 128256 * 4096
        cache = 8 * 32040 * 2 * 8 * 128
        self.assertAlmostEqual(row["floor_ns"] / (2 * (weights + cache) / 3350), 1, delta=0.01)
        self.assertAlmostEqual(row["mbu"], row["floor_ns"] / row["wall_ns"], places=3)
        self.assertAlmostEqual(row["tokens_per_s"], 16e9 / row["wall_ns"], places=1)

    def test_the_summary_has_prefill_and_decode_apart_also_when_stored(self):
        self.kprof("export", RUN, "--model", SAMPLE, "-o", "run.summary")
        for source in ([RUN, "--model", SAMPLE], ["run.summary"]):
            text = self.kprof("report", *source, env={"COLUMNS": "300"}).stdout
            self.assertRegex(text, r"\nPrefill: \S+ ms a step, 2,048 tokens a step, \S+ tokens/s, floor")
            self.assertRegex(text, r"\nDecode: \S+ ms per output token \(mean of 6 steps\), 16 tokens a step")
            self.assertRegex(text, r"bandwidth utilisation ~\d")
            self.assertNotIn("slow", text)

    def test_an_engine_is_not_told_to_compile(self):
        engine = Engine()
        chain = [Kernel("elementwise_kernel", 900, op, ((4096, 4096),)) for op in ("aten::exp", "aten::neg")]
        for _ in range(3):
            with engine.step("step[DECODE bs=4]"):
                engine.launch(4 * chain)
        advice = self.json("report", self.write("run.json", engine.text()), "--advice")["rows"]
        self.assertIn("fusable_chains", [row["rule"] for row in advice])
        self.assertNotIn("torch.compile", json.dumps(advice))

    def test_an_engine_that_waits_for_each_step_is_told_its_own_option(self):
        [finding] = self.json("report", RUN, "--model", SAMPLE, "--advice")["rows"]
        self.assertIn("--async-scheduling", finding["change"])


class Times(CommandTest):
    def test_time_in_common_with_the_kernel_ahead_counts_once(self):
        engine = Engine()
        engine.launch([Kernel("gemm", 100, "aten::mm", ((1000, 1000), (1000, 1000)))] * 2)
        first, second = kernels_in(engine)
        second |= {"ts": first["ts"] + 40, "dur": 160}
        run = self.write("run.json", engine.text())
        self.assertEqual(self.rows(run, "duration_ns,overlap_ns,tflops"), ["100000|0|20", "160000|60000|20"])
        self.assertEqual(self.rows(run, "duration_ns,tflops", by="op"), ["260000|20"])
        self.assertEqual(self.rows(run, "compute_ns", by="timeline"), ["200000"])

    def test_rocms_shuffled_times_are_put_back_and_a_file_in_another_order_is_left(self):
        engine = Engine()
        engine.replay(forward(16, 16, 8000))

        def report():
            text = engine.text(hip_runtime_version=1)
            result = self.json(
                "report", self.write("run.json", text), "--by", "launch", "-c", "kernel,duration_ns"
            )
            return result["rows"], [warning["counter"] for warning in result["warnings"]]

        right, _ = report()
        engine.events.reverse()
        self.assertEqual(report(), (right, []))
        engine.events.reverse()
        times = [{"ts": kernel["ts"], "dur": kernel["dur"]} for kernel in kernels_in(engine)]
        random.Random(1).shuffle(times)
        for kernel, time in zip(kernels_in(engine), times, strict=True):
            kernel.update(time)
        self.assertEqual(report(), (right, ["shuffled_times"]))


class Folding(CommandTest):
    def test_layers_fold_for_people_and_on_request(self):
        options = ["--model", SAMPLE, "--phase", "decode"]
        folded = self.rows(RUN, "module,repeats,flops", *options, "--fold", by="module")
        self.assertIn(f"layers.*.mlp|8|{8 * 6 * 16 * 14336 * (6 * 4096 + 1)}", folded)
        self.assertIn("layers.7.mlp", self.rows(RUN, "module", *options, by="module"))
        self.assertNotIn(
            " 7 ", self.kprof("report", RUN, *options, "--by", "module", "-c", "module,bound").stdout
        )

    def blocks(self, kinds):
        engine = Engine()
        with engine.span("python_function", "nn.Module: Net_0"):
            for layer, inner in enumerate(kinds):
                with (
                    engine.span("python_function", f"nn.Module: Block_{layer}"),
                    engine.span("python_function", f"nn.Module: {inner}_{layer}"),
                ):
                    engine.launch([product(8, 8, 8)])
        rows = self.rows(self.write("run.json", engine.text()), "module,repeats", "--fold", by="module")
        return [row for row in rows if row.count(".") == 1]

    def test_layers_of_different_builds_fold_apart(self):
        blocks = self.blocks(["MLP"] * 3 + ["MoE"] * 4 + ["Head"])
        self.assertEqual(blocks, ["Net_0.Block_[0-2]|3", "Net_0.Block_[3-6]|4", "Net_0.Block_7|"])
        blocks = self.blocks(4 * ["Linear", "Linear", "Full"])
        self.assertEqual(blocks, ["Net_0.Block_[0-1,3,…,10]|8", "Net_0.Block_[2,5,…,11]|4"])

    def test_a_growing_length_folds_and_a_layers_products_do_not(self):
        engine = Engine()
        for length in range(20, 26):
            engine.launch([product(4, length, 64), *(product(4, n, 64) for n in (4096, 6144, 28672, 14336))])
        rows = self.rows(self.write("run.json", engine.text()), "params,calls", "--fold", by="op")
        sizes = ["20..25", "4096", "6144", "28672", "14336"]
        self.assertCountEqual(rows, [f"m=4,n={n},k=64,dtype=bf16|6" for n in sizes])

    def test_a_collective_is_named_by_its_kind_and_still_passes_a_filter_on_its_op(self):
        job = ROOT / "sample_traces/synthetic_job"
        for name in ("all_reduce", "record_param_comms"):
            self.assertEqual(self.rows(job, "op", "--op", name, by="op"), ["all_reduce"])


@unittest.skipUnless(torch, "scripts/test installs PyTorch")
class Generation(CommandTest):
    def test_a_language_models_calls_are_prefill_and_decode_steps(self):
        class TinyForCausalLM(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.embed, self.head = torch.nn.Embedding(50, 8), torch.nn.Linear(8, 50)

            def forward(self, tokens):
                return self.head(self.embed(tokens))

        model, tokens = TinyForCausalLM(), torch.randint(50, (2, 5))
        with torch.no_grad(), torch.profiler.profile(record_shapes=True, with_stack=True) as profiler:
            for _ in range(3):
                tokens = model(tokens)[:, -1:].argmax(-1)
        profiler.export_chrome_trace(str(self.folder / "run.json"))
        rows = [row for row in self.rows("run.json", TOKENS, by="step") if not row.startswith("|")]
        self.assertEqual(rows, ["0|prefill|10|0", "1|decode|0|2", "2|decode|0|2"])


if __name__ == "__main__":
    unittest.main()
