"""`kprof eval` on files from NumPy. PyTorch, in float64, says what it must give."""

import unittest

from harness import CommandTest, rerun_with_torch

try:
    import numpy as np
    import torch
    import torch.nn.functional as F
except ImportError:
    rerun_with_torch()
    torch = None


@unittest.skipUnless(torch, "needs PyTorch and NumPy, which scripts/test installs")
class EvalTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.random = np.random.default_rng(1)

    def normal(self, *shape, dtype="float32"):
        return self.random.standard_normal(shape).astype(dtype)

    def save(self, *arrays):
        for number, array in enumerate(arrays):
            np.save(self.folder / f"{number}.npy", array)
        return [f"{number}.npy" for number in range(len(arrays))]

    def eval(self, command, *arrays):
        self.kprof("eval", *command.split(), "--input", *self.save(*arrays), "-o", "y.npy")
        return np.load(self.folder / "y.npy")

    def assert_refused(self, message, command, *files, status=1):
        self.assert_fails(status, message, "eval", *command.split(), "--input", *files, "-o", "y.npy")
        self.assertFalse((self.folder / "y.npy").exists())

    def assert_interprets(self, command, function, *arrays):
        expected = function(
            *(torch.from_numpy(a).double() if a.dtype.kind == "f" else torch.from_numpy(a) for a in arrays)
        )
        got = self.eval(f"{command} --target interpreter", *arrays)
        self.assertEqual(got.shape, tuple(expected.shape), command)
        np.testing.assert_allclose(got, expected.numpy(), rtol=2e-7, atol=1e-6, err_msg=command)

    def test_the_interpreter_multiplies_as_pytorch_does(self):
        n = self.normal
        self.assert_interprets("matmul", torch.matmul, n(2, 1, 5, 7), n(3, 7, 4))
        self.assert_interprets("bmm ta=1 tb=1", lambda a, b: a.mT @ b.mT, n(2, 7, 5), n(2, 4, 7))
        for shape in [(), (4,), (5, 1), (5, 4)]:
            addmm = lambda c, a, b: torch.addmm(c, a, b, alpha=0.3, beta=-2)  # noqa: E731
            self.assert_interprets("addmm alpha=0.3 beta=-2", addmm, n(*shape), n(5, 7), n(7, 4))
        activations = {
            "relu": F.relu,
            "gelu": F.gelu,
            "gelu_tanh": lambda x: F.gelu(x, approximate="tanh"),
            "silu": F.silu,
        }
        for name, act in activations.items():
            self.assert_interprets(
                f"mm tb=1 bias=1 residual=1 act={name}",
                lambda a, b, bias, rest, act=act: act(F.linear(a, b, bias)) + rest,
                *(n(5, 7), n(4, 7), n(4), n(5, 4)),
            )

        def sliced(w, i, o):
            o[1:4, 2:6] += w[1:4, 3:5] @ i[3:5, 2:6]
            return o

        self.assert_interprets("sliced_matmul box=2,6,1,4,3,5", sliced, n(5, 6), n(6, 7), n(5, 7))

    def test_the_interpreter_convolves_as_pytorch_does(self):
        for _ in range(25):
            stride, dilation, size = (self.random.integers(1, 4, 2).tolist() for _ in range(3))
            pad, groups = self.random.integers(0, 3, 2).tolist(), int(self.random.integers(1, 4))
            layout = self.random.choice(["ohwi", "hwio"])
            order = (0, 3, 1, 2) if layout == "ohwi" else (3, 2, 0, 1)
            weights = (
                self.normal(2 * groups, *size, 3) if layout == "ohwi" else self.normal(*size, 3, 2 * groups)
            )
            options = {"stride": stride, "padding": pad, "dilation": dilation, "groups": groups}
            self.assert_interprets(
                "conv bias=1 weights={} stride={},{} pad={},{} dilation={},{} groups={}".format(
                    layout, *stride, *pad, *dilation, groups
                ),
                lambda x, w, b, order=order, options=options: F.conv2d(
                    x.permute(0, 3, 1, 2), w.permute(order), b, **options
                ).permute(0, 2, 3, 1),
                *(self.normal(2, 8, 9, 3 * groups), weights, self.normal(2 * groups)),
            )

    def test_the_interpreter_gives_pytorchs_gradients_of_a_convolution(self):
        for _ in range(15):
            stride, dilation, pad, groups, size = self.random.integers(1, 4, 5).tolist()
            x = torch.from_numpy(self.normal(2, 3 * groups, 8, 9)).double().requires_grad_()
            w = torch.from_numpy(self.normal(2 * groups, 3, size, 2)).double().requires_grad_()
            y = F.conv2d(x, w, None, stride, pad - 1, dilation, groups)
            dy = torch.from_numpy(self.normal(*y.shape)).double()
            y.backward(dy)
            dy, x, w, dx, dw = (t.detach().permute(0, 2, 3, 1) for t in [dy, x, w, x.grad, w.grad])
            command = f"conv2d_grad n=2 h=8 w=9 c={3 * groups} f={2 * groups} kh={size} kw=2 dtype=f32"
            command += f" stride={stride} pad={pad - 1} dilation={dilation} groups={groups}"
            self.assert_interprets(command, lambda *_, dx=dx: dx, dy.numpy(), w.numpy())
            self.assert_interprets(f"{command} of=weights", lambda *_, dw=dw: dw, dy.numpy(), x.numpy())

    def test_the_interpreter_moves_data_as_numpy_does(self):
        def assert_gives(expected, command, *arrays):
            got = self.eval(f"{command} --target interpreter", *arrays)
            self.assertEqual((got.dtype, got.shape), (expected.dtype, expected.shape), command)
            np.testing.assert_array_equal(got, expected, err_msg=command)

        for dtype in ["float32", "float16", "int8", "int32"]:
            x, other = ((40 * self.normal(*shape)).astype(dtype) for shape in [(3, 4, 5), (4, 1)])
            indices = np.array([2, 0, 2, 1], "int32")
            for axis in range(-3, 3):
                assert_gives(np.take(x, indices, axis), f"gather axis={axis}", x, indices)
            assert_gives(x + other, "add inplace=1", x, other)
            assert_gives(other * x, "mul", other, x)
            assert_gives(x[:0] + other, "add", x[:0], other)
            assert_gives(np.ones(1, dtype), "elemany", x)
            assert_gives(np.zeros(1, dtype), "elemany", np.minimum(x, 0))
        blocked = self.normal(2, 3, 4, 5, 6)
        assert_gives(blocked.transpose(0, 1, 4, 2, 3).reshape(2, 18, 4, 5), "nc1hwc0_to_nchw", blocked)

    def test_kernels_give_pytorchs_result_in_each_type(self):
        a, b = (self.random.integers(-9, 10, shape) for shape in [(33, 72), (72, 40)])
        for target in ["cpu", "sm_80 --emulate", "sm_90a --emulate"]:
            for dtype, saved in [
                ("f32", "float32"),
                ("f16", "float16"),
                ("bf16", "float32"),
                ("i8", "int32"),
            ]:
                expected = torch.from_numpy(a @ b)
                expected = expected.bfloat16().float() if dtype == "bf16" else expected
                got = self.eval(f"matmul dtype={dtype} --target {target}", a, b)
                self.assertEqual(got.dtype, saved)
                np.testing.assert_array_equal(got, expected.numpy(), err_msg=f"{dtype} {target}")

    def test_every_way_that_numpy_saves_an_array_reads_the_same(self):
        x, zero = self.normal(3, 4, 5), np.zeros((), "float32")
        for variant in [np.asfortranarray(x), x.astype(">f4"), np.asfortranarray(x.astype(">f4"))]:
            np.testing.assert_array_equal(self.eval("add", variant, zero), x)
        for version in [(2, 0), (3, 0)]:
            with (self.folder / "0.npy").open("wb") as file:
                np.lib.format.write_array(file, x, version)
            self.kprof("eval", "add", "--input", "0.npy", "1.npy", "-o", "y.npy")
            np.testing.assert_array_equal(np.load(self.folder / "y.npy"), x)
        raw = torch.from_numpy(x).bfloat16()
        np.testing.assert_array_equal(
            self.eval("add", raw.view(torch.int16).numpy().view("V2"), zero), raw.float().numpy()
        )

    def test_a_malformed_file_is_named_with_its_fault(self):
        self.save(self.normal(3, 4))
        whole = (self.folder / "0.npy").read_bytes()
        for content, message in [
            (b"", "it is empty"),
            (b"1,2,3\n", "it is not a .npy file"),
            (b"PK\x03\x04", "it is a .npz archive"),
            (whole[:40], "it ends inside its header"),
            (whole[:-1], "its header calls for 48 bytes of data, and it has 47"),
            (whole[:6] + b"\x09" + whole[7:], "it has .npy version 9"),
            (whole.replace(b"<f4", b"<c8"), "it holds '<c8', which is no real number type"),
            (whole.replace(b"(3, 4)", b"(-3,4)"), "its header has the bad shape (-3,4)"),
            (whole.replace(b"shape", b"sizes"), "its header has no plain 'shape'"),
            (
                whole.replace(b"(3, 4), }" + b" " * 30, b"(9000000000, 9000000000), }".ljust(39)),
                "its header calls for over 2^63",
            ),
        ]:
            self.assert_refused(f"bad.npy: {message}", "elemany", self.write("bad.npy", content))
        self.assert_refused("none.npy: cannot open it", "elemany", "none.npy")

    def test_bad_data_leaves_no_output(self):
        table = self.normal(4, 3)
        for target in ["cpu", "interpreter", "sm_80 --emulate"]:
            files = self.save(table, np.array([1, 4], "int32"))
            self.assert_refused(
                "index 4 is out of range for axis 0 of Params", f"gather --target {target}", *files
            )
        self.assert_refused(
            "1.npy: it holds 4294967296, which is out of range for i32",
            "gather",
            *self.save(table, np.array([2**32])),
        )
        self.assert_refused(
            "the shapes [4,3] and [4] do not broadcast", "add", *self.save(table, table[:, 0])
        )
        self.assert_refused("GB free", "add", *self.save(self.normal(10**6, 1), self.normal(10**6)))
        self.assert_refused("--emulate needs a CUDA target", "elemany --emulate", "0.npy", status=2)
        self.assert_fails(2, "would overwrite an input", "eval", "elemany", "--input", "0.npy", "-o", "0.npy")

    def test_a_users_op_can_have_several_outputs(self):
        op = """param n
                input X: f32[n]
                output Total[only in 1]: f32 = sum(X[i] for i in n)
                update X[i in n] = X[i] / Total[0]"""
        files = ["--input", *self.save(np.array([1, 3], "float32"))]
        self.assert_fails(2, "has 2 outputs", "eval", self.write("share.op", op), *files, "-o", "t.npy")
        self.kprof("eval", "share.op", *files, "-o", "t.npy", "-o", "x.npy")
        self.assertEqual(
            [np.load(self.folder / name).tolist() for name in ["t.npy", "x.npy"]], [[4], [0.25, 0.75]]
        )

    def test_a_missing_compiler_or_gpu_is_named(self):
        command = ["eval", "elemany", "--input", *self.save(self.normal(4)), "-o", "y.npy"]
        run = self.kprof(*command, status=1, env={"PATH": "", "CXX": ""})
        self.assertIn("there is no C++ compiler in PATH. Install one with: apt install g++", run.stderr)
        run = self.kprof(*command, "--target", "sm_80", status=1, env={"KPROF_CUDA_DRIVER": "/no/driver"})
        self.assertRegex(run.stderr, "eval --emulate|without CUDA's headers")


if __name__ == "__main__":
    unittest.main()
