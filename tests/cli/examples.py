"""For the examples of --help and of the docs: the files that they name, and a shell to run them in."""

import math
import re
import shutil
import subprocess
import sys

from harness import ENVIRONMENT, JOB, KPROF, ROOT, SAMPLE, CommandTest
from made_up_counters import Kernel, details_page


def npy(*shape):
    header = repr({"descr": "<f4", "fortran_order": False, "shape": shape}).ljust(117) + "\n"
    return b"\x93NUMPY\1\0\x76\0" + header.encode() + bytes(4 * math.prod(shape))


class ExampleTest(CommandTest):
    def without_tools(self):
        """Variables with which a kernel is generated, but neither compiled nor timed."""
        return {"CXX": "/withheld", "KPROF_CUDA_DRIVER": "/withheld", "KPROF_CACHE_DIR": str(self.folder)}

    def make_the_files_that_examples_name(self, python=sys.executable):
        for name in "trace.json", "trace.json.gz", "before.json.gz", "after.json.gz":
            shutil.copy(SAMPLE, self.folder / name)
        for name, sample in {"vllm.json.gz": "run.json.gz", "config.json": "config.json"}.items():
            shutil.copy(ROOT / "sample_traces/synthetic_serving" / sample, self.folder / name)
        shutil.copytree(JOB, self.folder / "traces")
        shutil.copy(ROOT / "sample_traces/cpu_recording.sqlite", self.folder / "run.sqlite")
        for name, shape in {"a": (2, 3), "b": (3, 4), "x": (1, 4, 4, 8), "w": (8, 3, 3, 8)}.items():
            self.write(f"{name}.npy", npy(*shape))
        self.database(
            "net.sqlite",
            StringIds=[{"id": 1, "value": "kernel"}],
            CUPTI_ACTIVITY_KIND_KERNEL=[{"start": 1, "end": 9, "correlationId": 1, "demangledName": 1}],
        )
        self.write("net.dict", self.kprof("pyprof", "parse", "net.sqlite").stdout)
        self.write("counters.csv", details_page([Kernel()]))
        self.write("train.py", "")
        (self.folder / ".config/fish/completions").mkdir(parents=True)
        for name in "docs", "sample_traces":
            (self.folder / name).symlink_to(ROOT / name)
        (self.folder / "build").mkdir()
        for name, target in {"kprof": KPROF, "python": python, "torchrun": "/bin/true"}.items():
            (self.folder / "build" / name).symlink_to(target)

    def run_example(self, line, variables):
        """Its output. One that would tune or emulate may stop at a compiler or driver that is withheld."""
        places = {"HOME": self.folder, "PATH": f"{self.folder}/build:/usr/bin:/bin"}
        result = subprocess.run(
            ["bash", "-o", "pipefail", "-c", line],
            cwd=self.folder,
            env={**ENVIRONMENT, **places, "KPROF_FORCE": "1", **variables},
            capture_output=True,
            text=True,
        )
        has_stopped = result.returncode == 1 and re.search("/withheld|without CUDA", result.stderr)
        self.assertTrue(result.returncode == 0 or has_stopped, f"{line}\n{result.stderr}")
        return result.stdout
