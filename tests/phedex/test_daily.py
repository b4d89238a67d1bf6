"""The daily replica summary, from PhEDEx and from Rucio."""

import random
from collections import Counter
from datetime import date, timedelta

import polars as pl
import pytest

from cmspop.demo.archive_writer import ArchiveWriter
from cmspop.demo.model import Block, Dataset, Replica
from tests.support.archives import BLOCKS, DAY, MUON_BLOCK, PRESENT_DAY
from tests.support.commands import invoke

pytestmark = pytest.mark.usefixtures("spark")
DISKS = ["T1_US_FNAL_Disk", "T2_UK_London_IC", "T3_US_Baylor"]
NOT_DISKS = ["T1_US_FNAL_MSS", "T0_CH_CERN_MSS", "T1_US_FNAL_Buffer", "T0_CH_CERN_Export"]


@pytest.mark.parametrize("seed", [1, 2])
def test_both_catalogues_give_the_sums_of_the_reference(tmp_path, seed):
    dice = random.Random(seed)
    datasets = [Dataset(n, f"/P{n}/V/AOD", DAY) for n in range(30)]
    blocks = [Block(n, dice.choice(datasets), (f"/store/{n}/a", f"/store/{n}/b"), 2**40 + n) for n in range(60)]
    replicas = [
        Replica(
            block, node, date(2016, 12, dice.choice([30, 31])), dice.choice([None, 18]), dice.choice([0, 0, 0, 1, 2])
        )
        for block in blocks
        for node in dice.sample(DISKS + NOT_DISKS, 4)
    ]
    writer = ArchiveWriter(tmp_path)
    writer.phedex(DAY, replicas)
    writer.rucio(PRESENT_DAY, replicas)
    writer.dbs(blocks, PRESENT_DAY + timedelta(1))
    on_disk = [r for r in replicas if r.node in DISKS and r.files]
    on_tape = [r for r in replicas if r.node.endswith("_MSS")]

    for day in (DAY, PRESENT_DAY):
        invoke("phedex", "--root", tmp_path, "--date", day)
        sizes = Counter()
        for r in on_disk:
            group = r.group if r.group and day == DAY else ""
            sizes[r.node, r.block.dataset.name, f"{r.created:%Y%m%d}", group] += len(r.files) * r.block.file_bytes
        folder = tmp_path / f"cms/phedex/{day:%Y/%m/%d}"
        assert sorted((folder / "part-00000.csv").read_text().splitlines()) == sorted(
            f"{day:%Y%m%d},{node},{name},{size},{created},{group}"
            for (node, name, created, group), size in sizes.items()
        )
        # A replica here lacks its first files, so a block is whole on tape only if one replica is.
        untaped = {b.dataset.name for b in blocks if not any(r.block == b and not r.absent_files for r in on_tape)}
        whole = {r.block.dataset.name for r in on_disk} - untaped
        assert whole
        assert set(pl.read_parquet(folder / "_on_tape.parquet")["dataset"]) == whole


def test_a_snapshot_with_nothing_on_disk_fails_the_day(tmp_path):
    writer = ArchiveWriter(tmp_path)
    writer.phedex(DAY, [Replica(MUON_BLOCK, "T1_US_FNAL_MSS", DAY)])
    assert "holds no replica" in invoke("phedex", "--root", tmp_path, "--date", DAY, code=65)
    assert not (tmp_path / "cms/phedex/2017/02/01").exists()


def test_a_file_listed_twice_does_not_double_its_bytes(tmp_path):
    writer = ArchiveWriter(tmp_path)
    writer.rucio(PRESENT_DAY, [Replica(MUON_BLOCK, "T2_DE_DESY", DAY)])
    writer.dbs([*BLOCKS, MUON_BLOCK])
    assert "lists a file twice" in invoke("phedex", "--root", tmp_path, "--date", PRESENT_DAY, code=65)


def test_another_dbs_instance_needs_force(tmp_path):
    ArchiveWriter(tmp_path).phedex(DAY, [Replica(MUON_BLOCK, "T2_DE_DESY", DAY)])
    command = ["phedex", "--root", tmp_path, "--date", DAY]
    invoke(*command)
    assert "instance global, not phys03" in invoke(*command, "--inst", "phys03", code=1)
    invoke(*command, "--inst", "phys03", "--force")
