"""Times a Llama-style model from Hugging Face with and without loaded kernels, for docs/pytorch.md.

It needs PyTorch, transformers and kprof's Python package. The models take turns, and the outputs must agree.
"""

import argparse
import copy
import statistics
import time

import kprof
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

PROMPT = "Explain in a few sentences why fusing kernels makes a language model faster."


def use_kernels(model):
    norm = kprof.load("rms_norm", eps=model.config.rms_norm_eps)
    swiglu = kprof.load("swiglu")
    matmul = kprof.load("matmul", tb=1)

    for module in model.modules():
        kind = type(module).__name__
        if kind == "LlamaRMSNorm":
            module.forward = lambda x, m=module: norm(x, m.weight)
        elif kind == "LlamaMLP":
            module.forward = lambda x, m=module: m.down_proj(swiglu(x, m.gate_proj.weight, m.up_proj.weight))
        elif kind == "Linear":
            module.forward = lambda x, m=module: matmul(x.contiguous(), m.weight)


def use_8_bit_weights(model):
    product = kprof.load("quantized_matmul", format="int8", group=64)
    for module in model.modules():
        if type(module).__name__ == "LlamaMLP":
            vars(module).pop("forward", None)
        elif type(module).__name__ == "Linear":
            groups = module.weight.unflatten(1, (-1, 64))
            scales = groups.abs().amax(-1).clamp(min=1e-9) / 127
            codes = ((groups / scales[..., None]).round() + 128).flatten(1).to(torch.uint8)
            module.forward = lambda x, c=codes, s=scales: product(x.contiguous(), c, s)


def seconds_of(task, model):
    start = time.perf_counter()
    task(model)
    return time.perf_counter() - start


def compare(name, task, models, pairs):
    times = [[], []]
    for number in range(pairs):
        for side in (number % 2, 1 - number % 2):
            times[side].append(seconds_of(task, models[side]))
    gains = sorted(before / after for before, after in zip(*times, strict=True))
    before, after = (1e3 * statistics.median(each) for each in times)
    print(
        f"{name}: {before:.0f} ms, and {after:.0f} ms with kernels: "
        f"{statistics.median(gains):.2f}x ({gains[0]:.2f} to {gains[-1]:.2f})"
    )


@torch.no_grad()
def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--pairs", type=int, default=7)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)

    tokenizer = AutoTokenizer.from_pretrained(options.model)
    plain = AutoModelForCausalLM.from_pretrained(options.model, dtype=torch.float32).eval()
    fast = copy.deepcopy(plain)
    use_kernels(fast)

    chat = [{"role": "user", "content": PROMPT}]
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
    long_prompt = prompt["input_ids"].repeat(1, 256)[:, :256].contiguous()

    def answer(model):
        return model.generate(**prompt, min_new_tokens=32, max_new_tokens=32, do_sample=False)

    def read(model):
        return model(long_prompt, logits_to_keep=1).logits

    print(f"The first answer, with compiling and packing: {seconds_of(answer, fast):.1f} s")
    torch.testing.assert_close(answer(fast), answer(plain))
    logits = [model(long_prompt).logits for model in (plain, fast)]
    torch.testing.assert_close(*logits, rtol=0, atol=2e-3)
    print(f"The tokens are the same, and logits differ by at most {(logits[0] - logits[1]).abs().max():.1e}")
    compare(f"32 new tokens after {prompt['input_ids'].shape[1]}", answer, (plain, fast), options.pairs)
    compare("A prompt of 256 tokens", read, (plain, fast), options.pairs)

    use_8_bit_weights(fast)
    text = answer(plain)
    choices = [model(text).logits.argmax(-1) for model in (plain, fast)]
    print(f"With 8-bit weights, {choices[0].eq(choices[1]).sum()} of {text.numel()} next tokens are the same")
    answer(fast)
    compare("32 new tokens", answer, (plain, fast), options.pairs)
    compare("A prompt of 256 tokens", read, (plain, fast), options.pairs)


if __name__ == "__main__":
    main()
