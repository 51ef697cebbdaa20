"""--memory, with real PyTorch on the CPU, where the sizes are known."""

import unittest

from recording import TORCH, TorchTest, needs_cuda_headers, needs_torch

ALLOCATIONS = """SELECT name, bytes, allocated_bytes, device FROM allocations
                 LEFT JOIN ranges ON ranges.range_id = op_id"""


@needs_torch
class Memory(TorchTest):
    def test_every_threads_allocations_and_frees_have_their_ops_and_totals(self):
        code = """
            import threading
            kept, freed = torch.empty(100), torch.empty(10)
            del freed
            thread = threading.Thread(target=torch.empty, args=[1])
            thread.start(), thread.join()
            os._exit(0)
        """
        self.record(code, "--memory")
        sizes = [
            ("aten::empty", 400, 400),
            ("aten::empty", 40, 440),
            (None, -40, 400),
            ("aten::empty", 4, 404),
            (None, -4, 400),
        ]
        self.assertEqual(self.query(ALLOCATIONS), [(*row, None) for row in sizes])
        addresses = self.column("SELECT address FROM allocations")
        self.assertEqual((addresses[1], addresses[3]), (addresses[2], addresses[4]))
        self.assert_complete()

        self.record(code, "--force")
        self.assertEqual(self.query(ALLOCATIONS), [])

    def test_a_window_knows_what_was_allocated_before_it(self):
        code = """
            early, other = torch.empty(100), torch.empty(1)
            with torch.profiler.record_function("step 4"):
                del early
            with torch.profiler.record_function("step 5"):
                del other
        """
        self.record(code, "--memory", "--steps=4")
        self.assertEqual(self.query(ALLOCATIONS), [(None, -400, 4, None)])

    def test_torch_profiler_still_gets_its_own(self):
        code = """
            with torch.profiler.profile(profile_memory=True) as profiler:
                kept = torch.empty(100)
            print(profiler.events()[0].cpu_memory_usage)
        """
        self.assertEqual(self.record(code, "--memory").stdout, "400\n")

    def test_a_forked_child_that_trains_has_its_allocations(self):
        code = """
            weight = torch.ones(25, requires_grad=True)
            if os.fork() == 0:
                weight.sum().backward()
                os._exit(0)
            os.wait()
        """
        self.record(code, "--memory")
        [child] = set(self.recordings()) - {"run.sqlite"}
        self.assertIn(100, self.column("SELECT bytes FROM allocations", child))
        self.assert_complete(child)

    def test_allocators_that_cannot_be_watched_are_told_of(self):
        """As in a program that is linked to libtorch, PyTorch's own functions come first."""
        command = ["sh", "-c", f'LD_PRELOAD="$LD_PRELOAD:{TORCH}/lib/libc10.so" exec "$@"', "-"]
        self.record([*command, *self.script("torch.ones(2)")], "--memory", warns="could not be watched")
        self.assert_lacks("memory_not_traced", 1)
        self.assertIn("allocations were asked for", self.report_warnings())

    @needs_cuda_headers
    def test_a_gpus_peak_reaches_the_report(self):
        """The test makes the call that PyTorch's CUDA allocator makes."""
        code = """
            from fake_cuda import *
            report, gpu = ctypes.CDLL(None)._ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE, 1
            init()
            for step in range(2):
                with label(f"step {step}"):
                    launch("kernel")
                    report(*map(c_int64, [4096, 1000 + step, 1500 + step, 2048]), gpu)
                    report(*map(c_int64, [4096, -1000 - step, 500, 2048]), gpu)
        """
        self.record(code, "--memory")
        self.assertEqual(self.column("SELECT DISTINCT device FROM allocations"), [0])
        self.assertEqual(
            self.rows("run.sqlite", "peak_allocated_bytes,peak_reserved_bytes", by="step"),
            ["1500|2048", "1501|2048"],
        )


if __name__ == "__main__":
    unittest.main()
