"""The scan for matrix instructions, on cubins from nvcc, with nvdisasm as the judge."""

import re
import unittest
from pathlib import Path

from recording import HELPERS, WHEELS, RecorderTest, needs_wheels

CUBINS = sorted(Path(HELPERS).glob("sm_*.cubin"))


@needs_wheels
@unittest.skipUnless(HELPERS and CUBINS, "built without nvcc")
class Cubins(RecorderTest):
    def disassembled(self, cubin):
        """Each kernel's first matrix instruction."""
        listing = self.unrecorded([f"{WHEELS}/cu13/bin/nvdisasm", "--print-code", cubin]).stdout
        _, *parts = re.split(r"^\.text\.(\S+):$", listing, flags=re.MULTILINE)
        found = (re.search(r"\*/\s+(?:@!?\w+ )?([A-Z]+MMA)\b", code) for code in parts[1::2])
        return {name: match[1] if match else "none" for name, match in zip(parts[::2], found, strict=True)}

    def launch_from(self, cubin, kernels):
        code = f"init(); load_module(open({str(cubin)!r}, 'rb').read()); [launch(k) for k in {kernels!r}]"
        self.record(code, "--force")

    def test_the_scan_agrees_with_nvdisasm(self):
        seen = set()
        for cubin in CUBINS:
            with self.subTest(cubin.name):
                expected = self.disassembled(cubin)
                self.launch_from(cubin, list(expected))
                self.assertEqual(dict(self.query("SELECT name, matrix_instruction FROM launches")), expected)
                seen |= set(expected.values())
        self.assertLessEqual({"none", "HMMA", "IMMA", "BMMA", "DMMA", "QMMA", "HGMMA", "QGMMA"}, seen)

    def test_the_report_believes_the_code_over_the_name(self):
        self.launch_from(
            f"{HELPERS}/sm_90a.cubin", ["warpgroup_bf16", "tensorop_in_name_only", "ampere_h16816gemm"]
        )
        self.assertEqual(
            self.rows("run.sqlite", "tensor_core,tensor_core_evidence"),
            ["yes|instructions", "no|instructions", "yes|name"],
        )


if __name__ == "__main__":
    unittest.main()
