"""The counting rules, on every generation of every input."""

import gzip
import json
from datetime import date, timedelta

import polars as pl
import pytest

from cmspop.demo.archive_writer import EOS_FORMS, ArchiveWriter
from cmspop.demo.model import Access, Replica
from cmspop.demo.part_files import write_avro, write_csv, write_monit
from tests.support.archives import (
    BLOCKS,
    DAY,
    DN,
    FILE,
    JETS,
    JETS_BLOCK,
    MUON,
    MUON_BLOCK,
    PRESENT_DAY,
    contents,
    output,
    random_day,
    read_csv,
    read_rows,
    read_summary,
    small_archive,
    write_2017,
)
from tests.support.commands import invoke

pytestmark = pytest.mark.usefixtures("spark")


def aggregate(root, day=DAY, *flags):
    invoke("aggregate", "--root", root, "--date", day, *flags)
    return read_rows(output(root, day)), read_summary(output(root, day))["streams"]


@pytest.mark.parametrize("seed", [1, 2])
def test_every_generation_gives_the_rows_of_the_reference(tmp_path, seven_buckets, seed):
    day = random_day(seed)
    writer = write_2017(tmp_path, day)
    writer.dbs(day.blocks, PRESENT_DAY + timedelta(1))
    writer.rucio(PRESENT_DAY, day.replicas)
    writer.aaa(PRESENT_DAY, day.accesses["aaa"])
    writer.eos(PRESENT_DAY, day.accesses["eos"], [*EOS_FORMS, "2020"])
    writer.cmssw_json(PRESENT_DAY, day.accesses["cmssw"])
    writer.jobmonitoring(PRESENT_DAY, day.accesses["crab"])
    later_dump = writer.sqoop_folder("dbs")

    present = aggregate(tmp_path, PRESENT_DAY)
    later_dump.rename(tmp_path / "away")  # So that 2017 is counted with `current`.
    for rows, counts in (present, aggregate(tmp_path, DAY)):
        assert rows == day.rows
        for stream, expected in day.counts.items():
            assert counts[stream].items() >= expected.items()
            assert counts[stream]["uncatalogued_by_area"] == {"/store/user": expected["uncatalogued"]}


def test_the_table_has_its_header_order_and_derived_columns(tmp_path):
    writer = small_archive(tmp_path)
    jobs = [Access(JETS_BLOCK.files[0], "T2_US", "7", job=str(n), cpu=cpu) for n, cpu in enumerate([2e7, 0.1, 0.2])]
    writer.jobmonitoring(DAY, [*jobs, Access(FILE, "unknown", "7", job="9", cpu=0)])
    aggregate(tmp_path)
    muon = "/SingleMuon/Run2016C-v1/MINIAOD,1,1,{},1485907200000,{},{},SingleMuon,Run2016C-v1,MINIAOD"
    assert (output(tmp_path) / "part-00000.csv").read_text().splitlines() == [
        "site_name,dataset_name,nacc,distinct_users,stream,timestamp,site_tier,cpu_time,primds,procds,tier",
        "T2_US,/JetHT/Run2016F-v2/AOD,3,1,crab,1485907200000,T2,20000000.3,JetHT,Run2016F-v2,AOD",
        "T2_IT_Pisa," + muon.format("aaa", "T2", -1),
        "T2_IT_Pisa," + muon.format("cmssw", "T2", -1),
        "UNKNOWN," + muon.format("crab", "UNKNOWN", 0),
        "T1_US_FNAL," + muon.format("eos", "T1", -1),
        "T2_DE_DESY," + muon.format("eos", "T2", -1),
    ]
    people, *others = sorted(contents(output(tmp_path)))
    assert people.startswith(".people.v1.")
    assert others == ["_SUCCESS", "_reads.parquet", "_summary.json", "part-00000.csv"]
    assert not any(b"alogin" in content for content in contents(output(tmp_path)).values())
    # Two sites hold the file, and still EOS read it once.
    assert pl.read_parquet(output(tmp_path) / "_reads.parquet").filter(stream="eos").rows() == [("eos", MUON.name, 1)]


def test_a_jobs_cpu_goes_once_to_each_row_that_it_falls_in(tmp_path):
    files = [*MUON_BLOCK.files, *MUON_BLOCK.files, JETS_BLOCK.files[0]]
    small_archive(tmp_path).jobmonitoring(DAY, [Access(file, "T2_US", "7", job="1", cpu=10) for file in files])
    rows, counts = aggregate(tmp_path, DAY, "--streams", "crab")
    assert rows == {("crab", "T2_US", MUON.name): (2, 1, 10), ("crab", "T2_US", JETS.name): (1, 1, 10)}
    assert (counts["crab"]["counted"], counts["crab"]["duplicate"]) == (3, 2)


def test_eos_records_that_are_not_reads(tmp_path):
    read = {"path": FILE, "rb": 0, "rvb_sum": 5, "wb": 0, "sec.name": "one", "sec.app": "fuse"}
    reports = [
        read,
        read | {"sec.name": "two", "sec.info": "unknown", "sec.app": "eoscp", "wb": "0"},
        f"path={FILE}&wb=0&sec.name=three",
        {"eos_path": FILE, "sec_name": "daemon", "raw": f"log=1&path={FILE}&sec.info={DN}&sec.app="},
        read | {"wb": 1},
        read | {"wb": "2.0"},
        *(
            read | {"sec.app": app}
            for app in ("balancing", "eos/draining", "drainer", "eos/replication", "groupbalancer")
        ),
        '"log=2&host=disk.example.org&fid=3&dc_ts=1525425793&dsize=2202&sec.app=deletion"',
        {"log": "3", "fid": "4"},
    ]
    writer = small_archive(tmp_path)
    write_monit(writer.monit_folder("eos/logs/reports/cms", DAY), reports)
    rows, counts = aggregate(tmp_path, DAY, "--streams", "eos")
    assert rows == {("eos", site, MUON.name): (4, 4, -1) for site in ("T1_US_FNAL", "T2_DE_DESY")}
    assert counts["eos"]["not_a_read_by_reason"] == {"housekeeping": 6, "no path": 1, "write": 2}


def test_one_percent_of_unreadable_records_is_accounted_for(tmp_path):
    writer = small_archive(tmp_path)
    good = json.dumps({"data": {"file_lfn": FILE, "File_LFN": 1, "operation": "read", "user_dn": None, "new": [1]}})
    others = [
        {"file_lfn": FILE, "operation": "write"},
        {"file_lfn": "../cmsRun1/out.root"},
        {"file_lfn": "/store/alogin/x"},
    ]
    damaged = ['{"data":{"file_lfn":"/store/x","read_sig', "[]", '{"data":{"vo":"cms"}}']
    lines = [good] * 295 + [json.dumps({"data": data}) for data in others] + damaged + ["", "  "]
    folder = writer.monit_folder("xrootd/enr/gled", DAY)
    (folder / "part-00000.json.gz").write_bytes(gzip.compress("\r\n".join(lines).encode()))
    rows, counts = aggregate(tmp_path, DAY, "--streams", "aaa")
    assert rows == {("aaa", "UNKNOWN", MUON.name): (295, 0, -1)}
    assert counts["aaa"] == {
        "records": 301,
        "counted": 295,
        "not_a_read": 1,
        "duplicate": 0,
        "uncatalogued": 2,
        "unreadable": 3,
        "not_a_read_by_reason": {"write": 1},
        "uncatalogued_by_area": {"other": 2},
        "counted_with": {"site": 0, "user": 0},
    }


def test_numbers_may_come_as_numbers_and_fields_may_be_absent(tmp_path):
    writer = small_archive(tmp_path)
    folder = writer.avro_folder("jm-data-popularity", DAY)
    write_avro(folder, {"JobId": "long", "FileName": "string", "UserId": "double"}, [(1, FILE, 7.0), (2, FILE, 7.0)])
    (folder / "part-m-00000.avro").rename(folder / "part-m-00002.avro")
    types = {"JobId": "string", "FileName": "string", "UserId": "string", "ExeCPU": "double"}
    (folder / "part-m-00001.avro").rename(folder / "part-m-00003.avro")
    write_avro(folder, types, [("1", FILE, "7", None), ("3", FILE, "7", 2.5)])
    assert aggregate(tmp_path, DAY, "--streams", "crab")[0] == {("crab", "UNKNOWN", MUON.name): (3, 1, 2.5)}


def test_invalid_files_and_escaped_names_count(tmp_path):
    writer, name = small_archive(tmp_path), '/store/data/a,"b"\\c.root'
    write_csv(writer.sqoop_folder("CMS_DBS3_PROD_GLOBAL/current/FILES"), 18, [{1: name, 2: 0, 3: MUON.id, 4: 1}])
    write_csv(writer.sqoop_folder("CMS_DBS3_PROD_GLOBAL/current/BLOCKS"), 11, [{0: 1, 6: 1}])
    writer.aaa(DAY, [Access(name, "T2_US")])
    assert aggregate(tmp_path, DAY, "--streams", "aaa")[0] == {("aaa", "T2_US", MUON.name): (1, 0, -1)}


def test_only_available_rucio_replicas_on_live_production_elements_hold(tmp_path):
    day, writer = date(2021, 6, 1), ArchiveWriter(tmp_path)
    writer.dbs(BLOCKS)
    writer.eos(day, [Access(FILE, user=DN)], ["2020"])
    writer.phedex(day, [Replica(MUON_BLOCK, "T2_XX_DeadPhedex", day)])
    before, after = 1_600_000_000_000, 1_640_000_000_000
    elements = [  # name, deleted, scope, state
        ("T1_US_FNAL_Tape", None, "cms", "A"),
        ("T2_XX_DeletedSince", after, "cms", "A"),
        ("T2_XX_Deleted", before, "cms", "A"),
        ("T2_XX_Site_Test", None, "cms", "A"),
        ("T2_XX_Site_Temp", None, "cms", "A"),
        ("T2_XX_OtherScope", None, "user.alogin", "A"),
        *((f"T2_XX_State{state}", None, "cms", state) for state in "UCBDT"),
    ]
    write_avro(
        writer.sqoop_folder("rucio/2022-04-10/rses"),
        {"ID": "bytes", "RSE": "string", "RSE_TYPE": "string", "DELETED_AT": "long"},
        [(bytes([n] * 16), name, "DISK", deleted) for n, (name, deleted, _, _) in enumerate(elements)],
    )
    write_avro(
        writer.sqoop_folder("rucio/2021-05-30/replicas"),
        {
            "SCOPE": "string",
            "NAME": "string",
            "RSE_ID": "bytes",
            "STATE": "string",
            "BYTES": "string",
            "CREATED_AT": "long",
        },
        # Another file of the block: a site holds a block if it has any of it.
        [
            (scope, MUON_BLOCK.files[1], bytes([n] * 16), state, "1", 0)
            for n, (_, _, scope, state) in enumerate(elements)
        ],
    )
    aggregate(tmp_path, day, "--streams", "eos")
    assert [row["site_name"] for row in read_csv(output(tmp_path, day))] == ["T1_US_FNAL", "T2_XX_DeletedSince"]
