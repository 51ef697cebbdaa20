"""Advice and idle time, from files in each format."""

import gzip
import json
import re
import unittest

from harness import JOB, SAMPLE, CommandTest, kineto

MS = 1_000_000


class Advice(CommandTest):
    def test_the_summary_has_the_top_three_and_stays_one_screen(self):
        text = self.kprof("report", JOB).stdout
        parts = (
            "without warm-up step 0",
            "Straggler: rank 2",
            "1. Unfused attention on a misaligned sequence length, 257",
            "In VisionTransformer_0.Attention_*\n   At model.py:41",
            "2. The GPU waits for data",
            "3. Exposed all_reduce",
            "Look first at rank 2, which the others wait for. Tune the size of the gradients' buckets",
        )
        self.assertRegex(text, "(?s)" + ".*".join(map(re.escape, parts)))
        self.assertLessEqual(len(text.splitlines()), 38)

    def test_a_healthy_trace_gets_none(self):
        self.assertEqual(self.json("report", SAMPLE, "--advice")["rows"], [])
        self.assertIn("No advice", self.kprof("report", SAMPLE, "--advice").stdout)

    def test_savings_are_per_step_and_device(self):
        rows = self.json("report", JOB, "--advice")["rows"]
        loading = next(row for row in rows if row["rule"] == "data_loading")
        self.assertEqual((loading["saving_ns"], loading["files"]), (1_504_000, 4))

    def test_a_warm_up_step_is_looked_at_if_it_is_all_that_is_asked_for(self):
        idle = self.json("report", JOB, "--idle", "--step", "0", "--rank", "1", "--top", "1")["rows"]
        self.assertEqual([(row["cause"], row["idle_ns"] // MS) for row in idle], [("host", 5)])

    def test_the_parts_of_every_step_add_up(self):
        causes = [f"idle_{cause}_ns" for cause in ("launch", "sync", "data", "host", "other")]
        for view in ("timeline", "step", "rank"):
            for row in self.json("report", JOB, "--by", view)["rows"]:
                self.assertEqual(sum(row[name] for name in causes), row["idle_ns"])
                self.assertEqual(
                    row["compute_ns"] + row["communication_ns"] + row["copy_ns"] + row["idle_ns"],
                    row["wall_ns"],
                )

    def test_a_trace_that_another_tool_wrote_again_gets_the_same(self):
        trace = json.loads(gzip.decompress((JOB / "rank0.json.gz").read_bytes()), parse_int=float)
        text = re.sub(r"(?<=[\d\]]), ", lambda match: ", " + " " * (match.start() % 2), json.dumps(trace))
        rows = [
            self.json("report", path, "--advice")["rows"]
            for path in (self.write("t.json", text), JOB / "rank0.json.gz")
        ]
        self.assertEqual(rows[0], rows[1])

    def test_mistakes(self):
        self.assert_fails(
            2, "only --step, --phase, --rank and --device", "report", SAMPLE, "--advice", "--op", "mm"
        )
        self.assert_fails(2, "excludes", "report", SAMPLE, "--advice", "--by", "op")
        self.assert_fails(
            2, 'no column "flops"; idle has cause', "report", self.write("bad", ""), "--idle", "-c", "flops"
        )


class HostEvents(CommandTest):
    """In each trace a sync returns 10 µs after a kernel, and the next one starts 0.2 ms after it."""

    def assert_sync_is_found(self, path, culprit):
        _, row = self.json("report", path, "--idle")["rows"]
        self.assertEqual((row["cause"], row["culprit"], row["idle_ns"]), ("sync", culprit, 10_000))
        [finding] = self.json("report", path, "--advice")["rows"]
        self.assertEqual((finding["rule"], finding["saving_ns"]), ("host_syncs", 199_000))

    def test_kineto(self):
        host, gpu = (
            {"ph": "X", "pid": 1, "tid": 1, "cat": "cuda_runtime"},
            {"ph": "X", "pid": 0, "tid": 7, "cat": "kernel"},
        )
        events = [{**host, "name": "hipStreamSynchronize", "ts": 20, "dur": 1000}]
        for n, start in ((1, 10), (2, 1210)):
            events.append(
                {**host, "name": "hipLaunchKernel", "ts": start - 5, "dur": 4, "args": {"correlation": n}}
            )
            events.append({**gpu, "name": "k", "ts": start, "dur": 1000, "args": {"correlation": n}})
        self.assert_sync_is_found(self.write("t.json", json.dumps(events)), "hipStreamSynchronize")

    def cupti_rows(self, launch, sync):
        calls = [{"start": 20_000, "end": 1_020_000, **sync}]
        kernels = []
        for n, start in ((1, 10_000), (2, 1_210_000)):
            calls.append({"start": start - 5000, "end": start - 1000, "correlationId": n, **launch})
            kernels.append({"start": start, "end": start + MS, "correlationId": n, "deviceId": 0})
        return {"CUPTI_ACTIVITY_KIND_RUNTIME": calls, "CUPTI_ACTIVITY_KIND_KERNEL": kernels}

    def test_nsys(self):
        strings = [{"id": 1, "value": "cudaLaunchKernel_v7000"}, {"id": 2, "value": "cudaMemcpy_v3020"}]
        tables = self.cupti_rows({"nameId": 1, "globalTid": 1}, {"nameId": 2, "globalTid": 1})
        self.assert_sync_is_found(self.database("t.sqlite", StringIds=strings, **tables), "cudaMemcpy")

    def test_nvprof(self):
        tables = self.cupti_rows({"cbid": 211}, {"cbid": 165})
        path = self.database("t.sql", StringTable=[{"_id_": 1, "value": "k"}], **tables)
        self.assert_sync_is_found(path, "cudaDeviceSynchronize")

    def test_peak_memory_is_the_gpus_own(self):
        trace = json.loads(kineto(["k"]))
        for device, allocated in ((0, 3 * MS), (0, 2 * MS), (-1, 9 * MS)):
            sample = {
                "Device Id": device,
                "Total Allocated": allocated,
                "Total Reserved": 4 * MS,
                "Bytes": -8,
            }
            trace["traceEvents"].append(
                {"ph": "i", "cat": "cpu_instant_event", "name": "[memory]", "ts": 101, "args": sample}
            )
        path = self.write("t.json", json.dumps(trace))
        self.assertEqual(
            self.rows(path, "peak_allocated_bytes,peak_reserved_bytes", by="step"), ["3000000|4000000"]
        )
        self.assertIn("peak memory 3.00 MB", self.kprof("report", path).stdout)


if __name__ == "__main__":
    unittest.main()
