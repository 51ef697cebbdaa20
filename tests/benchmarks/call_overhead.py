"""Times calls of loaded kernels on one row of 576 floats, and PyTorch's own, for docs/pytorch.md."""

import timeit

import kprof
import torch
import torch.nn.functional as F


def microseconds(function, *arguments):
    function(*arguments)
    return min(timeit.repeat(lambda: function(*arguments), number=200, repeat=200)) / 200 * 1e6


def main():
    torch.set_num_threads(1)
    x, scale, weight = torch.randn(1, 576), torch.randn(576), torch.randn(16, 576)
    for name, params, own, inputs in [
        ("softmax", {}, lambda x: x.softmax(-1), [x]),
        ("rms_norm", {}, lambda x, w: F.rms_norm(x, [576], w), [x, scale]),
        ("matmul", {"tb": 1}, F.linear, [x, weight]),
    ]:
        kernel = kprof.load(name, **params)
        direct, dispatched, eager = (microseconds(each, *inputs) for each in (kernel, kernel.operator, own))
        print(f"{name}: {direct:.1f} µs, {dispatched:.1f} µs as an operator, and {eager:.1f} µs in PyTorch")


if __name__ == "__main__":
    main()
