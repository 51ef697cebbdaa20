"""--counters: which kernels get which measurements, and what is made of them."""

import csv
import sys
import unittest
from collections import defaultdict
from dataclasses import replace

from harness import KPROF, ROOT, CommandTest
from made_up_counters import Kernel, details_page, pytorch_trace
from made_up_recordings import Run

sys.path.append(str(ROOT / "tests/benchmarks"))
import linear_counters

NCU = ROOT.parent / "shared/formats/ncu"
IN_STRETCHES = ("--counters", "ncu.csv", "--memory-limit", "300KB")


def product(k, **changes):
    """All have one kernel, one grid and one time. The bytes tell whose measurement a launch got."""
    return Kernel(**{"mnk": (100, 100, k), "flops": 2 * 100 * 100 * k, "dram": k, **changes})


STEP = [
    Kernel("embed", dram=1),
    product(10),
    Kernel("relu", dram=2),
    product(20),
    product(30),
    Kernel("loss", dram=3),
]
BYTES = ["1", "10", "2", "20", "30", "3"]


class Joining(CommandTest):
    def joined(self, steps, measured, columns="measured_bytes", *options, by="launch", dtype="float"):
        self.write("trace.json", pytorch_trace(steps, dtype))
        self.write("ncu.csv", details_page(measured))
        return self.rows("trace.json", columns, "--counters", "ncu.csv", *options, by=by)

    def warning(self):
        return self.kprof("report", "trace.json", "--counters", "ncu.csv").stderr


class Fit(Joining):
    def test_one_measured_step_serves_all_wherever_it_begins(self):
        for measured in STEP, STEP[3:] + STEP[:3], [Kernel("set_up"), product(99), *STEP * 5]:
            self.assertEqual(self.joined([STEP] * 3, measured), BYTES * 3)
            self.assertEqual(self.warning(), "")

    def test_a_part_of_a_step_serves_its_own_launches(self):
        self.assertEqual(self.joined([STEP] * 2, STEP[:3]), ["1", "10", "2", "", "", ""] * 2)
        self.assertIn("6 of 12 have them; of the 3 measured, 3 fit", self.warning())

    def test_kernels_that_were_picked_by_name_keep_their_order(self):
        step = [product(10, grid=1), Kernel("relu"), product(20), Kernel("relu"), product(30)]
        self.assertEqual(self.joined([step] * 2, step[::2]), ["10", "", "20", "", "30"] * 2)

    def test_a_measurement_that_may_be_of_another_shape_is_not_used(self):
        products = [kernel for kernel in STEP if kernel.mnk]
        for measured in products[1:2], products[1:] + products[:1]:
            self.assertEqual(self.joined([STEP], measured), [""] * 6)
            self.assertIn(f"0 fit, {len(measured)} could be of several shapes", self.warning())

    def test_times_that_are_far_apart_tell_shapes_apart(self):
        step = [product(10), product(20, ns=500_000), product(30, ns=5_000_000)]
        self.assertEqual(self.joined([step], step), ["10", "20", "30"])
        self.assertEqual(self.joined([step], [replace(step[1], ns=700_000)]), ["", "20", ""])

    def test_another_program_fits_nothing(self):
        for other in (
            [Kernel("other"), Kernel("relu"), product(77), Kernel("other")],
            [replace(kernel, grid=9) for kernel in STEP],
            [replace(kernel, ns=900_000) for kernel in STEP],
        ):
            self.assertEqual(self.joined([STEP] * 2, other), [""] * 12)
            self.assertIn(f"and {len(other)} match nothing", self.warning())

    def test_steps_of_several_shapes_get_only_what_they_share(self):
        longer = [*STEP[:4], product(40), STEP[5]]
        self.assertEqual(self.joined([STEP, longer], STEP), ["1", "10", "2", "20", "", "3"] * 2)

    def test_without_shapes_a_kernel_needs_the_same_place_and_a_steady_time(self):
        step = [Kernel("embed", dram=1), Kernel("attend", dram=2), Kernel("attend", dram=3)]
        later = [*step[:2], Kernel("attend", ns=90_000)]
        self.assertEqual(self.joined([step, later], step), ["1", "2", ""] * 2)

    def test_names_match_in_each_of_nsight_computes_spellings(self):
        traced = "void at::(anonymous namespace)::fill<4u, true, c10::Half, {lambda(int)#2}>(c10::Half*)"
        for name, fits in [
            (
                "void at::<unnamed>::fill<(unsigned int)4, (bool)1, c10::Half, [lambda(int)]>(T3 *)",
                True,
            ),
            ("void unnamed>::fill<4, 1, Half, [lambda(int) (instance 2)]>(int, T3 *)", True),
            ("fill", True),
            ("void fill<4, 0, Half>(int, T3 *)", False),
            ("void fill<4, 1, float>(int, T3 *)", False),
            ("refill", False),
        ]:
            self.assertEqual(
                self.joined([[Kernel(traced)]], [Kernel(name, dram=5)]), ["5" if fits else ""], name
            )

    def recording(self, rows_by_step):
        """Of an H100. It also writes the counters of the last step, with as many bytes as are counted."""
        run = Run(seed=0)
        for step, rows in enumerate(rows_by_step):
            start = run.now
            run.backward(run.forward(layers=2, rows=rows))
            run.update()
            run.steps.append((step, start, run.now - start))
        path = run.write(self.folder / "run.sqlite")
        last = self.json("report", path, "--by", "launch", "--step", len(rows_by_step) - 1)["rows"]
        page = details_page([Kernel(r["kernel"], r["duration_ns"], dram=r["bytes"], grid=400) for r in last])
        self.write("a100.csv", page)
        self.write("ncu.csv", page.replace('"8.0"', '"9.0"'))
        return path

    def test_a_long_recording_gets_the_same_in_stretches(self):
        path, columns = self.recording([64] * 60), "step,bytes_ratio"
        expected = [f"{step}|1" for step in range(60) for _ in range(15)]
        self.assertEqual(self.rows(path, columns, "--counters", "ncu.csv"), expected)
        self.assertEqual(self.rows(path, columns, *IN_STRETCHES), expected)
        self.assertEqual(self.rows(path, columns, *IN_STRETCHES, "--step", "37"), ["37|1"] * 15)
        self.kprof("export", path, *IN_STRETCHES, "-o", "e.sqlite")
        self.assertEqual(self.rows("e.sqlite", columns), expected)
        self.assertIn("15 match nothing", self.kprof("report", path, "--counters", "a100.csv").stderr)

    def test_another_shape_in_a_far_stretch_is_seen(self):
        path = self.recording([64] * 59 + [96])
        self.assertEqual(self.rows(path, "bytes_ratio", *IN_STRETCHES, "--step", "3"), [""] * 12 + ["1"] * 3)
        self.assertEqual(self.kprof("report", path, *IN_STRETCHES).stderr.count("180 of 900 have them"), 1)

    def test_wrong_files_are_named(self):
        self.joined([STEP], STEP)
        self.assert_fails(1, "--counters none.csv: ", "report", "trace.json", "--counters", "none.csv")
        self.assert_fails(
            1, "neither FLOPs nor DRAM bytes", "report", "trace.json", "--counters", "trace.json"
        )
        self.kprof("export", "trace.json", "-o", "e.summary")
        self.assert_fails(2, "no launches for --counters", "report", "e.summary", "--counters", "ncu.csv")
        self.kprof("report", "trace.json", "--counters", "ncu.csv", "-o", "ncu.csv", status=2)

    def test_too_many_alike_kernels_are_refused(self):
        self.write("trace.json", pytorch_trace([[Kernel("k")] * 23_000]))
        rows = "".join(f"{n},k,dram__bytes.sum,byte,1\n" for n in range(23_000))
        self.write("ncu.csv", "ID,Kernel Name,Metric Name,Metric Unit,Metric Value\n" + rows)
        self.assert_fails(1, "limit of 500,000,000 pairs", "report", "trace.json", "--counters", "ncu.csv")


class Figures(Joining):
    def test_a_partial_sum_is_never_set_against_a_whole_one(self):
        measured = [STEP[0], replace(STEP[1], flops=400_000, dram=24_000), STEP[2]]
        columns = "flops,measured_flops,measured_bytes,flops_ratio,bytes_ratio,measured_share"
        self.assertEqual(
            self.joined([STEP], measured, columns, "--op=mm", "--sort=flops", by="op")[2],
            "200000|400000|24000|2|0.5|1",
        )
        (family,) = self.joined([STEP], measured, columns, "--op=mm", by="family")
        self.assertRegex(family, r"^1200000\|\|\|2\|0.5\|0.333")

    def test_they_are_shown_only_where_there_are_counters_and_survive_exports(self):
        self.joined([STEP] * 2, STEP[2:])
        counters = ("--counters", "ncu.csv")
        for export in "e.sqlite", "e.summary":
            self.kprof("export", "trace.json", *counters, "-o", export)
            for options in (), ("--by", "op"):
                shown = self.kprof("report", export, *options)
                self.assertEqual(
                    shown.stdout,
                    self.kprof("report", "trace.json", *counters, *options).stdout.replace(
                        "trace.json", export if "sql" in export else "trace.json"
                    ),
                )
                self.assertIn("Meas. FLOPs", shown.stdout)
                self.assertEqual(shown.stderr.count("8 of 12 have them"), 1)
                self.assertNotIn("Meas. FLOPs", self.kprof("report", "trace.json", *options).stdout)
        self.write("ncu.csv", details_page(STEP))
        self.assertEqual(self.kprof("report", "e.sqlite", *counters).stderr, "")

    @unittest.skipUnless(NCU.exists(), "the public files are not there")
    def test_the_real_linear_layers_compare_as_the_manual_says(self):
        files = NCU / "a100_linear_1381.truth.tsv", NCU / "a100_linear_1381.details.csv.gz"
        self.assertIn(linear_counters.comparison(KPROF, *files), (ROOT / "docs/counters.md").read_text())
        launches = linear_counters.products(KPROF, *files, "launch")
        mains = [row for row in launches if row["flops"] != "0"]
        self.assertEqual(sum(int(row["flops"]) for row in mains), 5681329561296)
        with files[0].open() as file:
            layers = list(csv.DictReader(file, delimiter="\t"))
        traffic = defaultdict(set)  # a shape that comes several times gets one of its measurements
        for row, layer in zip(mains, layers, strict=True):
            traffic[row["params"]].add(layer["dram_bytes"])
        self.assertEqual([row for row in mains if row["measured_bytes"] not in traffic[row["params"]]], [])


class Advice(Joining):
    """An A100 does 312 TFLOP/s in f16, and moves 2,039 GB/s."""

    def findings(self, mnk, ns, flops_ratio=1, bytes_ratio=1):
        m, n, k = mnk
        tensor_flops = {"sm__ops_path_tensor_src_fp16_dst_fp32.sum": int(2 * m * n * k * flops_ratio)}
        dram = int(2 * (m * k + k * n + m * n) * bytes_ratio)
        kernel = Kernel("ampere_fp16_s16816gemm_fp16_256x128_nn", ns, 0, dram, mnk=mnk, more=tensor_flops)
        self.joined([[kernel]] * 4, [kernel], dtype="c10::Half")
        rows = self.json("report", "trace.json", "--counters", "ncu.csv", "--advice")["rows"]
        return [
            (row["rule"], row["title"], round(row["saving_ns"], -4))
            for row in rows
            if "excess" in row["rule"]
        ]

    def test_padding_saves_the_time_of_the_padded_flops(self):
        self.assertEqual(
            self.findings((65536, 264, 4096), 1_200_000, flops_ratio=2),
            [("excess_flops", "mm does 2.00 times the FLOPs that it needs", 600_000)],
        )

    def test_padding_saves_no_more_than_the_roofline_allows(self):
        ((_, _, saving),) = self.findings((16, 16384, 16384), 600_000, flops_ratio=16)
        self.assertEqual(saving, 340_000)  # the weights take 264 µs to read

    def test_rereading_saves_the_time_of_the_reread_bytes(self):
        self.assertEqual(
            self.findings((4096, 4096, 4096), 1_200_000, bytes_ratio=16),
            [("excess_traffic", "mm moves 16.0 times the bytes that it needs", 760_000)],
        )

    def test_an_excess_that_costs_little_is_not_told(self):
        for why, case in {
            "slight": ((65536, 264, 4096), 1_200_000, 1.3, 1.8),
            "too short to matter": ((2, 512, 512), 8_000, 2000, 30),
            "memory limits it anyway": ((16, 16384, 16384), 300_000, 8, 1),
            "compute limits it anyway": ((8192, 8192, 8192), 4_000_000, 1, 12),
            "neither limits it": ((4096, 4096, 4096), 9_000_000, 2, 4),
            "the cache could hold it": ((512, 512, 512), 25_000, 1, 25),
            "the cache served it": ((4096, 4096, 4096), 1_200_000, 1, 0.3),
        }.items():
            self.assertEqual(self.findings(*case), [], why)


if __name__ == "__main__":
    unittest.main()
