"""The HTML report, in headless Chromium."""

import json
import shutil
import unittest

from harness import JOB, ROOT, SAMPLE, CommandTest, kineto
from playwright.sync_api import sync_playwright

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

    def test_its_size_does_not_follow_the_launches(self):
        sizes = []
        for launches in (100, 20_000):
            self.open("report", self.write("t.json", kineto(["k"] * launches)))
            sizes.append((self.folder / "page.html").stat().st_size)
        self.assertLess(sizes[1], sizes[0] + 500)
        page = self.open("report", "t.json", "--by", "launch")
        self.assertIn("15,000 more rows are left out", page.inner_text("main"))
        page.get_by_role("button", name="Show more").click()
        self.assertEqual(page.locator("tbody tr").count(), 400)

    def test_a_diff_the_advice_alone_and_a_trace_without_a_gpu(self):
        page = self.open("diff", JOB, SAMPLE)
        self.assertRegex(page.inner_text("main"), r"A step went from .*: faster\.")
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
