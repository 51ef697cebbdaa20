"""Write h100/: programs as XLA compiles them for an H100, each in a profile whose events are made up.

It needs jax and jax-cuda12-pjrt, but no GPU.
"""

import gzip
import re
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import jax_plugins
import numpy as np
from jax import lax
from jax._src.cudnn import fused_attention_stablehlo
from jax._src.lib import xla_client

FOLDER = Path(__file__).resolve().with_suffix("")
sys.path += [str(FOLDER.parents[1]), str(FOLDER.parents[3] / "sample_traces")]
from jax_cpu import cnn, mlp  # noqa: E402
from made_up_xplanes import Profile  # noqa: E402

H100 = """
gpu_device_info {
  cuda_compute_capability { major: 9 }
  core_count: 132 fpus_per_core: 128 clock_rate_ghz: 1.98
  threads_per_warp: 32 threads_per_block_limit: 1024 threads_per_core_limit: 2048
  registers_per_block_limit: 65536 registers_per_core_limit: 65536
  shared_memory_per_block: 49152 shared_memory_per_block_optin: 232448 shared_memory_per_core: 233472
  block_dim_limit_x: 2147483647 block_dim_limit_y: 65535 block_dim_limit_z: 65535
  memory_bandwidth: 3352320000000 l2_cache_size: 52428800 device_memory_size: 84929347584
}
platform_name: "CUDA" dnn_version_info { major: 9 minor: 12 } runtime_version { major: 12 minor: 8 }
device_description_str: "NVIDIA H100 80GB HBM3"
"""
LAUNCH_NOTHING = re.compile("parameter|constant|bitcast|tuple|get-tuple-element|.*-done")


def gpus():
    (plugin,) = Path(jax_plugins.__path__[0]).glob("xla_cuda12/*.so")
    api = xla_client.load_pjrt_plugin_dynamically("deviceless", str(plugin))
    topology = xla_client.make_c_api_device_topology(api, "", target_config=H100, topology="1x1x2")
    return topology._make_compile_only_devices()


def triton():
    return (lambda a, b: a @ b), jnp.ones((4096, 512), jnp.bfloat16), jnp.ones((512, 1024), jnp.int8)


def fp8():
    def product(a, b):
        return jnp.dot(a, b.T, preferred_element_type=jnp.bfloat16)

    return product, jnp.ones((256, 512), jnp.float8_e4m3fn), jnp.ones((128, 512), jnp.float8_e4m3fn)


def attention():
    def loss(*operands):
        return jax.nn.dot_product_attention(*operands, is_causal=True, implementation="cudnn").sum()

    # JAX would ask the GPU.
    fused_attention_stablehlo.check_cudnn_version = lambda: 91200
    fused_attention_stablehlo.check_compute_capability = lambda _: True
    fused_attention_stablehlo.is_cuda_compute_capability_equal = lambda version: version == "9.0"
    query, key = jnp.ones((2, 128, 8, 64), jnp.bfloat16), jnp.ones((2, 128, 2, 64), jnp.bfloat16)
    return jax.grad(loss, (0, 1, 2)), query, key, key


def collectives():
    def exchange(x):
        tiled = lax.all_gather(x, "x", tiled=True), lax.psum_scatter(x, "x", tiled=True)
        swapped = lax.all_to_all(x, "x", 0, 0, tiled=True), lax.ppermute(x, "x", [(0, 1), (1, 0)])
        return lax.psum(x, "x"), *tiled, *swapped

    return jax.shard_map(exchange, mesh=MESH, in_specs=jax.P("x"), out_specs=jax.P("x")), jnp.ones((128, 32))


def save(program):
    function, *arguments = program()
    one_gpu = jax.sharding.SingleDeviceSharding(MESH.devices[0])
    place = jax.NamedSharding(MESH, jax.P("x")) if program is collectives else one_gpu
    arguments = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=place), arguments)
    options = {"xla_gpu_autotune_level": 0, "xla_gpu_enable_triton_gemm": program is triton}
    compiled = jax.jit(function).trace(*arguments).lower(lowering_platforms=("cuda",)).compile(options)
    profile = Profile()
    for name, opcode in re.findall(r"%(\S+) = .*? ([a-z-]+)\(", compiled.as_text().split("\nENTRY")[1]):
        if not LAUNCH_NOTHING.fullmatch(opcode):
            profile.run(name)
    data = profile.bytes(compiled.runtime_executable().hlo_modules()[0].as_serialized_hlo_module_proto())
    (FOLDER / f"{program.__name__}.xplane.pb.gz").write_bytes(gzip.compress(data, mtime=0))


if __name__ == "__main__":
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_hlo_source_file_canonicalization_regex", ".*/")
    MESH = jax.sharding.Mesh(np.array(gpus()), ("x",))
    for each in mlp, cnn, triton, fp8, collectives, attention:
        save(each)
