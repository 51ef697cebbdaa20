"""--memory on PyTorch's traces of GPUs. tests/record has the same for real PyTorch on the CPU."""

import gzip
import itertools
import json
import unittest
from contextlib import contextmanager

from harness import ROOT, SAMPLE, CommandTest

TRACES = ROOT.parent / "shared/traces"
MIB = 1 << 20


class Trace:
    """A made-up trace, in which a GPU's allocator rounds sizes up as PyTorch's does."""

    def __init__(self, allocated=0):
        self.events, self.clock = [], itertools.count(1000, 10)
        self.allocated, self.reserved, self.sizes = allocated, allocated, {}

    @contextmanager
    def span(self, category, name, **arguments):
        start = next(self.clock)
        yield
        times = {"ts": start, "dur": next(self.clock) - start}
        self.events.append({"ph": "X", "cat": category, "name": name, **times, "args": arguments})

    def note(self, name, size, **arguments):
        totals = {"Total Allocated": self.allocated, "Total Reserved": self.reserved}
        arguments |= {"Device Type": 1, "Device Id": 0, "Bytes": size, **totals}
        self.events.append({"ph": "i", "name": name, "ts": next(self.clock), "args": arguments})

    def allocate(self, size):
        address = (len(self.events) + 1) << 32
        self.sizes[address] = size = -(-size // 512) * 512
        self.allocated += size
        self.reserved = max(self.reserved, self.allocated)
        self.note("[memory]", size, Addr=address)
        return address

    def free(self, address):
        self.allocated -= self.sizes[address]
        self.note("[memory]", -self.sizes[address], Addr=address)

    @contextmanager
    def linear(self):
        shapes = {"Input Dims": [[64, 1000], [1000, 1000], [1000]], "Input type": ["float"] * 3}
        with (
            self.span("python_function", "nn.Module: Linear_0"),
            self.span("cpu_op", "aten::linear", **shapes),
        ):
            yield

    def text(self, **metadata):
        devices = [{"id": 0, "name": "NVIDIA A100-SXM4-40GB", "totalGlobalMem": 40_000_000_000}]
        events = [{**event, "pid": 1, "tid": 1} for event in self.events]
        return json.dumps({"deviceProperties": devices, **metadata, "traceEvents": events})


class Memory(CommandTest):
    def kinds(self, trace, *options):
        file = self.write("trace.json", trace.text())
        return self.rows(file, "kind,live_bytes", "--memory", *options, by="kind")

    def rules(self, trace):
        rows = self.json("report", self.write("trace.json", trace.text()), "--memory", "--advice")["rows"]
        return [row["rule"] for row in rows]

    def test_weights_are_found_in_blocks_that_are_larger_than_they_are(self):
        trace = Trace()
        for size in (4_000_000 + MIB // 2, 4000, 256_000):
            trace.allocate(size)
        with trace.linear():
            trace.allocate(256_000)
        self.assertEqual(self.kinds(trace), ["weights|4528640", "other|256000", "activations|256000"])

    def test_data_of_a_weights_size_is_no_weight(self):
        trace = Trace(allocated=5 * MIB)
        trace.allocate(4_000_000)
        with trace.linear():
            trace.allocate(256_000)
        self.assertEqual(self.kinds(trace), ["before_trace|5242880", "other|4000256", "activations|256000"])

    def test_a_free_of_an_older_block_comes_off_its_row(self):
        trace = Trace(allocated=10 * MIB)
        trace.sizes[1] = 4 * MIB
        trace.free(1)
        with trace.linear():
            trace.allocate(8 * MIB)
        self.assertEqual(self.kinds(trace), [f"activations|{8 * MIB}", f"before_trace|{6 * MIB}"])

    def test_steps_and_devices_choose_the_peak(self):
        trace = Trace()
        for step, size in enumerate((3, 9, 5, 4)):
            with trace.span("user_annotation", f"ProfilerStep#{step}"):
                with trace.linear():
                    block = trace.allocate(size * MIB)
                trace.free(block)
        self.assertEqual(self.kinds(trace), [f"activations|{9 * MIB}"])
        self.assertEqual(self.kinds(trace, "--step=2-3"), [f"activations|{5 * MIB}"])
        self.assert_fails(1, "no allocations that pass", "report", "trace.json", "--memory", "--device=1")

    def test_only_a_steady_rise_is_growth(self):
        for ends, grows in (
            ((1, 2, 3, 4, 5, 6), True),
            ((1, 1, 2, 2, 3, 3, 4, 4), True),
            ((1, 5, 5, 5, 5), False),
            ((1, 1, 1, 5, 5, 5), False),
            ((3, 1, 4, 1, 5, 9, 2, 6, 1, 3), False),
        ):
            trace, block = Trace(), None
            for step, size in enumerate(ends):
                with trace.span("user_annotation", f"ProfilerStep#{step}"), trace.linear():
                    if block:
                        trace.free(block)
                    block = trace.allocate(size * MIB)
            self.assertEqual(self.rules(trace), ["growth"] * grows, ends)

    def test_unused_memory_is_fragmentation_only_if_the_allocator_takes_more(self):
        for more, rules in ((0, []), (100 * MIB, ["fragmentation"])):
            trace = Trace()
            trace.reserved = 2000 * MIB
            with trace.linear():
                trace.allocate(500 * MIB)
                trace.reserved += more
                trace.allocate(100 * MIB)
            self.assertEqual(self.rules(trace), rules)

    def test_the_rank_that_ran_out_is_shown(self):
        for rank, size in enumerate((30_000, 20_000)):
            trace = Trace()
            with trace.linear():
                trace.allocate(size * MIB)
                if rank == 1:
                    trace.note("[OutOfMemory]", 25_000_000_000)
            self.write(f"job/{rank}.json", trace.text(distributedInfo={"rank": rank, "world_size": 2}))
        self.assertIn(
            "Out of memory on GPU 0 of rank 1, in the forward pass: aten::linear in Linear_0 asked for 25",
            self.kprof("report", "job", "--memory").stdout,
        )
        self.assertEqual(
            self.rows("job", "rank,failed_bytes", "--memory", by="rank"), ["0|", "1|25000000000"]
        )

    def test_wrong_usage_and_traces_without_allocations(self):
        self.assert_fails(1, "profile with profile_memory=True", "report", SAMPLE, "--memory")
        self.assert_fails(1, "it has no allocations", "diff", SAMPLE, SAMPLE, "--memory")
        self.assert_fails(2, "with --memory, --by takes", "report", SAMPLE, "--memory", "--by=kernel")
        self.assert_fails(2, "only --step", "report", SAMPLE, "--memory", "--op=mm")

    @unittest.skipUnless(TRACES.is_dir(), "../shared is absent")
    def test_the_rows_of_real_traces_add_up_to_the_allocators_own_peak(self):
        for name in ("kineto/h100_qwen_flash", "kineto/a100_switch_transformer", "pairs/rtx5080_mlp_eager"):
            file = TRACES / f"{name}.json.gz"
            events = json.loads(gzip.decompress(file.read_bytes()))["traceEvents"]
            totals = [event["args"] for event in events if event.get("name") == "[memory]"]
            peak = max(each["Total Allocated"] for each in totals if each["Device Type"] == 1)
            for view in ("site", "kind", "module", "op", "source"):
                self.assertEqual(sum(map(int, self.rows(file, "live_bytes", "--memory", by=view))), peak)


if __name__ == "__main__":
    unittest.main()
