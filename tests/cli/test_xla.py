"""XLA's profiles: real ones of JAX on the CPU and on an MI300X, and made-up ones of an H100."""

import gzip
import json
import shutil
import unittest
from collections import Counter

from harness import ROOT, VIEWS, CommandTest
from made_up_xplanes import Computation, Plane, Profile, fields, message, varint

JAX = ROOT / "sample_traces/jax_cpu"
MLP = JAX / "mlp.xplane.pb.gz"
SHARED = ROOT.parent / "shared/formats/xla"


def dot_numbers(left, right, left_batch=(), right_batch=()):
    return 30, message((1, [left]), (2, [right]), (3, list(left_batch)), (4, list(right_batch)))


def gemm_config(left, right):
    numbers = {"lhs_contracting_dimensions": [str(left)], "rhs_contracting_dimensions": [str(right)]}
    return {"gemm_backend_config": {"dot_dimension_numbers": numbers}}


def convolution(size, stride, pad):
    """Of NHWC activations and OHWI weights."""
    axis = message((1, size), (2, stride), (3, pad), (4, pad), (5, 1), (6, 1))
    numbers = message((8, 3), (11, [1, 2]), (3, 3), (6, [1, 2]), (10, 3), (12, [1, 2]))
    return (15, message((1, axis), (1, axis))), (16, numbers)


def with_a_dot(op_name=""):
    profile = Profile()
    operands, more = ("bf16[64,32]", "bf16[32,16]"), [dot_numbers(1, 0)]
    profile.entry.add("dot", "bf16[64,16]", *operands, name="dot.1", op_name=op_name, more=more)
    return profile


class XlaTest(CommandTest):
    def launches(self, profile, columns, *options):
        return self.rows(self.write("gpu.xplane.pb", profile.bytes()), columns, *options)


class OnTheCpu(XlaTest):
    def flops(self, program, family):
        found = Counter()
        for row in self.rows(JAX / f"{program}.xplane.pb.gz", "module,direction,flops", "--family", family):
            *place, flops = row.split("|")
            found[tuple(place)] += int(flops)
        return found

    def test_an_mlp_has_its_products_with_their_steps_ranges_and_lines(self):
        lines = JAX.with_suffix(".py").read_text().splitlines()
        hidden, head = (next(n for n, s in enumerate(lines, 1) if f"x @ weights[{i}]" in s) for i in (0, 1))
        self.assertCountEqual(
            self.rows(MLP, "kind,range,module,source,direction,params", "--family", "gemm", "--step", "6"),
            [
                f"host|work|train.hidden|jax_cpu.py:{hidden}|forward|m=64,n=512,k=256,dtype=f32",
                f"host|work|train.head|jax_cpu.py:{head}|forward|m=64,n=128,k=512,dtype=f32",
                f"host|work|train.head|jax_cpu.py:{head}|backward|m=64,n=512,k=128,tb=1,dtype=f32",
                f"host|work|train.head|jax_cpu.py:{head}|backward|m=512,n=128,k=64,ta=1,dtype=f32",
                f"host|work|train.hidden|jax_cpu.py:{hidden}|backward|m=256,n=512,k=64,ta=1,dtype=f32",
            ],
        )
        update = self.rows(MLP, "direction,flops,bytes", "--module", "update", "--step", "6")
        self.assertCountEqual(update, [f"|{2 * n}|{3 * 4 * n}" for n in (256 * 512, 512 * 128)])

    def test_an_mlp_has_the_flops_and_bytes_of_xlas_own_analysis(self):
        theirs = json.loads((JAX / "cost_analysis.json").read_text())["mlp"]
        constants = 4 * 4  # which XLA takes to be read
        expected = f"{theirs['flops'] + theirs['transcendentals']}|{theirs['bytes accessed'] - constants}"
        self.assertEqual(self.rows(MLP, "flops,bytes", by="step"), [expected] * 3)

    def test_each_gradient_of_a_convolution_counts_as_its_forward_pass(self):
        forward = {
            "same": 2 * 8 * 32 * 32 * (3 * 3 * 3 * 16),
            "strided": 2 * 8 * 16 * 16 * (3 * 3 * 16 * 32),
            "grouped": 2 * 8 * 12 * 12 * (3 * 3 * 8 * 32),
            "transposed": 2 * 8 * 12 * 12 * (4 * 4 * 32 * 8),
        }
        found = self.flops("cnn", "conv")
        for layer, flops in forward.items():
            self.assertEqual(found[f"loss.{layer}", "forward"], flops, layer)
        # The images need no gradient.
        self.assertEqual(sum(found.values()), 3 * sum(forward.values()) - forward["same"])
        self.assertCountEqual(
            self.rows(
                JAX / "cnn.xplane.pb.gz", "direction,params", "--family", "conv", "--module", "strided"
            ),
            [
                f"{way}|n=8,h=32,w=32,c=16,f=32,kh=3,kw=3,stride=2,pad=1,dtype=f32"
                for way in ("forward", "backward")
            ],
        )

    def test_a_scan_counts_each_layer_and_a_checkpoint_its_recomputation(self):
        projections, scores = 3 * 2 * 256 * 64 * 64, 2 * 2 * 4 * 128 * 128 * 16
        self.assertEqual(
            self.flops("attention", "gemm"),
            {
                ("loss.layers.attention", "forward"): 3 * (projections + 2 * scores),
                ("loss.layers.attention", "recompute"): 3 * (projections + scores),
                ("loss.layers.attention", "backward"): 3 * 2 * (projections + 2 * scores),
            },
        )

    def test_every_op_has_a_cost(self):
        for program in "mlp", "cnn", "attention", "collectives":
            self.assertEqual(set(self.rows(JAX / f"{program}.xplane.pb.gz", "status")), {"modelled"}, program)

    def test_collectives_have_their_messages_and_groups(self):
        self.assertEqual(
            set(self.rows(JAX / "collectives.xplane.pb.gz", "params", "--family", "communication")),
            {
                f"collective={kind},size={size * 64 * 32 * 4},ranks=2,dtype=f32"
                for kind, size in (("all_reduce", 1), ("all_gather", 2), ("reduce_scatter", 1))
            },
        )

    def test_an_op_that_a_pool_of_threads_finishes_lasts_until_that_is_done(self):
        host, first, second = Plane("/host:CPU"), (1, "tf_XLAEigen/1"), (2, "tf_XLAEigen/2")
        for line, op, start, us in (
            (first, "dot.1", 10, 2),
            (first, "add.2", 13, 5),
            (second, "tanh.3", 51, 8),
        ):
            host.event(line, op, start, us, hlo_op=op)
        for line, event, start, us in (
            (first, "end: add.2", 17, 0),
            (second, "ThunkExecutor::Execute", 50, 10),
            (second, "end: tanh.3", 58, 0),
            (second, "end: dot.1", 61, 1),
        ):
            host.event(line, event, start, us)
        self.assertEqual(
            self.rows(self.write("cpu.pb", message((1, host.bytes()))), "op,duration_ns"),
            ["xla::dot|40000", "xla::add|5000", "xla::tanh|8000"],
        )

    def test_the_json_trace_has_the_same_rows_without_costs(self):
        trace = json.loads(gzip.decompress((JAX / "mlp.trace.json.gz").read_bytes()))
        trace["traceEvents"].reverse()
        resaved = self.write("resaved.json", json.dumps(trace, indent=2, sort_keys=True).encode("utf-16"))
        for name in JAX / "mlp.trace.json.gz", resaved:
            self.assertEqual(
                self.rows(name, "step,range,duration_ns"), self.rows(MLP, "step,range,duration_ns")
            )
        reason = "|its HLO is not in the trace; only an xplane.pb can hold it"
        self.assertEqual(set(self.rows(resaved, "flops,reason")), {reason})
        self.assertIn("give the xplane.pb", self.kprof("report", resaved).stdout)

    def test_a_folder_with_all_three_files_counts_once(self):
        run = "logs/plugins/profile/2025_01_01"
        self.write(f"{run}/node.xplane.pb", gzip.decompress(MLP.read_bytes()))
        for name in "node.trace.json.gz", "perfetto_trace.json.gz":
            shutil.copy(JAX / "mlp.trace.json.gz", self.folder / run / name)
        self.assertEqual(self.rows("logs", "op,flops,duration_ns"), self.rows(MLP, "op,flops,duration_ns"))
        self.assertEqual(self.kprof("report", "logs").stderr, "")
        self.assertEqual(
            self.kprof("report", *(self.folder / run).iterdir(), "--files").stdout.count("node"), 1
        )


class Costs(XlaTest):
    def cost(self, profile, columns="params,flops,bytes"):
        profile.run("op")
        (row,) = self.launches(profile, columns)
        return row

    def fused(self, build, result, *operands, columns="op,flops,bytes,accuracy"):
        profile = Profile()
        body = Computation(profile)
        build(body, *map(body.parameter, operands))
        profile.entry.fuse(body, result, *operands, name="op")
        return self.cost(profile, columns)

    def test_a_library_gemm_counts_its_bias_but_not_its_workspace(self):
        profile = Profile()
        operands = "bf16[64,32]{0,1}", "bf16[16,32]", "bf16[16]"
        profile.entry.call(
            "__cublas$lt$matmul", "bf16[64,16] s8[999]", *operands, name="op", config=gemm_config(1, 1)
        )
        size = 2 * (64 * 32 + 16 * 32 + 16 + 64 * 16)
        self.assertEqual(self.cost(profile), f"m=64,n=16,k=32,ta=1,tb=1,dtype=bf16|{2 * 64 * 16 * 32}|{size}")

    def test_an_fp8_gemm_has_its_own_type_and_old_settings_are_read(self):
        profile, config = Profile(), gemm_config(1, 1)["gemm_backend_config"]
        operands = "f8[64,32]", "f8[16,32]", "f32[]", "f32[]"
        profile.entry.call("__cublas$lt$matmul$f8", "bf16[64,16]", *operands, name="op", config=config)
        self.assertEqual(self.cost(profile), f"m=64,n=16,k=32,tb=1,dtype=f8e4m3|65536|{80 * 32 + 8 + 2048}")

    def test_cudnns_three_passes_are_of_one_problem(self):
        image, weights, result = "bf16[8,32,32,16]", "bf16[64,3,3,16]", "bf16[8,16,16,64]"
        size = 2 * (8 * 32 * 32 * 16 + 64 * 9 * 16 + 8 * 16 * 16 * 64)
        for target, gives, *operands in (
            ("Forward", result, image, weights),
            ("BackwardInput", image, result, weights),
            ("BackwardFilter", weights, image, result),
        ):
            profile = Profile()
            profile.entry.call(
                f"__cudnn$conv{target}", f"{gives} u8[99]", *operands, name="op", more=convolution(3, 2, 1)
            )
            params = "n=8,h=32,w=32,c=16,f=64,kh=3,kw=3,stride=2,pad=1,dtype=bf16"
            self.assertEqual(self.cost(profile), f"{params}|{2 * 8 * 16 * 16 * 64 * 9 * 16}|{size}")

    def test_a_stride_that_skips_pixels_does_not_read_them(self):
        profile = Profile()
        operands = "f32[1,8,8,4]", "f32[2,1,1,4]"
        profile.entry.add("convolution", "f32[1,4,4,2]", *operands, name="op", more=convolution(1, 2, 0))
        self.assertEqual(self.cost(profile, "bytes"), str(4 * (4 * 4 * 4 + 8 + 32)))

    def test_fused_attention_counts_the_pairs_that_its_mask_keeps(self):
        query, key, pairs = "bf16[2,128,8,64]", "bf16[2,128,2,64]", 2 * 8 * 128 * 129 // 2
        for target, numbers, mask, expected in (
            ("", "bmm1", "CAUSAL", f"{2 * pairs * 128}|exact"),
            ("Backward", "bmm1_grad_gemm1", "CAUSAL", f"{2 * pairs * 320}|exact"),
            ("", "bmm1", "PADDING_CAUSAL", f"{2 * pairs * 128}|upper_bound"),
        ):
            batch = {
                "lhs_batch_dimensions": ["0", "1" if target else "2"],
                "rhs_batch_dimensions": ["0", "2"],
            }
            config = {
                "cudnn_fmha_backend_config": {f"{numbers}_dot_dimension_numbers": batch, "mask_type": mask}
            }
            profile = Profile()
            profile.entry.call(
                f"__cudnn$fmhaSoftmax{target}", f"{query} u8[0]", query, key, key, name="op", config=config
            )
            params = "batch=2,heads=8,kv_heads=2,sq=128,sk=128,d=64,causal=1,dtype=bf16"
            self.assertEqual(self.cost(profile, "params,flops,accuracy"), f"{params}|{expected}")

    def test_a_fused_product_reads_narrow_weights_and_its_epilogue_adds_no_flops(self):
        def build(body, x, weights):
            wide = body.add("convert", "bf16[32,16]", weights)
            body.add("tanh", "bf16[64,16]", body.add("dot", "bf16[64,16]", x, wide, more=[dot_numbers(1, 0)]))

        self.assertEqual(
            self.fused(build, "bf16[64,16]", "bf16[64,32]", "s4[32,16]"),
            f"xla::dot_fusion|65536|{2 * 64 * 32 + 32 * 16 // 2 + 2 * 64 * 16}|exact",
        )

    def test_a_fusion_reads_one_slice_of_a_stack_and_writes_one_in_place(self):
        def build(body, source, target, layer):
            taken = body.add("dynamic-slice", "f32[1,64]", source, layer)
            squared = body.add("multiply", "f32[1,64]", taken, taken)
            body.add("dynamic-update-slice", "f32[12,64]", target, squared, layer)

        self.assertEqual(
            self.fused(build, "f32[12,64]", "f32[12,64]", "f32[12,64]", "s32[]"),
            f"xla::dynamic-update-slice_fusion|64|{256 + 256 + 4}|exact",
        )

    def test_a_fusion_reads_a_broadcast_operand_once_and_writes_each_result(self):
        def build(body, x, bias):
            total = body.add("add", "f32[8,64]", x, body.add("broadcast", "f32[8,64]", bias))
            sums = body.add("reduce", "f32[8]", total, body.add("constant", "f32[]"))
            body.add("tuple", "f32[8,64] f32[8]", total, sums)

        self.assertEqual(
            self.fused(build, "f32[8,64] f32[8]", "f32[8,64]", "f32[64]"),
            f"xla::reduce_fusion|{2 * 512}|{4 * (512 + 64 + 512 + 8)}|exact",
        )

    def test_slices_that_may_overlap_and_gathered_rows_are_bounds(self):
        def halves(body, x):
            body.add("add", "f32[32]", body.add("slice", "f32[32]", x), body.add("slice", "f32[32]", x))

        def rows(body, table, tokens):
            body.add("gather", "f32[8,64]", table, tokens)

        for size, accuracy in (64, "exact"), (100, "upper_bound"):
            self.assertEqual(
                self.fused(halves, "f32[32]", f"f32[{size}]"), f"xla::elementwise_fusion|32|384|{accuracy}"
            )
        self.assertEqual(
            self.fused(rows, "f32[8,64]", "f32[1000,64]", "s32[8]"),
            f"xla::gather_fusion|0|{2 * 2048 + 32}|upper_bound",
        )

    def test_a_combined_collective_that_starts_in_the_background_is_one_message(self):
        profile = Profile()
        groups = [(87, message((2, message((1, 1), (2, 8)))))]
        profile.entry.add(
            "all-gather-start", "f32[4] f32[6] f32[32] f32[48]", "f32[4]", "f32[6]", name="op", more=groups
        )
        self.assertEqual(self.cost(profile, "params"), "collective=all_gather,size=320,ranks=8,dtype=f32")

    def test_what_has_no_model_or_makes_no_sense_has_a_reason(self):
        for opcode, more, reason in (
            ("custom-call", [(28, "my_kernel")], "no cost model for HLO's my_kernel"),
            ("dot", [dot_numbers(1, 5)], "a dimension is out of range"),
            ("dot", [dot_numbers(1, 1)], "the inner dimensions differ"),
        ):
            profile = Profile()
            profile.entry.add(opcode, "f32[2,2]", "f32[2,3]", "f32[3,2]", name="op", more=more)
            self.assertEqual(self.cost(profile, "flops,reason"), f"|{reason}")


class CompiledForAnH100(XlaTest):
    def costs(self, program, columns, *options):
        return self.rows(ROOT / f"tests/cli/data/h100/{program}.xplane.pb.gz", columns, *options)

    def test_every_op_has_a_cost(self):
        for program in "mlp", "cnn", "triton", "fp8", "attention", "collectives":
            self.assertEqual(set(self.costs(program, "status")), {"modelled"}, program)

    def test_cublas_runs_the_products_that_the_cpu_does(self):
        query = "module,direction,params,flops,bytes", "--family", "gemm"
        self.assertCountEqual(self.costs("mlp", *query), self.rows(MLP, *query, "--step", "6"))

    def test_narrow_operands_count_at_their_own_size(self):
        self.assertEqual(
            self.costs("triton", "op,flops,bytes"),
            [f"xla::dot_fusion|{2 * 4096 * 512 * 1024}|{2 * 4096 * 512 + 512 * 1024 + 2 * 4096 * 1024}"],
        )
        self.assertEqual(
            self.costs("fp8", "params", "--family", "gemm"), ["m=256,n=128,k=512,tb=1,dtype=f8e4m3"]
        )

    def test_a_convolutions_three_passes_are_of_one_problem_whichever_call_runs_them(self):
        for layer, params, flops in (
            ("strided", "n=8,h=32,w=32,c=16,f=32,kh=3,kw=3,stride=2,pad=1", 2 * 8 * 16 * 16 * 9 * 16 * 32),
            (
                "grouped",
                "n=8,h=16,w=16,c=32,f=32,kh=3,kw=3,dilation=2,groups=4",
                2 * 8 * 12 * 12 * 9 * 8 * 32,
            ),
        ):
            rows = self.costs("cnn", "params,flops", "--family", "conv", "--module", layer)
            self.assertEqual(rows, [f"{params},dtype=f32|{flops}"] * 3)

    def test_cudnns_attention_is_causal_in_both_directions(self):
        params, pairs = (
            "batch=2,heads=8,kv_heads=2,sq=128,sk=128,d=64,causal=1,dtype=bf16",
            2 * 8 * 128 * 129 // 2,
        )
        self.assertEqual(
            self.costs("attention", "direction,params,flops", "--family", "attention"),
            [f"forward|{params}|{2 * pairs * 2 * 64}", f"backward|{params}|{2 * pairs * 5 * 64}"],
        )

    def test_collectives_have_their_messages(self):
        sizes = {"all_reduce": 1, "all_gather": 2, "reduce_scatter": 1, "all_to_all": 1}
        self.assertCountEqual(
            self.costs("collectives", "params", "--family", "communication"),
            [f"collective={kind},size={n * 8192},ranks=2,dtype=f32" for kind, n in sizes.items()]
            + ["collective=send_recv,size=8192,dtype=f32"],
        )


class OnAGpu(XlaTest):
    def test_a_call_counts_once_however_many_kernels_it_has_and_twice_if_it_runs_twice(self):
        profile = with_a_dot()
        for _ in range(2):
            profile.run("dot.1", "nchwToNhwcKernel", "nchwToNhwcKernel", "sm90_xmma_gemm")
        self.assertEqual(
            self.launches(profile, "call_id,flops"), [f"{n}|{f}" for n in (0, 1) for f in (0, 0, 65536)]
        )
        self.assertEqual(self.kprof("report", "gpu.xplane.pb").stderr, "")

    def test_a_kernel_has_its_geometry_and_its_devices_peaks(self):
        profile = with_a_dot()
        profile.run("dot.1", "nvjet_tst_64x8")
        (row,) = self.launches(profile, "stream,grid,block,tensor_core,bound")
        self.assertRegex(row, r"^13\|264,2,1\|128,1,1\|yes\|\w+$")

    def test_names_tell_modules_and_directions(self):
        for op_name, expected in {
            "jit(f)/jit(main)/Mlp/Dense_0/dot_general[precision=a/b]": "f.Mlp.Dense_0|forward",
            "jit(f)/transpose(jvp(Net))/while/body/body/ab,bc->ac/dot_general": "f.Net.body|backward",
            "jit(f)/transpose(jvp(a))/jvp(a)/checkpoint/rematted_computation/b/mul": "f.a.b|recompute",
            "jit(f)/vmap(jvp(a/b))/add;jit(f)/c/mul": "f.a.b|forward",
            "weights['a/b']": "f|forward",
        }.items():
            profile = with_a_dot(op_name)
            profile.run("dot.1")
            self.assertEqual(self.launches(profile, "module,direction"), [expected])

    def test_a_graphs_fusions_are_known_by_their_kernels_names(self):
        profile = with_a_dot()
        for name, twin in ("loop_fusion.1", ""), ("loop_fusion.2", ""), ("loop_fusion.3", "loop_fusion.2"):
            body = Computation(profile)
            body.add("tanh", "f32[8]", "f32[8]")
            profile.entry.fuse(
                body, "f32[8]", "f32[8]", name=name, op_name="jit(f)/act/tanh", metadata=[(12, twin)]
            )
        profile.replay("loop_fusion_1", "loop_fusion_1", "loop_fusion_2", "cutlass_gemm")
        profile.replay("cutlass_gemm_2", op="dot.1")
        self.assertEqual(
            self.launches(profile, "attribution,op,module,flops"),
            [
                *["graph|xla::elementwise_fusion|f.act|8"] * 2,
                "graph|xla::elementwise_fusion|f|8",
                "graph|||",
                "graph|xla::dot|f|65536",
            ],
        )
        self.assertIn("--xla_gpu_enable_command_buffer=", self.kprof("report", "gpu.xplane.pb").stdout)

    def test_copies_have_their_sizes_and_summary_lines_add_no_rows(self):
        profile = Profile()
        details = "kind_src:pageable kind_dst:device size:4096 dest:0 async:1"
        profile.launch("MemcpyH2D", memcpy_details=details)
        profile.work("MemcpyH2D", "", memcpy_details=details)
        profile.launch("Memset")
        profile.work("Memset", "", memset_details="kind:device num_bytes:64 async:1")
        profile.gpu.event((99, "XLA Modules"), "jit_f", 0, 500)
        self.assertEqual(
            self.launches(profile, "kind,kernel,params"),
            ["memcpy|Memcpy HtoD (Pageable -> Device)|copy=HtoD,size=4096", "memset|Memset|size=64"],
        )

    def test_steps_are_annotated_or_else_calls_of_a_function(self):
        for event, stats, options, expected in (
            ("train", {"step_num": 4}, (), ["4", "5"]),
            ("PjitFunction(f)", {}, ("--step-range", "PjitFunction(f)"), ["0", "1"]),
            ("PjitFunction(f)", {}, (), ["", ""]),
        ):
            profile = with_a_dot()
            for step in range(2):
                numbered = {name: first + step for name, first in stats.items()}
                profile.host.event((77, "python"), event, profile.now + 1, 100, **numbered)
                profile.run("dot.1")
            self.assertEqual(self.launches(profile, "step", *options), expected)

    def test_attention_from_two_dots_is_found(self):
        profile, scores = Profile(), "bf16[8,512,512]"
        part, batch = "bf16[8,512,64]", ([0], [0])
        profile.entry.add("dot", scores, part, part, name="scores", more=[dot_numbers(2, 2, *batch)])
        profile.entry.add("reduce", "bf16[8,512]", scores, name="softmax")
        profile.entry.add("dot", part, scores, part, name="values", more=[dot_numbers(2, 1, *batch)])
        for op in "scores", "softmax", "values":
            profile.run(op, op)
        report = self.kprof("report", self.write("a.pb", profile.bytes())).stdout
        self.assertIn("Unfused attention at sequence length 512", report)
        self.assertNotIn("torch", report)


class Files(XlaTest):
    def profile(self):
        profile = with_a_dot("jit(f)/head/dot_general")
        for _ in range(3):
            profile.run("dot.1", "gemm")
        profile.replay("gemm", op="dot.1")
        return profile

    def test_every_output_works_and_none_has_the_hosts_name_or_folders(self):
        profile = self.profile()
        where = [(3, "/home/secret/project/model.py"), (4, 12)]
        profile.entry.add("tanh", "f32[8]", "f32[8]", name="tanh.2", op_name="jit(f)/tanh", metadata=where)
        profile.run("tanh.2")
        profile.host.stats = {"hostname": "secret", "command": "train.py --key secret"}
        profile.host.event((9, "tf_secret"), "Connect secret:1234", 1, 9, peer="secret")
        name = self.write("a.pb", profile.bytes() + message((3, "secret is slow"), (4, "secret")))
        texts = [self.kprof("report", name, "--by", view).stdout for view in (*VIEWS, "launch")]
        texts += [
            self.kprof("diff", name, name).stdout,
            self.kprof("report", name, "--format", "html").stdout,
        ]
        for output in "out.sqlite", "out.json", "out.summary":
            self.kprof("export", name, "-o", output)
            texts.append((self.folder / output).read_bytes().decode("latin-1"))
        self.assertEqual([text[:50] for text in texts if "secret" in text], [])
        columns = "op,params,attribution,module,source,direction,flops,bytes,grid,duration_ns"
        self.assertEqual(self.rows("out.sqlite", columns), self.rows(name, columns))
        self.assertEqual(self.rows("out.summary", "op,flops", by="op"), self.rows(name, "op,flops", by="op"))
        self.assertIn("a.pb", self.kprof("report", name, "-o", name, status=2).stderr)

    def test_a_cut_file_keeps_the_costs_of_whole_planes_and_the_times_of_the_rest(self):
        data = self.profile().bytes()
        programs, gpu, _ = (len(message(field)) for field in fields(data))
        for size, flops in (len(data) - 150, "65536"), (programs + gpu, "65536"), (programs + gpu - 400, ""):
            name = self.write("cut.pb", data[: size + 1])
            self.assertEqual(self.rows(name, "flops,duration_ns"), [f"{flops}|100000"] * 4)
            self.assertIn("cut short", self.kprof("report", name).stderr)
        self.assert_fails(
            1, "no kernels and no ops; the trace is cut short", "report", self.write("cut.pb", data[:60])
        )

    def test_a_fusion_that_calls_itself_costs_one_row(self):
        profile = self.profile()
        body = Computation(profile)
        body.fuse(body, "f32[8]", "f32[8]")
        profile.entry.fuse(body, "f32[8]", "f32[8]", name="fusion.9")
        profile.run("fusion.9")
        self.assertEqual(self.launches(profile, "status"), ["modelled"] * 4 + ["unmodelled"])
        self.assertIn("not understood and left out (fusion.9)", self.kprof("report", "gpu.xplane.pb").stderr)

    def test_a_tpu_and_a_plane_past_the_limit_are_refused(self):
        tpu = Plane("/device:TPU:0")
        tpu.event((1, "XLA Ops"), "fusion.1", 1, 1)
        self.assert_fails(1, "profile of a TPU", "report", self.write("tpu.pb", message((1, tpu.bytes()))))
        long = self.write("long.pb", b"\n" + varint(1 << 31) + tpu.bytes())
        self.assert_fails(1, "limit of 2 GiB", "report", long)


@unittest.skipUnless(SHARED.is_dir(), "the public traces are in ../shared")
class OnAnMi300(XlaTest):
    def test_the_library_gemms_have_their_flops_grids_and_peaks(self):
        rows = self.rows(SHARED / "mi300_gemm.xplane.pb", "flops,duration_ns,grid,bound", "--kernel", "Cijk")
        flops, times, grids, bounds = zip(*(row.split("|") for row in rows), strict=True)
        self.assertEqual(
            (len(rows), sum(map(int, flops)), sum(map(int, times))), (15, 2686502043648, 3218884)
        )
        self.assertEqual(grids[0], "8,32,1")
        self.assertEqual(set(bounds), {"latency", "compute"})

    def test_the_blocks_at_the_peak_add_up_to_the_allocators_total(self):
        file = SHARED / "mi300_attention.xplane.pb"
        [peak] = self.rows(file, "peak_allocated_bytes", by="rank")
        self.assertEqual(sum(map(int, self.rows(file, "live_bytes", "--memory", by="kind"))), int(peak))
        self.assertNotIn("with_stack", self.kprof("report", file, "--memory").stdout)

    def test_a_convolution_with_two_kernels_counts_once_on_each_of_eight_gpus(self):
        rows = self.rows(SHARED / "mi300x8_conv3d.xplane.pb", "device,flops", "--family", "conv")
        flops = 2 * 34 * 31 * 53 * (5120 * 16 * 2 * 2)
        self.assertEqual(len(rows), 8 * 5 * 2)
        counted = Counter(row for row in rows if not row.endswith(("|0", "|")))
        self.assertEqual(counted, {f"{gpu}|{flops}": 5 for gpu in range(8)})

    def test_each_kernel_that_names_an_op_has_a_cost_and_nothing_is_lost(self):
        for name, named in ("mi300_gemm", 42), ("mi300_attention", 87), ("mi300x8_conv3d", 198):
            path = SHARED / f"{name}.xplane.pb"
            self.assertEqual(self.rows(path, "status").count("modelled"), named)
            self.assertEqual(self.json("report", path, "--by", "op")["warnings"], [])


if __name__ == "__main__":
    unittest.main()
