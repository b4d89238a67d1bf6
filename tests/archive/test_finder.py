"""Which folders serve a day, and when it waits."""

import os
import shutil
from datetime import date, timedelta

import pytest

from cmspop.archive.finder import Finder
from cmspop.archive.folders import Input
from cmspop.days import midnight, today
from cmspop.demo.archive_writer import ArchiveWriter
from cmspop.demo.model import Access
from cmspop.popularity.pipeline import POPULARITY
from cmspop.settings import Settings, load_settings
from cmspop.sources import aaa, jobmonitoring
from tests.support.archives import BLOCKS, DAY, FILE, REPLICAS, settings_file, small_archive


@pytest.fixture
def writer(tmp_path):
    return ArchiveWriter(tmp_path)


def survey(writer, need, day=DAY, **settings):
    """The folders that serve the need, or why it is not met."""
    sources = [source for source in POPULARITY.sources if source.name == need]
    found = Finder(Settings(root=str(writer.root), **settings)).survey(sources, day)
    return found.reasons or " ".join(used.folder for used in found.inputs.values())


def test_a_day_is_not_ready_while_it_is_tmp_being_written_or_empty(writer):
    day = date(2017, 1, 31)
    folder = writer.monit_folder("xrootd/enr/gled", day)
    assert survey(writer, "aaa", day).startswith(f"aaa: absent from {writer.root}")
    writer.aaa(day, [Access(FILE)])
    folder.rename(f"{folder}.tmp")
    assert survey(writer, "aaa", day) == f"aaa: {folder}.tmp is not compacted yet"
    folder.mkdir()
    (folder / "part-00000.json.gz").touch()
    assert "is empty" in survey(writer, "aaa", day)
    writer.aaa(day, [Access(FILE)])
    (folder / "_temporary").mkdir()
    assert "still being written" in survey(writer, "aaa", day)
    (folder / "_temporary").rmdir()
    assert survey(writer, "aaa", day) == str(folder)


def test_a_day_in_two_generations_is_read_in_the_newer_alone(writer):
    writer.cmssw_avro(DAY, [Access(FILE)])
    assert survey(writer, "cmssw").endswith("avro-snappy/year=2017/month=2/day=1")
    writer.cmssw_json(DAY, [Access(FILE)])
    assert survey(writer, "cmssw") == str(writer.monit_folder("cmssw_pop/raw/metric", DAY))


def test_cmssparks_old_path_does_not_hide_the_new_one(writer):
    writer.eos(DAY, [Access(FILE)], ["2020"])
    old = f"{writer.root}/project/monitoring/archive/eos/logs/reports/cms"
    assert survey(writer, "eos", eos_dir=old).endswith("eos-report/logs/cms/2017/02/01")


def test_a_long_absence_names_the_setting_that_retires_the_stream(writer):
    small_archive(writer.root)
    assert "retired" not in survey(writer, "crab", DAY + timedelta(3))
    assert '"retired": {"crab": "2017-02-01"}' in survey(writer, "crab", DAY + timedelta(21))
    settings = Settings(retired={"crab": DAY})
    assert jobmonitoring.STREAM in POPULARITY.needs(settings, DAY)
    assert jobmonitoring.STREAM not in POPULARITY.needs(settings, DAY + timedelta(1))


def test_the_file_catalogue_is_the_first_complete_one_after_the_day(writer):
    writer.dbs(BLOCKS, DAY)
    assert "no complete dump after 2017-02-01" in survey(writer, "dbs_files")
    writer.dbs(BLOCKS)
    part = writer.sqoop_folder("CMS_DBS3_PROD_GLOBAL/current/FILES/part-m-00001")
    end = midnight(DAY + timedelta(1)).timestamp()
    os.utime(part, (end - 1, end - 1))
    assert "was written before that day ended" in survey(writer, "dbs_files")
    os.utime(part, (end, end))
    assert "current/FILES" in survey(writer, "dbs_files")
    for later in (1, 2, 3):
        writer.dbs(BLOCKS, DAY + timedelta(later))
    writer.sqoop_folder("dbs/PROD_GLOBAL/2017-02-02/BLOCKS/_temporary").mkdir()
    assert survey(writer, "dbs_files").count("PROD_GLOBAL/2017-02-03/") == 3


def test_the_snapshot_is_the_days_last_complete_one_or_at_most_three_days_old(writer):
    writer.phedex(DAY - timedelta(4), REPLICAS)
    writer.phedex(DAY + timedelta(1), REPLICAS)
    assert "no complete snapshot of 2017-01-29 to 2017-02-01" in survey(writer, "replicas")
    writer.phedex(DAY - timedelta(3), REPLICAS)
    assert "time=2017-01-29" in survey(writer, "replicas")
    for time, replicas in (("03h00m00s", REPLICAS), ("09h00m00s", REPLICAS), ("15h00m00s", [])):
        writer.phedex(DAY, replicas, time)
    assert survey(writer, "replicas").endswith("time=2017-02-01_09h00m00s")


def test_the_date_and_not_existence_chooses_the_replica_catalogue(writer):
    for day in (date(2020, 11, 30), date(2020, 12, 1)):
        writer.phedex(day, REPLICAS)
        writer.rucio(day, REPLICAS)
    assert "phedex" in survey(writer, "replicas", date(2020, 11, 30))
    assert "rucio/2020-12-01/rses" in survey(writer, "replicas", date(2020, 12, 1))
    assert "phedex" in survey(writer, "replicas", date(2020, 12, 1), rucio_from=date(2021, 1, 1))


def test_yesterdays_snapshot_does_not_stand_in_for_a_day_that_is_not_over(writer):
    writer.rucio(today() - timedelta(1), REPLICAS)
    assert "no complete snapshot" in survey(writer, "replicas", today())


def test_an_unreachable_file_system_is_an_error(tmp_path):
    impatient = {"spark.hadoop.ipc.client.connect.max.retries": 0}
    settings = load_settings(str(settings_file(tmp_path, root="hdfs://127.0.0.1:9/", spark_conf=impatient)))
    with pytest.raises(ConnectionError, match="no active NameNode answers"):
        Finder(settings).survey([jobmonitoring.STREAM], DAY)


def test_a_dump_with_a_part_lost_or_empty_is_passed_over(writer):
    for later in (1, 2):
        writer.dbs(BLOCKS, DAY + timedelta(later))
    writer.sqoop_folder("dbs/PROD_GLOBAL/2017-02-02/FILES/part-m-00001.gz").write_bytes(b"")
    assert "2017-02-03/FILES" in survey(writer, "dbs_files")
    writer.sqoop_folder("dbs/PROD_GLOBAL/2017-02-03/FILES/part-m-00000.gz").unlink()
    assert "FILES is incomplete: part-m-00001.gz is empty" in survey(writer, "dbs_files")


def test_every_file_is_listed_but_the_hidden_ones(writer):
    writer.aaa(DAY, [Access(FILE)])
    folder, finder = writer.monit_folder("xrootd/enr/gled", DAY), Finder(Settings(root=str(writer.root)))
    before = finder.find([aaa.STREAM], DAY)
    for name in ("FlumeData.1.gz", "late/part-00000.json.gz", "_logs/history", ".hidden", "part-00000.crc"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(b"x")
    names = ["FlumeData.1.gz", "late/part-00000.json.gz", "part-00000.json.gz", "part-00001.json.gz"]
    assert list(finder.find([aaa.STREAM], DAY)["aaa"].by_name()) == names
    assert aaa.STREAM.has_news(finder, DAY, before)
    (folder / "FlumeData.2.gz.tmp").touch()
    assert "still being written (FlumeData.2.gz.tmp)" in survey(writer, "aaa")


def test_what_version_1_did_not_list_is_no_news_to_its_days(writer):
    writer.aaa(DAY, [Access(FILE)])
    folder, finder = writer.monit_folder("xrootd/enr/gled", DAY), Finder(Settings(root=str(writer.root)))
    released = {"aaa": Input(str(folder), finder.find([aaa.STREAM], DAY)["aaa"].files)}
    (folder / "FlumeData.1.gz").write_bytes(b"x")
    shutil.copytree(folder, newer := writer.monit_folder("cms/raw/aaa-ng", DAY))
    (newer / "part-00002.json.gz").write_bytes(b"x")
    assert survey(writer, "aaa") == str(newer)
    assert not aaa.STREAM.has_news(finder, DAY, released)
    (folder / "part-00002.json.gz").write_bytes(b"x")
    assert aaa.STREAM.has_news(finder, DAY, released)
