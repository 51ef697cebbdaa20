"""Nsight Compute's CSV as an input."""

import csv
import gzip
import unittest

from harness import ROOT, VIEWS, CommandTest, kineto
from made_up_counters import Kernel, details_page, details_rows, instructions, raw_page, text_of

FORMATS = ROOT.parent / "shared/formats"
FIGURES = "kernel,duration_ns,grid,measured_flops,measured_bytes"
KERNELS = [Kernel("first", 45_920, 2_400_000, 3_670_272), Kernel("second<1, 2>", 1_000, 0, 512, grid=3)]
ROWS = ["first|45920|108,1,1|2400000|3670272", "second<1, 2>|1000|3,1,1|0|512"]
TENSOR_PIPE = "sm__inst_executed_pipe_tensor.sum"
HGEMM = "ampere_fp16_s16816gemm_fp16_64x64_ldg8_f2f_tn"


def page_of(*metrics):
    """One kernel with these names, units and values."""
    header = ["ID", "Kernel Name", "Metric Name", "Metric Unit", "Metric Value"]
    return text_of([header, *([0, "kernel", *metric] for metric in metrics)])


class Pages(CommandTest):
    def read(self, text, columns=FIGURES, by="launch"):
        return self.rows(self.write("ncu.csv", text), columns, by=by)

    def test_both_pages_give_the_same_however_they_were_saved(self):
        header, *rows = details_rows(KERNELS)
        german = [[*row[:-1], row[-1].replace(",", "."), ""] for row in rows]
        log = (
            "[INFO] starting\n==PROF== Connected to process 4100 (/usr/bin/python)\n"
            + 'loss "2.5, ID\n' * 9000
        )
        for name, text in {
            "details": details_page(KERNELS),
            "raw": raw_page(KERNELS),
            "below a long log": log + raw_page(KERNELS) + "==PROF== Disconnected\n",
            "two files in one": raw_page(KERNELS[:1]) + details_page(KERNELS[1:]),
            "sorted by metric": text_of([header, *sorted(rows, key=lambda row: (row[-3], -row[0]))]),
            "by a German spreadsheet": "\ufeffsep=;\r\n"
            + text_of([header, *german, [""] * 17], delimiter=";", quoting=0, lineterminator="\r\n"),
            "as Unicode text": text_of([header, *rows], delimiter="\t").encode("utf-16"),
            "compressed": gzip.compress(details_page(KERNELS).encode()),
        }.items():
            with self.subTest(name):
                self.assertEqual(self.read(text), ROWS)
                self.assertEqual(self.kprof("report", "ncu.csv").stderr, "")

    def test_units_are_scaled(self):
        reads = ("dram__bytes_read.sum", "Mbyte", "17.50"), ("dram__bytes_write.sum", "Kbyte", "1,024.25")
        for time in (
            [("Duration", "us", "111.81")],
            [("Duration (gpu__time_duration.sum)", "msecond", "0.11181")],
            [
                ("sm__cycles_elapsed.avg", "cycle", "223,620"),
                ("sm__cycles_elapsed.avg.per_second", "Ghz", "2"),
            ],
        ):
            self.assertEqual(
                self.read(page_of(*time, *reads), "duration_ns,measured_bytes"), ["111810|18524250"]
            )
        self.assertEqual(
            self.read(page_of(("Duration", "ns", "5"), reads[0]), "launches,measured_bytes", by="kernel"),
            ["1|"],
        )

    def test_what_a_spreadsheet_spoiled_is_named(self):
        for metrics, cause in [
            ([("Duration", "ns", "45,92")], "'45,92' in line 2 should be a whole number"),
            ([("dram__bytes.sum", "byte", "1.23457E+11")], "has lost digits"),
            ([("Duration", "us", "31.872.000")], "has lost its decimal mark"),
            ([("Duration", "us", "1.234")], "may have a decimal mark or a thousands separator"),
            ([("dram__bytes.sum", "byte", "3,670,272"), ("Duration", "us", "45,92")], "disagree"),
        ]:
            self.assert_fails(1, cause, "report", self.write("ncu.csv", page_of(*metrics)))

    def test_other_faults_are_named(self):
        header, units, *rows = raw_page(KERNELS).splitlines(keepends=True)
        for text, cause in [
            ("==PROF== Connected to process 1\n==ERROR== ERR_NVGPUCTRPERM\n", "no CSV header"),
            (header + rows[0], "row of units"),
            (header + units, "holds no kernels"),
            (details_page(KERNELS) + text_of(details_rows(KERNELS[1:])[1:]), "ID 0 is of two kernels"),
            (page_of(*((f"sm__ops_path_tensor_src_{n}.sum", "", 0) for n in range(1001))), "limit of 1000"),
        ]:
            self.assert_fails(1, cause, "report", self.write("ncu.csv", text))
        run = self.kprof("report", self.write("ncu.csv", page_of(("Duration", "cycle", "5"))))
        self.assertIn("line 2: 'cycle' is no unit of gpu__time_duration.sum", run.stderr)

    def test_a_cut_file_keeps_its_whole_kernels(self):
        for text in details_page(KERNELS)[:-4], raw_page(KERNELS)[:-30]:
            self.assertEqual(self.read(text), ROWS[:1])
            self.assertIn("cut short", self.kprof("report", "ncu.csv").stderr)

    def test_flops_are_given_only_where_the_counters_tell_all_of_them(self):
        ops = "sm__ops_path_tensor_src_fp16"
        pointwise = "void at::native::vectorized_elementwise_kernel<4, at::native::FillFunctor<float>>(int)"
        cases = [
            ("mine", {instructions("fadd"): 5, instructions("dmul"): 7, instructions("hadd"): 10}, "132"),
            ("mine", {instructions("hmul"): None}, ""),
            ("mine", {TENSOR_PIPE: 50}, ""),
            ("mine", {TENSOR_PIPE: None}, ""),
            ("mine", {TENSOR_PIPE: 2, instructions("hfma"): 64}, "356"),
            ("mine", {TENSOR_PIPE: 9, instructions("hfma"): 64}, ""),
            (pointwise, {TENSOR_PIPE: 9, instructions("hfma"): 64}, "356"),
            (HGEMM, {TENSOR_PIPE: 50, "sm__ops_path_tensor_src_int8.sum": 0}, ""),
            (HGEMM, {TENSOR_PIPE: 50, f"{ops}_dst_fp32.sum": 8000, f"{ops}_dst_fp16.sum": 1000}, "9100"),
            (
                HGEMM,
                {f"{ops}.sum": 8000, f"{ops}_dst_fp32.sum": 8000, f"{ops}_sparsity_off.sum": 8000},
                "8100",
            ),
        ]
        page = details_page([Kernel(name, flops=100, more=more) for name, more, _ in cases])
        self.assertEqual(self.read(page, "measured_flops"), [flops for *_, flops in cases])

    def test_tensor_cores_are_known_from_counters_or_else_from_short_names(self):
        launcher = (
            "void Kernel2<cutlass_80_tensorop_bf16_s16816gemm_relu_bf16_256x128_32x3_tn_align8>(Params)"
        )
        kernels = [
            Kernel("mine"),
            Kernel("mine", more={TENSOR_PIPE: 50}),
            Kernel("mine", more={TENSOR_PIPE: 50, instructions("hfma"): None}),
            Kernel(launcher, more={TENSOR_PIPE: None}),
        ]
        rows = self.read(details_page(kernels), "family,tensor_core")
        self.assertEqual(rows, ["other|no", "other|yes", "other|unknown", "gemm|yes"])

    def test_the_full_set_has_rates_in_place_of_counts(self):
        rates = [
            (f"smsp{instructions(t + op)[2:]}.per_cycle_elapsed", "inst/cycle", "0.50")
            for t in "df"
            for op in ("add", "mul", "fma")
        ]
        rest = [
            ("gpu__time_duration.sum", "us", "2.00"),
            ("smsp__cycles_elapsed.avg.per_second", "Mhz", "500.00"),
            ("sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_active", "%", "0"),
        ]
        for half, flops in ("0", "4000"), ("0.01", ""):
            pipe = ("sm__inst_executed_pipe_fp16.avg.pct_of_peak_sustained_active", "%", half)
            self.assertEqual(self.read(page_of(*rates, *rest, pipe), "measured_flops"), [flops])

    def test_nvtx_ranges_give_ops_and_shapes(self):
        product = "aten::mm, seq = 0, sizes = [[100, 50], [50, 200]]"
        reduction = "void splitKreduce_kernel<float>(int)"
        kernels = [
            Kernel(ranges=("fit: 1", product)),
            Kernel(reduction, flops=500_000, ranges=("fit: 1", product)),
        ]
        page = details_page([*kernels, *kernels, Kernel("alone")])
        self.assertEqual(
            self.read(page, "op,range,calls,flops,measured_flops,flops_ratio", by="op"),
            ["aten::mm|fit: 1|2|4000000|5000000|1.25", "||1||2000000|"],
        )

    def test_steps_have_kernel_times_but_no_length(self):
        page = details_page([Kernel(ranges=(f"ProfilerStep#{step}",)) for step in range(3)])
        rows = self.read(page, "step,duration_ns,wall_ns,idle_ns", by="step")
        self.assertEqual(rows, [f"{step}|50000||" for step in range(3)])
        self.kprof("export", "ncu.csv", "-o", "e.sqlite")
        for command in ("report", "ncu.csv"), ("report", "e.sqlite"), ("diff", "ncu.csv", "e.sqlite"):
            self.assertNotRegex(self.kprof(*command).stdout, "idle|A step")

    def test_it_is_not_added_to_a_trace_in_its_folder_or_named_with_it(self):
        self.write("run/ncu.csv.gz", gzip.compress(details_page(KERNELS).encode()))
        self.assertEqual(self.rows("run", FIGURES), ROWS)
        self.write("run/trace.json", kineto(["traced"]))
        self.assertEqual(self.rows("run", "kernel"), ["traced"])
        self.assertIn("it with --counters", self.kprof("report", "run").stderr)
        named = self.json("report", "run/ncu.csv.gz", "run/trace.json", "--by", "kernel")
        self.assertEqual([row["kernel"] for row in named["rows"]], ["traced"])

    def test_every_output_works_and_names_no_host(self):
        name = self.write("ncu.csv", details_page(KERNELS))
        self.assertIn(
            "DRAM bytes", self.kprof("report", name, "--by", "launch", "--format", "markdown").stdout
        )
        self.assertIn("DRAM bytes", self.kprof("report", name, "--by", "kernel").stdout)
        outputs = [self.kprof("report", name, "--by", view, "-c", "all").stdout for view in VIEWS]
        outputs += [self.kprof("report", name, "--format=html").stdout, self.kprof("diff", name, name).stdout]
        for export in "e.sqlite", "e.summary":
            self.kprof("export", name, "-o", export)
            self.assertEqual(self.rows(export, FIGURES, by="kernel"), self.rows(name, FIGURES, by="kernel"))
        outputs.append((self.folder / "e.sqlite").read_text("latin-1"))
        self.assertNotIn("secret", "".join(outputs))
        self.kprof("report", "e.sqlite", "-o", name, status=2)

    @unittest.skipUnless(FORMATS.exists(), "the public files are not there")
    def test_real_files_have_their_known_totals(self):
        with (FORMATS / "formats.tsv").open() as file:
            known = [row for row in csv.DictReader(file, delimiter="\t") if ".details." in row["file"]]
        self.assertEqual(len(known), 5)
        for row in known:
            (group,) = self.rows(FORMATS / row["file"], "launches,duration_ns,measured_bytes", by="rank")
            launches, ns, dram = map(int, group.split("|"))
            self.assertEqual(launches, int(row["kernels"]))
            self.assertAlmostEqual(ns / int(row["kernel_ns"]), 1, places=4)
            self.assertIn(f".sum {dram};", row["notes"])


if __name__ == "__main__":
    unittest.main()
