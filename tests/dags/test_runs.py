"""The DAGs, run by Airflow with real sensors and real spark-submit."""

import json
from datetime import timedelta

import polars as pl

from cmspop.demo.model import Access
from tests.support.airflow import notifying, run_dag
from tests.support.archives import (
    DAY,
    FILE,
    MUON,
    output,
    random_day,
    read_csv,
    read_rows,
    small_archive,
    write_2017,
)


def test_a_day_runs_through_to_monit(tmp_path):
    day, data = random_day(5), tmp_path / "data"
    write_2017(data, day)
    settings = {"root": data, "credentials": f"file://{tmp_path}/monit.jsonl"}
    run = run_dag(tmp_path, settings, "cms_popularity", "2026-06-06", conf={"day": "2017-02-01"})
    assert set(run.states.values()) == {"success"}, run.log
    assert run.log.count("Spark-Submit cmd") == 7
    assert read_rows(output(data)) == day.rows
    documents = map(json.loads, (tmp_path / "monit.jsonl").read_text().splitlines())
    assert {
        (d["stream"], d["site_name"], d["dataset_name"]): (d["nacc"], d["distinct_users"], d["cpu_time"])
        for d in documents
    } == day.rows
    [event] = run.asset_events
    assert (event["day"], event["rows"]) == ("2017-02-01", len(day.rows))
    assert event["streams"]["eos"].items() >= day.counts["eos"].items()
    assert list((data / "cms/cms-popularity/agg/_work").iterdir()) == []


def test_no_spark_task_starts_while_a_stream_is_late(tmp_path):
    eos = small_archive(tmp_path).monit_folder("eos/logs/reports/cms", DAY)
    eos.rename(f"{eos}.tmp")
    airflow, environment = notifying(tmp_path)
    run = run_dag(tmp_path, {"root": tmp_path, "airflow": airflow}, "cms_popularity", DAY, environment=environment)
    assert (run.succeeded, run.states["wait_for_eos"], run.states["wait_for_aaa"]) == (False, "failed", "success")
    assert "Spark-Submit" not in run.log
    assert f"Waiting for eos: {eos}.tmp is not compacted yet" in run.log
    [alert] = (tmp_path / "alerts").read_text().splitlines()
    assert alert.startswith("cms_popularity, day 2017-02-01: wait_for_eos failed: Gave up after")
    assert alert.endswith(".tmp is not compacted yet")


def test_damage_fails_its_task_at_once_and_the_others_keep_no_identity(tmp_path):
    writer = small_archive(tmp_path)
    writer.aaa(DAY, [Access(FILE, user="alogin"), Access("/store/user/alogin/tree.root", user="alogin")])
    part = writer.monit_folder("eos/logs/reports/cms", DAY) / "part-00000.json.gz"
    part.write_bytes(part.read_bytes()[:-10])
    settings = {"root": tmp_path, "streams": ["aaa", "eos", "crab"], "retired": {"crab": DAY - timedelta(1)}}
    run = run_dag(tmp_path, settings | {"airflow": {"retries": 2}}, "cms_popularity", DAY)
    states = [run.states[f"aggregate_{stream}"] for stream in ("aaa", "cmssw", "crab", "eos")]
    assert (run.succeeded, states) == (False, ["success", "skipped", "skipped", "failed"])
    assert run.log.count("Spark-Submit cmd") == 2
    assert f"{part} is truncated" in run.log

    kept = pl.read_parquet(f"{tmp_path}/cms/cms-popularity/agg/_work/*/aaa/*.parquet")
    assert kept["records"].sum() == 2
    assert "alogin" not in kept.write_csv()


def test_a_missing_connection_is_an_error_and_not_yarn(tmp_path):
    small_archive(tmp_path)
    run = run_dag(tmp_path, {"root": tmp_path, "airflow": {"spark_connection": "cern"}}, "cms_phedex", DAY)
    assert run.states["summarise_replicas"] == "failed"
    assert "The Spark connection `cern` is missing" in run.log
    assert "Spark-Submit" not in run.log


def test_the_replica_summary_is_published_and_deposited(tmp_path):
    small_archive(tmp_path)
    settings = {"root": tmp_path, "outputs": {"export_destination": f"file://{tmp_path}/deposit"}}
    run = run_dag(tmp_path, settings, "cms_phedex", DAY, environment={"HOME": str(tmp_path / "home")})
    assert set(run.states.values()) == {"success"}, run.log
    expected = "".join(f"20170201,{node},{MUON.name},200,20160501,\n" for node in ("T1_US_FNAL_Disk", "T2_DE_DESY"))
    assert (tmp_path / "cms/phedex/2017/02/01/part-00000.csv").read_text() == expected
    assert [file.read_text() for file in (tmp_path / "deposit").rglob("*.csv")] == [expected]


def test_the_job_tables_are_published_also_for_a_day_before_the_first(tmp_path):
    job = {"GlobalJobId": "a", "Status": "Completed", "RecordTime": 1485907200, "DESIRED_CMSDataset": MUON.name}
    small_archive(tmp_path).condor(DAY, [job | {"KEvents": 3}] * 2)
    run = run_dag(tmp_path, {"root": tmp_path, "airflow": {"first_day": "2026-01-01"}}, "cms_dbs_condor", DAY)
    assert set(run.states.values()) == {"success"}, run.log
    [row] = read_csv(tmp_path / "cms/dbs_condor/era/2017/02/01")
    assert (row["era"], row["sum_evts"]) == ("Run2016C", "3")


def test_a_day_that_can_never_run_fails_at_once(tmp_path):
    small_archive(tmp_path)
    patient = {"wait_hours": 96, "poke_seconds": 900, "retries": 2}
    run = run_dag(tmp_path, {"root": tmp_path, "airflow": patient}, "cms_phedex", DAY - timedelta(9))
    assert run.states["wait_for_catalogues"] == "failed"
    assert "2017-01-23 can never run. PhEDEx" in run.log


def test_the_traces_dag_idles_where_the_archive_has_none(tmp_path):
    small_archive(tmp_path)
    run = run_dag(tmp_path, {"root": tmp_path}, "cms_traces", DAY)
    assert (run.succeeded, set(run.states.values())) == (True, {"skipped"})
