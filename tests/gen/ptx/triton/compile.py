#!/usr/bin/env python3
"""Rewrites the PTX files beside it, or those that are named. It needs Triton 3.9, but no GPU."""

import re
import sys
from pathlib import Path

import gluon_kernels
import kernels
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.experimental.gluon import GluonASTSource
from triton.experimental.gluon.language import NVMMASharedLayout


def ptx_of(kernel, types, sm=90, blocks_in_cluster=1, **constants):
    """`types` are those of the arguments that are no constants."""
    signature = dict(zip(kernel.arg_names, types + ["constexpr"] * len(constants), strict=True))
    aligned = {(i,): [["tt.divisibility", 16]] for i, name in enumerate(types) if name.startswith("*")}
    source = (GluonASTSource if kernel.is_gluon() else ASTSource)(kernel, signature, constants, aligned)
    # As in kprof's kernels, functions keep subnormal numbers.
    options = {"num_stages": 2, "num_ctas": blocks_in_cluster, "enable_reflect_ftz": False}
    return triton.compile(source, target=GPUTarget("cuda", sm, 32), options=options).asm["ptx"]


def without_debug_lines(ptx):
    code = re.split(r"^\s*\.(?:file|section)\b", ptx, maxsplit=1, flags=re.MULTILINE)[0]
    lines = (" ".join(line.partition("//")[0].split()) for line in code.splitlines())
    return "".join(f"{line}\n" for line in lines if line and not re.match(r"\.loc |\$L__(tmp|func)", line))


def product(sm, element, result, size, ta=False, tb=True, n=16):
    step = (128 if sm == 90 else 64) // size
    types = [f"*{element}", f"*{element}", f"*{result}"]
    return ptx_of(kernels.product, types, sm, k=2 * step + 16, step=step, ta=ta, tb=tb, n=n)


def swizzled_map(kind, element, box, bits, rank="", **layout):
    layout = NVMMASharedLayout(128, bits, len(box), **layout)
    return f"{kind}<{element}{box}{rank},{layout!r}>"


FIXTURES = {
    "mma_f16": lambda: product(80, "fp16", "fp16", 2, tb=False),
    "mma_bf16": lambda: product(80, "bf16", "bf16", 2, ta=True),
    "mma_tf32": lambda: product(80, "fp32", "fp32", 4),
    "mma_i8": lambda: product(80, "i8", "i32", 1),
    "wgmma_f16": lambda: product(90, "fp16", "fp16", 2, tb=False, n=128),
    "wgmma_bf16": lambda: product(90, "bf16", "bf16", 2, ta=True),
    "wgmma_tf32": lambda: product(90, "fp32", "fp32", 4),
    "wgmma_i8": lambda: product(90, "i8", "i32", 1),
    "wgmma_e4m3": lambda: product(90, "fp8e4nv", "fp32", 1),
    "wgmma_e5m2": lambda: product(90, "fp8e5", "fp32", 1),
    "boxed_product": lambda: ptx_of(kernels.boxed_product, ["*fp16"] * 3 + ["tensordesc<fp16[1,64,64]>"] * 3),
    "softmax": lambda: ptx_of(kernels.softmax, ["*fp16", "*fp16"]),
    "functions": lambda: ptx_of(kernels.functions, ["*fp32", "*fp32"]),
    "comparisons_f32": lambda: ptx_of(kernels.comparisons, ["*fp32", "*fp32"]),
    "comparisons_i32": lambda: ptx_of(kernels.comparisons, ["*i32", "*i32"]),
    "comparisons_u32": lambda: ptx_of(kernels.comparisons, ["*u32", "*u32"]),
    "integers": lambda: ptx_of(kernels.integers, ["*i32", "*u32", "*u16", "*i32"]),
    "wide_integers": lambda: ptx_of(kernels.wide_integers, ["*i32", "*i64"]),
    "short_integers": lambda: ptx_of(kernels.short_integers, ["*u16", "*u16"]),
    "conversions": lambda: ptx_of(kernels.conversions, ["*fp32", "*fp16", "*bf16", "*i32"]),
    "multiply_add_f16": lambda: ptx_of(kernels.multiply_add, ["*fp16", "*fp16"]),
    "multiply_add_bf16": lambda: ptx_of(kernels.multiply_add, ["*bf16", "*bf16"]),
    "transpose_i8": lambda: ptx_of(gluon_kernels.through_shared, ["*i8", "*i8"], 80),
    "transpose_u16": lambda: ptx_of(gluon_kernels.through_shared, ["*u16", "*u16"], 80),
    "transpose_f16": lambda: ptx_of(kernels.transpose, ["*fp16", "*fp16"], 80, n=32),
    "running_sum": lambda: ptx_of(kernels.running_sum, ["*i32", "*i32", "*i64"]),
    "convolution": lambda: ptx_of(
        gluon_kernels.convolution,
        [
            *["*fp16"] * 3,
            swizzled_map("tensordesc_im2col", "fp16", [64, 64], 16, ",input_rank=4"),
            swizzled_map("tensordesc", "fp16", [16, 64], 16),
        ],
    ),
    "shared_patches": lambda: ptx_of(
        gluon_kernels.shared_patches,
        [
            *["*fp16"] * 2,
            swizzled_map("tensordesc_im2col", "fp16", [16, 64], 16, ",input_rank=4", cga_layout=[[0, 0]]),
            swizzled_map("tensordesc", "fp16", [16, 64], 16, cga_layout=[[0, 0]]),
        ],
        blocks_in_cluster=2,
    ),
    "trade_halves": lambda: ptx_of(gluon_kernels.trade_halves, ["*i32", "*i32"], blocks_in_cluster=2),
    "specialised_sum": lambda: ptx_of(gluon_kernels.specialised_sum, ["*fp32", "*fp32"]),
    "multicast": lambda: ptx_of(
        gluon_kernels.multicast,
        ["*fp32", "*fp32", swizzled_map("tensordesc", "fp32", [1, 16, 32], 32, cga_layout=[[0, 0, 0]])],
        blocks_in_cluster=2,
    ),
}

if __name__ == "__main__":
    for name in sys.argv[1:] or FIXTURES:
        heading = f"// Written by compile.py, with Triton {triton.__version__}.\n"
        Path(__file__).with_name(f"{name}.ptx").write_text(heading + without_debug_lines(FIXTURES[name]()))
