import runpy
from datetime import UTC, datetime, time, timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest

from cmspop.days import midnight, today
from tests.reports.years import DAYS, read_merged, write_source
from tests.support.airflow import run_dag

KEY = ("T2_DE_DESY", "/JetHT/Run2016F-v2/AOD", 20160501)


def rows(size):
    return [(*KEY[:2], size, KEY[2], 42)]


def run(root, day):
    return run_dag(root, {"root": root, "phedex_local_dir": root / "local"}, "cms_phedex_yearly", day)


def test_a_run_merges_the_year_that_ends_on_its_day(tmp_path):
    for day, size in zip(DAYS, (10, 21, 1000), strict=False):
        write_source(tmp_path, day, rows(size))
    done = run(tmp_path, DAYS[1])
    assert done.succeeded, done.log
    merged = read_merged(tmp_path / "local/phedex_20160104_20170102.csv.gz")
    assert merged == [(*KEY, 42, 20170101, 20170102, 15, 21, 2)]
    assert "2016-01-04 to 2016-12-31" in done.log


def test_a_run_waits_for_its_own_day(tmp_path):
    write_source(tmp_path, DAYS[0], rows(10))
    done = run(tmp_path, DAYS[1])
    assert done.states["wait_for_summary"] == "failed"
    assert "cms/phedex/2017/01/02 is absent" in done.log
    assert not (tmp_path / "local").exists()


def test_only_a_scheduled_run_gives_up_its_slot_until_21_utc_on_the_next_day(tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path))
    from airflow.sdk.exceptions import AirflowRescheduleException
    from airflow.sdk.execution_time.context import set_current_context

    sensor = runpy.run_path(Path(__file__).parents[2] / "dags/cms_phedex_yearly.py")["wait_for_21_utc"]

    def poke(run_type, day):
        context = {"params": {}, "logical_date": midnight(day), "dag_run": SimpleNamespace(run_type=run_type)}
        with set_current_context(context):
            return sensor.function()

    day = today()
    with pytest.raises(AirflowRescheduleException) as waiting:
        poke("scheduled", day)
    assert waiting.value.reschedule_date == datetime.combine(day + timedelta(1), time(21), UTC)
    assert sensor.kwargs["mode"] == "reschedule"
    assert poke("scheduled", day - timedelta(2))
    assert poke("manual", day)
