"""`kprof report --memory`, on real PyTorch on the CPU, where the sizes are known."""

import json
import unittest

from recording import HERE, TORCH_PYTHON, TorchTest, needs_torch

PROGRAM = [TORCH_PYTHON, HERE / "programs/sized_models.py"]
ROW = 512 * 48 * 4  # bytes of a block's input


@needs_torch
class MemoryReport(TorchTest):
    def train(self, *arguments, options=()):
        """The sizes that PyTorch tells."""
        return json.loads(self.record([*PROGRAM, *arguments], "--memory", "--force", *options).stdout)

    def memory(self, by, *options, file="run.sqlite"):
        return self.json("report", file, "--memory", "--by", by, *options)["rows"]

    def kinds(self, *options, **keywords):
        return {row["kind"]: row["live_bytes"] for row in self.memory("kind", *options, **keywords)}

    def advice(self, *options, file="run.sqlite"):
        rows = self.json("report", file, "--memory", "--advice", *options)["rows"]
        return {row["rule"]: row for row in rows}

    def test_what_is_live_at_the_peak_and_what_checkpointing_makes_of_it(self):
        sizes = self.train("mlp", "3", options=["--source-lines"])
        kinds = self.kinds()
        [(peak,)] = self.query("SELECT max(allocated_bytes) FROM allocations")
        self.assertEqual(sum(kinds.values()), peak)
        self.assertEqual(
            [kinds[k] for k in ("weights", "optimizer_state")], [sizes["weights"], sizes["optimizer_state"]]
        )

        modules = {row["module"]: row for row in self.memory("module")}
        first = modules["Net.blocks.0.mlp.0"]
        weights = 4 * (48 + 1) * 192
        self.assertEqual(
            [first[f"{kind}_bytes"] for kind in ("weights", "optimizer_state", "activations")],
            [weights, 2 * weights, 4 * ROW],
        )
        ops = {row["op"]: row["activations_bytes"] for row in self.memory("op")}
        self.assertEqual(ops["aten::layer_norm"], 4 * (ROW + 2 * 512 * 4))
        self.assertRegex(self.memory("source")[0]["source"], r"^sized_models.py:\d+$")
        self.assertEqual([row["growth_bytes"] for row in self.memory("step")], [None, 0, 0])

        advice = self.advice()
        self.assertEqual(list(advice), ["checkpoint"])
        best = advice["checkpoint"]
        self.assertEqual(best["module"], "Net.blocks.*")
        times = self.rows("run.sqlite", "forward_ns", "--step=2", "--module=blocks", "--top=1", by="module")
        self.assertEqual([str(best["cost_ns"])], times)
        self.train("mlp", "3", "checkpoint=blocks.*")
        self.assertAlmostEqual((peak - sum(self.kinds().values())) / best["saving_bytes"], 1, delta=0.05)
        self.assertEqual(self.advice(), {})

    def test_a_peak_in_the_optimizer_has_all_the_gradients(self):
        sizes = self.train("wide", "2", "foreach")
        kinds = self.kinds()
        self.assertEqual({kind: kinds[kind] for kind in sizes}, sizes)
        self.assertEqual(list(self.advice()), ["optimizer"])

    def test_a_profilers_trace_has_the_same_kinds_with_and_without_stacks(self):
        for options in (["stack"], []):
            sizes = json.loads(
                self.unrecorded([*PROGRAM, "wide", "2", "foreach", "profile", *options]).stdout
            )
            kinds = self.kinds(file="trace.json")
            self.assertEqual({kind: kinds[kind] for kind in sizes}, sizes)
        text = " ".join(self.kprof("report", "trace.json", "--memory").stdout.split())
        self.assertIn("does not count what was allocated before it began", text)
        self.assertIn("profile with with_stack=True", text)

    def test_inference_has_its_weights_and_its_growth(self):
        sizes = self.train("mlp", "5", "infer", "leak")
        self.assertEqual(self.kinds()["weights"], sizes["weights"])
        self.assertEqual([row["title"] for row in self.advice().values()], ["Memory grows by 20.5 kB a step"])

    def test_neither_ddps_buckets_nor_what_validation_leaks_are_activations(self):
        sizes = self.train("mlp", "6", "ddp", "validate")
        self.assertAlmostEqual(self.kinds("--step=5")["other"] - sizes["weights"], 5 * 20480, delta=100)
        self.assertEqual(self.advice()["growth"]["module"], "Net.head")

    def test_what_is_older_than_a_window_has_its_own_row(self):
        sizes = self.train("wide", "5", "foreach", options=["--steps=2-3"])
        kinds = self.kinds()
        self.assertEqual(kinds["before_trace"], sizes["weights"] + sizes["optimizer_state"])
        self.assertEqual(kinds["gradients"], sizes["gradients"])

    def test_a_block_that_is_freed_between_two_windows_is_not_taken_to_live_on(self):
        code = """
            def toggle():
                signal.raise_signal(signal.SIGUSR2)
                torch.empty(0)
            toggle()
            early = torch.empty(1000)
            toggle()
            unseen = torch.empty(100)
            del early
            toggle()
            late = torch.zeros(2000)
        """
        self.record(code, "--memory", "--signal=USR2")
        self.assertEqual(self.kinds(), {"other": 8000, "before_trace": 400})
        self.assertEqual(self.column("SELECT bytes FROM allocations LIMIT 2"), [4000, 8000])

    def test_a_leak_is_named_however_the_recording_is_read(self):
        self.train("mlp", "24", "leak")
        leak = self.advice()["growth"]
        self.assertEqual((leak["title"], leak["module"]), ("Memory grows by 20.5 kB a step", "Net.head"))
        in_stretches = "--memory-limit=2MiB"
        self.kprof("export", "run.sqlite", in_stretches, "-o", "out.db")
        self.kprof("export", "run.sqlite", in_stretches, "-o", "out.summary")
        self.assertEqual(self.advice(in_stretches), self.advice())
        for view in ("site", "step", "rank"):
            whole = self.memory(view)
            self.assertEqual(self.memory(view, in_stretches), whole)
            self.assertEqual(self.memory(view, file="out.summary"), whole)
            self.assertEqual(self.memory(view, file="out.db"), [{**row, "file": "out.db"} for row in whole])
        self.assertEqual(self.memory("site", "--step=17", in_stretches), self.memory("site", "--step=17"))
        self.assertLess(sum(self.kinds("--step=17").values()), sum(self.kinds().values()))


if __name__ == "__main__":
    unittest.main()
