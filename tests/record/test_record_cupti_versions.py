"""Which CUPTI the recorder takes, and what it does with each release."""

import shutil
import unittest

from recording import (
    CUPTI,
    OTHER_WHEELS,
    WHEELS,
    RecorderTest,
    needs_cuda_headers,
    needs_no_driver,
    needs_wheels,
)
from test_record_gpu import EVERY_KIND

CUPTI_12_1 = f"{OTHER_WHEELS}/cuda_cupti/lib/libcupti.so.12"
CUPTI_13_5 = f"{OTHER_WHEELS}/cu13/lib/libcupti.so.13"


@needs_cuda_headers
class StandIn(RecorderTest):
    def test_cupti_11_is_refused(self):
        self.record(EVERY_KIND, env={"FAKE_CUPTI_VERSION": "18"}, warns="from before CUDA 12")
        self.assertEqual((self.range_names(), self.query("SELECT * FROM launches")), (["aten::mm"], []))

    @needs_wheels
    def test_cupti_12_1_gives_its_records_although_it_answers_as_11_8(self):
        self.record(EVERY_KIND, env={"FAKE_CUPTI_NAME": "libcupti.so.12", "FAKE_CUPTI_REAL": CUPTI_12_1})
        self.assertEqual(
            (self.properties()["cupti_version"], self.column("SELECT count(*) FROM launches")), ("18", [5])
        )
        self.assert_complete()

    def test_a_version_that_is_not_told_is_not_taken_for_an_old_one(self):
        self.record(EVERY_KIND, env={"FAKE_CUPTI_VERSION": "-1"})
        self.assertEqual(self.column("SELECT count(*) FROM launches"), [5])

    def test_kernels_stay_traced_where_disabling_them_can_deadlock(self):
        code = """
            init()
            for n in range(5):
                with label(f"step {n}"):
                    launch(str(n))
                if n in (0, 1):
                    signal.raise_signal(signal.SIGUSR2)
                if n == 2:
                    time.sleep(1.3), signal.raise_signal(signal.SIGUSR2)
            time.sleep(1.3)
            print(cupti.fake_is_tracing())
        """
        for version, stays_on in [("28", True), ("130000", True), ("130001", False)]:
            run = self.record(
                code, "--force", "--signal=USR2", "--steps=0-3", env={"FAKE_CUPTI_VERSION": version}
            )
            self.assertEqual(run.stdout, f"{stays_on}\n")
            self.assertEqual(self.column("SELECT name FROM launches ORDER BY name"), ["1", "3"])
            self.assert_complete()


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

    @needs_wheels
    def test_neither_an_old_nor_a_new_release_is_called_older_than_cuda_12(self):
        for library in (CUPTI_12_1, CUPTI_13_5):
            self.record("inject()", status=7, env={"KPROF_CUPTI": library}, warns="driver, which is missing")

    @needs_wheels
    def test_the_toolkits_copy_does_not_take_the_place_of_the_one_that_pytorch_needs(self):
        """CUDA starts first. Then, like `import torch`, the program wants what CUPTI 12.1 lacks."""
        (self.folder / "toolkit/lib64").mkdir(parents=True)
        shutil.copy(CUPTI_12_1, self.folder / "toolkit/lib64")
        code = """
            ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"]).InitializeInjection()
            ctypes.CDLL("libcupti.so.12").cuptiActivityEnableDriverApi
        """
        self.record(code, env={"CUDA_HOME": "toolkit", "PYTHONPATH": f"{WHEELS}/.."}, warns="driver")


if __name__ == "__main__":
    unittest.main()
