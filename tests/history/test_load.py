import subprocess
import sys
from datetime import UTC, date, datetime

import pytest

import cmspop
from cmspop.errors import CmspopError, DataError, NotReadyError
from tests.reports.outputs import BUSY, JOBS_HEADER, LONG_AGO, copy

EVE, DAY = date(2017, 1, 31), date(2017, 2, 1)
A = "/A/P/AOD"


def test_accesses_are_typed_with_nulls_for_placeholders(outputs):
    outputs.cmsspark_accesses(EVE, [("UNKNOWN", A, 7, "eos")])
    outputs.accesses(DAY, counted={"aaa": 5})
    table = cmspop.load("accesses", "20170131", DAY, outputs.settings)
    assert table.select("day", "site_name", "dataset_name", "nacc", "distinct_users", "cpu_time").rows() == [
        (EVE, None, A, 7, 1, None),
        (DAY, "T2_XX_Busy", BUSY, 5, 1, None),
    ]


def test_reads_count_an_eos_access_once(outputs):
    outputs.cmsspark_accesses(EVE, [(site, A, 7, stream) for site in ("T2_A", "T2_B") for stream in ("eos", "aaa")])
    outputs.accesses(DAY, counted={"aaa": 5})
    table = cmspop.load("reads", EVE, DAY, outputs.settings)
    assert table.columns == ["day", "stream", "dataset", "accesses"]
    assert table.rows() == [(EVE, "aaa", A, 14), (EVE, "eos", A, 7), (DAY, "aaa", BUSY, 5)]


def test_replicas_and_a_missing_day(outputs, caplog):
    outputs.replicas(DAY, [copy(A, 2), copy(A, 3, "T2_US_MIT", EVE, 42)], released=True)
    table = cmspop.load("replicas", EVE, DAY, outputs.settings)
    assert table.columns == ["day", "site", "dataset", "replica_date", "groupid", "size"]
    assert table.rows() == [(DAY, "T2_CH_CERN", A, LONG_AGO, None, 2), (DAY, "T2_US_MIT", A, EVE, 42, 3)]
    assert "lacks 2017-01-31" in caplog.text


def test_jobs(outputs):
    row = "UNKNOWN,,8021,production,,1485907200000,1.5,0,20170201,-1,UNKNOWN"
    (outputs.jobs(DAY, ours=False) / "part-00000.csv").write_text(f"{JOBS_HEADER}\n{row}\n")
    midnight = datetime(2017, 2, 1, tzinfo=UTC)
    expected = (DAY, None, None, 8021, "production", None, midnight, 1.5, 0, None, None)
    assert cmspop.load("jobs", DAY, DAY, outputs.settings).rows() == [expected]


def test_refusals(outputs):
    with pytest.raises(CmspopError, match="choose from accesses, reads, replicas, jobs"):
        cmspop.load("access", DAY, DAY, outputs.settings)
    with pytest.raises(NotReadyError, match="has no day from 2017-02-01"):
        cmspop.load("jobs", DAY, DAY, outputs.settings)
    (outputs.accesses(DAY) / "part-00000.csv").write_text("cut\n")
    with pytest.raises(DataError, match=r"2017/02/01/part-00000\.csv"):
        cmspop.load("accesses", DAY, DAY, outputs.settings)


def test_importing_the_package_loads_no_engine():
    script = "import sys, cmspop; print('polars' in sys.modules); cmspop.load; print('polars' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\nTrue\n"
