"""Many threads at once. scripts/stress-recorder names a build under ThreadSanitizer in $THREADS_BUILD."""

import os
import shutil
import signal
import subprocess
import unittest
from contextlib import suppress
from pathlib import Path

from recording import HELPERS, LIBRARY, RecorderTest, needs_cuda_headers, wait_until

SANITIZED = os.environ.get("THREADS_BUILD")
THREADS = 32
PATIENCE_SECONDS = 100


@needs_cuda_headers
class Threads(RecorderTest):
    def launch(self, *arguments, **env):
        library = f"{SANITIZED}/libkprof.so" if SANITIZED else str(LIBRARY)
        command = [f"{SANITIZED or HELPERS}/busy_threads", str(THREADS), *map(str, arguments)]
        return self.start(command, env={"LD_PRELOAD": library, **env})

    def stacks(self):
        """Of every thread of the program, its children and its writer, which are then killed."""
        dumps = []
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if (process / "cwd").resolve() == self.folder.resolve():
                    gdb = ["gdb", "-p", process.name, "-batch", "-ex", "thread apply all backtrace"]
                    dumps.append(
                        subprocess.run(gdb, capture_output=True, text=True).stdout
                        if shutil.which("gdb")
                        else "install gdb to see the stacks"
                    )
                    os.kill(int(process.name), signal.SIGKILL)
        return "\n".join(dumps)

    def assert_sound(self, process):
        try:
            run = self.finish(process, timeout=PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            self.fail(f"it hangs:\n{self.stacks()}")
        self.assertEqual(run.stdout, "went on\n")
        self.assertRegex(run.stderr, r"\Akprof: recorded [1-9].*\n\Z")
        self.assertEqual(self.column("PRAGMA integrity_check"), ["ok"])
        self.assertEqual(
            (self.properties()["status"], self.query("SELECT * FROM problems")), ("complete", [])
        )

    def test_each_kernel_has_the_op_of_its_own_thread(self):
        self.assert_sound(self.launch(300, 3000))
        self.assertEqual(
            self.query("""
                SELECT count(*), count(DISTINCT r.arguments)
                FROM launches JOIN api_calls AS c USING (correlation)
                JOIN ranges AS r ON r.range_id = c.op_id AND r.thread = c.thread GROUP BY c.thread"""),
            [(300, 300)] * THREADS,
        )

    def test_graphs_forks_and_an_exit_among_busy_threads_in_each_kind_of_window(self):
        for window in (
            {},
            {"KPROF_STEPS": "1-3"},
            {"KPROF_DURATION": "800ms"},
            {"KPROF_CUDA_PROFILER_API": "1"},
        ):
            with self.subTest(window):
                self.assert_sound(self.launch(60, 20000, "wild", KPROF_FORCE="1", **window))

    def test_signals_open_and_close_the_window(self):
        process = self.launch(100, 20000, "wild", KPROF_SIGNAL="USR2")
        wait_until((self.folder / "progress").exists)
        for _ in range(200):
            process.send_signal(signal.SIGUSR2)
            with suppress(subprocess.TimeoutExpired):
                process.wait(timeout=0.6)
        self.assert_sound(process)


if __name__ == "__main__":
    unittest.main()
