"""Any one mishap to any one file gives exactly the right output, or a failure that names the file."""

import bz2
import gzip
import os
import random
import shutil
import zlib
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import fastavro
import pyarrow as pa
import pytest

from cmspop.daily.running import run_days
from cmspop.days import midnight_ms
from cmspop.demo.archive_writer import ArchiveWriter
from cmspop.demo.part_files import write_monit
from cmspop.errors import CmspopError
from cmspop.history.pipelines import PIPELINES
from cmspop.settings import Settings
from tests.support.archives import DAY, PRESENT_DAY, contents, random_day, write_2017

SEEDS = int(os.environ.get("MISHAP_SEEDS", "1"))
CODECS = {
    "": bytes,
    ".GZ": gzip.compress,
    ".bz2": bz2.compress,
    ".zst": lambda text: pa.compress(text, "zstd", asbytes=True),
    ".deflate": zlib.compress,
}


def empty(path, dice):
    path.write_bytes(b"")


def cut(path, dice):
    content = path.read_bytes()
    terminator = content[-16:] if path.suffix == ".avro" else b"\n"
    at_a_records_end = content[:-1].rfind(terminator) + len(terminator)
    path.write_bytes(content[: dice.choice([dice.randrange(1, len(content)), at_a_records_end])])


def doubled(path, dice):
    shutil.copy(path, twin := path.with_name(f"copy-of-{path.name}"))
    if dice.random() < 0.5:
        recompressed(twin, dice)


def renamed(path, dice):
    path.rename(path.with_name(dice.choice([f"FlumeData.1{path.suffix}", f"{path.name}.old"])))


def recompressed(path, dice):
    if path.suffix == ".avro":
        with path.open("rb") as file:
            records = list(reader := fastavro.reader(file))
        with path.open("wb") as file:
            fastavro.writer(file, reader.writer_schema, records, codec="deflate", sync_interval=300)
        return
    text = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    suffix = dice.choice(list(CODECS))
    path.unlink()
    Path(str(path).removesuffix(".gz") + suffix).write_bytes(CODECS[suffix](text))


def moved(path, dice):
    (path.parent / "late").mkdir()
    path.rename(path.parent / "late" / path.name)


def removed(path, dice):
    path.unlink()


def run(root, pipeline, day):
    [(_, outcome)] = run_days(Settings(root=str(root)), pipeline, [day])
    return outcome


def tables(root, pipeline, day):
    folders = [pipeline.folder(Settings(root=str(root)), day, table.name) for table in pipeline.tables]
    return [{name: content for name, content in contents(f).items() if name != "_summary.json"} for f in folders]


def write_day(root, day):
    facts = random_day(7, size=60)
    datasets = {
        b.dataset: replace(b.dataset, era=f"E{b.dataset.id}", releases=(f"R{b.dataset.id}",)) for b in facts.blocks
    }
    blocks, writer = [replace(b, dataset=datasets[b.dataset]) for b in facts.blocks], ArchiveWriter(root)
    if day == DAY:
        write_2017(root, replace(facts, blocks=blocks))
    else:
        writer.dbs(blocks, day + timedelta(1))
        writer.rucio(day, facts.replicas)
        writer.aaa(day, facts.accesses["aaa"])
        writer.eos(day, facts.accesses["eos"], ["2020"])
        writer.cmssw_json(day, facts.accesses["cmssw"])
        writer.jobmonitoring(day, facts.accesses["crab"])
        traces = ({"eventType": "get", "filename": block.files[0]} for block in blocks)
        write_monit(writer.monit_folder("cms_rucio/raw/tracer", day), traces)
    finished = {"Status": "Completed", "RecordTime": midnight_ms(day), "KEvents": 1}
    writer.condor(day, [finished | {"GlobalJobId": b.name, "DESIRED_CMSDataset": b.dataset.name} for b in blocks])


@pytest.fixture(scope="module")
def archive(spark, tmp_path_factory):
    """A day of 2017 and one of today, both counted, with the files that each pipeline read."""
    cases = []
    for day in (DAY, PRESENT_DAY):
        write_day(root := tmp_path_factory.mktemp("mishaps"), day)
        for pipeline in (each for each in PIPELINES if day == PRESENT_DAY or not each.is_optional):
            files = [file.path for used in run(root, pipeline, day).inputs.values() for file in used.files]
            cases.append((pipeline, root, day, [Path(path).relative_to(root) for path in files]))
    return cases


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("mishap", [empty, cut, doubled, renamed, recompressed, moved, removed])
def test_one_mishap(archive, tmp_path, mishap, seed):
    dice = random.Random(f"{mishap.__name__} {seed}")
    for pipeline in PIPELINES:
        original, day, files = dice.choice([case for case in archive if case[0] is pipeline])[1:]
        root = shutil.copytree(original, tmp_path / pipeline.name)
        mishap(file := root / dice.choice(files), dice)
        outcome = run(root, pipeline, day)
        assert tables(root, pipeline, day) == tables(original, pipeline, day), file
        if isinstance(outcome, CmspopError):
            assert mishap not in (recompressed, moved), outcome
            assert str(file.parent) in str(outcome)
            # That FILES has lost rows is known from BLOCKS, which does not say from which part.
            names = (file.name.partition(".")[0], "FlumeData", "FILES is incomplete")
            assert any(name in str(outcome) for name in names), (file, outcome)
