#!/usr/bin/env python3
"""Write jax_cpu/: JAX's profiles of four small programs on the CPU, and what XLA counts for each."""

import gzip
import json
import os
import socket
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=2"

import jax
import jax.numpy as jnp
from jax import lax

FOLDER = Path(__file__).resolve().with_suffix("")
Program = tuple[Any, ...]  # a function and its arguments


def mlp() -> Program:
    def loss(weights: Any, x: Any) -> Any:
        with jax.named_scope("hidden"):
            x = jnp.tanh(x @ weights[0])
        with jax.named_scope("head"):
            return ((x @ weights[1]) ** 2).mean()

    def train(weights: Any, x: Any) -> Any:
        gradients = jax.grad(loss)(weights, x)
        with jax.named_scope("update"):
            return jax.tree.map(lambda weight, gradient: weight - 0.1 * gradient, weights, gradients)

    return train, [jnp.ones((256, 512)), jnp.ones((512, 128))], jnp.ones((64, 256))


def cnn() -> Program:
    def convolve(name: Any, x: Any, weight: Any, stride: Any, padding: Any, **options: Any) -> Any:
        with jax.named_scope(name):
            layout = ("NHWC", "HWIO", "NHWC")
            return jnp.tanh(
                lax.conv_general_dilated(x, weight, stride, padding, dimension_numbers=layout, **options)
            )

    def loss(weights: Any, x: Any) -> Any:
        x = convolve("same", x, weights[0], (1, 1), "SAME")
        x = convolve("strided", x, weights[1], (2, 2), ((1, 1), (1, 1)))
        x = convolve("grouped", x, weights[2], (1, 1), "VALID", rhs_dilation=(2, 2), feature_group_count=4)
        return convolve("transposed", x, weights[3], (1, 1), ((2, 2), (2, 2)), lhs_dilation=(2, 2)).sum()

    sizes = (3, 3, 3, 16), (3, 3, 16, 32), (3, 3, 8, 32), (4, 4, 32, 8)
    return jax.grad(loss), [jnp.ones(size) for size in sizes], jnp.ones((8, 32, 32, 3))


def attention() -> Program:
    def block(x: Any, weights: Any) -> Any:
        with jax.named_scope("attention"):
            q, k, v = (jnp.einsum("bsd,dhe->bhse", x, weight) for weight in weights)
            scores = jax.nn.softmax(jnp.einsum("bhse,bhte->bhst", q, k))
            return x + jnp.einsum("bhst,bhte->bshe", scores, v).reshape(x.shape), None

    def loss(weights: Any, tokens: Any) -> Any:
        with jax.named_scope("embed"):
            x = weights[0][tokens]
        with jax.named_scope("layers"):
            return lax.scan(jax.checkpoint(block), x, weights[1])[0].sum()

    return jax.grad(loss), [jnp.ones((1000, 64)), jnp.ones((3, 3, 64, 4, 16))], jnp.zeros((2, 128), int)


def collectives() -> Program:
    def exchange(x: Any) -> Any:
        return lax.psum(x, "x"), lax.all_gather(x, "x", tiled=True), lax.psum_scatter(x, "x", tiled=True)

    mesh, parts = jax.make_mesh((2,), ("x",)), jax.P("x")
    x = jax.device_put(jnp.ones((128, 32)), jax.NamedSharding(mesh, parts))
    return jax.shard_map(exchange, mesh=mesh, in_specs=parts, out_specs=parts), x


def planes_of(profile: Path) -> bytes:
    """Leaves out the last field, which is the host's name."""
    data, host = profile.read_bytes(), socket.gethostname().encode()
    assert data.endswith(host)
    return data[: -2 - len(host)]


def save(program: Callable[[], Program], steps: Iterable[int]) -> dict[str, int]:
    """Returns the FLOPs and bytes that XLA itself counts."""
    jax.clear_caches()
    function, *arguments = program()
    function = jax.jit(function)
    jax.block_until_ready(function(*arguments))
    options = jax.profiler.ProfileOptions()
    options.python_tracer_level = 0
    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder, profiler_options=options):
            for step in steps:
                with (
                    jax.profiler.StepTraceAnnotation("train", step_num=step),
                    jax.profiler.TraceAnnotation("work"),
                ):
                    jax.block_until_ready(function(*arguments))
        (profile,) = Path(folder).rglob("*.xplane.pb")
        (FOLDER / f"{program.__name__}.xplane.pb.gz").write_bytes(gzip.compress(planes_of(profile), mtime=0))
        if program is mlp:
            trace = gzip.decompress(next(Path(folder).rglob("*.trace.json.gz")).read_bytes())
            (FOLDER / "mlp.trace.json.gz").write_bytes(gzip.compress(trace, mtime=0))
    costs = function.lower(*arguments).compile().cost_analysis()
    return {name: int(costs.get(name, 0)) for name in ("flops", "transcendentals", "bytes accessed")}


if __name__ == "__main__":
    jax.config.update("jax_hlo_source_file_canonicalization_regex", ".*/")
    counts = {"mlp": save(mlp, (5, 6, 7))} | {
        p.__name__: save(p, (0,)) for p in (cnn, attention, collectives)
    }
    (FOLDER / "cost_analysis.json").write_text(
        json.dumps({"jax": jax.__version__, **counts}, indent=2) + "\n"
    )
