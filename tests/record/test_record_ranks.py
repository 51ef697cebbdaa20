"""Real PyTorch and gloo: ranks without torchrun, forked children, and what each collective moves."""

import unittest

from recording import TorchTest, needs_torch

RANKS = ["run.rank0.sqlite", "run.rank1.sqlite"]


@needs_torch
class Ranks(TorchTest):
    prelude = (
        TorchTest.prelude
        + """
from torch import distributed as dist, multiprocessing as mp
from torch.distributed import init_process_group
os.environ["GLOO_SOCKET_IFNAME"] = "lo"
def join(rank, size=2):
    init_process_group("gloo", init_method=f"file://{os.getcwd()}/store", rank=rank, world_size=size)
def multiply(rows):
    torch.ones(rows, 1).mm(torch.ones(1, 1))
def fork(work, count=2):
    children = [mp.get_context("fork").Process(target=work, args=[n]) for n in range(count)]
    [child.start() for child in children], [child.join() for child in children]
    assert [child.exitcode for child in children] == [0] * count
"""
    )

    def assert_ranks(self, flops, *others):
        self.assertEqual(self.recordings(), [*RANKS, *others])
        for rank, file in enumerate(RANKS):
            self.assertEqual(
                self.rows(file, "rank,flops", "--op", "aten::mm", "--family", "gemm"),
                [f"{rank}|{flops[rank]}"],
            )
            self.assertEqual(self.properties(file)["world_size"], "2")
            self.assert_complete(file)

    def test_the_index_of_a_spawned_process_is_its_rank(self):
        self.record("""
            def work(index):
                multiply(index + 1)
            if __name__ == "__main__":
                mp.spawn(work, nprocs=2)
        """)
        self.assert_ranks([2, 4])

    def test_a_process_group_overrules_that_index_also_after_the_first_op(self):
        self.record("""
            def work(index):
                multiply(index + 1)
                join(1 - index)
            mp.start_processes(work, nprocs=2, start_method="fork")
        """)
        self.assert_ranks([4, 2])

    def test_forked_workers_of_a_parent_that_has_worked_get_their_ranks_and_all_their_ops(self):
        """As vLLM starts its workers."""
        self.record(
            """
            torch.ones(1)
            def work(rank):
                multiply(rank + 1)
                join(rank)
            fork(work)
        """,
            "--",
        )
        self.assert_ranks([2, 4], "run.sqlite")
        self.assertEqual(self.rows(".", "rank", "--family", "gemm", by="rank")[:2], ["0", "1"])

    def test_a_file_that_was_begun_without_a_rank_gets_its_name_at_the_end(self):
        self.record("""
            def work(rank):
                multiply(rank + 1)
                join(rank)
            fork(work)
        """)
        self.assert_ranks([2, 4])

    def test_a_smaller_group_or_the_workers_own_environment_overrules_that_index(self):
        for settle in ("join(index - 1)", "os.environ.update(RANK=str(index - 1), WORLD_SIZE='2')"):
            code = f"""
                def work(index):
                    if index > 0:
                        {settle}
                        multiply(index)
                mp.start_processes(work, nprocs=3, start_method="fork")
            """
            self.record(code, "--force")
            self.assert_ranks([2, 4])

    def test_a_launchers_rank_in_a_larger_job_stays(self):
        self.record("join(0, 1); multiply(1)", env={"RANK": "3", "WORLD_SIZE": "8"})
        self.assertEqual(self.recordings(), ["run.rank3.sqlite"])

    def test_a_forked_child_that_trains_is_recorded_from_its_first_op_and_a_helper_is_not(self):
        code = """
            model = nn.Linear(2, 2)
            optimizer = torch.optim.SGD(model.parameters())
            def train(n):
                for _ in range(3):
                    model(torch.ones(1, 2)).sum().backward()
                    optimizer.step()
            def collate(batch):
                model(torch.ones(1, 2)).sum().backward()
                return 0
            list(torch.utils.data.DataLoader([1], num_workers=1, collate_fn=collate))
            fork(multiply)
            fork(train, 1)
        """
        self.record(code, "--")
        [child] = set(self.recordings()) - {"run.sqlite"}
        self.assertEqual(
            self.rows(child, "step,module", "--op", "addmm"), ["0|Linear", "1|Linear", "2|Linear"]
        )
        self.assertEqual(self.properties(child)["torch_arguments"], "full")
        self.assert_complete(child)

        for file in self.recordings():
            (self.folder / file).unlink()
        self.record(code, "--steps=1")
        self.assertEqual((self.recordings(), self.column("SELECT step FROM steps")), (["run.sqlite"], [1]))

    def test_each_collective_has_its_bytes_group_and_peer(self):
        self.record("""
            def work(rank):
                join(rank, 3)
                pair, values = dist.new_group([1, 2]), torch.ones(6)
                dist.all_reduce(values)
                dist.all_gather_into_tensor(torch.empty(18), values)
                dist.reduce_scatter_tensor(torch.empty(2), values)
                dist.broadcast(values.half(), 2)
                dist.barrier()
                if rank > 0:
                    dist.all_reduce(values, group=pair)
                    dist.send(values, 2, pair) if rank == 1 else dist.recv(values, 1, pair)
                dist.destroy_process_group()
            fork(work, 3)
        """)
        columns = "name, bytes, group_name, group_size, group_rank, peer"
        self.assertEqual(
            self.query(f"SELECT {columns} FROM collectives ORDER BY range_id", "run.rank2.sqlite"),
            [
                ("c10d::allreduce_", 24, "0", 3, 2, None),
                ("c10d::_allgather_base_", 24, "0", 3, 2, None),
                ("c10d::_reduce_scatter_base_", 8, "0", 3, 2, None),
                ("c10d::broadcast_", 12, "0", 3, 2, 2),
                ("c10d::barrier", 0, "0", 3, 2, None),
                ("c10d::allreduce_", 24, "1", 2, 1, None),
                ("c10d::recv_", 24, "1", 2, 1, 0),
            ],
        )
        params = self.rows("run.rank2.sqlite", "params", "--op", "c10d::allreduce_", "--kernel", "gloo")
        self.assertEqual([text.rpartition("ranks=")[2][0] for text in params], ["3", "2"])


if __name__ == "__main__":
    unittest.main()
