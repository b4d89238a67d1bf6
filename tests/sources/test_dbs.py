"""A dump of DBS is no snapshot, and may have lost its end."""

import json
import shutil
from dataclasses import replace
from datetime import date, timedelta

import polars as pl
import pytest

from cmspop.archive.catalogues import DBS_FILES
from cmspop.archive.finder import Finder
from cmspop.demo.archive_writer import ArchiveWriter
from cmspop.demo.model import Access, Block, Dataset, Replica
from cmspop.errors import DataError, NotReadyError
from cmspop.popularity import steps
from cmspop.popularity.workspace import Workspace
from cmspop.settings import Settings
from cmspop.sources import aaa, dbs
from tests.sources import full_width
from tests.support.archives import DAY, FILE, MUON, MUON_BLOCK, PRESENT_DAY, output, read_csv, read_rows, read_summary
from tests.support.commands import invoke

pytestmark = pytest.mark.usefixtures("spark")
NEXT, THIRD = PRESENT_DAY + timedelta(1), PRESENT_DAY + timedelta(2)
REPLICA_DAY = f"cms/phedex/{PRESENT_DAY:%Y/%m/%d}"


def events(spark, root, day):
    return dbs.events_and_creation(spark, Finder(Settings(root=str(root))).find([DBS_FILES], day)).collect().rows()


def test_rows_of_full_width(spark, tmp_path):
    writer, name = ArchiveWriter(tmp_path), full_width.DATASET
    tables = {f"CMS_DBS3_PROD_GLOBAL/current/{table}": row for table, row in full_width.DBS.items()}
    tables["phedex/block-replicas-snapshots/csv/time=2017-02-01_03h00m00s"] = full_width.PHEDEX
    for path, row in tables.items():
        writer.sqoop_folder(path).mkdir(parents=True)
        (writer.sqoop_folder(path) / "part-m-00000").write_text(f"{row}\n")
    writer.eos(DAY, [Access(full_width.FILE)], ["2017"])
    writer.condor(DAY, [full_width.CONDOR])
    for command in (["aggregate", "--streams", "eos"], ["phedex"], ["dbs-condor"]):
        invoke(*command, "--root", tmp_path, "--date", DAY)
    assert read_rows(output(tmp_path)) == {("eos", "T2_IT_Bari", name): (1, 0, -1)}
    replicas = (tmp_path / "cms/phedex/2017/02/01/part-00000.csv").read_text()
    assert replicas == f"20170201,T2_IT_Bari,{name},3100200300,20161001,42\n"
    for table, key in {"era": "Run2016G", "release": "CMSSW_8_0_29"}.items():
        assert read_csv(tmp_path / f"cms/dbs_condor/{table}/2017/02/01")[0][table] == key
    assert events(spark, tmp_path, DAY) == [(name, 4250, date(2016, 4, 7))]


def test_files_of_a_dataset_or_block_that_is_newer_than_its_table_are_uncatalogued(tmp_path, seven_buckets):
    of_new_dataset = Block(3, Dataset(3, "/New/V/AOD", DAY), ("/store/data/new/1.root",))
    new_block = Block(4, MUON, ("/store/data/muon/3.root",))
    blocks = [MUON_BLOCK, of_new_dataset, new_block]
    writer = dump_files_later(tmp_path, blocks[:1], blocks[1:])
    on_tape = Replica(MUON_BLOCK, "T1_US_FNAL_MSS", DAY)
    writer.rucio(PRESENT_DAY, [on_tape, *(Replica(block, "T2_DE_DESY", DAY) for block in blocks)])
    writer.eos(PRESENT_DAY, [Access(block.files[0]) for block in blocks], ["2020"])

    invoke("aggregate", "--root", tmp_path, "--date", PRESENT_DAY, "--streams", "eos")
    counts = read_summary(output(tmp_path, PRESENT_DAY))["streams"]["eos"]
    assert (counts["counted"], counts["uncatalogued"]) == (1, 2)
    invoke("phedex", "--root", tmp_path, "--date", PRESENT_DAY)
    folder = tmp_path / REPLICA_DAY
    assert [row.split(",")[2:4] for row in (folder / "part-00000.csv").read_text().splitlines()] == [[MUON.name, "200"]]
    assert read_summary(folder)["replicas"]["unknown_to_dbs"]["rows"] == 2
    # The new block is not on tape, and reads of it cannot be seen.
    assert pl.read_parquet(folder / "_on_tape.parquet").is_empty()
    assert pl.read_parquet(folder / "_copies.parquet")["catalogued"].to_list() == [False, False]


@pytest.fixture
def short_dump(tmp_path):
    """FILES has lost its last part, which lists the one file that is not on tape."""
    writer = ArchiveWriter(tmp_path)
    writer.dbs([MUON_BLOCK], NEXT)
    writer.sqoop_folder(f"dbs/PROD_GLOBAL/{NEXT}/FILES/part-m-00001.gz").unlink()
    on_tape = Replica(replace(MUON_BLOCK, files=(FILE,)), "T1_US_FNAL_MSS", DAY)
    writer.rucio(PRESENT_DAY, [on_tape, Replica(MUON_BLOCK, "T2_DE_DESY", DAY)])
    writer.aaa(PRESENT_DAY, [Access(file, "T2_US") for file in MUON_BLOCK.files])
    return writer


def test_an_incomplete_dump_makes_the_day_wait_and_the_next_one_serves(tmp_path, short_dump, seven_buckets):
    command = ["--root", tmp_path, "--date", PRESENT_DAY]

    def state():
        return json.loads(invoke("status", *command, "--dag", "cms_phedex", "--json"))[0]["state"]

    assert state() == "ready"
    assert f"{NEXT}/FILES is incomplete: 1 of 1 blocks" in invoke("phedex", *command, code=1)
    assert state() == "waiting"
    short_dump.dbs([MUON_BLOCK], THIRD)
    assert state() == "ready"
    shutil.rmtree(tmp_path / "cms")  # So that the run itself must find it out.
    invoke("phedex", *command)
    assert ",200," in (tmp_path / REPLICA_DAY / "part-00000.csv").read_text()
    assert pl.read_parquet(tmp_path / REPLICA_DAY / "_on_tape.parquet").is_empty()
    assert read_summary(tmp_path / REPLICA_DAY)["inputs"]["FILES"]["taken"] == str(THIRD)

    short_dump.dbs([MUON_BLOCK], NEXT)
    assert Finder(Settings(root=str(tmp_path))).find([DBS_FILES], PRESENT_DAY)["FILES"].taken == NEXT


def test_the_dags_steps_pass_over_an_incomplete_dump(tmp_path, short_dump):
    work = Workspace(Settings(root=str(tmp_path), streams=("aaa",)), PRESENT_DAY, "run")
    steps.aggregate_stream(work, aaa.STREAM)
    with pytest.raises(NotReadyError, match="FILES is incomplete"):
        steps.map_sites(work)
    assert "FILES is incomplete" in Finder(work.settings).survey([DBS_FILES], PRESENT_DAY).reasons  # As sensors ask.
    short_dump.dbs([MUON_BLOCK], THIRD)
    shutil.rmtree(tmp_path / "cms/cms-popularity/agg/_incomplete_dumps")
    steps.map_sites(work)
    steps.export_csv(work, force=False)
    assert read_rows(output(tmp_path, PRESENT_DAY)) == {("aaa", "T2_US", MUON.name): (2, 0, -1)}


def test_scrutinys_events_are_neither_lost_nor_doubled(spark, tmp_path, short_dump):
    with pytest.raises(NotReadyError, match="FILES is incomplete"):
        events(spark, tmp_path, PRESENT_DAY)
    short_dump.dbs([MUON_BLOCK], NEXT)
    files = short_dump.sqoop_folder(f"dbs/PROD_GLOBAL/{NEXT}/FILES")
    shutil.copy(files / "part-m-00001.gz", files / "part-m-00002.gz")
    with pytest.raises(DataError, match=r"part-m-00002\.gz hold the same records"):
        events(spark, tmp_path, PRESENT_DAY)


def dump_files_later(root, blocks, new_blocks):
    """FILES lists the files of `new_blocks` too, which the other tables lack."""
    writer, later = ArchiveWriter(root), ArchiveWriter(root / "an hour later")
    writer.dbs(blocks, NEXT)
    later.dbs([*blocks, *new_blocks], NEXT)
    files = f"dbs/PROD_GLOBAL/{NEXT}/FILES"
    shutil.copytree(later.sqoop_folder(files), writer.sqoop_folder(files), dirs_exist_ok=True)
    return writer


@pytest.mark.parametrize(
    ("lacking", "code", "said"), [(10_000, 0, "1 counted"), (10_001, 1, "BLOCKS is incomplete: it lacks 10,001 blocks")]
)
def test_more_new_blocks_than_cms_makes_mean_that_blocks_has_lost_a_part(tmp_path, seven_buckets, lacking, code, said):
    new = [Block(2 + n, MUON, (f"/store/data/new/{n}.root",)) for n in range(lacking)]
    dump_files_later(tmp_path, [MUON_BLOCK], new).aaa(PRESENT_DAY, [Access(FILE)])
    assert said in invoke("aggregate", "--root", tmp_path, "--date", PRESENT_DAY, "--streams", "aaa", code=code)


@pytest.mark.parametrize(("lacking", "code", "said"), [(998, 0, "1 uncatalogued"), (500, 65, "lacks dataset 500")])
def test_a_new_dataset_need_not_have_the_highest_id(tmp_path, seven_buckets, lacking, code, said):
    blocks = [Block(n, Dataset(n, f"/P{n}/V/AOD", DAY), (f"/store/data/{n}.root",)) for n in range(1001)]
    new = blocks.pop(lacking)
    dump_files_later(tmp_path, blocks, [new]).aaa(PRESENT_DAY, [Access(block.files[0]) for block in (new, blocks[-1])])
    assert said in invoke("aggregate", "--root", tmp_path, "--date", PRESENT_DAY, "--streams", "aaa", code=code)
