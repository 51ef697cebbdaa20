"""An archive gives what its unpacked folder gives, and leaves nothing behind."""

import bz2
import gzip
import io
import lzma
import os
import random
import signal
import subprocess
import tarfile
import unittest
import zipfile

from harness import ENVIRONMENT, JOB, KPROF, ROOT, SAMPLE, CommandTest, kineto
from small_disk import on_small_disk
from synthetic_serving import Engine, product

COLUMNS = "rank,kernel,duration_ns"


def rank(number, kernels=1):
    return kineto([f"k{number}"] * kernels, distributedInfo={"rank": number, "world_size": 3})


RANKS = {f"run/rank{number}.json": rank(number) for number in range(3)}
ROWS = [f"{number}|k{number}|4000" for number in range(3)]


def tar(members, mode="w:gz"):
    """A member is bytes, or the attributes of something that is no regular file."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=mode) as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            for key, value in (content if isinstance(content, dict) else {"size": len(content)}).items():
                setattr(member, key, value)
            archive.addfile(member, None if isinstance(content, dict) else io.BytesIO(content))
    return packed.getvalue()


def zipped(members, method=zipfile.ZIP_DEFLATED):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


class ArchiveTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.temporary = self.folder / ".temporary"
        self.temporary.mkdir()
        self.environment = {**ENVIRONMENT, "TMPDIR": str(self.temporary)}

    def kprof(self, *arguments, **keywords):
        run = super().kprof(*arguments, env=self.environment, **keywords)
        self.assertNotIn(".temporary", run.stdout + run.stderr)
        self.assertEqual(list(self.temporary.iterdir()), [])
        return run

    def warnings(self, path):
        return {each["counter"]: each["message"] for each in self.json("report", path)["warnings"]}


class LikeItsFolder(ArchiveTest):
    def test_every_command_and_way_of_packing(self):
        members = {f"job/{file.name}": file.read_bytes() for file in JOB.iterdir()}
        archive = self.folder / self.write("job.tar.gz", tar(members))
        for command in ("report", "report --by launch --format csv", "whatif --change graphs"):
            self.assertEqual(
                self.kprof(*command.split(), archive).stdout, self.kprof(*command.split(), JOB).stdout
            )
        self.assertEqual(self.json("diff", archive, JOB)["rows"], self.json("diff", JOB, JOB)["rows"])
        self.kprof("export", archive, "-o", "job.summary")
        self.assertEqual(self.json("report", "job.summary")["rows"], self.json("report", JOB)["rows"])

        ways = [tar(RANKS, f"w:{codec}") for codec in ("", "gz", "bz2", "xz")]
        for packed in (*ways, zipped(RANKS), zipped(RANKS, zipfile.ZIP_STORED)):
            self.assertEqual(self.rows(self.write("any name", packed), COLUMNS), ROWS)
            self.assertEqual(self.rows("-", COLUMNS, stdin=packed), ROWS)
            self.assertEqual(self.rows("/dev/stdin", COLUMNS, stdin=packed), ROWS)

    def test_members_are_named_below_their_archive(self):
        members = {"home/ann/run/é/1.json": rank(1), "home/ann/run/0.json": rank(0)}
        for name, pack in (("a.zip", zipped), ("a.tgz", tar)):
            expected = [f"{name}/0.json", f"{name}/é/1.json"]
            self.assertEqual(self.rows(self.write(name, pack(members)), "file"), expected)
            self.assertEqual([row["file"] for row in self.json("report", name, "--files")["rows"]], expected)

    def test_compressed_and_sqlite_members_and_litter(self):
        recording = ROOT / "sample_traces/cpu_recording.sqlite"
        litter = {"__MACOSX/._r": b"\0\5", "r/._t": b"\0\5", ".DS_Store": b"\0", "r/.hidden": b"x"}
        for content in (recording.read_bytes(), lzma.compress(recording.read_bytes(), preset=0)):
            archive = self.write("a.zip", zipped({"r/t": content, **litter}))
            self.assertEqual(self.rows(archive, "op,duration_ns"), self.rows(recording, "op,duration_ns"))
            self.assertEqual(self.rows(archive, "file", by="rank"), ["a.zip/t"])

    def test_a_sparse_member(self):
        tables = {"StringIds": [{"id": 1, "value": "k"}], "padding": [{"zeros": bytes(300_000)}]}
        kernels = [{"start": 500, "end": 4500, "demangledName": 1}]
        self.database("t", **tables, CUPTI_ACTIVITY_KIND_KERNEL=kernels)
        os.truncate(self.folder / "t", 1 << 20)
        subprocess.run(
            ["tar", "--sparse", "--hole-detection=raw", "-cf", "a", "t"], cwd=self.folder, check=True
        )
        self.assertLess((self.folder / "a").stat().st_size, 200_000)
        self.assertEqual(self.rows("a", "kernel,duration_ns"), ["k|4000"])

    def test_one_trace_can_be_exported_but_not_over_its_archive(self):
        archive = self.write("a.tgz", tar({"trace.json.gz": SAMPLE.read_bytes()}))
        self.kprof("export", archive, "-o", "a.sqlite")
        self.assertEqual(self.rows("a.sqlite", "kernel,flops"), self.rows(SAMPLE, "kernel,flops"))
        self.assertEqual(self.rows(".", "kernel"), self.rows(SAMPLE, "kernel"))
        words = ["report", archive, "-o", archive, "--force", "--format", "csv"]
        self.assert_fails(2, "would overwrite an input", *words)

    def test_in_a_folder_and_beside_its_unpacked_copy(self):
        self.write("f/run.tar.gz", tar(RANKS))
        for name, content in RANKS.items():
            self.write(f"f/{name}", content)
            self.assertEqual(sorted(self.rows("f", COLUMNS)), ROWS)
            self.assertEqual(self.warnings("f"), {})
        self.assertEqual(self.rows("f", "file"), [f"f/{name}" for name in RANKS])

    def test_a_checkpoint_in_a_folder_stays_packed(self):
        self.write("f/rank0.json", rank(0))
        self.write("f/model.pt", zipped(RANKS))
        self.assertEqual(self.rows("f", COLUMNS), ROWS[:1])
        self.assertIn("not called .zip", self.warnings("f")["skipped_file"])

    def test_captures(self):
        run, capture, graph = Engine(), Engine(), [product(16, 512, 256)]
        run.replay(graph)
        capture.capture(graph, True)
        trace, captures = (
            {"run.json": run.text().encode()},
            {"capture_traces/a.json": capture.text().encode()},
        )
        self.write("inside.zip", zipped({**trace, **captures}))
        self.write("beside/run.tgz", tar(trace))
        self.write("beside/capture_traces.zip", zipped(captures))
        self.write("alone.json", run.text())
        for words in (
            ["inside.zip"],
            ["beside"],
            ["alone.json", "--capture", self.write("c", tar(captures))],
        ):
            self.assertEqual(self.rows(words[0], "flops", *words[1:]), [str(2 * 16 * 512 * 256)])

    def test_lone_xz_and_bzip2_files(self):
        notes = random.Random(0).randbytes(200_000).hex().encode()
        for compress in (lzma.compress, lambda data: bz2.compress(data, 1)):
            self.assertEqual(self.rows(self.write("t", compress(rank(0))), COLUMNS), ROWS[:1])
            whole = compress(rank(0, 2000)[:-1] + b', "notes": "' + notes + b'"}')
            cut = self.write("t", whole[:-1000])
            self.assertEqual(len(self.rows(cut, COLUMNS)), 2000)
            self.assertIn("the compressed data ends early", self.warnings(cut)["cut_short"])
            self.assert_fails(1, "compressed twice", "report", self.write("t", gzip.compress(whole)))


class BadArchives(ArchiveTest):
    def test_no_member_is_written_outside(self):
        outside = self.folder / "outside"
        outside.mkdir()
        members = {
            "out": {"type": tarfile.SYMTYPE, "linkname": str(outside)},
            "out/rank0.json": rank(0),
            "../../outside/rank1.json": rank(1),
            "hard": {"type": tarfile.LNKTYPE, "linkname": str(self.folder / self.write("own", "kept"))},
            "./hard": rank(2),
            str(outside / ".absolute"): b"x",
            "device": {"type": tarfile.CHRTYPE},
            "pipe": {"type": tarfile.FIFOTYPE},
        }
        self.assertEqual(sorted(self.rows(self.write("a.tgz", tar(members)), COLUMNS)), ROWS)
        self.assertEqual((list(outside.iterdir()), (self.folder / "own").read_text()), ([], "kept"))

    def test_only_a_link_that_leads_out_is_a_loss(self):
        for target, counters in (("rank0.json", []), ("/data/rank3.json", ["skipped_file"])):
            archive = self.write(
                "a.tgz", tar({**RANKS, "run/l": {"type": tarfile.SYMTYPE, "linkname": target}})
            )
            self.assertEqual((self.rows(archive, COLUMNS), list(self.warnings(archive))), (ROWS, counters))

    def test_a_cut_gives_what_came_before(self):
        members = {**RANKS, "run/rank2.json": rank(2, 3000)}
        for whole in (tar(members), tar(members, "w"), zipped(members)):
            cut = self.write("cut", whole[: len(whole) * 3 // 4])
            rows = self.rows(cut, COLUMNS)
            self.assertEqual(rows[:3], ROWS)
            self.assertTrue(1000 < len(rows) < 3000, len(rows))
            self.assertIn("the archive breaks off in rank2.json", self.kprof("report", cut).stderr)
        self.assert_fails(1, "breaks off before its first member", "report", self.write("cut", whole[:20]))

    def test_a_cut_loses_no_byte_that_is_there(self):
        cut = self.write("cut", tar({"t": rank(0, 20)}, "w")[: 512 + 3000])
        self.assertEqual(self.rows(cut, COLUMNS), self.rows(self.write("t", rank(0, 20)[:3000]), COLUMNS))

    def test_a_failed_checksum_is_told(self):
        packed = bytearray(tar(RANKS))
        packed[-8] ^= 1
        for damaged in (bytes(packed), zipped(RANKS, zipfile.ZIP_STORED).replace(b"k1", b"k9")):
            self.assertIn("damaged_compression", self.warnings(self.write("a", damaged)))

    def test_refusals_name_their_cause(self):
        encrypted = bytearray(zipped({"a": rank(0)}))
        encrypted[6] |= 1
        encrypted[encrypted.index(b"PK\1\2") + 8] |= 1
        nested = tar(RANKS)
        for _ in range(2):
            nested = zipped({"inner.zip": nested})
        self.assertEqual(self.rows(self.write("a", nested), COLUMNS), ROWS)
        empty_member = tar({"._": b""}, "w")[:512]
        for content, message in (
            (bytes(encrypted), "a: it is encrypted"),
            (zipped({}), "a: the archive holds no trace"),
            (zipped({"notes": b"hello"}), "a/notes: it is not a trace"),
            (tar({"inner.zip": nested}), "deeper than the limit of 3 levels"),
            (tar({"d/" * 65 + "t": rank(0)}), "deeper than the limit of 64 levels"),
            (gzip.compress(empty_member * 50_001, 1), "more than the limit of 50000 members"),
            (zipped({"zeros": bytes(65 << 20)}), "more than the limit of 500 times its size"),
        ):
            self.assert_fails(1, message, "report", self.write("a", content))

    def test_among_other_files_it_costs_only_itself(self):
        self.write("f/rank0.json", rank(0))
        self.write("f/empty.zip", zipped({}))
        self.assertIn("the archive holds no trace", self.warnings("f")["skipped_file"])

    def test_a_full_temporary_disk(self):
        archive = self.write("a.tgz", tar({"t.json": rank(0, 2000)}))
        command = on_small_disk(self, ".temporary", "64k", [KPROF, "report", archive])
        run = subprocess.run(command, cwd=self.folder, env=self.environment, capture_output=True, text=True)
        self.assertEqual(run.returncode, 1)
        self.assertIn("a.tgz: cannot unpack it in a temporary folder (see TMPDIR): No space left", run.stderr)
        self.assertEqual(list(self.temporary.iterdir()), [])

    def test_a_signal_leaves_nothing_behind(self):
        archive = self.write("a.tgz", tar({"a/b/t.json": rank(0, 3000), "a/.hidden": b""}))
        command = [KPROF, "report", archive, "--by", "launch", "--format", "csv"]
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGPIPE):
            with subprocess.Popen(
                command,
                cwd=self.folder,
                env=self.environment,
                stdout=subprocess.PIPE,
                preexec_fn=lambda number=number: signal.signal(number, signal.SIG_DFL),
            ) as process:
                os.read(process.stdout.fileno(), 1)  # the rest of the rows fill the pipe
                self.assertEqual(len(list(self.temporary.iterdir())), 1)
                process.stdout.close() if number == signal.SIGPIPE else process.send_signal(number)
                self.assertEqual(process.wait(), 0 if number == signal.SIGPIPE else -number)
            self.assertEqual(list(self.temporary.iterdir()), [])


if __name__ == "__main__":
    unittest.main()
