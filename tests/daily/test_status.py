"""A day's state through its life, and what a backfill does about each state."""

import json
import shutil
from datetime import timedelta

import pytest

from cmspop.demo.model import Access
from cmspop.demo.part_files import write_monit
from tests.support.archives import BLOCKS, DAY, DN, FILE, REPLICAS, output, settings_file, small_archive
from tests.support.commands import invoke, refusal
from tests.support.days import counts, write_day
from tests.support.states import action, run, status


def test_a_days_life(spark, tmp_path):
    def aggregate(code=0):
        invoke("aggregate", "--root", tmp_path, "--date", DAY, code=code)

    def send(*flags):
        invoke("monit", "--root", tmp_path, "--hdir", output(tmp_path), "--amq", f"file://{tmp_path}/m.jsonl", *flags)

    writer = small_archive(tmp_path)
    snapshot = writer.sqoop_folder("phedex/block-replicas-snapshots/csv/time=2017-02-01_03h00m00s")
    snapshot.rename(snapshot.with_name("time=2017-01-31_03h00m00s"))
    aaa = writer.monit_folder("xrootd/enr/gled", DAY)
    aaa.rename(f"{aaa}.tmp")
    assert status(tmp_path)["state"] == "waiting"
    assert status(tmp_path)["missing"] == {"aaa": f"aaa: {aaa}.tmp is not compacted yet"}
    assert action(tmp_path, run("failed")) == ["leave"]

    writer.aaa(DAY, [])
    aggregate(code=65)
    assert (status(tmp_path)["state"], status(tmp_path)["reason"][:24]) == ("failed", "aaa: nothing was counted")
    assert action(tmp_path, run("failed")) == ["leave"]
    assert action(tmp_path, run("failed"), unattended=False) == ["clear"]

    writer.aaa(DAY, [Access(FILE)])
    assert status(tmp_path)["state"] == "ready"
    assert action(tmp_path) == action(tmp_path, run("success", resend=True)) == ["trigger"]
    assert action(tmp_path, run("failed")) == ["clear"]
    assert action(tmp_path, run("running")) == ["follow"]

    aggregate()
    assert status(tmp_path)["state"] == "unsent"
    assert action(tmp_path, run("failed")) == ["retry"]
    send()
    writer.dbs(BLOCKS, DAY + timedelta(1))
    assert (status(tmp_path)["state"], action(tmp_path)) == ("done", [])

    writer.phedex(DAY, REPLICAS[:1])
    assert (status(tmp_path)["state"], status(tmp_path)["changed_inputs"]) == ("stale", ["replicas"])
    assert action(tmp_path, run("success")) == ["clear"]
    aggregate()
    assert (status(tmp_path)["state"], action(tmp_path, run("success"))) == ("changed", ["leave"])

    (aaa / "part-00002.json").write_text(json.dumps({"data": {"file_lfn": FILE}}) + "\n")
    assert (status(tmp_path)["state"], status(tmp_path)["changed_inputs"]) == ("stale", ["aaa"])
    aggregate()
    send("--resend")
    (aaa / "part-00002.json").unlink()
    shutil.rmtree(tmp_path / "project/awg")
    assert status(tmp_path)["state"] == "done"


def test_cmssparks_day_is_done_and_ours_in_its_place_has_changed(spark, tmp_path):
    small_archive(tmp_path)
    write_day(output(tmp_path), summary=False)
    assert (status(tmp_path)["state"], status(tmp_path)["by_cmsspark"]) == ("done", True)
    invoke("aggregate", "--root", tmp_path, "--date", DAY)
    assert status(tmp_path)["state"] == "changed"


@pytest.mark.parametrize(
    ("today", "kinds"),
    [
        (counts(300, 30, site=200), []),
        (counts(200, 20, site=160), ["thin"]),
        (counts(600, 500, site=480), ["uncatalogued"]),
        (counts(1000, 100, site=199), ["lacking"]),
    ],
)
def test_a_stream_unlike_its_recent_days_is_flagged(tmp_path, today, kinds):
    for back in range(28, 0, -1):
        # The last two weeks were thin too, and must not have become the norm.
        usual = counts(1000, 100, site=800) if back > 14 else counts(100, 10, site=80)
        write_day(output(tmp_path, DAY - timedelta(back)), day=DAY - timedelta(back), streams={"aaa": usual})
    write_day(output(tmp_path), streams={"aaa": today})
    assert [flag["kind"] for flag in status(tmp_path)["flags"]] == kinds


def test_a_renamed_field_is_flagged_on_an_installations_first_day(spark, tmp_path):
    folder = small_archive(tmp_path).monit_folder("xrootd/enr/gled", DAY)
    write_monit(folder, [{"file_lfn": FILE, "where": "T2_US", "user_dn": DN}] * 100)
    printed = invoke("aggregate", "--root", tmp_path, "--date", DAY)
    assert "of the counted, 0 give their site, 100 give their user" in printed
    assert [flag["message"] for flag in status(tmp_path)["flags"]] == ["aaa: 0 of 100 counted records give their site"]


def test_a_dry_run_needs_no_airflow_and_a_real_one_names_what_it_lacks(tmp_path):
    small_archive(tmp_path)
    days = ["--root", tmp_path, "--from", DAY, "--to", DAY + timedelta(1), "--dag", "cms_popularity"]
    assert invoke("backfill", *days, "--dry-run").endswith("1 to run, 1 left\n")
    assert "airflow.username" in refusal("backfill", *days)
    (password := tmp_path / "password").write_text("secret\n")
    config = settings_file(tmp_path, airflow={"url": "http://127.0.0.1:9", "username": "u", "password_file": password})
    assert "cannot reach Airflow at http://127.0.0.1:9" in refusal("backfill", *days, "--config", config)


def test_a_damaged_output_hides_no_other_day_and_can_be_replaced(spark, tmp_path):
    small_archive(tmp_path)
    (write_day(output(tmp_path)) / "part-00000.csv").unlink()
    assert status(tmp_path)["state"] == "ready"
    (output(tmp_path) / "_summary.json").write_text("{")
    assert (status(tmp_path)["state"], status(tmp_path, DAY + timedelta(1))["state"]) == ("failed", "waiting")
    assert "_summary.json is damaged" in invoke("aggregate", "--root", tmp_path, "--date", DAY, code=1)
    invoke("aggregate", "--root", tmp_path, "--date", DAY, "--force")
    assert status(tmp_path)["rows"] == 5


@pytest.mark.parametrize(
    ("reports", "flags"), [(250, []), (249, ["aaa: 249 of 1,000 records give Block, usually 1,000"])]
)
def test_a_field_that_gives_signs_of_use_is_flagged_when_it_dwindles(tmp_path, reports, flags):
    for back in range(4):
        day, giving = DAY - timedelta(back), {"Block": 1000 if back else reports, "Unused": 0}
        write_day(output(tmp_path, day), day=day, streams={"aaa": counts(1000) | {"records_with": giving}})
    assert [flag["message"] for flag in status(tmp_path)["flags"]] == flags
