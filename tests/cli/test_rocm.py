"""The files of AMD's tools: rocprofv3's three formats, and rpd."""

import csv
import gzip
import io
import json
import shutil
import unittest

from harness import ROOT, VIEWS, CommandTest
from made_up_rocprof import GEMM, SECRETS, Run, as_csv, as_json, as_rocpd, training

REAL = ROOT.parent / "shared/formats/rocm"
COLUMNS = "step,kernel,op,range,duration_ns,device,stream,grid,output"
FIRST_STEP = [
    "0|Memcpy HtoD|||4000|1|3||",
    f"0|{GEMM}|aten::mm|forward|50001|1|3|4,2,1|[1024,256]",
    "0|relu(float*, int)|aten::relu|forward|3000|1|3|4,2,1|",
]


class RocprofTest(CommandTest):
    def write_csv(self, run, prefix="run_", **options):
        for name, text in as_csv(run, **options).items():
            self.write(prefix + name, text)
        return prefix + "kernel_trace.csv"

    def warnings(self, *paths):
        return [warning["counter"] for warning in self.json("report", *paths)["warnings"]]


class EachFormat(RocprofTest):
    def setUp(self):
        super().setUp()
        run = training()
        self.traces = [
            self.write("run_results.json", as_json(run)),
            self.write("sorted.json", json.dumps(json.loads(as_json(run)), sort_keys=True, indent=2)),
            self.database("run_results.db", **as_rocpd(run)),
            self.database("tracks.db", **as_rocpd(run, has_tracks=True)),
            self.write_csv(run),
        ]

    def test_markers_give_ops_ranges_and_steps_and_agents_give_peaks(self):
        for trace in self.traces:
            with self.subTest(trace):
                self.assertEqual(self.rows(trace, COLUMNS, "--step", 0), FIRST_STEP)
                self.assertEqual(self.warnings(trace), [])
                product = self.rows(trace, "flops,shared_bytes,efficiency", "--op", "aten::mm", by="op")
                self.assertRegex(product[0], r"^805306368\|512\|0\.00\d+$")
                if not trace.endswith(".csv"):  # which lacks the sizes of copies
                    self.assertEqual(self.rows(trace, "params")[0], "copy=HtoD,size=4096")

    def test_exports_read_back_and_hold_no_host_command_or_environment(self):
        for trace in self.traces[0], self.traces[2]:
            for output in "out.sqlite", "out.summary", "out.json":
                self.kprof("export", trace, "-o", output, "--force")
            self.kprof("report", trace, "-o", "out.html", "--force")
            self.assertEqual(self.rows("out.sqlite", COLUMNS), self.rows(trace, COLUMNS))
            for output in self.folder.glob("out.*"):
                self.assertEqual([s for s in SECRETS if s.encode() in output.read_bytes()], [], output)

    def test_every_view_and_diff_work(self):
        for view in VIEWS:
            self.assertTrue(self.kprof("report", "run_results.db", "--by", view).stdout, view)
        faster = training()
        faster.kernels = [(*k[:3], k[3] - 30_000 * (k[0] == GEMM), *k[4:]) for k in faster.kernels]
        diff = self.kprof("diff", "run_kernel_trace.csv", self.write("faster.json", as_json(faster)))
        self.assertRegex(diff.stdout, r"m=1024,n=256,k=512 +forward +faster")

    def test_a_run_in_several_formats_counts_once_and_not_by_its_csv(self):
        for name in "sorted.json", "tracks.db":
            (self.folder / name).unlink()
        self.write("run_results.pftrace", b"\n\0")
        for paths in ["."], sorted(path.name for path in self.folder.iterdir()):
            report = self.json("report", *paths, "--by", "launch", "-c", "params")
            self.assertEqual([warning["counter"] for warning in report["warnings"]], ["copy"])
            self.assertEqual(len(report["rows"]), 9)
            self.assertIn("4096", str(report["rows"][0]))

    def test_no_file_of_a_run_is_overwritten(self):
        for path in sorted(self.folder.glob("run_*")):
            before = path.read_bytes()
            self.kprof("report", "sorted.json", "--format", "csv", "-o", path.name, status=2)
            self.assertEqual(path.read_bytes(), before)


class Records(RocprofTest):
    def test_each_process_keeps_its_own_calls(self):
        runs = training(), training(pid=901, agent=1)
        merged = self.database("merged.db", **as_rocpd(runs[0]), **as_rocpd(runs[1], has_tracks=True))
        for run in runs:
            self.write_csv(run, f"job/{run.pid}_")
        for trace in self.write("both.json", as_json(*runs)), merged, "job":
            rows = self.rows(trace, "device,flops", "--op", "aten::mm")
            self.assertEqual(sorted(rows), 3 * ["0|268435456"] + 3 * ["1|268435456"])
            self.assertEqual(self.warnings(trace), ["no_rank"] if trace == "job" else [])

    def test_queues_stand_in_for_streams_that_are_not_known(self):
        kernels = [("long", 1, 1000, 90_000, 1, 0), ("a", 2, 2000, 4000, 2, 0), ("b", 3, 5000, 7000, 2, 0)]
        trace = self.write("t.json", as_json(Run(kernels=kernels)))
        self.assertEqual(self.rows(trace, "stream"), ["1", "2", "2"])
        self.assertEqual(self.warnings(trace), [])
        self.assertIn("rocprofv3 --runtime-trace", self.kprof("report", trace).stdout)

    def test_a_copy_is_on_the_gpu_that_it_touches(self):
        ways = [("DEVICE_TO_HOST", 2, 0), ("DEVICE_TO_DEVICE", 1, 1), ("DEVICE_TO_DEVICE", 2, 1)]
        copies = [
            (f"MEMORY_COPY_{way}", n, 10 * n, 10 * n + 5, *ends) for n, (way, *ends) in enumerate(ways, 1)
        ]
        rows = self.rows(self.write("t.json", as_json(Run(copies=copies))), "kernel,device")
        self.assertEqual(rows, ["Memcpy DtoH|1", "Memcpy DtoD|0", "Memcpy PtoP|1"])

    def test_a_cut_file_keeps_its_whole_kernels(self):
        for name, text, last in (
            ("t.json", as_json(training()), '"dispatch_info"'),
            ("t.csv", as_csv(training())["kernel_trace.csv"], "relu"),
        ):
            trace = self.write(name, text[: text.rindex(last)])
            self.assertEqual(self.rows(trace, "duration_ns"), ["50001", "3000", "50001", "3000", "50001"])
            self.assertIn("cut_short", self.warnings(trace))

    def test_too_many_processes_are_refused(self):
        trace = self.write("t.json", json.dumps({"rocprofiler-sdk-tool": [{}] * 1025}))
        self.assert_fails(1, "more processes than the limit of 1024", "report", trace)


class Csv(RocprofTest):
    def test_a_folder_and_a_glob_are_one_trace(self):
        self.write_csv(training())
        for paths in ["."], sorted(path.name for path in self.folder.iterdir()):
            run = self.kprof(
                "report", *paths, "--by", "launch", "--step", 0, "-c", COLUMNS, "--format", "csv"
            )
            self.assertEqual(["|".join(row) for row in csv.reader(io.StringIO(run.stdout))][1:], FIRST_STEP)
            self.assertEqual(self.warnings(*paths), [])

    def test_an_archive_of_the_tables_is_one_trace(self):
        self.write_csv(training(), "job/run_")
        archive = shutil.make_archive(self.folder / "job", "gztar", self.folder, "job")
        self.assertEqual(self.rows(archive, COLUMNS, "--step", 0), FIRST_STEP)
        self.assertEqual(self.warnings(archive), [])

    def test_agents_may_be_numbered_in_each_of_three_ways(self):
        for agent in int, "Agent {}".format, lambda node: f"GPU {node - 1}" if node else "CPU 0":
            self.assertEqual(set(self.rows(self.write_csv(training(), agent=agent), "device")), {"1"})

    def test_compressed_tables_saved_by_a_spreadsheet_give_the_same(self):
        for name, text in as_csv(training()).items():
            saved = io.StringIO()
            csv.writer(saved, delimiter=";").writerows(row[::-1] for row in csv.reader(io.StringIO(text)))
            self.write(f"run_{name}.gz", gzip.compress(saved.getvalue().encode("utf-8-sig")))
        self.assertEqual(self.rows(".", COLUMNS, "--step", 0), FIRST_STEP)

    def test_a_row_of_totals_is_no_kernel_and_a_missing_column_is_named(self):
        text = as_csv(training(1))["kernel_trace.csv"]
        trace = self.write("t.csv", text + "Total,,,9,17638660400091002,17638660400144003\n")
        self.assertEqual(self.rows(trace, "duration_ns"), ["50001", "3000"])
        self.assertEqual(self.warnings(trace), ["damaged_text"])
        self.assert_fails(1, "'End_Timestamp'", "report", self.write("t.csv", text.replace("End_", "")))

    def test_rounded_times_are_refused_with_the_name_of_their_table(self):
        trace = self.write_csv(training())
        calls = as_csv(training())["hip_api_trace.csv"]
        self.write("run_hip_api_trace.csv", calls.replace("8819330200001001", "8.81933E+15"))
        self.assert_fails(1, "in run_hip_api_trace.csv, which belongs to it: ", "report", trace)

    def test_calls_that_an_earlier_run_left_launch_nothing(self):
        trace = self.write_csv(training(start=10**9))
        self.write(trace, as_csv(training())["kernel_trace.csv"])
        self.assertEqual(set(self.rows(trace, "op")), {""})
        self.assertIn("hip_api_trace.csv beside it, which ends before", self.kprof("report", trace).stderr)

    def test_the_guids_of_rocpd_convert_part_the_processes(self):
        tables = {}
        for run in training(), training(pid=901, agent=1):
            for name, text in as_csv(run).items():
                header, *rows = text.splitlines()
                name = "regions_trace.csv" if "api" in name else name
                tables.setdefault(name, [f"Guid,{header}"]).extend(f"id-{run.pid},{row}" for row in rows)
        for name, lines in tables.items():
            self.write(f"out_{name}", "\n".join(lines) + "\n")
        self.assertEqual(sorted(self.rows(".", "device", "--op", "aten::mm")), 3 * ["0"] + 3 * ["1"])

    def test_other_tables_are_refused_with_the_name_of_the_right_one(self):
        tables = as_csv(training())
        tables["counters.csv"] = "Kernel_Name,Counter_Name,Start_Timestamp,End_Timestamp\nk,WAVES,1,2\n"
        for name in "agent_info.csv", "hip_api_trace.csv", "kernel_stats.csv", "counters.csv":
            self.assert_fails(1, "its kernel_trace.csv", "report", self.write(name, tables[name]))


class Rpd(CommandTest):
    def rpd(self, calls, work, has_domains=False, **tables):
        """A call is its name, arguments and domain, and work its call, type and description. Calls nest."""
        strings, unique_strings, base = [""], ["unused", ""], 1 << 32

        def text(value, known=strings):
            known.append(value)
            return len(known) - 1

        tables["rocpd_api"] = [
            {"id": base + n, "pid": 1, "tid": 1, "start": 100 + n, "end": 200 - n, "apiName_id": text(name)}
            | {"args_id": text(arguments, unique_strings if has_domains else strings)}
            | ({"domain_id": text(domain)} if has_domains else {})
            for n, (name, arguments, domain) in enumerate(calls)
        ]
        tables["rocpd_op"] = [
            {"id": base + n, "gpuId": 2, "queueId": 0, "start": 9000 * n + 300, "end": 9000 * n + 5300}
            | {"opType_id": text(kind), "description_id": text(description)}
            for n, (_, kind, description) in enumerate(work)
        ]
        tables["rocpd_api_ops"] = [{"api_id": base + w[0], "op_id": base + n} for n, w in enumerate(work)]
        for name in {"rocpd_kernelapi", "rocpd_copyapi", "ext_autogradapi"} & set(tables):
            tables[name] = [{"api_ptr_id": base + call} | row for call, row in tables[name].items()]
        for name, known in {"rocpd_string": strings, "rocpd_ustring": unique_strings}.items():
            if known is strings or has_domains:
                tables[name] = [{"id": number, "string": value} for number, value in enumerate(known)]
        (self.folder / "trace.rpd").unlink(missing_ok=True)
        return self.database("trace.rpd", **tables)

    def test_shapes_come_from_markers_from_their_table_and_from_the_torch_domain(self):
        sizes, launch = "[[10, 10], [10, 10]]", ("hipLaunchKernel", "", "hip")
        for op, options in (
            (("UserMarker", f"aten::mm, op_id = 1, sizes = {sizes}", ""), {}),
            (("UserMarker", f"aten::mm, op_id = 1, sizes = {sizes}", "roctx"), {"has_domains": True}),
            (("UserMarker", "aten::mm", ""), {"ext_autogradapi": {1: {"seq": "", "sizes": sizes}}}),
            (("aten::mm", f'{{"seq":-1,"op_id":3,"sizes":{sizes}}}', "torch"), {"has_domains": True}),
        ):
            library = [("miopenFree", "", "miopen")] if options.get("has_domains") else []
            calls = [("UserMarker", "decode", "roctx"), op, *library, launch]
            trace = self.rpd(calls, [(len(calls) - 1, "KernelExecution", "Cijk")], **options)
            self.assertEqual(self.rows(trace, "op,range,flops"), ["aten::mm|decode|2000"])

    def test_grids_are_in_blocks_whichever_tracer_wrote_them(self):
        sizes = {"gridX": 1024, "gridY": 1, "gridZ": 1, "workgroupX": 256, "workgroupY": 1, "workgroupZ": 1}
        for function, kernel, expected in (
            ("hipLaunchKernel", "k", "k|1024,1,1"),
            ("hipExtModuleLaunchKernel", "k", "k|4,1,1"),
            ("hipLaunchKernel", "k() [clone .kd]", "k()|4,1,1"),
            ("hipExtModuleLaunchKernel", "k.kd", "k|4,1,1"),
            ("hipGraphLaunch", "k.kd", "k|"),
        ):
            trace = self.rpd(
                [(function, "", "")], [(0, "KernelExecution", kernel)], rocpd_kernelapi={0: sizes}
            )
            self.assertEqual(self.rows(trace, "kernel,grid"), [expected])

    def test_tasks_are_kernels_copies_have_directions_and_barriers_are_no_work(self):
        work = [(0, "Task", "k"), (0, "Barrier", ""), (0, "FillBuffer", ""), (0, "Memcpy", "Fill")]
        work += [(1, "CopyHostToDevice", ""), (1, "MEMORY_COPY_HOST_TO_DEVICE", ""), (1, "Memcpy", "SDMA")]
        calls = [("hipGraphLaunch", "", ""), ("hipMemcpyAsync", "", "")]
        trace = self.rpd(calls, work, rocpd_copyapi={1: {"size": 4096, "kind": 1}})
        self.assertEqual(self.rows(trace, "kind,kernel")[:3], ["kernel|k", "memset|Memset", "memset|Memset"])
        self.assertEqual(self.rows(trace, "kernel,params")[3:], 3 * ["Memcpy HtoD|copy=HtoD,size=4096"])


@unittest.skipUnless(REAL.is_dir(), "needs ../shared")
class RealFiles(CommandTest):
    def test_kernel_totals_equal_the_files(self):
        with open(REAL.parent / "formats.tsv") as table:
            totals = [row for row in csv.DictReader(table, delimiter="\t") if row["file"].startswith("rocm/")]
        self.assertTrue(totals)
        for expected in totals:
            rows = [row.split("|") for row in self.rows(REAL.parent / expected["file"], "kind,duration_ns")]
            times = [int(time) for kind, time in rows if kind == "kernel"]
            self.assertEqual((len(times), sum(times)), (int(expected["kernels"]), int(expected["kernel_ns"])))

    def test_a_database_that_ends_within_its_last_page_is_cut_short(self):
        file = self.write("cut.rpd", (REAL / "matmul.rpd").read_bytes()[:-3000])
        self.assertIn("cut_short", [w["counter"] for w in self.json("report", file)["warnings"]])

    def test_a_trace_of_kernels_alone_has_its_device_and_no_false_warning(self):
        run = self.kprof("report", REAL / "mi350_train.rocprofv3.json.gz")
        self.assertIn("MI350X", run.stdout)
        self.assertNotIn("queued", run.stdout)
        self.assertEqual(run.stderr, "")

    def test_the_wait_of_a_blocking_copy_is_counted_once(self):
        # Its calls of hipMemcpyWithStream take 346 ms in all.
        self.assertRegex(self.kprof("report", REAL / "vllm_graph.rpd.gz").stdout, r"It waits 34\d ms")


if __name__ == "__main__":
    unittest.main()
