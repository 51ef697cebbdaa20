"""Real PyTorch on the CPU: the paths that modules get."""

import textwrap
import unittest

from recording import TorchTest, needs_torch

MODELS = """
import gc
x = torch.ones(2, 2)
def mlp():
    return nn.Sequential(nn.Linear(2, 2))
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(2, 2)
    def forward(self, x):
        return self.layer(x)
"""


@needs_torch
class ModulePaths(TorchTest):
    def paths(self, code):
        """For each function `part_NAME` of the program, the module of each product that it runs."""
        run_parts = textwrap.dedent("""
            for name, part in [item for item in globals().items() if item[0].startswith("part_")]:
                with torch.profiler.record_function(name[5:]):
                    part()
            del part
        """)
        self.record(MODELS + textwrap.dedent(code) + run_parts)
        found = {}
        for row in self.rows("run.sqlite", "range,module", "--op", "aten::addmm"):
            part, module = row.split("|")
            found.setdefault(part, []).append(module)
        return found

    def test_models_of_one_class_are_named_as_the_program_names_them(self):
        paths = self.paths("""
            class Autoencoder(nn.Module):
                def __init__(self):
                    super().__init__()
                    self.encoder, self.decoder = mlp(), mlp()
                def training_step(self, x):
                    return self.decoder(self.encoder(x))
            class Trainer:
                def __init__(self):
                    self.teacher, self.student = Net(), Net()
                def step(self):
                    for model in (self.student, self.teacher):
                        apply(model)
            def apply(model):
                model(x)
            def part_uncalled_module():
                lit = Autoencoder()
                lit.training_step(x), lit.training_step(x)
            def part_plain_objects():
                first, second = Trainer(), Trainer()
                first.step(), second.step(), first.step()
            def part_variables():
                generator, critic = mlp(), mlp()
                apply(critic), apply(generator), apply(nn.DataParallel(critic))
            def part_lists():
                experts = [Net(), Net()]
                for expert in experts:
                    expert(x)
            def part_out_of_sight():
                hidden = {"_models": (mlp(), mlp())}
                for i in (0, 1, 0):
                    hidden["_models"][i](x)
        """)
        trainer = ["Trainer.student.layer", "Trainer.teacher.layer"]
        self.assertEqual(
            paths,
            {
                "DataParallel.forward": ["critic.0"],
                "uncalled_module": ["Autoencoder.encoder.0", "Autoencoder.decoder.0"] * 2,
                "plain_objects": [*trainer, "Trainer.student#2.layer", "Trainer.teacher#2.layer", *trainer],
                "variables": ["critic.0", "generator.0"],
                "lists": ["experts.0.layer", "experts.1.layer"],
                "out_of_sight": ["Sequential.0", "Sequential#2.0", "Sequential.0"],
            },
        )

    def test_a_module_keeps_its_path_whoever_calls_it(self):
        paths = self.paths("""
            class Stack(nn.Module):
                def __init__(self):
                    super().__init__()
                    self.body = nn.Sequential(*[nn.Linear(2, 2) for _ in range(3)])
                    self.loose = [nn.Linear(2, 2), nn.Linear(2, 2)]
                def forward(self, x):
                    x = self.body[2:](self.body[:2](x))
                    return nn.Sequential(self.body[2], self.body[0])(self.loose[1](self.loose[0](x)))
            def part_slices():
                stack = Stack()
                stack.body[1:2](x), stack(x), stack(x)
            def part_adopted():
                net = Net()
                net(x), nn.Sequential(net)(x), net(x)
        """)
        forward = ["body.0", "body.1", "body.2", "loose.0", "loose.1", "body.2", "body.0"]
        self.assertEqual(paths["slices"], [f"Stack.{name}" for name in ["body.1", *forward, *forward]])
        self.assertEqual(paths["adopted"], ["Net.layer"] * 3)

    def test_modules_that_are_made_anew_keep_their_names_and_are_freed(self):
        paths = self.paths("""
            class Maker(nn.Module):
                def forward(self, x):
                    layer = nn.Linear(2, 2)
                    layer.cycle = [layer]
                    return nn.Linear(2, 2)(layer(nn.Softmax(0)(x)))
            def part_inside():
                gc.disable()
                maker = Maker()
                for _ in range(300):
                    maker(x)
            def part_outside():
                for _ in range(300):
                    nn.MSELoss()(Net()(x), x)
                gc.collect()
                assert len(sys.modules["kprof_hooks.module_paths"].markers) == 0
        """)
        self.assertEqual(paths["inside"], ["Maker.Linear", "Maker.Linear#2"] * 300)
        self.assertEqual(paths["outside"], ["Net.layer"] * 300)
        self.assertEqual(self.column("SELECT count(DISTINCT name) FROM ranges WHERE kind = 'module'"), [7])

    def test_a_line_that_has_made_modules_anew_can_still_meet_others(self):
        paths = self.paths("""
            bias = torch.ones(2)
            class Plain(nn.Module):
                def forward(self, x):
                    return nn.functional.linear(x, x, bias)
            class Blocks(nn.Module):
                def __init__(self):
                    super().__init__()
                    self.layers = nn.ModuleList([Plain(), Plain()])
                def forward(self, x):
                    return (getattr(self, "head", None) or Plain())(x)
            def fold():
                model = Blocks()
                for layer in model.layers:
                    layer(x)
            def part_folds():
                for _ in range(4):
                    fold()
            def part_grown():
                model = Blocks()
                model(x), model(x), model(x)
                model.head = Plain()
                model(x)
        """)
        self.assertEqual(paths["folds"], ["Blocks.layers.0", "Blocks.layers.1"] * 4)
        self.assertEqual(paths["grown"], ["Blocks.Plain"] * 3 + ["Blocks.head"])

    def test_the_search_runs_none_of_the_programs_code(self):
        paths = self.paths("""
            class Touchy:
                def __getattribute__(self, name):
                    os._exit(9)
                __dict__ = property(lambda self: os._exit(9))
            class Lazy(list):
                __iter__ = __len__ = __getitem__ = lambda *_: os._exit(9)
            def part_model():
                touchy, lazy, net = Touchy(), Lazy([1]), Net()
                net(x)
        """)
        self.assertEqual(paths, {"model": ["Net.layer"]})


if __name__ == "__main__":
    unittest.main()
