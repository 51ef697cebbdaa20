"""Real PyTorch: its ways of starting processes, and the shim's cache."""

import os
import shutil
import unittest
from pathlib import Path

from recording import BASE, HELPERS, TORCH, TorchTest, needs_cuda_headers, needs_torch


@needs_torch
class Processes(TorchTest):
    def test_data_workers_leave_no_file_however_they_start(self):
        run = self.record("""
            from torch.utils.data import DataLoader
            data = torch.arange(8.0)
            if __name__ == "__main__":
                for method in ("fork", "spawn"):
                    loader = DataLoader(data, 4, num_workers=1, multiprocessing_context=method)
                    print([batch.dot(batch).item() for batch in loader])
        """)
        self.assertEqual(run.stdout, "[14.0, 126.0]\n" * 2)
        self.assertEqual(self.recordings(), ["run.sqlite"])
        self.assertEqual(self.range_names().count("aten::dot"), 4)

    def test_torchrun_gives_each_rank_a_file_and_itself_none(self):
        _, script = self.script("""
            torch.distributed.init_process_group("gloo")
            model = nn.parallel.DistributedDataParallel(nn.Sequential(nn.Linear(4, 4)))
            model(torch.ones(1 + torch.distributed.get_rank(), 4)).sum().backward()
            torch.distributed.destroy_process_group()
        """)
        local = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
        self.record(
            [f"{TORCH}/bin/torchrun", *local, "--nproc-per-node=2", script],
            "--",
            env={"GLOO_SOCKET_IFNAME": "lo"},
        )
        self.assertEqual(self.recordings(), ["run.rank0.sqlite", "run.rank1.sqlite"])
        self.assertEqual(self.rows("run.rank1.sqlite", "rank,flops", "--op", "addmm"), ["1|64"])
        self.assertIn("Sequential.0", self.range_names("run.rank0.sqlite"))

    def test_gloos_collectives_show_which_rank_the_other_waits_for(self):
        _, script = self.script("""
            import time
            dist = torch.distributed
            dist.init_process_group("gloo")
            model = nn.parallel.DistributedDataParallel(nn.Linear(4, 4))
            optimizer = torch.optim.SGD(model.parameters(), 0.1)
            rank, value = dist.get_rank(), torch.ones(3)
            for _ in range(5):
                time.sleep(0.2 * rank)
                model(torch.ones(2, 4)).sum().backward()
                time.sleep(0.2 * rank)
                dist.all_reduce(value)
                time.sleep(0.2 * rank)
                dist.send(value, 0) if rank else dist.recv(value, 1)
                optimizer.step()
            dist.destroy_process_group()
        """)
        local = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
        self.record(
            [f"{TORCH}/bin/torchrun", *local, "--nproc-per-node=2", script],
            "--",
            env={"GLOO_SOCKET_IFNAME": "lo"},
        )
        self.assertEqual(
            self.rows("run.rank0.sqlite", "rank,straggler", "run.rank1.sqlite", by="rank"), ["0|no", "1|yes"]
        )
        waits = self.rows(
            "run.rank0.sqlite", "op,message_bytes,duration_ns", "--step", "3", "--kernel", "gloo"
        )
        calls, durations = zip(*(row.rsplit("|", 1) for row in waits), strict=True)
        self.assertEqual(calls, ("c10d::allreduce_|80", "c10d::allreduce_|12", "c10d::recv_|12"))
        self.assertGreater(min(map(int, durations)), 50e6)


@needs_torch
class WithoutCompiler(TorchTest):
    WORK = "print(torch.ones(2, 3).mm(torch.ones(3, 4)).sum().item())\n"

    def test_a_cached_shim_needs_none(self):
        self.record(self.WORK)
        self.record(self.WORK, "--force", env={"CXX": "no-such-compiler"})
        self.assertIn("aten::mm", self.range_names())

    def test_a_cached_shim_is_not_loaded_if_it_is_damaged_or_others_could_have_changed_it(self):
        self.record(self.WORK)
        shims = self.folder / "cache/shims"
        shutil.copytree(Path(BASE["KPROF_CACHE_DIR"]) / "shims", shims)
        self.assertEqual(shims.stat().st_mode & 0o777, 0o700)
        env = {"CXX": "no-such-compiler", "KPROF_CACHE_DIR": "cache", "KPROF_FORCE": "1"}
        self.record(self.WORK, env=env)
        shims.chmod(0o770)
        self.record(self.WORK, env=env, warns="no C.. compiler")
        shims.chmod(0o700)
        for shim in shims.glob("*.so"):
            os.truncate(shim, shim.stat().st_size // 2)
        self.record(self.WORK, env=env, warns="no C.. compiler")

    def test_a_cpu_build_warns_once_and_trains_on(self):
        child = "import subprocess; subprocess.run([sys.executable, '-c', 'import torch'], check=True)\n"
        env = {"CXX": "no-such-compiler", "KPROF_CACHE_DIR": "cache"}
        run = self.record(child + self.WORK, env=env, warns="no C.. compiler.*ops are not recorded")
        self.assertEqual((run.stdout, self.recordings()), ("24.0\n", []))

    def test_a_failed_build_names_its_log_and_caches_nothing(self):
        env = {"CXX": "c++ --no-such-option", "KPROF_CACHE_DIR": "cache"}
        self.record(self.WORK, env=env, warns=r"could not build the PyTorch shim \(see .*\.log\)")
        self.assertIn("no-such-option", next(self.folder.glob("cache/shims/*.log")).read_text())
        self.assertEqual(list(self.folder.glob("cache/shims/*.so*")), [])

    @needs_cuda_headers
    def test_the_fallback_records_shapes_and_gives_way_to_torch_profiler(self):
        """A CPU build cannot emit NVTX, so libnvtx_stubs.so lends it the part of a CUDA build that does."""
        code = f"""
            import ctypes, kprof_hooks.shapes_only
            ctypes.CDLL("{HELPERS}/libnvtx_stubs.so")
            kprof_hooks.shapes_only.enable(torch)
            torch.ones(2, 3).mm(torch.ones(3, 4))
            with torch.profiler.profile() as profiler:
                torch.ones(1)
            print(profiler.events()[0].name)
        """
        run = self.record(
            code, env={"CXX": "no-such-compiler", "KPROF_CACHE_DIR": "cache"}, warns="no C.. compiler"
        )
        self.assertEqual(run.stdout, "aten::ones\n")
        self.assertEqual(self.rows("run.sqlite", "flops", "--family", "gemm"), ["48"])
        self.assertIn("without types, strides or scalars", self.report_warnings())
        self.assertEqual(self.properties()["status"], "incomplete")


if __name__ == "__main__":
    unittest.main()
