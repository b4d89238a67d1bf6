"""The daily replica summary, from PhEDEx and from Rucio."""

import json
import random
from collections import Counter, defaultdict
from dataclasses import replace
from datetime import date, timedelta

import polars as pl
import pytest

from cmspop.demo.archive_writer import ArchiveWriter
from cmspop.demo.model import Block, Dataset, Replica
from cmspop.demo.part_files import write_avro
from tests.support.archives import BLOCKS, DAY, JETS, JETS_BLOCK, MUON, MUON_BLOCK, PRESENT_DAY, read_summary
from tests.support.commands import invoke

pytestmark = pytest.mark.usefixtures("spark")
DISKS = ["T1_US_FNAL_Disk", "T2_UK_London_IC", "T3_US_Baylor"]
NOT_DISKS = ["T1_US_FNAL_MSS", "T0_CH_CERN_MSS", "T1_US_FNAL_Buffer", "T0_CH_CERN_Export"]
COPIES_SCHEMA = {
    "dataset": pl.String,
    "node": pl.String,
    "on_disk": pl.Boolean,
    "bytes": pl.Int64,
    "complete": pl.Boolean,
}
COPIES_SCHEMA |= dict.fromkeys(["since", "newest", "accessed"], pl.Date)
COPIES_SCHEMA |= {"catalogued": pl.Boolean, "locked_bytes": pl.Int64, "locks": pl.Int64}


def expected_copies(blocks, replicas, is_rucio):
    held = defaultdict(list)
    for r in replicas:
        if r.files and not (is_rucio and r.node.endswith(("_Buffer", "_Export"))):
            held[r.block.dataset.name, r.node.replace("_MSS", "_Tape") if is_rucio else r.node].append(r)
    rows = []
    for (name, node), found in sorted(held.items()):
        wanted = {file for block in blocks if block.dataset.name == name for file in block.files}
        is_complete = wanted == {file for r in found for file in r.files}
        size, days = sum(len(r.files) * r.block.file_bytes for r in found), [r.created for r in found]
        accessed = max((r.accessed for r in found if r.accessed and is_rucio), default=None)
        locked = sum(len(r.files) * r.block.file_bytes for r in found if r.locks)
        locks = (locked, sum(len(r.files) * r.locks for r in found)) if is_rucio else (None, None)
        rows.append((name, node, node in DISKS, size, is_complete, min(days), max(days), accessed, True, *locks))
    return rows


def run(root, day):
    invoke("phedex", "--root", root, "--date", day)
    return root / f"cms/phedex/{day:%Y/%m/%d}"


def catalogued(folder):
    return dict(pl.read_parquet(folder / "_copies.parquet").select("dataset", "catalogued").unique().rows())


@pytest.mark.parametrize("seed", [1, 2])
def test_both_catalogues_give_the_sums_of_the_reference(tmp_path, seven_buckets, seed):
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
    accessed = [None, date(2026, 1, 1), date(2026, 3, 1)]
    replicas = [replace(r, accessed=dice.choice(accessed), locks=dice.randrange(3)) for r in replicas]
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

        copies = pl.read_parquet(folder / "_copies.parquet")
        assert list(copies.schema.items()) == list(COPIES_SCHEMA.items())
        assert copies.rows() == expected_copies(blocks, replicas, is_rucio=day == PRESENT_DAY)
        used = read_summary(folder)["replicas"]["used"]
        assert used["bytes"] == copies["bytes"].sum()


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


def test_half_of_a_dataset_that_has_two_ids_does_not_pass_for_all_of_it(tmp_path, seven_buckets):
    writer, other_half = ArchiveWriter(tmp_path), replace(JETS_BLOCK, dataset=replace(JETS, name=MUON.name))
    held = {"T1_US_FNAL_MSS": MUON_BLOCK, "T2_DE_DESY": MUON_BLOCK, "T2_IT_Pisa": other_half}
    writer.rucio(PRESENT_DAY, [Replica(block, node, DAY) for node, block in held.items()])
    writer.dbs([MUON_BLOCK, other_half])
    assert "lists a dataset twice" in invoke("phedex", "--root", tmp_path, "--date", PRESENT_DAY, code=65)


def test_another_dbs_instance_needs_force(tmp_path):
    ArchiveWriter(tmp_path).phedex(DAY, [Replica(MUON_BLOCK, "T2_DE_DESY", DAY)])
    command = ["phedex", "--root", tmp_path, "--date", DAY]
    invoke(*command)
    assert "instance global, not phys03" in invoke(*command, "--inst", "phys03", code=1)
    invoke(*command, "--inst", "phys03", "--force")


def test_phedex_asks_dbs_if_there_is_a_dump(tmp_path, seven_buckets):
    writer, other = ArchiveWriter(tmp_path), Block(7, Dataset(7, "/Not/In/DBS", DAY), ("/store/x",))
    writer.phedex(DAY, [Replica(block, "T2_DE_DESY", DAY) for block in [*BLOCKS, other]])
    assert catalogued(run(tmp_path, DAY)) == dict.fromkeys([MUON.name, JETS.name, "/Not/In/DBS"])
    writer.dbs([replace(MUON_BLOCK, files=MUON_BLOCK.files[:1]), JETS_BLOCK])
    assert catalogued(run(tmp_path, DAY)) == {MUON.name: False, JETS.name: True, "/Not/In/DBS": False}


def test_every_row_of_rucio_is_accounted_for_and_a_stray_file_marks_its_dataset(tmp_path, seven_buckets):
    muon = replace(MUON_BLOCK, files=("/store/data/Run2016C/SingleMuon/MINIAOD/v1/000/1.root",))
    jets = replace(JETS_BLOCK, files=("/store/data/Run2016F/JetHT/AOD/v2/000/1.root",))
    writer = ArchiveWriter(tmp_path)
    writer.dbs([muon, jets])
    desy, test, gone = (bytes([n] * 16) for n in range(3))
    types = {"ID": "bytes", "RSE": "string", "RSE_TYPE": "string", "DELETED_AT": "long"}
    elements = [(desy, "T2_DE_DESY", "DISK", None), (test, "T2_DE_DESY_Test", "DISK", None)]
    write_avro(writer.sqoop_folder("rucio/2021-06-01/rses"), types, elements)
    rows = [
        ("cms", muon.files[0], desy, "1", "A", 0),
        ("cms", jets.files[0], desy, None, "A", 0),  # DBS says 7 bytes.
        ("cms", "/store/data/Run2016C/SingleMuon/MINIAOD/v1/999/9.root", desy, "10", "A", 0),
        ("cms", "/store/unmerged/Run2016F/JetHT/AOD/v2/000/9.root", desy, "20", "A", 0),
        ("cms", None, desy, "40", "A", 0),
        ("cms", "/store/data/Run2016F/JetHT/AOD/v2/000/2.root", desy, "100", "C", 0),
        ("cms", jets.files[0], test, "1000", "A", 0),
        ("cms", jets.files[0], gone, "2000", "A", 0),
        ("user.alogin", jets.files[0], desy, "4000", "A", 0),
    ]
    types = {"SCOPE": "string", "NAME": "string", "RSE_ID": "bytes", "BYTES": "string", "STATE": "string"}
    write_avro(writer.sqoop_folder("rucio/2021-06-01/replicas"), types | {"CREATED_AT": "long"}, rows)
    folder = run(tmp_path, date(2021, 6, 1))
    assert catalogued(folder) == {MUON.name: False, JETS.name: True}
    assert pl.read_parquet(folder / "_copies.parquet").select("locked_bytes", "locks").rows() == [(None, None)] * 2

    status = ["status", "--root", tmp_path, "--date", "20210601", "--dag", "cms_phedex"]
    assert json.loads(invoke(*status, "--json"))[0]["replicas"] == {
        "used": {"rows": 2, "bytes": 8},
        "not_available": {"rows": 1, "bytes": 100},
        "not_production": {"rows": 3, "bytes": 7000},
        "unknown_to_dbs": {"rows": 3, "bytes": 70},
    }
    assert "9 rows = 2 used" in invoke(*status)


def test_a_jump_in_the_accounting_is_flagged(tmp_path):
    writer, days = ArchiveWriter(tmp_path), [DAY + timedelta(n) for n in range(5)]
    block = replace(MUON_BLOCK, file_bytes=10**12)
    for day in days:
        writer.phedex(day, [Replica(block, "T2_DE_DESY", DAY, absent_files=day == days[-1])])
    invoke("phedex", "--root", tmp_path, "--date", "20170201-20170205")
    found = invoke("status", "--root", tmp_path, "--date", "20170201-20170205", "--dag", "cms_phedex", "--json")
    flags = {day["day"]: [flag["message"] for flag in day["flags"]] for day in json.loads(found) if day["flags"]}
    assert flags == {"2017-02-05": ["replicas: 1.0 TB are used, lately 2.0 TB"]}


@pytest.mark.parametrize("day", [DAY, PRESENT_DAY])
def test_a_replica_listed_twice_does_not_double_its_bytes(tmp_path, day):
    writer = ArchiveWriter(tmp_path)
    writer.dbs(BLOCKS)
    replicas = [Replica(block, "T2_DE_DESY", DAY) for block in [*BLOCKS, JETS_BLOCK]]
    (writer.phedex if day == DAY else writer.rucio)(day, replicas)
    assert "lists a replica twice" in invoke("phedex", "--root", tmp_path, "--date", day, code=65)
