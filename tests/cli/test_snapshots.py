"""Snapshots of PyTorch's allocator, as pickles and as JSON."""

import gzip
import json
import os
import pickle
import pickletools
import re
import unittest
from collections import OrderedDict

from harness import ROOT, SAMPLE, CommandTest
from made_up_snapshots import ADAM, CALL, LOOP, MB, Allocator, op, python, training

SHARED = ROOT.parent / "shared/formats"
PEAK = ["activations|300000000", "optimizer_state|200000000", "weights|100000000", "gradients|100000000"]
PEAK += ["temporaries|10000000"]


class SnapshotTest(CommandTest):
    def dump(self, gpu, name="memory.pickle"):
        return self.write(name, pickle.dumps(gpu if isinstance(gpu, dict | list) else gpu.snapshot()))

    def memory(self, file, columns="kind,live_bytes", *options, by="kind"):
        return self.rows(file, columns, "--memory", *options, by=by)


class Blocks(SnapshotTest):
    def test_stacks_tell_the_kinds_ops_lines_and_steps(self):
        file = self.dump(training(3))
        self.assertEqual(self.memory(file), PEAK)
        self.assertEqual(
            self.memory(file, "op,source", by="site"),
            [
                "aten::linear|model.py:7",
                "aten::zeros_like|train.py:30",
                "aten::to|train.py:30",
                "aten::mm|",
                "aten::mul|",
            ],
        )
        self.assertEqual(
            self.memory(file, "step,peak_bytes,end_bytes,growth_bytes,reserved_bytes", by="step"),
            ["0|510000000|300000000||2000000000"] + [f"{n}|710000000|300000000|0|2000000000" for n in (1, 2)],
        )

    def test_with_only_pythons_stacks_the_backward_pass_has_none(self):
        snapshot = training(3).snapshot()
        for entry in snapshot["device_traces"][0]:
            entry["frames"] = [frame for frame in entry["frames"] if frame["filename"].endswith(".py")]
        self.assertEqual(self.memory(self.dump(snapshot)), PEAK)

    def test_what_is_older_than_the_history_has_its_own_row_unless_it_has_a_stack(self):
        gpu = training(4, older=900 * MB)
        del gpu.history[: len(gpu.history) // 2]
        self.assertEqual(self.memory(self.dump(gpu)), ["before_trace|900000000", *PEAK])
        self.assertEqual(self.memory("memory.pickle", "op", by="op")[0], "(before the trace)")

    def test_without_a_history_the_segments_are_all_there_is(self):
        snapshot = training(2).snapshot()
        for form in (snapshot["segments"], {**snapshot, "device_traces": [[]]}):
            self.assertEqual(self.memory(self.dump(form)), ["optimizer_state|200000000", "weights|100000000"])

    def test_a_leak_is_named(self):
        [advice] = self.json("report", self.dump(training(6, leak=3 * MB)), "--advice")["rows"]
        self.assertEqual(advice["title"], "Memory grows by 3.00 MB a step")
        self.assertIn("18.0 MB is what aten::sum made", advice["evidence"])
        self.assertEqual(advice["source"], "train.py:30")
        self.assertEqual(self.json("report", self.dump(training(6)), "--advice")["rows"], [])

    def test_running_out_is_told_first_and_fragmentation_only_if_there_was_room(self):
        for wanted, is_fragmented in ((500, True), (1800, False)):
            gpu = training(1)
            gpu.note("oom", wanted * MB, [*op("bmm"), *CALL], device_free=0)
            text = " ".join(self.kprof("report", self.dump(gpu)).stdout.split())
            self.assertRegex(text, r"snapshot Out of memory on GPU 0.*aten::bmm at model.py:7 asked for")
            self.assertEqual("expandable_segments" in text, is_fragmented)

    def test_a_failure_that_the_program_outlives_is_not_running_out(self):
        gpu = training(5)
        gpu.history.insert(3, {"action": "oom", "size": 9000 * MB, "frames": CALL})
        text = self.kprof("report", self.dump(gpu)).stdout
        self.assertIn("The run went on after a request failed", text)
        self.assertNotIn("Out of memory", text)
        self.kprof("diff", "memory.pickle", "memory.pickle", "--fail-above=1%")

    def test_a_closure_is_no_part_of_the_update_but_an_optimizer_of_ones_own_is(self):
        wrapper = python("/lib/site-packages/torch/optim/optimizer.py", 400, "wrapper")
        gpu = Allocator()
        gpu.allocate(30 * MB, [python("train.py", 9, "loss_of"), ADAM[0], wrapper, LOOP])
        gpu.allocate(20 * MB, [python("lion.py", 9, "step"), wrapper, LOOP])
        self.assertEqual(self.memory(self.dump(gpu)), ["activations|30000000", "optimizer_state|20000000"])

    def test_a_snapshot_displaces_no_trace_in_its_folder(self):
        self.dump(training(2), "run/memory.pickle")
        self.write("run/trace.json.gz", SAMPLE.read_bytes())
        self.assertEqual(self.rows("run", "launches", by="step"), self.rows(SAMPLE, "launches", by="step"))
        self.assertEqual(self.memory("run"), PEAK)

    def test_segments_that_come_and_go_change_what_is_reserved(self):
        gpu = Allocator(reserved=1000 * MB)
        gpu.note("segment_alloc", 900 * MB, CALL, addr=1)
        gpu.free(gpu.allocate(50 * MB, CALL), CALL)
        gpu.note("segment_unmap", 200 * MB, CALL, addr=1)
        self.assertEqual(
            self.memory(self.dump(gpu), "reserved_bytes,segments_bytes", by="rank"), ["1200000000|1000000000"]
        )

    def test_the_fullest_of_a_folders_ranks_is_shown(self):
        for rank, activations in enumerate((300, 700, 400)):
            self.dump(training(2, activations * MB), f"job/rank{rank}.pickle")
        self.assertIn("The peak is 1.11 GB on GPU 0 of job/rank1.pickle", self.kprof("report", "job").stdout)
        self.assertEqual(
            self.memory("job", "peak_bytes", by="rank"), ["710000000", "1110000000", "810000000"]
        )

    def test_diff_and_its_gate(self):
        files = self.dump(training(2), "a.pickle"), self.dump(training(2, 371 * MB), "b.pickle")
        row = self.json("diff", *files)["rows"][0]
        self.assertEqual((row["kind"], row["change_bytes"]), ("activations", 71 * MB))
        self.kprof("diff", *files, "--memory", "--fail-above", "10.1%")
        self.assertIn(
            "more than 9.9% higher", self.kprof("diff", *files, "--fail-above=9.9%", status=3).stderr
        )
        self.assert_fails(2, "a snapshot has no times", "diff", files[0], SAMPLE)

    def test_exports_keep_the_blocks_and_no_folder(self):
        file = self.dump(training(3, older=MB))
        for name in ("out.sqlite", "out.summary"):
            self.kprof("export", file, "-o", name)
            for view in ("site", "step", "rank"):
                self.assertEqual(
                    *([row.split("|", 1)[1] for row in self.memory(f, "all", by=view)] for f in (name, file))
                )
        self.kprof("export", file, "-o", "out.json")
        events = json.loads((self.folder / "out.json").read_text())["traceEvents"]
        self.assertEqual(max(e["args"]["allocated"] for e in events if e["ph"] == "C"), 711 * MB)
        self.kprof("report", file, "-o", "out.html")
        for name in ("out.sqlite", "out.json", "out.html"):
            self.assertNotIn(b"someone", (self.folder / name).read_bytes())

    @unittest.skipUnless(SHARED.is_dir(), "../shared is absent")
    def test_real_snapshots_have_their_totals_in_either_notation(self):
        lines = [line for line in (SHARED / "formats.tsv").read_text().splitlines() if "snapshot" in line]
        self.assertTrue(lines)
        for line in lines:
            file = SHARED / line.split()[0]
            totals = re.search(r"(\d+) segments, reserved (\d+) B, allocated (\d+) B", line).groups()
            columns = "segments,segments_bytes,in_use_bytes"
            self.assertEqual(self.memory(file, columns, by="rank"), ["|".join(totals)])
            snapshot = json.loads(gzip.decompress(file.read_bytes()))
            signs = {"alloc": 1, "free_requested": -1}
            live = peak = int(totals[2])
            for entry in snapshot["device_traces"][0]:
                live += signs.get(entry["action"], 0) * entry["size"]
                peak = max(peak, live)
            rows = self.memory(file, "live_bytes,kind,op,source,blocks", by="site")
            self.assertEqual(sum(int(row.split("|")[0]) for row in rows), peak)
            self.assertEqual(
                self.memory(self.dump(snapshot), "live_bytes,kind,op,source,blocks", by="site"), rows
            )


class Files(SnapshotTest):
    def test_each_protocol_and_json_give_the_same(self):
        snapshot = training(3).snapshot()
        forms = [pickle.dumps(snapshot, protocol) for protocol in (2, 3, 4, 5)]
        forms += [gzip.compress(forms[2]), json.dumps(snapshot, indent=1, sort_keys=True).encode("utf-16")]
        for form in forms:
            self.assertEqual(self.memory(self.write("memory", form)), PEAK)

    def test_code_is_refused_by_name_and_never_run(self):
        class Payload:
            def __reduce__(self):
                return os.mkdir, ("ran",)

        for value, protocol, name in ((Payload(), 2, "GLOBAL"), (OrderedDict(), 4, "STACK_GLOBAL")):
            file = self.write("memory.pickle", pickle.dumps({"segments": [], "more": value}, protocol))
            self.assert_fails(1, f"the opcode {name} at byte", "report", file)
        self.assertFalse((self.folder / "ran").exists())

    def test_every_opcode_is_data_or_refused_by_its_name(self):
        runs_code = {"GLOBAL", "STACK_GLOBAL", "REDUCE", "BUILD", "INST", "OBJ", "NEWOBJ", "NEWOBJ_EX"}
        runs_code |= {"EXT1", "EXT2", "EXT4", "PERSID", "BINPERSID"}
        for opcode in pickletools.opcodes:
            file = self.write("memory.pickle", b"\x80\x04" + opcode.code.encode("latin-1"))
            message = self.kprof("report", file, status=1).stderr
            self.assertEqual("could run code" in message, opcode.name in runs_code, opcode.name)
            self.assertTrue("opcode" not in message or f"opcode {opcode.name} at byte 2" in message, message)

    def test_other_pickles_cycles_and_limits(self):
        cycle = []
        cycle.append(cycle)
        history = training(1).history
        for content, message in (
            (pickle.dumps({"segments": [], "device_traces": [[]]}), "no segments and no history"),
            (pickle.dumps({"loss": [1.0]}), "a pickle, but no memory snapshot"),
            (pickle.dumps({"segments": [], "device_traces": [history] * 1000}), "one list of records twice"),
            (pickle.dumps({"segments": [], "device_traces": cycle}), "one list of records twice"),
            (pickle.dumps({"segments": [{"device": 5000, "total_size": 1}]}), "limit of 1024 devices"),
            (b"\x80\x04" + b"(" * 2000, "limit of 1000 levels"),
            (b"\x80\x04" + b"N" * 3_000_000, "values on its stack"),
            (b"\x80\x04X\xff\xff\xff\xff", "limit of 64 MiB"),
        ):
            self.assert_fails(1, message, "report", self.write("memory.pickle", content))

    def test_a_cut_off_file_gives_the_history_so_far(self):
        snapshot = training(400).snapshot()
        two_gpus = {**snapshot, "device_traces": [snapshot["device_traces"][0], []]}
        for whole in (pickle.dumps(snapshot), pickle.dumps(two_gpus), json.dumps(snapshot).encode()):
            for part in (0.2, 0.501, 0.9):
                file = self.write("memory", whole[: int(len(whole) * part)])
                result = self.json("report", file, "--memory", "--by", "step")
                self.assertAlmostEqual(len(result["rows"]) / 400, part, delta=0.03)
                self.assertEqual(result["rows"][5]["peak_bytes"], 710 * MB)
                self.assertEqual([warning["counter"] for warning in result["warnings"]], ["cut_short"])


if __name__ == "__main__":
    unittest.main()
