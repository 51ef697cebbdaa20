"""How kprof finds and treats its vendors' libraries: real ones where no GPU is needed, or else mocks."""

import os
import re
import shutil
import subprocess
import sys
import unittest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "cli"))
from harness import ENVIRONMENT, KPROF, CommandTest

STAND_IN, CUDNN = (os.environ.get(name) for name in ("KPROF_GPU_STAND_IN", "KPROF_TEST_CUDNN"))
VARIABLES = {"oneDNN": "ONEDNN", "NVRTC": "NVRTC", "cuBLASLt": "CUBLASLT", "cuDNN": "CUDNN"}

needs_stand_in = unittest.skipUnless(STAND_IN, "built without the headers of CUDA, cuBLASLt or cuDNN")
needs_cudnn = unittest.skipUnless(STAND_IN and CUDNN, "cuDNN is not installed")


class LibraryTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.env = {"KPROF_CACHE_DIR": str(self.folder / "cache")}

    def mock(self, name, source):
        self.write(name, "")
        command = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", self.folder / name]
        subprocess.run(command, input=source, text=True, check=True)
        return str(self.folder / name)

    def off_the_loaders_path(self, *arguments, **env):
        """As if no CUDA library were known to the loader, which is so for wheels."""
        headers = subprocess.check_output(["readelf", "-l", KPROF], text=True)
        command = [re.search(r"interpreter: (.*)]", headers)[1], "--inhibit-cache", KPROF, *arguments]
        environment = {**ENVIRONMENT, **self.env, "LD_LIBRARY_PATH": "", **env}
        return subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True)

    def doctor(self, **env):
        output = self.kprof("doctor", "--python", "none", env={**self.env, **env}).stdout
        return output.split("For gen, eval and bench:")[1]


class Doctor(LibraryTest):
    def test_it_finds_what_the_cpu_needs(self):
        output = self.doctor()
        self.assertRegex(output, r"(?m)^ok +compiler +/.*with OpenMP")
        self.assertRegex(output, r"(?m)^ok +oneDNN +[23]\.\d+\.\d+, in /")
        self.assertIn("kprof bench on the CPU has all that it needs", output)

    def test_it_says_how_to_get_each_thing_that_is_missing(self):
        output = self.doctor(CXX="no-compiler", **{f"KPROF_{name}": "/no.so" for name in VARIABLES.values()})
        for subject in (*VARIABLES, "compiler"):
            self.assertRegex(output, rf"(?m)^no +{subject} .*\n +.*((apt|pip) install|Install the CUDA)")
        self.assertIn("kprof bench on the CPU lacks: compiler, oneDNN.", output)

    def test_it_tells_why_a_cache_is_not_used(self):
        (self.folder / "cache").mkdir()
        (self.folder / "cache").chmod(0o777)
        self.assertRegex(self.doctor(), r"(?m)^no +cache +anyone can write to .*\n +Set KPROF_CACHE_DIR")

    def test_onednn_on_other_threads_than_openmps_is_refused(self):
        source = """
            struct { int major, minor, patch; char* hash; int cpu_runtime; } tbb = {3, 1, 0, 0, 4};
            void* dnnl_version() { return &tbb; }"""
        self.assertIn("is not built on OpenMP", self.doctor(KPROF_ONEDNN=self.mock("tbb.so", source)))

    @needs_stand_in
    def test_a_driver_for_cuda_12_gets_the_libraries_of_cuda_12(self):
        driver = self.mock(
            "driver.so", "int cuDriverGetVersion(int* version) { *version = 12040; return 0; }"
        )
        output = self.doctor(KPROF_CUDA_DRIVER=driver, KPROF_CUDNN=STAND_IN)
        self.assertRegex(output, r"(?m)^no +cuDNN .* is for CUDA 13, and the driver for CUDA 12\n.*-cu12")
        for version in (12, 13):
            self.mock(f"cuda/lib/libnvrtc.so.{version}", "")
        output = self.doctor(
            KPROF_CUDA_DRIVER=driver, CUDA_HOME=str(self.folder / "cuda"), VIRTUAL_ENV="", CONDA_PREFIX=""
        )
        self.assertIn("libnvrtc.so.12 has no", output)


class Nvrtc(LibraryTest):
    GEN = ("gen", "add", "shape=4", "--target", "sm_80", "--emit", "ptx")

    def setUp(self):
        super().setUp()
        if "was not found" in self.off_the_loaders_path(*self.GEN).stderr:
            self.skipTest("NVRTC is not installed")

    def test_it_finds_its_builtins(self):
        run = self.off_the_loaders_path(*self.GEN)
        self.assertIn(".target sm_80", run.stdout, run.stderr)

    def test_compiling_does_not_start_the_driver_so_that_workers_can_be_forked(self):
        source = """
            #include <stdlib.h>
            int cuDriverGetVersion(int* version) { *version = 13000; return 0; }
            int cuInit(unsigned flags) { abort(); }"""
        self.mock("driver/libcuda.so.1", source)
        run = self.off_the_loaders_path(*self.GEN, LD_LIBRARY_PATH=str(self.folder / "driver"))
        self.assertEqual(run.returncode, 0, run.stderr)


class BesideTheStandIn(LibraryTest):
    """The real libraries find no GPU, which is a fault of the machine and not a lack of kernels."""

    CONVOLUTION = ("conv2d", "n=1,h=4,w=4,c=8,f=8,kh=3,kw=3,bias=1,act=relu,residual=1,dtype=f16")

    def bench(self, *arguments, **env):
        env = {"KPROF_CUDA_DRIVER": STAND_IN, "KPROF_NVRTC": STAND_IN, "CUDA_VISIBLE_DEVICES": "", **env}
        run = self.off_the_loaders_path("bench", *arguments, "--target", "gpu", "--budget", "0", **env)
        self.assertEqual(run.returncode, 1, run.stderr)
        return run.stderr

    @needs_stand_in
    def test_cublaslt_that_cannot_start_is_an_error(self):
        self.assertIn("cuBLASLt could not start: CUBLAS_STATUS_", self.bench("matmul", "m=8,n=8,k=8"))

    @needs_cudnn
    def test_cudnn_accepts_every_operation_and_then_tells_why_it_cannot_start(self):
        gradient = "n=1,h=4,w=4,c=8,f=8,kh=3,kw=3,dtype=f16"
        for job in (
            self.CONVOLUTION,
            *(("conv2d_grad", f"of={of}", gradient) for of in ("input", "weights")),
        ):
            self.assertRegex(
                self.bench(*job, KPROF_CUDNN=CUDNN), r"cuDNN could not start: CUDNN_STATUS_\w+ \(."
            )

    @needs_cudnn
    def test_half_a_cudnn_is_named_and_does_not_abort(self):
        alone = shutil.copy(CUDNN, self.folder)
        if "is no whole cuDNN" not in (words := self.bench(*self.CONVOLUTION, KPROF_CUDNN=alone)):
            self.assertIn("could not start", words)
            self.skipTest("the rest of cuDNN is in one of the loader's own folders")


if __name__ == "__main__":
    unittest.main()
