"""`cmspop aggregate`: its flags, its ranges, and where it can run."""

import shutil
from datetime import timedelta
from importlib.metadata import distribution

import pytest

from cmspop.demo.model import Access, Replica
from tests.support.archives import (
    BLOCKS,
    DAY,
    FILE,
    MUON,
    MUON_BLOCK,
    output,
    random_day,
    read_csv,
    read_rows,
    read_summary,
    settings_file,
    small_archive,
    small_archive_rows,
    write_2017,
)
from tests.support.commands import cmspop, invoke, refusal

NEXT, THIRD = DAY + timedelta(1), DAY + timedelta(2)


@pytest.mark.parametrize(
    ("typed", "cause"),
    [("20170230", "out of range"), ("01/02/2017", "type YYYYMMDD"), ("20170203-20170201", "ends before it starts")],
)
def test_a_bad_date(tmp_path, typed, cause):
    assert cause in refusal("aggregate", "--root", tmp_path, "--date", typed)


def test_a_mistyped_root_or_stream_is_not_late_data(tmp_path):
    assert "is not a folder" in refusal("aggregate", "--root", tmp_path / "nowhere", "--date", DAY)
    assert "'jm' is not a stream" in refusal("aggregate", "--root", tmp_path, "--streams", "aaa,jm")


def test_no_date_means_the_newest_day_that_all_streams_have(spark, tmp_path):
    small_archive(tmp_path).aaa(NEXT, [Access(FILE)])
    assert "2017-02-01: 5 rows" in invoke("aggregate", "--root", tmp_path)
    assert "already done" in invoke("aggregate", "--root", tmp_path)


def test_a_range_goes_on_past_a_bad_day_and_reads_the_dump_once(spark, tmp_path):
    from cmspop.daily.running import run_days
    from cmspop.popularity.pipeline import POPULARITY
    from cmspop.settings import Settings

    for reads, day in enumerate([DAY, NEXT, THIRD], 1):
        writer = small_archive(tmp_path, day, reads)
    writer.aaa(NEXT, [])
    writer.phedex(THIRD, [Replica(MUON_BLOCK, "T2_XX_New", THIRD)])
    message = invoke("aggregate", "--root", tmp_path, "--date", "20170201-20170204", code=1)
    assert "2 of 4 days failed" in message
    assert "2017-02-02: aaa: nothing was counted" in message
    assert "2017-02-04 is not ready" in message
    assert read_rows(output(tmp_path)) == small_archive_rows()
    assert read_rows(output(tmp_path, THIRD))["eos", "T2_XX_New", MUON.name] == (3, 1, -1)

    settings = Settings(root=str(tmp_path))
    days = run_days(settings, POPULARITY, [DAY, THIRD])
    next(days)
    shutil.rmtree(writer.sqoop_folder("CMS_DBS3_PROD_GLOBAL"))
    assert [summary.rows for _, summary in days] == [4]


def test_a_lesser_day_needs_force(spark, tmp_path):
    small_archive(tmp_path).dbs(BLOCKS, instance="PHYS03")
    command = ["aggregate", "--root", tmp_path, "--date", DAY]
    invoke(*command)
    assert "holds cmssw, crab, which this run would drop" in invoke(*command, "--streams", "aaa,eos", code=1)
    assert "instance global, not phys03" in invoke(*command, "--inst", "phys03", code=1)
    invoke(*command, "--streams", "aaa,eos", "--inst", "phys03", "--force")
    summary = read_summary(output(tmp_path))
    assert (summary["format_version"], summary["inst"], list(summary["streams"])) == (2, "phys03", ["aaa", "eos"])


def test_paths_from_flags_and_odd_folder_names(spark, tmp_path):
    root = tmp_path / "a [root] #1 %20é"
    (small_archive(root).monit_folder("xrootd/enr/gled", DAY).parents[2]).rename(tmp_path / "aaa")
    invoke("aggregate", "--root", root, "--date", DAY, "--aaa_hdir", tmp_path / "aaa", "--fout", root / "out")
    assert read_rows(root / "out/2017/02/01") == small_archive_rows()


def test_on_two_executors_in_another_time_zone(tmp_path):
    day = random_day(4, size=30_000)
    write_2017(tmp_path / "data", day)
    # local-cluster writes into SPARK_HOME.
    installed, home = distribution("pyspark").locate_file("pyspark"), tmp_path / "spark"
    shutil.copytree(installed / "bin", home / "bin")
    for name in ("jars", "python"):
        (home / name).symlink_to(installed / name)
    environment = {
        "SPARK_HOME": str(home),
        "SPARK_LOCAL_HOSTNAME": "127.0.0.1",
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_SCALA_VERSION": "2.13",
        "TZ": "Pacific/Kiritimati",
    }
    spark_conf = {
        "spark.ui.enabled": False,
        "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1",
    }
    config = settings_file(tmp_path, root=tmp_path / "data", spark_conf=spark_conf, master="local-cluster[2,1,1024]")
    cmspop("aggregate", "--config", config, "--date", DAY, env=environment)
    assert read_rows(output(tmp_path / "data")) == day.rows
    assert {row["timestamp"] for row in read_csv(output(tmp_path / "data"))} == {"1485907200000"}
    assert len(list((home / "work").glob("app-*/*"))) == 2


def test_an_input_folder_is_never_taken_for_an_old_output(tmp_path):
    eos = small_archive(tmp_path).monit_folder("eos/logs/reports/cms", DAY)
    assert "not an output of this job" in refusal(
        "aggregate", "--root", tmp_path, "--date", DAY, "--fout", eos.parents[2]
    )


def test_a_csv_that_stayed_on_the_executors_disk_is_not_published(spark, tmp_path, monkeypatch):
    small_archive(tmp_path)
    monkeypatch.setattr("cmspop.popularity.export.in_one_task", lambda write, rows: (5, "digest"))
    assert "must be a shared path" in invoke("aggregate", "--root", tmp_path, "--date", DAY, code=1)
    assert not output(tmp_path).exists()
