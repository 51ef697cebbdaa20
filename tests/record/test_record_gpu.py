"""The path from CUPTI to the report, against the fake in fake/. None of this runs on a GPU."""

import json
import unittest

from recording import CUPTI, HELPERS, WHEELS, RecorderTest, needs_cuda_headers, needs_no_driver, needs_wheels

EVERY_KIND = """
    init()
    with op("aten::mm", [64, 32], [32, 16]):
        launch("_Z4gemmPf")
    copy_to_device(100)
    copy_to_peer(200)
    memset(300)
    launch("triton_poi_fused_0", through=("cuLaunchKernel",))
"""


@needs_cuda_headers
class Launches(RecorderTest):
    def assert_every_kind(self, file="run.sqlite"):
        self.assertEqual(
            self.query(
                "SELECT kind, bytes, grid_x, block_y, registers, shared_bytes "
                "FROM launches ORDER BY start_ns",
                file,
            ),
            [("kernel", None, 4, 2, 40, 5120)]
            + [
                (kind, size, None, None, None, None)
                for kind, size in [("memcpy", 100), ("memcpy", 200), ("memset", 300)]
            ]
            + [("kernel", None, 4, 2, 40, 5120)],
        )

    def test_every_kind_of_work_reaches_the_report(self):
        self.record(EVERY_KIND)
        self.assert_every_kind()
        self.assertEqual(
            self.rows("run.sqlite", "kernel,duration_ns,op"),
            [
                "gemm(float*)|5000|aten::mm",
                "Memcpy HtoD (Pinned -> Device)|5000|",
                "Memcpy PtoP (Device -> Device)|5000|",
                "Memset (Device)|5000|",
                "triton_poi_fused_0|5000|",
            ],
        )
        self.assertEqual(
            self.rows("run.sqlite", "flops,attribution,stream", "--op", "mm"), ["65536|launch|7"]
        )
        self.assertEqual(
            self.column("SELECT name FROM api_calls"),
            [
                "cudaLaunchKernel",
                "cudaMemcpyAsync",
                "cudaMemcpyPeerAsync",
                "cudaMemsetAsync",
                "cuLaunchKernel",
            ],
        )
        self.assertEqual(
            self.query("SELECT * FROM devices"),
            [(0, "Fake GPU", 9, 0, 100, 15 * 10**8, 80 << 30, 2 * 10**12, 32, 2048, 24, 65536, 200 << 10)],
        )
        self.assertEqual(self.query("SELECT * FROM problems"), [])
        self.assertIn("synthetic", self.report_warnings())

    @needs_wheels
    def test_cupti_12_is_understood(self):
        self.record(EVERY_KIND, env={"FAKE_CUPTI_REAL": f"{WHEELS}/cuda_cupti/lib/libcupti.so.12"})
        self.assert_every_kind()
        self.assertEqual(self.properties()["cupti_version"], "28")

    def test_records_may_grow(self):
        self.record(EVERY_KIND, env={"FAKE_CUPTI_GROWTH": "24"})
        self.assert_every_kind()

    def test_a_tapped_stream_replays_to_the_same_launches(self):
        tap = {"CUDA_INJECTION64_PATH": f"{HELPERS}/libcupti_tap.so", "CUPTI_TAP_OUTPUT": "stream.tsv"}
        self.assertEqual(self.unrecorded(self.script(EVERY_KIND), tap).stderr, "")
        self.record("replay_stream(open('stream.tsv'))")
        self.assert_every_kind()
        self.assertEqual(self.query("SELECT * FROM problems"), [])

    def test_each_thread_has_its_own_ops_across_many_buffers_and_a_wrap_of_ids(self):
        self.record(
            """
            import threading
            def run(n):
                for _ in range(1500):
                    with op(f"my::op{n}"):
                        launch(f"kernel{n}")
            init()
            threads = [threading.Thread(target=run, args=(n,)) for n in range(3)]
            [thread.start() for thread in threads]
            [thread.join() for thread in threads]
            """,
            env={"FAKE_FIRST_CORRELATION": str(2**32 - 2000)},
        )
        expected = [(f"kernel{n}", f"my::op{n}", 1500) for n in range(3)]
        self.assertEqual(self.query("SELECT name, op, count(*) FROM launches GROUP BY 1, 2"), expected)
        self.assertCountEqual(
            self.rows("run.sqlite", "op,launches", by="op"), [f"my::op{n}|1500" for n in range(3)]
        )

    def test_ops_without_gpu_work_are_left_out_unless_a_backward_op_needs_them(self):
        self.record("""
            init()
            launch("first")
            with op("aten::linear"):
                with op("aten::t"):
                    pass
                with op("aten::addmm"):
                    launch("gemm")
            with label('{"kprof":1,"op":"aten::view","sequence":4}'):
                pass
        """)
        self.assertEqual(self.range_names(), ["aten::linear", "aten::addmm", "aten::view"])

    def test_gpu_times_are_put_on_the_hosts_clock(self):
        self.record("shift_clock(-86400); init(); launch('kernel')")
        [lag] = self.column(
            "SELECT l.start_ns - c.start_ns FROM launches l JOIN api_calls c USING (correlation)"
        )
        self.assertLess(abs(lag), 60e9)

    def test_a_process_that_only_allocates_leaves_no_file(self):
        self.record("init(); api('cudaMalloc_v3020'); api('cudaDeviceSynchronize_v3020')")
        self.assertEqual(self.recordings(), [])


@needs_cuda_headers
class Graphs(RecorderTest):
    TRAINING = """
        init()
        with label("step 0"), capturing() as graph:
            with op("aten::mm", [8, 4], [4, 2]):
                launch("gemm")
            with op("aten::mm", [16, 4], [4, 2]):
                memset(64)
                launch("gemm")
        first, second = instantiate(graph), instantiate(graph)
        for step, instance in enumerate([first, second, first], 1):
            with label(f"step {step}"):
                replay(instance)
    """

    def kernels(self):
        return self.rows("run.sqlite", "step,op,flops,attribution", "--kernel", "gemm")

    def test_each_replayed_kernel_has_its_captured_op_and_the_step_of_its_replay(self):
        self.record(self.TRAINING)
        self.assertEqual(self.kernels(), [f"{s}|aten::mm|{f}|graph" for s in (1, 2, 3) for f in (128, 256)])
        self.assertEqual(self.query("SELECT op, count(*) FROM launches GROUP BY op"), [("aten::mm", 9)])
        self.assertEqual(self.query("SELECT * FROM problems"), [], "a captured launch is not a lost one")
        self.assertEqual(len(set(self.rows("run.sqlite", "graph,graph_node"))), 6)

    def test_a_capture_before_the_window_is_still_known(self):
        self.record(self.TRAINING, "--steps", "2")
        self.assertEqual(self.kernels(), ["2|aten::mm|128|graph", "2|aten::mm|256|graph"])


@needs_cuda_headers
class Losses(RecorderTest):
    def test_every_loss_is_counted_in_the_report(self):
        self.record("""
            init()
            launch("timed")
            launch("untimed", start=0, end=0)
            launch(None)
            api("cudaLaunchKernel_v7000", "cuLaunchKernel")
            api("cudaLaunchKernel_v7000", result=9)
            cupti.fake_drop(12)
            cupti.fake_fault(b"out of device memory", False)
        """)
        report = json.loads(self.kprof("report", "run.sqlite", "--by", "launch", "--format", "json").stdout)
        counts = {warning["counter"]: warning["count"] for warning in report["warnings"]}
        expected = {
            "dropped_records": 12,
            "missing_kernels": 1,
            "cupti_error": 1,
            "missing_time": 1,
            "missing_name": 1,
        }
        self.assertEqual({name: counts.get(name) for name in expected}, expected)
        self.assertEqual(len(report["rows"]), 3)

    def test_a_fatal_error_ends_the_recording_and_cupti_is_left_alone(self):
        for options in (["--force"], ["--force", "--steps=0"]):
            run = self.record(
                """
                init()
                cupti.fake_set_lateness(0)
                launch("kept")
                ctypes.CDLL(None).kprof_flush()
                cupti.fake_set_lateness(10**6)
                with label("Optimizer.step#SGD.step"):
                    launch("lost")
                cupti.fake_fault(b"boom", True)
                cupti.fake_fault(b"again", True)
                time.sleep(0.7)
                print("went on")
                """,
                *options,
                warns="CUPTI has failed .boom",
            )
            self.assertEqual(run.stdout, "went on\n")
            self.assertEqual(self.column("SELECT name FROM launches"), ["kept"])
            self.assertEqual(self.properties()["stop_reason"], "cupti_failed")
            self.assertEqual(self.properties()["status"], "incomplete")
            self.assertEqual(self.column("SELECT count FROM problems WHERE name = 'missing_kernels'"), [1])
            self.assertIn("incomplete", self.report_warnings())

    def test_work_that_is_still_running_at_exit_is_forced_out(self):
        self.record("init(); cupti.fake_set_lateness(10**6); launch('slow')")
        self.assertEqual(self.column("SELECT name FROM launches"), ["slow"])

    def test_destroying_a_context_flushes_first(self):
        for function in ("cudaDeviceReset_v3020", "cuDevicePrimaryCtxRelease_v2"):
            code = f"init(); cupti.fake_set_lateness(0); launch('last'); api('{function}'); os._exit(0)"
            self.record(code, "--force")
            self.assertEqual(self.column("SELECT name FROM launches"), ["last"])

    def test_a_flush_that_fails_is_counted(self):
        self.record("init(); launch('kernel')", env={"FAKE_CUPTI_FLUSH_RESULT": "999"})
        [detail] = self.column("SELECT detail FROM problems WHERE name = 'cupti_error'")
        self.assertEqual(detail, "cuptiActivityFlushAll: CUPTI_ERROR_UNKNOWN (999)")

    def test_cupti_11_is_refused(self):
        self.record(EVERY_KIND, env={"FAKE_CUPTI_VERSION": "18"}, warns="from before CUDA 12")
        self.assertEqual((self.range_names(), self.query("SELECT * FROM launches")), (["aten::mm"], []))


@needs_cuda_headers
class OtherProfilers(RecorderTest):
    prelude = RecorderTest.prelude + "rival = ctypes.CDLL(str(HELPERS / 'librival_profiler.so'))\n"

    def test_an_earlier_subscriber_keeps_cupti(self):
        run = self.record(
            """
            rival.rival_subscribe()
            init()
            print(cupti.fake_is_tracing())
            with op("aten::mm"):
                launch("kernel")
            """,
            warns="another profiler or debugger already uses CUPTI",
        )
        self.assertEqual(run.stdout, "False\n")
        self.assertIn("GPU work was not recorded", self.report_warnings())

    def test_a_takeover_ends_the_recording_and_the_other_profiler_works(self):
        run = self.record(
            """
            init()
            launch("ours")
            print(rival.rival_start(), rival.rival_subscribe())
            launch("theirs")
            print(rival.rival_kernels())
            """,
            warns="has taken over CUPTI",
        )
        self.assertEqual(run.stdout, "0 0\n1\n")
        self.assertEqual(self.column("SELECT name FROM launches"), ["ours"])
        self.assertEqual(self.properties()["status"], "incomplete")
        self.assertIn("another profiler took over", self.report_warnings())

    def test_a_profiler_that_took_the_buffers_first_keeps_them(self):
        code = "rival.rival_start(); init(); launch('theirs'); print(rival.rival_kernels())"
        self.assertEqual(self.record(code, warns="already uses CUPTI").stdout, "1\n")


@needs_cuda_headers
@needs_no_driver
class RealCuptiWithoutDriver(RecorderTest):
    prelude = """
import ctypes, os, sys
def inject():
    ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"]).InitializeInjection()
    print(*{line.split()[-1] for line in open("/proc/self/maps") if "libcupti" in line})
    sys.exit(7)
"""

    def test_it_warns_once_and_the_program_goes_on(self):
        run = self.record("inject()", status=7, env={"KPROF_CUPTI": CUPTI}, warns="driver, which is missing")
        self.assertEqual(len(run.stdout.split()), 1)

    @needs_wheels
    def test_the_copy_in_the_process_is_the_only_one(self):
        older = f"{WHEELS}/cuda_cupti/lib/libcupti.so.12"
        run = self.record(
            f"ctypes.CDLL({older!r}); inject()", status=7, env={"KPROF_CUPTI": CUPTI}, warns="driver"
        )
        self.assertRegex(run.stdout, r"^\S+/libcupti.so.12\n$")

    def test_a_wrong_path_is_named(self):
        self.record("inject()", status=7, env={"KPROF_CUPTI": "/no/libcupti.so"}, warns="/no/libcupti.so")


if __name__ == "__main__":
    unittest.main()
