"""The path from CUPTI to the report, against the fake in fake/. None of this runs on a GPU."""

import json
import signal
import unittest

from recording import HELPERS, WHEELS, RecorderTest, needs_cuda_headers, needs_wheels, wait_until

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

    def test_a_gpu_that_was_set_up_before_the_recorder_and_is_not_listed_has_peaks(self):
        self.record("""
            cupti.fake_device(0, 8)
            cupti.fake_inject()
            with op("aten::mm", [4096, 4096], [4096, 4096]):
                launch("gemm_hmma", duration=1_000_000)
        """)
        self.assertEqual(
            self.query("SELECT clock_hz, memory_bytes_per_s FROM devices"), [(15 * 10**8, 2 * 10**12)]
        )
        [efficiency] = self.rows("run.sqlite", "efficiency")
        self.assertAlmostEqual(float(efficiency), 2 * 4096**3 / 1e-3 / (100 * 1.5e9 * 2048), places=3)

    def test_the_drivers_own_launches_and_its_ways_to_allocate_get_calls(self):
        self.record("""
            init()
            with op("aten::mm"):
                launch("first")
                internal = work(next(correlations))
                cupti.fake_internal_launch(internal), cupti.fake_kernel(internal, b"of the driver")
                for function in ("cuMemHostAlloc", "cuMemCreate", "cuMemMap"):
                    api(function)
        """)
        self.assertEqual(
            self.column("SELECT name FROM api_calls"),
            ["cudaLaunchKernel", "internal launch", "cuMemHostAlloc", "cuMemCreate", "cuMemMap"],
        )
        self.assertEqual(self.rows("run.sqlite", "kernel,op"), ["first|aten::mm", "of the driver|aten::mm"])

    def test_a_process_that_only_allocates_leaves_no_file(self):
        self.record("init(); api('cudaMalloc_v3020'); api('cudaDeviceSynchronize_v3020')")
        self.assertEqual(self.recordings(), [])


@needs_cuda_headers
class Losses(RecorderTest):
    def test_every_loss_is_counted_in_the_report(self):
        self.record(
            """
            init()
            launch("timed")
            launch("untimed", start=0, end=0)
            launch(None)
            api("cudaLaunchKernel_v7000", "cuLaunchKernel")
            api("cudaLaunchKernel_v7000", result=9)
            cupti.fake_drop(12)
            cupti.fake_fault(b"out of device memory", False)
        """,
            warns="without times",
        )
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

    def test_no_recording_that_lacks_something_is_complete(self):
        losses = {
            "cupti.fake_drop(1)": "dropped_records",
            "cupti.fake_fault(b'no memory', False)": "cupti_error",
            "api('cuLaunchKernel'); cupti.fake_kernel(work(next(correlations)), b'stray')": "missing_kernels",
        }
        for loss, problem in losses.items():
            self.record(f"init(); launch('kernel'); {loss}", "--force")
            self.assert_lacks(problem, 1)
            self.assertNotIn("killed", self.report_warnings())

    def test_the_first_record_without_times_is_told_at_once(self):
        process = self.start("init(); launch('a', start=0, end=0); launch('b', start=0, end=0); input()")
        wait_until(lambda: self.so_far("SELECT count FROM problems WHERE count = 2"))
        process.kill()
        self.assertEqual(self.finish(process, -signal.SIGKILL).stderr.count("without times"), 1)
        self.assert_lacks("untimed_launches", 2)

    def test_buffers_that_come_after_the_last_flush_are_awaited(self):
        code = "init(); cupti.fake_set_lateness(10**6); launch('kernel'); memset(8)"
        self.record(code, env={"FAKE_CUPTI_DELAY_MS": "50"})
        self.assertEqual(self.column("SELECT count(*) FROM launches"), [2])
        self.assert_complete()
        self.record(code.replace("launch('kernel');", ""), "--force", env={"FAKE_CUPTI_DELAY_MS": "60000"})
        self.assert_lacks("cupti_error", 1)

    def test_a_copy_is_awaited_like_a_kernel(self):
        self.record("init(); copy_to_device(8, duration=400_000_000)")
        self.assertEqual(self.column("SELECT duration_ns FROM launches"), [400_000_000])
        self.assert_complete()

    def test_a_cupti_that_never_answers_does_not_hold_up_the_exit(self):
        run = self.record(
            "init(); launch('kernel'); cupti.fake_get_stuck(); sys.exit(3)", status=3, warns="does not answer"
        )
        self.assertEqual(self.properties()["stop_reason"], "cupti_failed", run.stderr)

    def test_a_kill_of_a_busy_gpu_loses_under_two_seconds_of_it(self):
        """The host stays a few kernels ahead, so the latest buffer always has an incomplete record."""
        code = """
            init()
            cupti.fake_set_lateness(0)
            start = gpu_time()
            for n in range(4 * 10**9 // {0}):
                launch("kernel", duration={0})
                sleep_until(start + (n - 3) * {0})
            print(gpu_time(), flush=True)
            os.kill(os.getpid(), signal.SIGKILL)
        """
        for duration in (3_000_000, 100_000_000):
            killed_at = int(self.record(code.format(duration), "--force", status=-signal.SIGKILL).stdout)
            [last] = self.column("SELECT coalesce(max(start_ns + duration_ns), 0) FROM launches")
            self.assertLess(killed_at - last, 2e9)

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

    def test_work_that_is_still_running_at_exit_is_forced_out_without_times(self):
        self.record("init(); launch('done'); launch('slow', duration=10**12)")
        self.assertCountEqual(
            self.query("SELECT name, duration_ns FROM launches"), [("done", 5000), ("slow", None)]
        )
        self.assert_lacks("untimed_launches", 1)

    def test_destroying_a_context_flushes_first(self):
        for function in ("cudaDeviceReset_v3020", "cuDevicePrimaryCtxRelease_v2"):
            code = f"cupti.fake_set_lateness(0); init(); launch('last'); sync_device(); api('{function}')"
            self.record(f"{code}; ctypes.CDLL(None)._exit(0)", "--force")
            self.assertEqual(self.column("SELECT name FROM launches"), ["last"])

    def test_a_flush_that_fails_is_counted(self):
        self.record("init(); launch('kernel')", env={"FAKE_CUPTI_FLUSH_RESULT": "999"})
        [detail] = self.column("SELECT detail FROM problems WHERE name = 'cupti_error'")
        self.assertEqual(detail, "cuptiActivityFlushAll: CUPTI_ERROR_UNKNOWN (999)")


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

    def test_our_records_are_collected_before_another_profiler_changes_the_clock(self):
        self.record(
            "init(); launch('ours'); rival.rival_set_clock(); rival.rival_start()", warns="has taken over"
        )
        self.assertEqual(self.column("SELECT duration_ns FROM launches"), [5000])

    def test_a_profiler_that_took_the_buffers_first_keeps_them(self):
        code = "rival.rival_start(); init(); launch('theirs'); print(rival.rival_kernels())"
        self.assertEqual(self.record(code, warns="already uses CUPTI").stdout, "1\n")


if __name__ == "__main__":
    unittest.main()
