"""`kprof gen`, and taking its source into another program."""

import ctypes
import os
import re
import shutil
import subprocess
import unittest
from pathlib import Path
from unittest.mock import patch

from harness import ROOT, CommandTest

NVCC = shutil.which("nvcc", path=f"{os.environ.get('CUDA_HOME', '/usr/local/cuda')}/bin:{os.environ['PATH']}")
CUDA_ERROR_NOT_FOUND = 500

CALLER = """
#include <cstdlib>
extern "C" const unsigned long long kprof_matmul_workspace_bytes;
extern "C" void kprof_matmul_prepare(const float*, const float*, float*, void*);
extern "C" void kprof_matmul(const float*, const float*, float*, void*);
int main() {
  const float a[] = {1, 2, 3, 4}, b[] = {5, 6, 7, 8};
  float y[4];
  void* workspace = std::aligned_alloc(64, kprof_matmul_workspace_bytes);
  kprof_matmul_prepare(a, b, y, workspace);
  kprof_matmul(a, b, y, workspace);
  return y[0] == 19 && y[1] == 22 && y[2] == 43 && y[3] == 50 ? 0 : 1;
}
"""


class GenTest(CommandTest):
    def build_command(self, file, *arguments):
        """As the source's own heading gives it."""
        self.kprof("gen", *arguments, "-o", file)
        heading = re.search(r"Build with:\n//   (.*) -c FILE", (self.folder / file).read_text())
        return [*heading[1].split(), file]

    def test_cpu_source_stands_alone(self):
        command = self.build_command("kernel.cpp", "mm", "m=2,n=2,k=2")
        subprocess.run([*command, self.write("main.cpp", CALLER), "-o", "main"], cwd=self.folder, check=True)
        self.assertEqual(subprocess.run([self.folder / "main"], check=False).returncode, 0)

    def test_it_says_what_it_fused_and_why_not(self):
        fused = self.kprof("gen", "softmax", "outer=4", "n=64")
        note = "Most, Total and Y are one kernel, which finishes each row while it is at hand."
        self.assertEqual(fused.stderr, f"kprof: {note}\n")
        self.assertIn(f"// {note}\n", fused.stdout)
        columns = self.write(
            "columns.op",
            "input X: f32[40, 33]  stage T[j in 33]: f32 = sum(X[i, j] for i in 40)"
            "  output Y[i in 40, j in 33]: f32 = X[i, j] / T[j]",
        )
        self.assertIn("Y is not fused with T, since the elements", self.kprof("gen", columns).stderr)

    def test_a_library_links_into_a_program(self):
        self.kprof("gen", "mm", "m=2,n=2,k=2", "-o", "kernel.so")
        link = ["c++", self.write("main.cpp", CALLER), "./kernel.so", "-o", "main"]
        subprocess.run(link, cwd=self.folder, check=True)
        self.assertEqual(subprocess.run(["./main"], cwd=self.folder, check=False).returncode, 0)

    def test_a_cuda_library_holds_its_cubin_and_tells_of_a_missing_driver(self):
        op = ["add", "shape=4", "--target", "sm_80"]
        self.kprof("gen", *op, "--emit", "cubin", "-o", "k.cubin")
        self.kprof("gen", *op, "--emit", "library", "-o", "k")
        self.assertIn((self.folder / "k.cubin").read_bytes(), (self.folder / "k").read_bytes())
        with patch.dict(os.environ, KPROF_CUDA_DRIVER="/no/driver"):
            self.assertEqual(ctypes.CDLL(self.folder / "k").kprof_add(*[None] * 5), CUDA_ERROR_NOT_FOUND)

    @unittest.skipUnless(NVCC, "needs nvcc")
    def test_cuda_source_stands_alone_with_its_launcher(self):
        for arguments in [
            [
                "matmul",
                "m=64,n=4096,k=4096,dtype=bf16",
                "--target",
                "sm_90a",
                "--schedule",
                "loop=wgmma,split=2",
            ],
            ["gather", "shape=100,64,count=7", "--target", "sm_75"],
        ]:
            command = self.build_command("kernel.cu", *arguments)
            subprocess.run([NVCC, *command[1:], "-c"], cwd=self.folder, check=True)
            self.assertIn(
                f"kprof_{arguments[0]}_workspace_bytes".encode(), (self.folder / "kernel.o").read_bytes()
            )

    def test_each_form_is_emitted(self):
        op = ["conv", "n=1,h=8,w=8,c=16,f=64,kh=3,kw=3,pad=1,dtype=f16", "--target", "sm_80", "--emit"]
        self.assertRegex(
            self.kprof("gen", *op, "ir").stdout, r"(?s)stage Padded: f16\[1,10,10,16\].*contraction Y"
        )
        self.assertIn("mma.sync.aligned.m16n8k16", self.kprof("gen", *op, "ptx").stdout)
        self.kprof("gen", *op, "cubin", "-o", "k.cubin")
        self.assertEqual((self.folder / "k.cubin").read_bytes()[:4], b"\x7fELF")

    def test_a_built_in_op_can_be_copied_and_edited(self):
        text = self.kprof("gen", "add", "--emit", "op").stdout
        edited = self.write("mine.op", text.replace("+ broadcast", "- broadcast").replace("\n", "\r\n"))
        self.assertIn("A[i_0] - B[i_0]", self.kprof("gen", edited, "shape=4", "--emit", "ir").stdout)

    def test_the_manuals_ops_are_valid(self):
        examples = re.findall(r"```op\n(.*?)```", (ROOT / "docs/generator.md").read_text(), re.DOTALL)
        self.assertTrue(examples)
        for example in examples:
            self.kprof("gen", self.write("example.op", example), *re.findall(r"# Try: (.*)", example))

    def test_mistakes_are_named_and_leave_no_file(self):
        self.write("bad.op", "input X: f32[4]\noutput Y[i in 4]: f32 = X[i] +\n")
        for status, message, arguments in [
            (1, "bad.op:3:1: expected a value, but found the end of the file", ["bad.op"]),
            (1, "none.op: cannot open it", ["none.op"]),
            (2, "there is no op gemm; give one of matmul, mm, bmm, addmm,", ["gemm"]),
            (2, "there is no target sm_70; give one of", ["add", "shape=4", "--target", "sm_70"]),
            (2, "--emit ptx needs a CUDA target", ["add", "shape=4", "--emit", "ptx"]),
            (2, "'shape' is not NAME=VALUE", ["add", "shape", "4"]),
            (2, "a schedule has no tile; it has: loop,", ["add", "shape=4", "--schedule", "tile=1"]),
        ]:
            self.assert_fails(status, message, "gen", *arguments, "-o", "out")
            self.assertFalse(Path(self.folder, "out").exists())

    def test_a_missing_nvrtc_is_named_with_how_to_get_it(self):
        run = self.kprof(
            "gen",
            "add",
            "shape=4",
            "--target",
            "sm_80",
            "--emit",
            "ptx",
            status=1,
            env={"KPROF_NVRTC": "/no/nvrtc"},
        )
        self.assertRegex(run.stderr, "NVRTC does not load.*pip install nvidia-cuda-nvrtc")


if __name__ == "__main__":
    unittest.main()
