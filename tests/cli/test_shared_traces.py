"""The checks on public GPU traces, which lie in ../shared and are no part of the project."""

import csv
import io
import json
import subprocess
import sys
import unittest

from harness import KPROF, ROOT, CommandTest

CHECK = ROOT.parent / "shared/bin/check"
TRACES = ROOT.parent / "shared/traces"
DATA = ROOT.parent / "shared/data"


class SharedChecks(CommandTest):
    @classmethod
    def setUpClass(cls):
        if not CHECK.exists():
            raise unittest.SkipTest(f"the public traces and their checks are not in {TRACES.parent}")

    def test_all_hold(self):
        libraries = [["ops", "--data", DATA / f"{kind}_op_cases.jsonl"] for kind in ("serving", "training")]
        usual = [[name] for name in ("traces", "ops", "coverage", "tensor-cores", "damage", "serving")]
        replays = [["whatif"], ["cases", "--only", "^whatif/"]]
        for check in (*usual, *libraries, *replays, ["cases", "--only", "^training/"]):
            with self.subTest(check[0]):
                command = [sys.executable, CHECK, *check, "--kprof", KPROF]
                run = subprocess.run(command, capture_output=True, text=True, check=False)
                self.assertEqual(run.returncode, 0, run.stdout + run.stderr)

    def test_a_configuration_alone_gives_products_the_costs_that_their_capture_does(self):
        for name, config, least in [
            ("mi300_sglang_decode/decode", "qwen3_8b", 145),
            ("amd_vllm_full/decode", "gpt_oss_20b", 73),
            ("amd_vllm_piecewise/mixed", "gpt_oss_20b", 73),
        ]:
            trace = TRACES / f"serving/{name}.json.gz"
            alone = self.write("alone.json.gz", trace.read_bytes())
            options = ["--by", "launch", "-c", "family,flops,bytes"]
            captured = self.json("report", trace, *options)["rows"]
            assumed = self.json("report", alone, "--model", DATA / f"models/{config}.json", *options)["rows"]
            pairs = [
                (a, b) for a, b in zip(captured, assumed, strict=True) if a["family"] == "gemm" and a["flops"]
            ]
            self.assertEqual(len(pairs), least, name)
            for exact, guess in pairs:
                for amount in ("flops", "bytes"):
                    self.assertAlmostEqual(guess[amount] / exact[amount], 1, delta=0.01, msg=name)

    def test_a_graph_gets_its_ops_from_an_eager_trace(self):
        graph, eager = (TRACES / f"pairs/rtx5080_mlp_{kind}.json.gz" for kind in ("graph", "eager"))
        options = ["--family", "gemm", "--kernel", "gemm", "--step", "5"]
        replayed = self.rows(graph, "op,params,direction,flops", *options, "--capture", eager)
        self.assertEqual(replayed, self.rows(eager, "op,params,direction,flops", *options))

    def test_another_models_configuration_is_refused(self):
        trace = TRACES / "serving/b300_sglang_moe_decode.json.gz"
        for config in ("llama_8b", "gpt_oss_20b"):
            self.assert_fails(1, "48 layers", "report", trace, "--model", DATA / f"models/{config}.json")
        own = json.loads((DATA / "models/qwen3_30b_a3b.json").read_text())
        for width in (384, 1536):
            config = self.write("config.json", json.dumps(own | {"moe_intermediate_size": width}))
            self.assert_fails(
                1, f"experts.gate_up_proj has n={2 * width}", "report", trace, "--model", config
            )

    def test_hidden_launch_records_are_inferred(self):
        sys.path.append(str(ROOT / "tests/benchmarks"))
        from inference_accuracy import score

        for name in ("h100_qwen_flash", "rtx3060_compile_effattn", "v100_resnet50_train_oldschema"):
            result = score(KPROF, TRACES / f"kineto/{name}.json.gz")
            self.assertGreaterEqual(result.inferred, 0.9, name)
            self.assertGreaterEqual(result.right, 0.99, name)

    def test_timesformer_gains_its_gpu_time_from_an_overlap_and_then_comes_its_attention(self):
        text = self.kprof("report", TRACES / "kineto/h100_timesformer.json.gz").stdout
        self.assertIn("\n1. The GPU waits for other work on the host: up to 160 ms", text)
        self.assertIn("\n2. Unfused attention on a misaligned sequence length, 3137: up to 12", text)

    def test_a_faster_kernel_never_lengthens_the_step_and_the_path_adds_up_to_it(self):
        for trace in [*TRACES.glob("kineto/[ad-hm]*"), *TRACES.glob("pairs/r*"), TRACES / "ranks"]:
            with self.subTest(trace.name):
                rows = [self.json("whatif", trace, f"--change=kernel:*={f}")["rows"][0] for f in (0.1, 1, 2)]
                path = [row["path_ns"] for row in self.json("report", trace, "--critical-path")["rows"]]
                times = [row["predicted_ns"] for row in rows]
                if trace.name.startswith("a100_triton_graph"):  # most of its kernels were cut out
                    self.assertEqual((times, path), ([None] * 3, []))
                else:
                    self.assertEqual(times, sorted(times))
                    self.assertEqual((times[1], sum(path)), (rows[1]["replayed_ns"],) * 2)

    def test_loading_the_model_gets_no_advice(self):
        for name in ("rtx3090_ddp", "rtx5000ada_lm"):
            rows = self.json("report", TRACES / f"nsys/{name}.sqlite", "--advice")["rows"]
            self.assertEqual(rows[0]["rule"], "launch_bound")
            self.assertNotRegex(str([row["title"] for row in rows]), "broadcast|Pageable")
            syncs = sum(row["saving_ns"] for row in rows if row["rule"] == "host_syncs")
            self.assertLess(syncs, rows[0]["saving_ns"] / 3)  # only the loop's own

    def test_compiled_traces_that_keep_the_gpu_busy_get_no_advice(self):
        for name in ("mi300_compile_triton", "amd_vllm_piecewise_graph"):
            self.assertEqual(self.json("report", TRACES / f"kineto/{name}.json.gz", "--advice")["rows"], [])

    def test_time_adds_up_and_exports_read_back_in_every_format(self):
        for trace in [*TRACES.glob("kineto/*"), *TRACES.glob("n*/*"), *TRACES.glob("pyprof/*.dict")]:
            with self.subTest(trace.name):
                steps = self.json("report", trace, "--by", "timeline")["rows"]
                advice = self.json("report", trace, "--advice")["rows"]
                self.assertTrue(all((row["cumulative_share"] or 0) <= 1 for row in advice))
                for step in steps:
                    parts = ("compute", "communication", "copy", "idle", "unknown")
                    self.assertEqual(sum(step[f"{part}_ns"] or 0 for part in parts), step["wall_ns"] or 0)
                for export in ("t.sqlite", "t.summary"):
                    self.kprof("export", trace, "-o", export)
                    self.assertEqual(self.json("report", export, "--advice")["rows"], advice)
                    for row, step in zip(
                        self.json("report", export, "--by", "timeline")["rows"], steps, strict=True
                    ):
                        self.assertEqual(row | {"file": ""}, step | {"file": ""})

    def test_pyprofs_own_output_is_matched(self):
        lines = self.kprof("pyprof", "parse", TRACES / "nvprof/pyprof_transformer_160.sql").stdout
        columns = "kernel,sil,device,stream,block,grid,mod,op,dir,flops"
        ours = self.kprof("pyprof", "prof", "--csv", "-c", columns, stdin=lines.encode()).stdout
        theirs = (TRACES / "pyprof/pyprof_transformer_160.csv").read_text()
        for row, real in zip(*(csv.DictReader(io.StringIO(text)) for text in (ours, theirs)), strict=True):
            keys = ["Kernel", "Sil(ns)", "Device", "Stream", "Block", "Grid"]
            keys += ["Module", "Op", "Direction"] * (real["Module"] != "na") + ["FLOPs"] * (
                real["Op"] == "linear"
            )
            self.assertEqual([row[key] for key in keys], [real[key] for key in keys])


if __name__ == "__main__":
    unittest.main()
