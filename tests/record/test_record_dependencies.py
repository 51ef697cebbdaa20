"""What waits for what, against the stand-in in fake/."""

import unittest

from recording import RecorderTest, needs_cuda_headers

DEPENDENCIES = """
    SELECT d.kind, d.stream, d.event, d.record_stream,
           (SELECT name FROM launches WHERE stream = d.record_stream AND correlation < d.record_correlation
            ORDER BY correlation DESC)
    FROM dependencies AS d JOIN api_calls USING (correlation) ORDER BY correlation"""


@needs_cuda_headers
class Dependencies(RecorderTest):
    def test_each_wait_names_the_latest_record_of_its_event(self):
        self.record("""
            init()
            launch("a"), launch("b", stream=9)
            record_event(1000), record_event(2000, 9)
            wait_for_event(9, 1000)
            launch("c", stream=9)
            record_event(1000, 9)
            wait_for_event(0, 1000), wait_for_event(0, 2000)
            sync_event(1000), sync_event(3000), sync_stream(9), sync_device()
            api("cudaStreamSynchronize_ptsz_v7000")
            api("cudaEventRecord_v3020", parameters=[1000, 9], result=400)
        """)
        self.assertEqual(
            self.query(DEPENDENCIES),
            [
                ("event_record", 7, 1, None, None),
                ("event_record", 9, 2, None, None),
                ("stream_wait", 9, 1, 7, "a"),
                ("event_record", 9, 1, None, None),
                ("stream_wait", 7, 1, 9, "c"),
                ("stream_wait", 7, 2, 9, "b"),
                ("event_sync", None, 1, 9, "c"),
                ("event_sync", None, 3, None, None),
                ("stream_sync", 9, None, None, None),
                ("device_sync", None, None, None, None),
                ("stream_sync", 8, None, None, None),
            ],
        )
        self.assertEqual(self.query("SELECT DISTINCT device, is_captured FROM dependencies"), [(0, 0)])
        self.assertEqual(len(self.rows("run.sqlite", "kernel")), 3)
        self.assert_complete()

    def test_a_record_between_two_windows_leaves_the_wait_without_one(self):
        code = """
            init()
            for n in range(3):
                signal.raise_signal(signal.SIGUSR2)
                launch(str(n))
                record_event(1000) if n < 2 else sync_event(1000)
        """
        self.record(code, "--signal=USR2")
        self.assertEqual(
            self.query(DEPENDENCIES),
            [("event_record", 7, 1, None, None), ("event_sync", None, 1, None, None)],
        )

    def test_a_launch_that_a_full_queue_held_up_has_that_time(self):
        code = """
            init()
            for step in range(3):
                with label(f"step {step}"), call("cuLaunchKernel") as correlation:
                    lengths = {FUNCTION_LOADING: 20, COMMAND_BUFFER_FULL: 300, BUFFER_FLUSH: 1}
                    for kind, length in lengths.items():
                        start = gpu_time()
                        overhead(kind, correlation, start, start + length)
                    cupti.fake_kernel(work(correlation), str(step).encode())
        """
        self.record(code, "--steps=1")
        held_up = (
            "SELECT name, o.kind, o.duration_ns FROM overheads AS o LEFT JOIN launches USING (correlation)"
        )
        self.assertCountEqual(self.query(held_up), [("1", "function_loading", 20), ("1", "queue_full", 300)])


if __name__ == "__main__":
    unittest.main()
