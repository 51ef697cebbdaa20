"""CUDA graphs, against the stand-in in fake/."""

import unittest

from recording import HELPERS, RecorderTest, needs_cuda_headers


@needs_cuda_headers
class Graphs(RecorderTest):
    TRAINING = """
        init()
        with label("step 0"), capturing() as graph:
            with op("aten::mm", [8, 4], [4, 2]):
                launch("gemm")
            with op("aten::mm", [16, 4], [4, 2]):
                memset(64)
                launch("gemm")
        first, second = instantiate(graph), instantiate(graph)
        for step, instance in enumerate([first, second, first], 1):
            with label(f"step {step}"):
                replay(instance)
    """

    def kernels(self):
        return self.rows("run.sqlite", "step,op,flops,attribution", "--kernel", "gemm")

    def test_each_replayed_kernel_has_its_captured_op_and_the_step_of_its_replay(self):
        self.record(self.TRAINING)
        self.assertEqual(self.kernels(), [f"{s}|aten::mm|{f}|graph" for s in (1, 2, 3) for f in (128, 256)])
        self.assertEqual(self.query("SELECT op, count(*) FROM launches GROUP BY op"), [("aten::mm", 9)])
        self.assertEqual(self.query("SELECT * FROM problems"), [], "a captured launch is not a lost one")
        self.assertEqual(len(set(self.rows("run.sqlite", "graph,graph_node"))), 6)

    def test_a_capture_before_the_window_is_still_known(self):
        self.record(self.TRAINING, "--steps", "2")
        self.assertEqual(self.kernels(), ["2|aten::mm|128|graph", "2|aten::mm|256|graph"])

    def test_a_graph_keeps_its_kernels_in_a_window_long_after_its_capture(self):
        code = """
            init()
            with capturing() as graph, op("aten::mm", [8, 4], [4, 2]):
                launch("gemm")
            graph = instantiate(graph)
            for step in range(4):
                time.sleep(1.3 if step == 2 else 0)  # longer than the recorder takes to pause
                with label(f"step {step}"):
                    replay(graph)
        """
        self.record(code, "--steps", "2")
        self.assertEqual(self.kernels(), ["2|aten::mm|128|graph"])
        self.assert_complete()

    FOUR_KERNELS = """
        init()
        with capturing() as graph:
            for n in range(4):
                with op("aten::mm", [8, 4], [4, 2]):
                    launch("gemm")
            memset(64)
        graph = instantiate(graph)
    """

    def run_graph(self, code, *options):
        self.record(f"{self.FOUR_KERNELS}\n        {code}", "--force", *options)

    def test_each_kernel_that_a_replay_lacks_is_counted(self):
        for only, missing in [("0", 5), ("2", 3), ("1, None", 1), ("4", 1)]:
            self.run_graph(f"replay(graph); replay(graph, slice({only})); replay(graph)")
            self.assert_lacks("missing_kernels", missing)

    def test_a_copy_that_runs_as_a_kernel_hides_no_loss(self):
        self.run_graph(
            "graph.nodes[4].record, graph.nodes[4].details = cupti.fake_kernel, [b'memset32']; "
            "replay(graph, slice(1, 5))"
        )
        self.assert_lacks("missing_kernels", 1)

    def test_an_empty_graph_owes_nothing_but_one_whose_clones_were_not_told_does(self):
        self.run_graph("empty = instantiate(Graph()); replay(empty)")
        self.assert_complete()
        self.run_graph("with capturing(): launch('gemm')\n        replay(instantiate(Graph()))")
        self.assert_lacks("missing_kernels", 1)

    def test_kernels_that_need_not_run_are_not_missed(self):
        self.run_graph(
            "api('cudaGraphNodeSetEnabled_v11060', parameters=[graph.handle]); replay(graph, slice(3))"
        )
        self.assert_complete()
        self.record(
            """
            init()
            with capturing() as graph:
                launch("condition"), launch("body")
            graph.nodes.append(Node(next(node_ids), CONDITIONAL_NODE, None, (), {}))
            replay(instantiate(graph), slice(1))
        """,
            "--force",
        )
        self.assert_complete()

    def test_an_update_ends_the_captured_ops_but_not_for_earlier_replays(self):
        updates = {
            "node_callback(NODE_UPDATED, graph.nodes[0].id)": 7,
            "api('cudaGraphExecUpdate_v10020', parameters=[graph.handle])": 4,
        }
        for update, known in updates.items():
            self.run_graph(f"replay(graph); {update}; replay(graph)")
            with_op = (
                "SELECT op IS NOT NULL FROM launches WHERE kind = 'kernel' ORDER BY correlation, op DESC"
            )
            self.assertEqual(self.column(with_op), [1] * known + [0] * (8 - known))
            self.assert_complete()

    def test_a_graph_that_is_destroyed_at_once_keeps_the_ops_of_its_last_replay(self):
        self.run_graph("cupti.fake_set_lateness(5); replay(graph); destroy(graph); time.sleep(1)")
        self.assertEqual(self.column("SELECT op FROM launches WHERE kind = 'kernel'"), ["aten::mm"] * 4)

    FORK_AND_JOIN = """
        init()
        with capturing() as graph:
            launch("first")
            record_event(1000), wait_for_event(9, 1000)
            launch("left"), launch("right", stream=9)
            record_event(1001, 9), wait_for_event(0, 1001)
            launch("last")
        one, other = instantiate(graph), instantiate(graph)
        destroy(graph)
        with label("step 5"):
            replay(other)
    """

    def assert_fork_and_join(self):
        edges = """SELECT a.name, b.name FROM graph_edges JOIN launches AS a ON a.graph_node = from_node
                   JOIN launches AS b ON b.graph_node = to_node"""
        self.assertCountEqual(
            self.query(edges), [("first", "left"), ("first", "right"), ("left", "last"), ("right", "last")]
        )
        self.assertEqual(self.column("SELECT is_captured FROM dependencies"), [1] * 4)
        self.assert_complete()

    def test_the_edges_join_the_nodes_that_are_replayed(self):
        self.record(self.FORK_AND_JOIN, "--steps=5")
        self.assert_fork_and_join()

    def test_a_tapped_graph_replays_to_the_same_edges(self):
        tap = {"CUDA_INJECTION64_PATH": f"{HELPERS}/libcupti_tap.so", "CUPTI_TAP_OUTPUT": "stream.tsv"}
        self.assertEqual(
            self.unrecorded(self.script(self.FORK_AND_JOIN + "    sync_device()"), tap).stderr, ""
        )
        stream = [
            line
            for line in (self.folder / "stream.tsv").read_text().splitlines()
            if "Synchronize" not in line
        ]
        self.record(f"replay_stream({stream!r})")
        self.assert_fork_and_join()


if __name__ == "__main__":
    unittest.main()
