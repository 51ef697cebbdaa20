"""Recording a part of a run."""

import signal
import unittest

from recording import RecorderTest, needs_cuda_headers, wait_until


@needs_cuda_headers
class Windows(RecorderTest):
    prelude = (
        RecorderTest.prelude
        + """
def step(name):
    with op("aten::mm"):
        launch(str(name))
    with label("Optimizer.step#SGD.step"):
        pass
init()
"""
    )

    def kernels(self):
        return self.column("SELECT name FROM launches ORDER BY start_ns")

    def test_steps_are_recorded_whole_and_the_file_is_complete_before_the_run_ends(self):
        process = self.start(
            """
            assert not cupti.fake_is_tracing()
            with label("epoch"):
                for n in range(6):
                    step(n)
                wait_until(lambda: not cupti.fake_is_tracing())
                print("untraced", flush=True)
                input()
            """,
            "--steps=2-3",
        )
        self.assertEqual(process.stdout.readline(), "untraced\n")
        wait_until(lambda: self.so_far("SELECT value FROM properties WHERE value = 'complete'"))
        process.kill()
        self.finish(process, -signal.SIGKILL)
        self.assertEqual(self.rows("run.sqlite", "kernel,step,range"), ["2|2|epoch", "3|3|epoch"])
        self.assertEqual(self.column("SELECT step FROM steps"), [2, 3])
        self.assertEqual(self.properties()["stop_reason"], "window")

    def test_a_short_window_late_in_the_run_waits_for_its_kernels(self):
        run = self.record(
            """
            time.sleep(10.7)  # longer than a closed window waits
            cupti.fake_set_lateness(20)
            for n in range(3):
                step(n)
            time.sleep(1.5)
            print(cupti.fake_is_tracing())
            """,
            "--steps=1",
        )
        self.assertEqual((run.stdout, self.kernels()), ("True\n", ["1"]))

    def test_a_window_that_never_opens_is_told(self):
        self.record("step(0); step(1)", "--steps=50-60", warns="never opened .the run reached step 2")
        self.assertEqual(self.recordings(), [])

    def test_a_capture_does_not_pass_for_an_open_window(self):
        self.record("with capturing(): launch('captured')", "--steps=50", warns="never opened")
        self.assertEqual(self.recordings(), [])

    def test_a_delay_leaves_out_the_start(self):
        self.record("step('early')", "--delay=1h", warns="never opened")
        self.record("time.sleep(0.3); step('late')", "--delay=300ms")
        self.assertEqual(self.kernels(), ["late"])

    def test_a_duration_leaves_out_the_end(self):
        self.record("launch('inside'); time.sleep(0.3); step('after')", "--duration=300ms")
        self.assertEqual(self.kernels(), ["inside"])

    def test_each_signal_starts_or_pauses(self):
        self.record(
            """
            with label("epoch"):
                for n in range(5):
                    if n == 2:
                        launch("still traced")
                        wait_until(lambda: not cupti.fake_is_tracing())
                    launch(str(n))
                    signal.raise_signal(signal.SIGUSR2)
            """,
            "--signal=USR2",
        )
        self.assertEqual(self.rows("run.sqlite", "kernel,range"), ["1|epoch", "3|epoch"])

    PROFILER_API = """
        step("before")
        api("cudaProfilerStart_v4000", "cuProfilerStart")
        step("between")
        api("cudaProfilerStop_v4000", "cuProfilerStop")
        step("after")
    """

    def test_cuda_profiler_start_and_stop_count_only_when_asked_for(self):
        self.record(self.PROFILER_API, "--cuda-profiler-api")
        self.assertEqual(self.kernels(), ["between"])
        self.record(self.PROFILER_API, "--force")
        self.assertEqual(self.kernels(), ["before", "between", "after"])

    def test_the_size_cap_stops_recording_and_not_the_program(self):
        run = self.record(
            """
            while cupti.fake_is_tracing():
                step("kernel")
            print("went on")
            """,
            "--max-size=400K",
            warns="size cap",
        )
        self.assertEqual(run.stdout, "went on\n")
        self.assertTrue(300 << 10 < (self.folder / "run.sqlite").stat().st_size <= 400 << 10)
        self.assertIn("size cap", self.report_warnings())
        self.assertEqual(self.properties()["status"], "incomplete")


if __name__ == "__main__":
    unittest.main()
