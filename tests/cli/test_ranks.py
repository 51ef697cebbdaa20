"""Many ranks: stragglers, bad files, parallel reading, and summaries that merge."""

import json
import shutil
import unittest

from harness import JOB, VIEWS, CommandTest, kineto


class Stragglers(CommandTest):
    def stragglers(self, *paths):
        return [
            row["rank"]
            for row in self.json("report", *paths, "--by", "rank")["rows"]
            if row["straggler"] == "yes"
        ]

    def test_a_planted_one_is_named_though_the_clocks_disagree(self):
        job = self.job("job", [1] * 11 + [1.06] + [1] * 4, layers=1)
        self.assertEqual(self.stragglers(job), [11])
        self.assertRegex(
            self.kprof("report", job, "--by", "rank").stdout, r"Straggler: rank 11\..* It computes"
        )

    def test_an_even_job_has_none(self):
        job = self.job("job", [1] * 16, layers=1)
        self.assertEqual(self.stragglers(job), [])
        self.assertNotIn("Straggler", self.kprof("report", job).stdout)

    def test_a_bad_file_costs_one_rank(self):
        shutil.copytree(JOB, self.folder / "job")
        self.write("job/rank1.json.gz", b"\0" * 100)
        self.assertIn(
            "Only 3 of the 4 ranks are here", self.json("report", "job", "--by", "rank")["notes"][-1]
        )
        result = self.json("report", "job", "--by", "rank")
        self.assertEqual(
            [(row["rank"], row["straggler"]) for row in result["rows"]], [(0, "no"), (2, "yes"), (3, "no")]
        )
        self.assertEqual(
            [w["file"] for w in result["warnings"] if w["counter"] == "skipped_file"], ["job/rank1.json.gz"]
        )

    def test_two_runs_in_one_folder_are_not_added_up(self):
        self.job("runs/monday", [1, 1.2])
        self.job("runs/tuesday", [1, 1])
        for view in ("op", "launch"):
            self.assert_fails(
                2, "monday/rank0.json.gz and runs/tuesday/rank0", "report", "runs", "--by", view
            )

    def test_a_ranks_helper_is_no_step_of_it(self):
        op = {"ph": "X", "cat": "cpu_op", "name": "aten::stack", "pid": 1, "tid": 1, "ts": 1, "dur": 1e7}
        helper = self.write("loader.json", json.dumps({"distributedInfo": {"rank": 2}, "traceEvents": [op]}))
        self.assertEqual(
            self.rows(JOB, "wall_ns,late_ns", helper, by="rank"), self.rows(JOB, "wall_ns,late_ns", by="rank")
        )

    def counters_for(self, *files, **metadata):
        """The warnings for a folder with a file for each pair of a process and a step."""
        shutil.rmtree(self.folder / "run", ignore_errors=True)
        for i, (process, step) in enumerate(files):
            trace = json.loads(kineto(["k"], **metadata).replace(b'"pid": 1', b'"pid": %d' % process))
            mark = {"ph": "X", "cat": "user_annotation", "name": f"ProfilerStep#{step}", "pid": process}
            trace["traceEvents"].append({**mark, "tid": 1, "ts": 90, "dur": 50})
            self.write(f"run/{i}.json", json.dumps(trace))
        return [w["counter"] for w in self.json("report", "run", "-c", "op")["warnings"]]

    def test_a_run_may_have_its_steps_in_several_files(self):
        self.assertEqual(self.counters_for((1, 5), (1, 9), distributedInfo={"rank": 0}), [])
        self.assertEqual(self.counters_for((1, 5), (1, 9)), [])

    def test_two_processes_with_one_rank_are_pointed_out(self):
        self.assertEqual(self.counters_for((1, 5), (2, 9), distributedInfo={"rank": 0}), ["repeated_rank"])

    def test_runs_without_ranks_are_pointed_out_once(self):
        self.assertEqual(self.counters_for((1, 5), (2, 5), (3, 5)), ["no_rank"])
        self.assertEqual(self.counters_for((1, 5), (2, 9)), ["no_rank"])


class Merging(CommandTest):
    def results(self, *arguments):
        """Every digit of every report that summaries can give."""
        choices = [["--by", view, "--format", "json"] for view in VIEWS]
        choices += [
            ["--advice", "--format", "json"],
            ["--idle", "--format", "json"],
            ["--critical-path", "--format", "json"],
            [],
        ]
        page = self.kprof("report", *arguments, "--format", "html").stdout
        sections = json.loads(page.split('id="content">')[1].split("</script>")[0])["sections"]
        tables = [section for section in sections if section["kind"] != "timeline"]  # no summary has that
        return [tables, *(self.kprof("report", *arguments, *choice).stdout for choice in choices)]

    def test_the_result_does_not_depend_on_how_the_files_are_read(self):
        direct = self.results(JOB, "--jobs", "1")
        self.assertEqual(self.results(JOB, "--jobs", "4"), direct)
        self.assertEqual(self.results(JOB, "--jobs", "4", "--memory-limit", "1kB"), direct)
        launches = [
            self.kprof("report", JOB, "--by", "launch", "--format", "csv", "-j", jobs).stdout
            for jobs in (1, 3)
        ]
        self.assertEqual(launches[0], launches[1])

    def test_summaries_merge_to_exactly_the_direct_result(self):
        direct = self.results(JOB)
        (self.folder / "parts").mkdir()
        for rank in range(4):
            self.kprof("export", JOB / f"rank{rank}.json.gz", "-o", f"parts/rank{rank}.summary")
        self.assertEqual(self.results("parts"), direct)
        self.assertEqual(
            self.results(
                "parts/rank0.summary", JOB / "rank1.json.gz", "parts/rank2.summary", JOB / "rank3.json.gz"
            ),
            direct,
        )
        self.kprof("export", "parts", "-o", "job.summary")
        self.assertEqual(self.results("job.summary"), direct)
        self.assertEqual(
            self.rows("parts", "all", "--rank", "1-2", by="op"),
            self.rows(JOB, "all", "--rank", "1-2", by="op"),
        )

    def test_summaries_merge_exactly_in_any_grouping(self):
        job = self.job("job", [1 + rank / 70 for rank in range(9)], layers=1, steps=2)
        (self.folder / "nodes").mkdir()
        for node in range(3):
            files = [f"job/rank{rank}.json.gz" for rank in range(3 * node, 3 * node + 3)]
            self.kprof("export", *files, "-o", f"nodes/{node}.summary")
        self.assertEqual(self.results("nodes"), self.results(job))

    def test_a_summary_says_what_it_cannot_give(self):
        self.kprof("export", JOB, "-o", "job.summary")
        self.assert_fails(2, "it has no launches", "report", "job.summary", "--by", "launch")
        self.assert_fails(2, "only --rank can filter it", "report", "job.summary", "--op", "mm")
        self.assert_fails(2, "several ranks", "report", "job.summary", "--rank", "1")
        self.assert_fails(1, "it is a summary", "export", "job.summary", "-o", "job.sqlite")


if __name__ == "__main__":
    unittest.main()
