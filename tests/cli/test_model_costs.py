"""Costs from a model's configuration, for kernels that have no shapes."""

import json
import unittest
from dataclasses import replace

from harness import CommandTest
from synthetic_serving import CONFIG, Engine, Kernel, forward, mark, product

ATTENTION = Kernel("flash_fwd_kernel", 50)
EXPERTS = Kernel("fused_moe_kernel", 400)
SMALL = {"num_hidden_layers": 2, "hidden_size": 1024, "num_attention_heads": 16, "vocab_size": 32000}
DEEPSEEK = {
    **SMALL,
    "intermediate_size": 4096,
    "q_lora_rank": 768,
    "kv_lora_rank": 512,
    "qk_nope_head_dim": 128,
    "qk_rope_head_dim": 64,
    "v_head_dim": 128,
    "first_k_dense_replace": 1,
    "n_routed_experts": 64,
    "n_shared_experts": 1,
    "num_experts_per_tok": 6,
    "moe_intermediate_size": 1408,
}


def products(*sizes, tokens=16):
    return [product(tokens, n, k) for n, k in sizes]


def renamed(kernels, name):
    """With another kernel for each product but the last."""
    return [replace(k, name=name) if k.op == "aten::mm" else k for k in kernels[:-1]] + kernels[-1:]


class ModelCosts(CommandTest):
    def trace(self, kernels, name=None, **metadata):
        engine = Engine()
        with engine.step(name or mark(requests=16, keys=8000)):
            engine.replay(kernels)
        return self.write("run.json", engine.text(**metadata))

    def costs(self, kernels, config, columns, *options, name=None, **metadata):
        model = self.write("config.json", json.dumps(config))
        return self.rows(self.trace(kernels, name, **metadata), columns, "--model", model, *options)

    def assert_refused(self, message, kernels, config):
        model = self.write("config.json", json.dumps(config))
        self.assert_fails(1, message, "report", self.trace(kernels), "--model", model)

    def test_each_kernel_of_a_dense_layer_has_its_role_and_cost(self):
        rows = self.costs(forward(16, 16, 8000), CONFIG, "op,module,flops,accuracy")
        layer = [
            ("add_norm", "", 9 * 16 * 4096),
            ("qkv_proj", ".self_attn", 2 * 16 * 6144 * 4096),
            ("cache_write", ".self_attn", 0),
            ("attention", ".self_attn", 2 * 32 * 8000 * 256),
            ("o_proj", ".self_attn", 2 * 16 * 4096 * 4096),
            ("add_norm", "", 9 * 16 * 4096),
            ("gate_up_proj", ".mlp", 2 * 16 * 28672 * 4096),
            ("activation", ".mlp", 16 * 14336),
            ("down_proj", ".mlp", 2 * 16 * 4096 * 14336),
        ]
        self.assertEqual(rows[9:18], [f"{op}|layers.1{module}|{n}|assumed" for op, module, n in layer])
        self.assertEqual(rows[-1], f"lm_head|lm_head|{2 * 16 * 128256 * 4096}|assumed")

    def test_only_the_last_token_of_a_prompt_is_sampled(self):
        rows = self.costs(
            forward(512, 1, 512), CONFIG, "op,flops", "--op", "lm_head,attention", name=mark(512)
        )
        pairs = 512 * 513 // 2
        self.assertEqual(rows[-2:], [f"attention|{2 * 32 * pairs * 256}", f"lm_head|{2 * 128256 * 4096}"])

    def test_a_layer_is_split_over_as_many_gpus_as_its_grids_show(self):
        for world in (4, 8):
            job = {"rank": 0, "world_size": world}
            rows = self.costs(forward(16, 16, 8000, gpus=4), CONFIG, "op,params", distributedInfo=job)
            self.assertEqual(rows[1], "qkv_proj|m=16,n=1536,k=4096,tb=1,dtype=bf16")
            self.assertEqual(rows[4], "o_proj|m=16,n=4096,k=1024,tb=1,dtype=bf16")
            self.assertEqual(rows[5], "all_reduce|collective=all_reduce,size=131072,ranks=4,dtype=bf16")

    def test_without_grids_the_split_is_told_by_the_all_reduce_the_groups_or_the_user(self):
        kernels = renamed(forward(16, 16, 8000, gpus=2)[:-1], "gemm")
        named = "vllm::cross_device_reduce_1stage<__nv_bfloat16, 2>(int)"
        with_names = [replace(k, name=named) if "AllReduce" in k.name else k for k in kernels]

        def job(world, *groups):
            return {"rank": 0, "world_size": world, "pg_config": [{"pg_size": size} for size in groups]}

        for each, options, info, gpus in [
            (with_names, [], job(8, 8, 2), 2),
            (kernels, ["--tensor-parallel", "2"], job(8, 8, 2), 2),
            (kernels, [], job(4, 4, 1, 4), 4),
        ]:
            rows = self.costs(each, CONFIG, "flops", "--op", "o_proj", *options, distributedInfo=info)
            self.assertEqual(rows, [str(2 * 16 * 4096 * 4096 // gpus)] * 8)
        command = ["report", self.trace(kernels, distributedInfo=job(8, 8, 2)), "--model", "."]
        self.assert_fails(1, "over 2 or 4 or 8 GPUs; say which with --tensor-parallel", *command)
        self.assert_fails(1, "its job has 8 ranks", *command, "--tensor-parallel", "16")
        self.assert_fails(2, "--tensor-parallel", *command, "--tensor-parallel", "0")

    def test_a_kernels_name_shows_that_the_engine_has_converted_the_weights(self):
        for name in ("deep_gemm::sm90_fp8_gemm_1d2d_impl<0u, 6144u>(float*)", "_w8a8_block_fp8_matmul"):
            rows = self.costs(renamed(forward(16, 16, 8000), name), CONFIG, "bytes", "--op", "o_proj")
            self.assertEqual(rows[0], str(4096 * 4096 + 3 * 16 * 4096))

    def test_a_sliding_layer_reads_only_its_window(self):
        config = CONFIG | {"model_type": "gemma2", "head_dim": 128, "sliding_window": 100}
        rows = self.costs(forward(16, 16, 8000), config, "flops", "--op", "attention")
        self.assertEqual(rows, 4 * [str(2 * 32 * keys * 256) for keys in (1600, 8000)])

    def test_quantised_weights_count_at_their_size_with_their_scales(self):
        kernels = [Kernel("marlin::Marlin", 30) if k.op == "aten::mm" else k for k in forward(16, 16, 8000)]
        method = {
            "quant_method": "gptq",
            "bits": 4,
            "group_size": 128,
            "modules_to_not_convert": ["self_attn"],
        }
        kernels[-1] = product(16, 128256, 4096)
        rows = self.costs(
            kernels, CONFIG | {"quantization_config": method}, "bytes", "--op", "o_proj,down_proj"
        )
        plain = 2 * (4096 * 4096 + 2 * 16 * 4096)
        packed = 4096 * (14336 // 2 + 2 * 14336 // 128) + 2 * 16 * (4096 + 14336)
        self.assertEqual(rows[:2], [str(plain), str(packed)])

    def deepseek(self, absorbs, shared):
        attention = products((1344, 1024), (3072, 768))
        attention += [Kernel("bmm_gemm", 4), ATTENTION, Kernel("bmm_gemm", 4)] if absorbs else []
        attention += [] if absorbs else [product(16, 4096, 512), ATTENTION]
        attention += products((1024, 2048))
        dense = products((8192, 1024), (1024, 4096))
        shared_expert = products((2816, 1024), (1024, 1408)) if shared else []
        sparse = [*shared_expert[:1], EXPERTS, product(16, 64, 1024), *shared_expert[1:], EXPERTS]
        return [*attention, *dense, *attention, *sparse]

    def test_latent_attention_is_counted_as_the_engine_runs_it(self):
        for absorbs, width in [(True, 576 + 512), (False, 192 + 128)]:
            rows = self.costs(self.deepseek(absorbs, True), DEEPSEEK, "flops", "--op", "attention")
            self.assertEqual(rows, [str(2 * 16 * 8000 * width)] * 2)

    def test_a_shared_expert_runs_beside_the_routed_ones_or_as_one_of_them(self):
        rows = self.costs(self.deepseek(True, True), DEEPSEEK, "op,flops", "--module", "layers.1.mlp")
        sizes = {"shared.gate_up_proj": 2816, "experts.gate_up_proj": 6 * 2816, "router": 64}
        sizes |= {"shared.down_proj": 1408, "experts.down_proj": 6 * 1408}
        self.assertEqual(rows, [f"{op}|{2 * 16 * 1024 * size}" for op, size in sizes.items()])
        rows = self.costs(self.deepseek(True, False), DEEPSEEK, "flops", "--op", "experts.down_proj")
        self.assertEqual(rows, [str(2 * 16 * 7 * 1024 * 1408)])

    def test_routed_bytes_are_a_bound_that_memory_could_deliver(self):
        weights = 64 * 2 * 1408 * 1024
        for microseconds, expected in [(400, weights + 2 * 96 * (1408 + 1024)), (20, 20_000 * 3350)]:
            kernels = [*self.deepseek(True, True)[:-1], Kernel("fused_moe_kernel", microseconds)]
            [row] = self.costs(kernels, DEEPSEEK, "bytes,efficiency", "--op", "experts.down_proj")
            self.assertAlmostEqual(int(row.split("|")[0]) / expected, 1, delta=0.001)
            self.assertLessEqual(float(row.split("|")[1]), 1)

    def test_a_hybrid_models_linear_layers_are_known_by_their_kernels(self):
        config = SMALL | {"model_type": "qwen3_next", "intermediate_size": 4096, "full_attention_interval": 2}
        config |= {f"linear_num_{kind}_heads": heads for kind, heads in [("key", 4), ("value", 8)]}
        config |= {"linear_key_head_dim": 128, "linear_value_head_dim": 128}
        mlp = products((1024, 1024), (8192, 1024), (1024, 4096))
        linear = [*products((16, 1024), (3072, 1024)), Kernel("fused_recurrent_gated_delta_rule", 30), *mlp]
        full = [product(16, 4096, 1024), ATTENTION, *mlp]
        ops = ["in_proj_ba", "in_proj_qkvz", "linear_attention", "out_proj", "gate_up_proj", "down_proj"]
        self.assertEqual(self.costs(linear + full, config, "op")[:6], ops)
        self.assert_refused("layer 0 has linear attention only in the configuration", full + linear, config)

    def test_attention_without_lengths_has_no_cost_and_the_summary_names_the_setting(self):
        for name, setting in [
            ("execute_context_0(0)_generation_16(16)", "--profiler-config.detailed_trace_annotation"),
            ("step[DECODE bs=16]", '"detailed_annotations": true'),
        ]:
            rows = self.costs(forward(16, 16, 8000), CONFIG, "status", "--op", "attention", name=name)
            self.assertEqual(rows, ["unmodelled"] * 8)
            self.assertIn(
                setting, self.kprof("report", "run.json", "--model", ".", env={"COLUMNS": "200"}).stdout
            )
        self.assertIn("add --model", self.kprof("report", "run.json").stdout)

    def test_a_configuration_that_does_not_fit_is_refused_with_what_differs(self):
        kernels = forward(16, 16, 8000)
        for change, message in [
            ({"num_hidden_layers": 9}, "a step runs 8 layers of attention, and the configuration has 9"),
            ({"intermediate_size": 11008}, "gate_up_proj has n=22016,k=4096 by the configuration"),
            ({"num_key_value_heads": 4}, "which is not what 96 blocks of 64 by 16 compute for 16 tokens"),
            ({"vocab_size": 32768}, "lm_head has n=32768,k=4096 by the configuration"),
            ({"num_experts": 8, "num_experts_per_tok": 2}, "config.json does not fit it"),
            ({"hidden_size": None}, 'config.json: it lacks the key "hidden_size"'),
        ]:
            self.assert_refused(message, kernels, CONFIG | change)
        without_grids = renamed(kernels, "Cijk_Alik_Bljk_BBS_BH_MT64x32x256_MI16x16x1")
        self.assert_refused("times the device's peak", without_grids, CONFIG | {"intermediate_size": 57344})
        stores = [Kernel("store_kvcache<2048l, 4, false, long>(Params)", 2), *without_grids]
        self.assert_refused("256 elements by the configuration", stores, CONFIG | {"num_key_value_heads": 2})
        self.assert_refused("has no quantization_config", renamed(kernels, "marlin::Marlin"), CONFIG)
        self.assert_refused("no kernel that kprof knows to be attention", kernels[:3], CONFIG)

    def test_recorded_shapes_are_kept_and_checked(self):
        engine = Engine()
        with engine.step(mark(prompt=64)):
            engine.launch(forward(64, 1, 64))
        run = self.write("run.json", engine.text())
        self.write("config.json", json.dumps(CONFIG))
        self.assertEqual(
            set(self.rows(run, "op,accuracy", "--model", ".", "--family", "gemm")), {"aten::mm|exact"}
        )
        self.write("config.json", json.dumps(CONFIG | {"vocab_size": 32000}))
        self.assert_fails(1, "and n=128256,k=4096 in the trace", "report", run, "--model", ".")

    def test_a_step_that_does_not_fit_costs_only_itself(self):
        engine = Engine()
        for kernels in (forward(16, 16, 8000), forward(16, 16, 8000)[:30]):
            with engine.step(mark(requests=16, keys=8000)):
                engine.replay(kernels)
        self.write("config.json", json.dumps(CONFIG))
        report = self.json("report", self.write("run.json", engine.text()), "--model", ".", "--by", "step")
        self.assertEqual(report["rows"][0]["modelled_share"], 1)
        self.assertIn("unfitting_step", [warning["counter"] for warning in report["warnings"]])

    def test_a_model_may_be_named_by_its_folder_in_the_cache(self):
        self.write("models--a--b/refs/main", "abc\n")
        self.write("models--a--b/snapshots/abc/config.json", json.dumps({"text_config": CONFIG}))
        run = self.trace(forward(16, 16, 8000))
        self.assertEqual(set(self.rows(run, "status", "--model", "models--a--b")), {"modelled"})
        self.assert_fails(1, "the folder has no config.json", "report", run, "--model", "models--a--b/refs")


if __name__ == "__main__":
    unittest.main()
