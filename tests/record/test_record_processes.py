"""The recorder never harms the run, and each process that works gets one file."""

import os
import re
import resource
import shutil
import signal
import subprocess
import textwrap
import unittest
from pathlib import Path

from recording import (
    FLOOD,
    HELPERS,
    KPROF,
    LIBRARY,
    RecorderTest,
    needs_cuda_headers,
    wait_until,
    warnings_of,
)

WORK = "with op('aten::mm'): pass\n"


class Library(RecorderTest):
    def test_it_exports_only_its_entry_points(self):
        symbols = subprocess.check_output(["nm", "-D", "--defined-only", "-j", LIBRARY], text=True).split()
        self.assertIn("InitializeInjection", symbols)
        foreign = {name for name in symbols if not name.startswith("kprof_")}
        injection = {f"InitializeInjection{kind}" for kind in ("", "Nvtx2", "NvtxExtension")}
        takeover = {"cuptiActivityRegisterCallbacks", "cuptiActivityRegisterTimestampCallback"}
        self.assertLessEqual(foreign, injection | takeover)

    def test_it_needs_only_the_c_library(self):
        needed = re.findall(r"NEEDED\s+(\S+)", subprocess.check_output(["objdump", "-p", LIBRARY], text=True))
        self.assertIn("libc.so.6", needed)
        self.assertEqual(
            [name for name in needed if not re.match(r"(lib(c|m|dl|pthread)\.|ld-linux)", name)], []
        )

    def test_a_program_that_does_no_work_gets_no_file_thread_or_word(self):
        run = self.record(["bash", "-c", "ls /proc/$$/task | wc -l; exit 3"], status=3)
        self.assertEqual((run.stdout, run.stderr, self.recordings()), ("1\n", "", []))

    def test_python_keeps_its_path_and_its_own_sitecustomize(self):
        self.write("site/sitecustomize.py", "mine = True")
        command = [self.python, "-c", "import sys, sitecustomize; print(sitecustomize.mine, sys.path)"]
        env = {"PYTHONPATH": "site"}
        self.assertEqual(self.record(command, env=env).stdout, self.unrecorded(command, env).stdout)

    def test_os_exit_can_be_pickled_and_imports_nothing_in_a_child(self):
        code = """
import os, pickle, sys
if os.fork() == 0:
    sys.meta_path.insert(0, type("Finder", (), {"find_spec": lambda *_: os.write(1, b"an import")})())
    pickle.loads(pickle.dumps(os._exit))(3)
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""
        self.assertEqual(self.record([self.python, "-c", code]).stdout, "3\n")

    def test_it_stands_down_for_another_tool(self):
        command = ["bash", "-c", "bash -c 'echo $NVTX_INJECTION64_PATH $CUDA_INJECTION64_PATH'; true"]
        run = self.record(
            command, env={"NVTX_INJECTION64_PATH": "/other.so"}, warns="another profiler.*/other.so"
        )
        self.assertEqual(run.stdout, "/other.so\n")

    def test_a_wrong_setting_is_told_once(self):
        self.record(
            ["bash", "-c", "/bin/true; /bin/true"], env={"KPROF_STEPS": "x"}, warns="KPROF_STEPS=x: expected"
        )


@needs_cuda_headers
class Processes(RecorderTest):
    def test_relative_paths_survive_bash_and_a_change_of_folder(self):
        python, script = self.script(WORK)
        env = {"LD_PRELOAD": os.path.relpath(LIBRARY, self.folder)}
        self.record(["bash", "-c", f"mkdir -p a/b; cd a/b; {python} ../../{script}; true"], env=env)
        self.assertEqual(self.range_names(), ["aten::mm"])

    def test_the_program_sees_no_child_and_no_descriptor_of_ours(self):
        run = self.record("""
            signal.signal(signal.SIGCHLD, lambda *_: print("SIGCHLD"))
            reader, writer = os.pipe2(0)
            before = os.listdir("/proc/self/fd")
            with op("aten::mm"):
                print(os.listdir("/proc/self/fd") == before)
            os.close(writer)
            print(os.read(reader, 1))
            try:
                os.wait()
            except ChildProcessError:
                print("no children")
        """)
        self.assertEqual(run.stdout, "True\nb''\nno children\n")

    def test_exit_in_a_signal_handler_that_interrupts_the_recorder_does_not_hang(self):
        """While its file is locked the writer cannot start, so the signal finds the recorder waiting."""
        code = """
            import fcntl
            libc = ctypes.CDLL(None)
            libc["__cxa_atexit"](cupti.fake_push, b"in the program's own exit handler", None)
            libc.signal(signal.SIGALRM, libc.exit)
            file = open("run.sqlite", "w")
            fcntl.flock(file, fcntl.LOCK_EX)
            signal.setitimer(signal.ITIMER_REAL, 1)
            with label("interrupted"):
                pass
        """
        for start in ("pass", "init()"):
            process = self.start(start + textwrap.dedent(code))
            process.wait(timeout=30)
            self.finish(process, signal.SIGALRM)
            self.assertEqual(self.properties()["status"], "incomplete")

    def test_a_forked_helper_leaves_the_recording_alone(self):
        self.record("""
            init()
            with op("my::parent"):
                launch("before")
                if os.fork() == 0:
                    with op("my::child"):
                        sys.exit()
                os.wait()
                launch("after")
        """)
        self.assertEqual(self.recordings(), ["run.sqlite"])
        self.assertEqual(self.rows("run.sqlite", "kernel,op"), ["before|my::parent", "after|my::parent"])

    def test_a_forked_child_that_starts_cuda_gets_its_own_file(self):
        self.record(WORK + "if os.fork() == 0:\n init(); launch('child'); sys.exit()\nos.wait()")
        [other] = set(self.recordings()) - {"run.sqlite"}
        self.assertRegex(other, rf"^run\..*-{self.properties(other)['pid']}\.sqlite$")
        self.assertEqual(self.column("SELECT name FROM launches", other), ["child"])

    def test_forked_workers_that_end_in_os_exit_leave_whole_files(self):
        self.record(
            WORK
            + textwrap.dedent("""
            import multiprocessing
            def work(name):
                init()
                launch(name, duration=100_000_000)
            workers = [multiprocessing.get_context("fork").Process(target=work, args=[name]) for name in "ab"]
            [worker.start() for worker in workers], [worker.join() for worker in workers]
            assert [worker.exitcode for worker in workers] == [0, 0]
        """)
        )
        files = set(self.recordings()) - {"run.sqlite"}
        self.assertCountEqual(
            [self.column("SELECT name FROM launches", file) for file in files], [["a"], ["b"]]
        )
        for file in files:
            self.assert_complete(file)

    def test_a_fork_amid_another_threads_first_use_of_nvtx_does_not_hang_the_child(self):
        for _ in range(5):
            self.record([f"{HELPERS}/fork_at_first_use"], "--force")

    def test_a_forked_child_that_outgrows_what_is_held_for_it_is_incomplete(self):
        child = textwrap.indent(FLOOD + "with label('Optimizer.step#SGD.step'): pass\nsys.exit()\n", " ")
        self.record(f"{WORK}if os.fork() == 0:\n{child}os.wait()")
        [file] = set(self.recordings()) - {"run.sqlite"}
        [dropped] = self.column("SELECT count FROM problems WHERE name = 'dropped_records'", file)
        self.assertEqual(
            (dropped + len(self.range_names(file)), self.properties(file)["status"]), (3001, "incomplete")
        )

    def test_processes_that_start_together_get_a_file_each_even_with_force(self):
        self.write("run.sqlite", "an earlier run")
        python, script = self.script("with label(sys.argv[1]): pass")
        self.record(["bash", "-c", f"for n in 1 2 3 4; do {python} {script} $n & done; wait"], "--force")
        self.assertIn("run.sqlite", self.recordings())
        self.assertCountEqual([self.range_names(file) for file in self.recordings()], [[n] for n in "1234"])

    def test_a_rank_is_named_after_its_launcher_and_no_other_variable_is_stored(self):
        job = {
            "SLURM_PROCID": "3",
            "SLURM_STEP_NUM_TASKS": "8",
            "CUDA_VISIBLE_DEVICES": "5",
            "TOKEN": "hunter2",
        }
        self.record(WORK, env=job)
        self.assertEqual(self.rows("run.rank3.sqlite", "rank"), ["3"])
        self.assertEqual(self.properties("run.rank3.sqlite")["visible_devices"], "5")
        self.assertNotIn(b"hunter2", (self.folder / "run.rank3.sqlite").read_bytes())

    def test_however_the_program_ends_its_status_is_kept_and_no_range_is_lost(self):
        endings = {
            "sys.exit(4)": (4, "complete"),
            "raise ValueError": (1, "complete"),
            "os._exit(5)": (5, "complete"),
            "ctypes.CDLL(None)._exit(6)": (6, "incomplete"),
            "os.execv('/bin/true', ['true'])": (0, "incomplete"),
            "os.killpg(0, signal.SIGTERM)": (-signal.SIGTERM, "incomplete"),
            "os.killpg(0, signal.SIGINT); time.sleep(60)": (-signal.SIGINT, "incomplete"),
            "os.killpg(0, signal.SIGKILL)": (-signal.SIGKILL, "incomplete"),
        }
        for ending, (status, outcome) in endings.items():
            with self.subTest(ending):
                code = f"cupti.fake_push(b'open')\n{WORK}{ending}"
                self.record(code, "--force", status=status, start_new_session=True)
                self.assertEqual(self.range_names(), ["open", "aten::mm"])
                self.assertEqual(self.properties()["status"], outcome)
                self.assertEqual("is incomplete" in self.report_warnings(), outcome == "incomplete")

    def test_kernels_are_saved_without_any_help_from_the_exit(self):
        process = self.start("init(); launch('kernel'); input()")
        wait_until(lambda: self.so_far("SELECT name FROM launches"))
        process.kill()
        self.finish(process, -signal.SIGKILL)
        self.assertEqual(self.rows("run.sqlite", "kernel"), ["kernel"])


@needs_cuda_headers
class Faults(RecorderTest):
    def test_an_unwritable_path_gives_one_warning(self):
        (self.folder / "folder").mkdir()
        for path, cause in [("no/run.sqlite", "No such file or directory"), ("folder", "not a regular file")]:
            run = self.record(
                WORK + "print('went on')", env={"KPROF_OUTPUT": path}, warns=f"{path}: .*{cause}"
            )
            self.assertEqual(run.stdout, "went on\n")

    def test_an_unwritable_path_is_not_blamed_on_the_command(self):
        for launcher in ([], ["bash", "-c", '"$@"; true', "-"]):
            run = self.unrecorded([KPROF, "record", "-o", "no/run.sqlite", *launcher, *self.script(WORK)])
            self.assertRegex(run.stderr, r"^kprof: warning: .*no/run.sqlite: No such file.*\n$")

    def test_a_file_that_cannot_grow_gives_one_warning_and_keeps_what_it_has(self):
        process = self.start(
            WORK + "input()\n" + FLOOD + "print('went on')",
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20)),
        )
        wait_until(lambda: self.so_far("SELECT name FROM ranges"))
        process.stdin.write("\n")
        run = self.finish(process)
        self.assertEqual((run.stdout, len(warnings_of(run))), ("went on\n", 1), run.stderr)
        self.assertRegex(run.stderr, "cannot write .*run.sqlite: File too large")
        self.assertEqual(self.rows("run.sqlite", "op"), ["aten::mm"])

    def test_a_missing_writer_gives_one_warning(self):
        alone = shutil.copy(LIBRARY, self.folder)
        self.record(WORK + WORK, env={"LD_PRELOAD": alone}, warns="cannot run .*kprof-writer")

    def channel_of(self, process):
        """The kernel's account of the shared memory that `process` made."""
        heading, *rows = map(str.split, Path("/proc/sysvipc/shm").read_text().splitlines())
        segments = [dict(zip(heading, map(int, row), strict=True)) for row in rows]
        return next(segment for segment in segments if segment["cpid"] == process.pid)

    def writer_of(self, process):
        wait_until(lambda: self.so_far("SELECT name FROM ranges"))
        return self.channel_of(process)["lpid"]

    def test_a_stuck_writer_costs_records_that_are_counted(self):
        process = self.start(WORK + "input()\n" + FLOOD + "print('went on', flush=True)\ninput()")
        writer = self.writer_of(process)
        os.kill(writer, signal.SIGSTOP)
        try:
            print(file=process.stdin, flush=True)
            self.assertEqual(process.stdout.readline(), "went on\n")
        finally:
            os.kill(writer, signal.SIGCONT)
        process.stdin.write("\n")
        self.finish(process)
        [dropped] = self.column("SELECT count FROM problems WHERE name = 'dropped_records'")
        self.assertEqual(dropped + len(self.range_names()), 3001)
        self.assertEqual(self.column("SELECT count(*) FROM ranges WHERE parent_id IS NOT NULL"), [0])
        self.assertIn(f"{dropped} records dropped", self.report_warnings())
        self.assertEqual(self.properties()["status"], "incomplete")

    def test_a_killed_writer_gives_one_warning(self):
        for work in (WORK, FLOOD):
            process = self.start(WORK + "input()\n" + work, "--force")
            os.kill(self.writer_of(process), signal.SIGKILL)
            wait_until(lambda process=process: self.channel_of(process)["nattch"] == 1)
            process.stdin.write("\n")
            self.assertRegex(self.finish(process).stderr, r"^kprof: warning: the writer process is gone.*\n$")
            self.assertIn("incomplete", self.report_warnings())
            (self.folder / "run.sqlite").unlink()


if __name__ == "__main__":
    unittest.main()
