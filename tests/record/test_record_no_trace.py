"""Real PyTorch: the hooks leave nothing in the program's work, and nothing of themselves after the window."""

import unittest
import zipfile

from recording import TorchTest, needs_torch


@needs_torch
class NoTrace(TorchTest):
    prelude = (
        TorchTest.prelude
        + """
def hook_calls(work):
    '''How many calls the hooks make while `work` runs.'''
    calls = []
    def count(frame, event, _):
        if event in ("call", "c_call") and "kprof_hooks" in frame.f_code.co_filename:
            calls.append(frame.f_code.co_name)
    sys.setprofile(count)
    work()
    sys.setprofile(None)
    return len(calls)
"""
    )

    def test_a_module_made_in_forward_costs_the_same_in_a_model_of_any_size(self):
        code = """
            class Net(nn.Module):
                def __init__(self, size):
                    super().__init__()
                    self.body = nn.Sequential(nn.Tanh(), nn.Sequential(*[nn.ReLU() for _ in range(size)]))
                def forward(self, x):
                    held, self.attached = nn.Linear(2, 2), nn.Sigmoid()
                    return self.attached(nn.Linear(2, 2)(held(nn.Softmax(0)(self.body[:1](x)))))
            for net in [Net(10), Net(2000)]:
                x = torch.ones(2)
                print([hook_calls(lambda: net(x)) for _ in range(5)][-1])
        """
        small, large = self.record(code).stdout.split()
        self.assertEqual(small, large)
        paths = self.column("SELECT name FROM ranges WHERE kind = 'module' ORDER BY range_id DESC LIMIT 7")
        self.assertEqual(
            [path.partition(".")[2] for path in reversed(paths)],
            ["", "body", "body.0", "Softmax", "Linear", "Linear#2", "attached"],
        )

    def test_dynamo_is_shown_the_same_frames_with_modules_made_after_a_graph_break(self):
        command = self.script("""
            import gc
            from torch._dynamo import convert_frame
            from torch._dynamo.utils import counters
            seen, convert = [], convert_frame.CatchErrorsWrapper.__call__
            def note(self, frame, *args, **kwargs):
                seen.append(frame.f_code.co_name)
                return convert(self, frame, *args, **kwargs)
            convert_frame.CatchErrorsWrapper.__call__ = note
            class Broken(nn.Module):
                def forward(self, x):
                    torch._dynamo.graph_break()
                    return x.cos()
            def run(x):
                for module in [Broken(), nn.Sequential(nn.Linear(2, 2), Broken())]:
                    x = module(x)
                return x
            for _ in range(3):
                torch.compile(run, backend="eager")(torch.ones(2))
            traced = sorted(set(seen) - {"_wrapped_call_impl"})
            print(traced, dict(counters["stats"]), dict(counters["frames"]))
        """)
        self.assertEqual(self.record(command).stdout, self.unrecorded(command).stdout)
        self.assertIn("Broken", self.range_names())

    def test_a_traced_model_is_saved_as_without_the_recorder(self):
        command = self.script("""
            model, x = nn.Sequential(nn.Linear(2, 2), nn.Sequential(nn.ReLU())), torch.ones(2)
            nn.init.ones_(model[0].weight), nn.init.ones_(model[0].bias)
            torch.jit.trace(model, x).save("model.pt")
            torch.jit.trace(lambda x: model[1](x), x).save("function.pt")
            try:
                torch.jit.trace(model, torch.ones(3))
            except RuntimeError as error:
                kept = error
            nn.Tanh()(x)
        """)

        def saved():
            contents = {}
            for name in ("model.pt", "function.pt"):
                with zipfile.ZipFile(self.folder / name) as file:
                    contents |= {part: file.read(part) for part in file.namelist() if "/code/" in part}
            return contents

        self.unrecorded(command)
        plain = saved()
        self.record(command)
        self.assertEqual(saved(), plain)
        self.assertEqual(self.column("SELECT name FROM ranges WHERE kind = 'module'")[-1], "Tanh")

    def test_after_the_window_no_hook_runs(self):
        code = """
            import ctypes
            from torch._inductor.runtime.triton_heuristics import CachingAutotuner
            kernel = object.__new__(CachingAutotuner)
            kernel.inductor_meta, kernel._cached_launcher = {}, lambda *arguments, stream: None
            model, x = nn.Sequential(nn.Linear(2, 2), nn.ReLU()), torch.ones(2)
            def step():
                model(x), kernel.run(x, stream=0)
            # The result begins with a SmallVector: a pointer, and then the count.
            def observers():
                result = ctypes.create_string_buffer(256)
                library = ctypes.CDLL(f"{torch.__path__[0]}/lib/libtorch_cpu.so")
                library._ZN2at16getStepCallbacksENS_11RecordScopeE(result, 0)
                return int.from_bytes(result.raw[8:12], sys.byteorder)
            for n in range(4):
                with torch.profiler.record_function(f"step {n}"):
                    print(hook_calls(step) > 0, observers())
        """
        run = self.record(code, "--steps=0-1")
        self.assertEqual(run.stdout.splitlines(), ["True 1", "True 1", "True 0", "False 0"])

    def test_nothing_is_compiled_again_when_the_window_closes(self):
        code = """
            class Layer(nn.Linear):
                def __call__(self, x):
                    return super().__call__(x)
            compiled, x = torch.compile(nn.Sequential(Layer(2, 2)), backend="eager"), torch.ones(2)
            for n in range(4):
                with torch.profiler.record_function(f"step {n}"):
                    nn.Tanh()(compiled(x))
                torch.compiler.set_stance("fail_on_recompile")
        """
        self.record(code, "--steps=0-1")
        self.assert_complete()


if __name__ == "__main__":
    unittest.main()
