"""Kernels in Gluon, Triton's lower level, for the instructions that Triton does not choose by itself."""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.ampere import async_copy
from triton.experimental.gluon.language.nvidia.hopper import cluster, mbarrier, tma, warpgroup_mma


@gluon.jit
def new_barrier(arrivals: gl.constexpr):
    barrier = mbarrier.allocate_mbarrier()
    mbarrier.init(barrier, arrivals)
    return barrier


@gluon.jit
def store_tile(y, tile, top, rows):
    layout: gl.constexpr = tile.type.layout
    i = top + gl.arange(0, tile.shape[0], gl.SliceLayout(1, layout))[:, None]
    j = gl.arange(0, tile.shape[1], gl.SliceLayout(0, layout))[None, :]
    gl.store(y + i * tile.shape[1] + j, tile, i < rows)


@gluon.jit
def convolution(x, w, y, x_map, w_map):
    """3 by 2 taps with a stride of (1, 2) and a padding of (1, 0), which leaves 3 images of 7 by 4 pixels."""
    top = 64 * gl.program_id(0)
    patches = gl.allocate_shared_memory(gl.float16, [64, 64], x_map.layout)
    weights = gl.allocate_shared_memory(gl.float16, [16, 64], w_map.layout)
    full = new_barrier(1)
    sums = gl.zeros([64, 16], gl.float32, gl.NVMMADistributedLayout([3, 0], [4, 1], [16, 16, 16]))
    for tap in range(6):
        mbarrier.expect(full, (64 + 16) * 128)
        first_pixel = [top // 28, top // 4 % 7 - 1, top % 4 * 2, 0]
        tma.async_load_im2col(
            x_map, first_pixel, [(tap // 2).to(gl.int16), (tap % 2).to(gl.int16)], full, patches
        )
        tma.async_load(w_map, [0, 64 * tap], full, weights)
        mbarrier.wait(full, tap % 2)
        sums = warpgroup_mma(patches, weights.permute((1, 0)), sums)
    store_tile(y, sums, top, 84)


@gluon.jit
def shared_patches(x, y, x_map, y_map):
    """Both blocks of a cluster get the first 16 of the convolution's pixels, at its last tap."""
    stage = gl.allocate_shared_memory(gl.float16, [16, 64], x_map.layout)
    full = new_barrier(1)
    mbarrier.expect(full, 16 * 128)
    cluster.barrier()
    tma.async_load_im2col(x_map, [0, -1, 0, 0], [2, 1], full, stage, multicast=True)
    mbarrier.wait(full, 0)
    tma.async_store(y_map, [0, 0], stage)
    tma.store_wait(0)


@gluon.jit
def trade_halves(x, y):
    """Each block of a cluster reads every other element, and writes one half."""
    by_turns: gl.constexpr = gl.BlockedLayout([1, 1], [32, 1], [4, 1], [0, 1], [[0, 1]])
    by_halves: gl.constexpr = gl.BlockedLayout([1, 1], [32, 1], [4, 1], [0, 1], [[1, 0]])
    i = gl.arange(0, 256, gl.SliceLayout(1, by_turns))[:, None]
    j = gl.arange(0, 2, gl.SliceLayout(0, by_turns))[None, :]
    store_tile(y, gl.convert_layout(gl.load(x + 2 * i + j), by_halves), 0, 256)


@gluon.jit
def through_shared(x, y):
    """A transposition in which each thread moves one element."""
    layout: gl.constexpr = gl.BlockedLayout([1, 1], [4, 8], [4, 1], [1, 0])
    i = gl.arange(0, 8, gl.SliceLayout(1, layout))[:, None]
    j = gl.arange(0, 8, gl.SliceLayout(0, layout))[None, :]
    plain: gl.constexpr = gl.SwizzledSharedLayout(1, 1, 1, [1, 0])
    tile = gl.allocate_shared_memory(x.dtype.element_ty, [8, 8], plain, gl.load(x + 8 * i + j))
    store_tile(y, tile.permute((1, 0)).load(layout), 0, 8)


@gluon.jit
def fill_stage(x, stage, full, empty):
    i = gl.arange(0, 512, gl.BlockedLayout([4], [32], [4], [0]))
    for row in range(3):
        mbarrier.wait(empty, row % 2 ^ 1)
        async_copy.async_load(stage, x + 512 * row + i)
        async_copy.mbarrier_arrive(full)
        mbarrier.arrive(full)


@gluon.jit
def add_stages(y, stage, full, empty):
    layout: gl.constexpr = gl.BlockedLayout([1], [32], [4], [0])
    total = gl.zeros([512], gl.float32, layout)
    for row in range(3):
        mbarrier.wait(full, row % 2)
        total += stage.load(layout)
        mbarrier.arrive(empty)
    gl.store(y + gl.arange(0, 512, layout), total)


@gluon.jit
def specialised_sum(x, y):
    """One warpgroup copies three rows through one stage, and another adds them."""
    stage = gl.allocate_shared_memory(gl.float32, [512], gl.SwizzledSharedLayout(1, 1, 1, [0]))
    full = new_barrier(1)
    empty = new_barrier(1)
    gl.warp_specialize(
        [(add_stages, (y, stage, full, empty)), (fill_stage, (x, stage, full, empty))], [4], [40]
    )


@gluon.jit
def multicast(x, y, x_map):
    """Both blocks of a cluster get both tiles through one stage, and each stores its half of their sum."""
    layout: gl.constexpr = gl.BlockedLayout([1, 4], [4, 8], [4, 1], [1, 0], [[1, 0]])
    whole: gl.constexpr = gl.BlockedLayout([1, 4], [4, 8], [4, 1], [1, 0], [[0, 0]])
    stage = gl.allocate_shared_memory(gl.float32, [1, 16, 32], x_map.layout)
    full = new_barrier(1)
    seen = new_barrier(1)
    total = gl.zeros([16, 32], gl.float32, whole)
    for tile in range(2):
        mbarrier.expect(full, 16 * 128)
        cluster.barrier()
        tma.async_load(x_map, [tile, 0, 0], full, stage, multicast=True)
        mbarrier.wait(full, tile)
        total += stage.reshape([16, 32]).load(whole)
        mbarrier.arrive(seen, from_cta=0)
        mbarrier.wait(seen, tile)
    store_tile(y, gl.convert_layout(total, layout), 0, 16)
