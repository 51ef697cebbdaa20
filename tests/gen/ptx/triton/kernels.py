"""Small Triton kernels. Each computes the op that ../fixtures.cpp names for it, with the same arguments."""

import triton
import triton.language as tl
from triton.language.extra import libdevice
from triton.language.extra.cuda import gdc_launch_dependents, gdc_wait


@triton.jit
def product(
    a, b, y, k: tl.constexpr, step: tl.constexpr, ta: tl.constexpr, tb: tl.constexpr, n: tl.constexpr
):
    """64 rows by n columns. The last step is ragged."""
    i = tl.arange(0, 64)[:, None]
    j = tl.arange(0, n)[None, :]
    sums = tl.zeros((64, n), tl.int32 if a.dtype.element_ty.is_int() else tl.float32)
    for front in range(0, k, step):
        across = front + tl.arange(0, step)[None, :]
        down = front + tl.arange(0, step)[:, None]
        left = tl.load(a + (across * 64 + i if ta else i * k + across), across < k, 0.0)
        right = tl.load(b + (j * k + down if tb else down * n + j), down < k, 0.0)
        sums = tl.dot(left, right, sums, out_dtype=sums.dtype)
    tl.store(y + i * n + j, sums)


@triton.jit
def boxed_product(a, b, y, a_map, b_map, y_map):
    """A batch for each block, in boxes that hang over every edge."""
    gdc_wait()
    batch = tl.program_id(0)
    sums = tl.zeros((64, 64), tl.float32)
    for front in range(0, 136, 64):
        left = a_map.load([batch, 0, front]).reshape(64, 64)
        right = b_map.load([batch, front, 0]).reshape(64, 64)
        sums = tl.dot(left, right, sums)
    gdc_launch_dependents()
    y_map.store([batch, 0, 0], sums.to(y_map.dtype).reshape(1, 64, 64))


@triton.jit
def softmax(x, y):
    j = tl.arange(0, 512)
    for i in range(tl.program_id(0), 5, tl.num_programs(0)):
        row = tl.load(x + i * 300 + j, j < 300, -float("inf")).to(tl.float32)
        weights = tl.exp(row - tl.max(row))
        tl.store(y + i * 300 + j, weights / tl.sum(weights), j < 300)


@triton.jit
def functions(x, y):
    i = tl.arange(0, 128)
    value = tl.load(x + i)
    size = tl.abs(value) + 1
    tl.store(y + i, libdevice.exp(value))
    tl.store(y + 128 + i, libdevice.log(size))
    tl.store(y + 256 + i, libdevice.sqrt_rn(size))
    tl.store(y + 384 + i, libdevice.tanh(value))
    tl.store(y + 512 + i, libdevice.erf(value))
    tl.store(y + 640 + i, libdevice.sin(value))
    tl.store(y + 768 + i, libdevice.cos(i * 4096.0))
    tl.store(y + 896 + i, libdevice.div_rn(value, size) + libdevice.rcp_rn(size))
    tl.store(y + 1024 + i, tl.minimum(tl.maximum(value, -0.5), 0.25))
    tl.store(y + 1152 + i, libdevice.copysign(size, value - 0.125))


@triton.jit
def comparisons(x, y):
    i = tl.arange(0, 128)
    a = tl.load(x + i)
    b = tl.load(x + 128 + i)
    c = tl.load(x + 256 + i)
    tl.store(y + i, tl.where(a < b, a, c))
    tl.store(y + 128 + i, tl.where(a <= c, a, b))
    tl.store(y + 256 + i, tl.where(b > c, b, a))
    tl.store(y + 384 + i, tl.where(a + 1 >= b, a, c))
    tl.store(y + 512 + i, tl.where(a == b, c, a))
    tl.store(y + 640 + i, tl.where((a != c) & (b != c), b, c))
    tl.store(y + 768 + i, tl.where((a > 1) | (b < 1), a, b))
    tl.store(y + 896 + i, tl.maximum(a, b) - tl.minimum(a, c))
    tl.store(y + 1024 + i, b >= c)
    tl.store(y + 1152 + i, c <= a + 2)
    tl.store(y + 1280 + i, ~(a + 2 < b))
    tl.store(y + 1408 + i, ~(c > b + 1))
    tl.store(y + 1536 + i, (a == a) & (c == c))
    tl.store(y + 1664 + i, (a + 3 == c) | (b + 3 < a))


@triton.jit
def integers(x, u, h, y):
    i = tl.arange(0, 128)
    signed = tl.load(x + i) * 1000003
    unsigned = tl.load(u + i) * 2654435761
    short = tl.load(h + i)
    count = i % 32
    divisor = tl.where(signed > 0, 5, tl.where(signed < -2000000, 6, 7))
    divided = (signed >> 12) * 210 // divisor + tl.abs(signed) % divisor
    tl.store(y + i, (signed >> count) ^ (signed << 3) | ~i & 0x55)
    tl.store(y + 128 + i, (unsigned >> count.to(tl.uint32)) + unsigned // 7 + unsigned % 1000)
    tl.store(y + 256 + i, tl.abs(signed) // 3 + tl.abs(signed) % 11 + divided)
    tl.store(y + 384 + i, -signed)
    tl.store(y + 512 + i, (short * 77 + 5 >> 2 & 0x3F3 | short << 11) ^ 9)
    tl.store(y + 640 + i, (signed.to(tl.int64) * 4096 + i >> 12) - (unsigned.to(tl.uint64) << 9 >> 33))
    tl.store(y + 768 + i, signed.to(tl.int8).to(tl.int32) + unsigned.to(tl.uint8))


@triton.jit
def wide_integers(x, y):
    """Each result fills two words of the output."""
    i = tl.arange(0, 128)
    a = tl.load(x + i).to(tl.int64) << 32
    b = tl.load(x + 128 + i).to(tl.int64) << 32
    tl.store(y + i, tl.minimum(a + i, b + i) - (b.to(tl.uint64) >> (32 + i % 8)).to(tl.int64) * (1 << 32))


@triton.jit
def short_integers(h, y):
    i = tl.arange(0, 128)
    a = tl.load(h + i)
    b = tl.load(h + 128 + i)
    tl.store(y + i, tl.where(a < 2, a * b, b - a) ^ a + b)
    tl.store(y + 128 + i, a.to(tl.uint32) * 40000 >> 9)


@triton.jit
def conversions(x, half, brain, whole):
    """Two neighbours for each thread, which are converted as pairs, and then one."""
    for_pairs = tl.arange(0, 256)
    alone = 256 + tl.arange(0, 128)
    convert(x, half, brain, whole, for_pairs)
    convert(x, half, brain, whole, alone)


@triton.jit
def convert(x, half, brain, whole, i):
    value = tl.load(x + i)
    tl.store(half + i, value * 1.00390625)
    tl.store(brain + i, value * 1.00390625)
    tl.store(whole + i, (value * 64).to(tl.int32) + (i.to(tl.float32) / 4).to(tl.uint32))


@triton.jit
def multiply_add(x, y):
    i = tl.arange(0, 256)
    tl.store(y + i, tl.fma(tl.load(x + i), tl.load(x + 256 + i), tl.load(x + 512 + i)))


@triton.jit
def transpose(x, y, n: tl.constexpr):
    i = tl.arange(0, n)[:, None]
    j = tl.arange(0, n)[None, :]
    tl.store(y + j * n + i, tl.load(x + i * n + j))


@triton.jit
def running_sum(x, y, flags):
    """Each block waits for the flag of the one before, and adds its own row to that block's."""
    block = tl.program_id(0)
    i = tl.arange(0, 128)
    total = tl.load(x + 128 * block + i)
    if block > 0:
        while tl.atomic_add(flags + block - 1, 0, sem="acquire") != 1:
            pass
        total += tl.load(y + 128 * (block - 1) + i)
    tl.store(y + 128 * block + i, total)
    tl.debug_barrier()
    tl.atomic_xchg(flags + block, 1, sem="release")
