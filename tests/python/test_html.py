"""The HTML report, in headless Chromium."""

import json
import pickle
import shutil
import unittest
from functools import partial

from harness import JOB, ROOT, SAMPLE, CommandTest, kineto
from made_up_snapshots import MB, training
from playwright.sync_api import sync_playwright
from simulated_job import SIDE, Job

F32_PRODUCT = {"Input Dims": [[4096, 2048], [2048, 4096]], "Input type": ["float", "float"]}
PIXEL = """([x, y]) => {
  const copy = new OffscreenCanvas(1, 1).getContext("2d");
  copy.drawImage(document.querySelector("canvas"), -Math.round(x), -y);
  return [...copy.getImageData(0, 0, 1, 1).data];
}"""
CONTRAST = """() => {
  const luminance = (colour) => {
    const linear = colour.match(/\\d+/g).map((c) => ((c / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05;
  };
  const paper = (e) => {
    const colour = getComputedStyle(e).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? paper(e.parentElement) : colour;
  };
  const ratio = (e) => luminance(getComputedStyle(e).color) / luminance(paper(e));
  const ratios = [...document.querySelectorAll("h1, h3, p, a, td, button, summary")].map(ratio);
  return [Math.min(...ratios.map((r) => Math.max(r, 1 / r))), luminance(paper(document.body))];
}"""


class Page(CommandTest):
    @classmethod
    def setUpClass(cls):
        playwright = cls.enterClassContext(sync_playwright())
        cls.browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium") or shutil.which("google-chrome")
        )

    def open(self, *arguments, env=None, **settings):
        """Opens what a command writes, offline, and fails at any error or request."""
        self.kprof(*arguments, "-o", "page.html", env=env)
        page = self.browser.new_page(offline=True, **settings)
        self.addCleanup(page.close)
        address, troubles = (self.folder / "page.html").as_uri(), []
        page.on("pageerror", lambda trouble: troubles.append(trouble))
        page.on("console", lambda trouble: troubles.append(trouble))
        page.on("request", lambda request: request.url == address or troubles.append(request.url))
        self.addCleanup(lambda: self.assertEqual(troubles, []))
        page.goto(address)
        return page

    def column(self, page, section, number):
        return page.locator(f"{section} tbody td:nth-child({number})").all_inner_texts()

    def test_it_has_the_advice_the_steps_the_ranks_and_the_roofline(self):
        page = self.open("report", JOB)
        self.assertIn("SYNTHETIC", page.title())
        self.assertEqual(
            page.locator("#advice h3").all_inner_texts(),
            [row["title"] for row in self.json("report", JOB, "--advice")["rows"]],
        )
        self.assertRegex(page.locator("#steps svg g").first.text_content(), "step 0.*warm-up")
        self.assertRegex(page.locator("#ranks svg g").nth(2).text_content(), "rank 2.*straggler")

        row = self.json("report", JOB, "--by", "rank")["rows"][0]
        widths = [
            float(bar.get_attribute("width"))
            for bar in page.locator("#ranks svg g").first.locator("rect").all()
        ]
        self.assertAlmostEqual(widths[0] / sum(widths), row["compute_ns"] / row["wall_ns"], places=3)

        product, softmax = (
            page.locator(f'#roofline circle[aria-label^="{op}"]').first.bounding_box()
            for op in ("addmm", "_softmax")
        )
        self.assertTrue(product["x"] > softmax["x"] and product["y"] < softmax["y"])

    def test_an_op_on_one_number_does_not_stretch_the_roofline(self):
        trace = json.loads(kineto(["k"] * 50))
        for event in trace["traceEvents"][3::3]:
            event["args"]["Input Dims"] = [[1000, 1000], [1000, 1000]]
        trace["traceEvents"][0]["args"]["Input Dims"] = [[1, 1], [1, 1]]
        page = self.open("report", self.write("t.json", json.dumps(trace)))
        self.assertEqual(page.locator("#roofline circle").count(), 1)
        self.assertIn("left out", page.inner_text("#roofline"))

    def test_the_curve_of_memory_starts_at_its_peak_and_is_walked_by_keyboard(self):
        page = self.open("report", self.write("memory.pickle", pickle.dumps(training(5, leak=MB).snapshot())))
        self.assertEqual(page.locator("#memory polygon").count(), 6)
        self.assertRegex(
            page.inner_text("#memory .readout"), r"715 MB allocated .*activations 300 MB.*2.00 GB"
        )
        page.press("#memory svg", "ArrowRight")
        self.assertIn("705 MB allocated", page.inner_text("#memory .readout"))
        self.assertIn("grows by 1.00 MB a step", page.inner_text("#advice-on-memory"))
        self.assertEqual(self.column(page, "#memory-by-kind", 1)[0], "activations")

    def test_a_benchmark(self):
        env = {"KPROF_TUNING_TABLE": str(self.folder / "t.json"), "KPROF_CACHE_DIR": str(self.folder)}
        page = self.open("bench", "add", "shape=64", "--target", "cpu", "--budget", "0", env=env)
        self.assertEqual(self.column(page, "", 1), ["add"])

    def test_tables_sort_and_filter_by_keyboard(self):
        page = self.open("report", SAMPLE, "--by", "op", "-c", "op,duration_ns,flops")
        page.keyboard.press("Tab")  # the warning
        page.keyboard.press("Tab")
        page.keyboard.type("NORM native")
        self.assertEqual(
            self.column(page, "", 1), ["aten::native_layer_norm_backward", "aten::native_layer_norm"]
        )
        page.keyboard.press("Escape")
        for key in ("Tab", "Tab", "Tab", "Enter", "Enter"):
            page.keyboard.press(key)
        self.assertEqual(page.locator("[aria-sort=ascending]").inner_text(), "FLOPs")
        flops = self.column(page, "", 3)
        self.assertEqual((flops[0], flops[-1]), ("2.10 M", "275 G"))

    def test_the_tree_folds_and_the_roofline_is_walked_by_keyboard(self):
        page = self.open("report", JOB)
        self.assertIn("Linear_0", self.column(page, "#modules", 1))
        page.locator("#modules").get_by_role("button", name="Attention_0").press("Enter")
        self.assertNotIn("Linear_0", self.column(page, "#modules", 1))
        self.assertIn("Linear_2", self.column(page, "#modules", 1))
        page.keyboard.press("Space")
        self.assertIn("Linear_0", self.column(page, "#modules", 1))

        page.locator("#roofline circle").first.press("ArrowRight")
        self.assertEqual(
            page.locator(".readout").inner_text(),
            page.locator("#roofline circle").nth(1).get_attribute("aria-label"),
        )

    def test_it_is_legible_in_light_and_dark_and_on_a_phone(self):
        for scheme in ("light", "dark"):
            page = self.open("report", JOB, color_scheme=scheme, viewport={"width": 390, "height": 800})
            contrast, paper = page.evaluate(CONTRAST)
            self.assertGreaterEqual(contrast, 4.5)
            self.assertEqual(paper > 0.5, scheme == "light")
            self.assertEqual(page.evaluate("document.documentElement.scrollWidth"), 390)

    def test_names_stay_text(self):
        name = '</script><!--<b id="planted">&amp;\u2028'
        trace = json.loads(kineto([name], deviceProperties=[{"id": 0, "name": name}]))
        trace["traceEvents"][0]["name"] = name
        page = self.open("report", self.write("<i id=planted>.json", json.dumps(trace)))
        self.assertEqual(page.locator("#planted").count(), 0)
        self.assertIn(name[:-1], self.column(page, "#ops", 1)[0])
        self.assertIn(name[:-1], page.title())
        page.locator("canvas").press("ArrowDown")
        self.assertIn(name[:-1], page.inner_text(".tip"))

    def timeline(self):
        """A product of 6 ms hides a sort of 4 ms, and then the host loads data for 2 ms."""

        def step(r, _):
            r.run("aten::mm", 6000, kernel="ampere_sgemm_128x64_nn", **F32_PRODUCT)
            r.run("aten::sort", 4000, SIDE)
            r.item()
            r.load(2000)

        page = self.open("report", Job(step).write(self.folder / "job"))
        page.locator("canvas").scroll_into_view_if_needed()
        return page

    def place(self, page, row, part):
        """Where that part of a row of the timeline is, on its canvas."""
        return {"x": 128 + part * (page.locator("canvas").bounding_box()["width"] - 128), "y": 30 + 28 * row}

    def pixel(self, page, place, below=0):
        return page.evaluate(PIXEL, [place["x"], place["y"] + below])

    def test_the_timeline_tells_what_is_under_the_pointer_and_marks_the_path(self):
        page = self.timeline()
        for row, text, is_critical in (
            (
                2,
                r"aten::mm\s+ampere_sgemm_128x64_nn\s+6.00 ms, 58.7% of its roofline, on the critical path$",
                True,
            ),
            (3, r"aten::sort\s+sort\s+4.00 ms$", False),
        ):
            place = self.place(page, row, 0.3)
            page.locator("canvas").hover(position=place)
            self.assertRegex(page.inner_text(".tip"), text)
            self.assertEqual(self.pixel(page, place, 14) == [179, 38, 30, 255], is_critical)

    def test_the_timeline_zooms_and_moves_by_mouse_and_by_keyboard(self):
        page = self.timeline()
        canvas, middle = page.locator("canvas"), self.place(page, 1, 0.5)
        canvas.dblclick(position=self.place(page, 1, 0.99))
        self.assertIn("2.68 ms of 8.03 ms", page.inner_text("#timeline .tools"))
        canvas.hover(position=middle)
        self.assertIn("DataLoader", page.inner_text(".tip"))
        canvas.drag_to(
            canvas, source_position=self.place(page, 1, 0.1), target_position=self.place(page, 1, 0.9)
        )
        canvas.hover(position=middle)
        self.assertIn("cudaStreamSynchronize", page.inner_text(".tip"))
        page.get_by_role("button", name="Whole step").click()
        for key in ("ArrowDown", "ArrowDown", "ArrowDown"):
            canvas.press(key)
        self.assertIn("aten::mm", page.inner_text(".tip"))
        canvas.press("+")
        self.assertIn("4.02 ms of 8.03 ms", page.inner_text("#timeline .tools"))

    def test_a_finding_lights_up_what_it_acts_on(self):
        page = self.timeline()
        product, sort, loader = (self.place(page, *at) for at in ((2, 0.45), (3, 0.45), (1, 0.99)))
        for title, lit in (("f32 matrix work", product), ("waits for data", loader)):
            button = page.locator("#advice li", has_text=title).get_by_role("button")
            button.click()
            self.assertEqual(
                [place for place in (product, sort, loader) if self.pixel(page, place)[3] > 200], [lit]
            )
        button.click()
        self.assertEqual(self.pixel(page, sort)[3], 255)

    def test_the_parts_of_a_diff_lead_from_one_step_to_the_other(self):
        def step(r, _, mm, load):
            r.run("aten::mm", mm, **F32_PRODUCT)
            r.item()
            r.load(load)

        runs = [Job(partial(step, mm=mm, load=load)) for mm, load in ((6000, 2000), (7000, 500))]
        page = self.open("diff", *(run.write(self.folder / str(i)) for i, run in enumerate(runs)))
        self.assertRegex(
            "|".join(page.locator(".part title").all_text_contents()),
            r"^Before: 8\.03 ms\|mm .*: \+1\.00 ms\|waiting for data: -1\.50 ms\|After: 7\.53 ms$",
        )

    def test_its_size_does_not_follow_the_launches(self):
        for launches in (100_000, 20_000):
            page = self.open("report", self.write("t.json", kineto(["k"] * launches)))
            self.assertLess((self.folder / "page.html").stat().st_size, 500_000)
        page.locator("canvas").press("ArrowDown")
        self.assertIn("in all, of which this is the longest", page.inner_text(".tip"))
        page = self.open("report", "t.json", "--by", "launch")
        self.assertIn("15,000 more rows are left out", page.inner_text("main"))
        page.get_by_role("button", name="Show more").click()
        self.assertEqual(page.locator("tbody tr").count(), 400)

    def test_a_diff_the_advice_alone_and_a_trace_without_a_gpu(self):
        page = self.open("diff", JOB, SAMPLE)
        self.assertRegex(page.inner_text("header"), r"A step went from .*: faster\.")
        self.assertGreater(page.locator("td.vanished").count(), 0)
        self.assertIn(
            "Unfused attention", self.open("report", JOB, "--advice").locator("h3").first.inner_text()
        )
        self.assertIn(
            "aten::addmm",
            self.column(self.open("report", ROOT / "sample_traces/cpu_training.json.gz"), "#ops", 1),
        )


if __name__ == "__main__":
    unittest.main()
