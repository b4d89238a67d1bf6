import subprocess
import sys
from datetime import date

import pytest

from cmspop.condor.pipeline import DBS_CONDOR
from cmspop.days import ONE_DAY, days_ending
from cmspop.errors import NotReadyError
from cmspop.reports.explain import UnknownDatasetError, explain, search_datasets
from cmspop.settings.reports import ReportsSettings
from tests.reports.outputs import BUSY, Outputs, copy

END = date(2017, 2, 2)
A = "/Muon/Run2016-v1/AOD"


@pytest.fixture
def outputs(tmp_path):
    outputs = Outputs(tmp_path, reports=ReportsSettings(cold_days=5, history_days=40))
    outputs.watch(days_ending(END, 5))
    rows = [copy(A, 1), copy(A, 5, "T2_US_MIT"), copy(f"{A}SIM", 50), copy("/New/Run2017-v1/RAW", 9, created=END)]
    outputs.replicas(END, rows, on_tape=[A])
    return outputs


def test_each_source_is_shown_by_itself(outputs):
    outputs.accesses(date(2017, 1, 30), [("aaa", A, 2), ("eos", A, 4)])
    outputs.accesses(date(2017, 1, 31), [("aaa", A, 3)])
    outputs.accesses(END, [("aaa", A, 10)])
    outputs.jobs(date(2017, 2, 1), [(A, 1.5), (A, 0.25)], pileup=[A])
    found = explain(outputs.settings, f" {A}\n")
    assert {reads.source: (str(reads.last_read), reads.by_month) for reads in found.reads} == {
        "aaa": ("2017-02-02", {"2017-01": 5, "2017-02": 10}),
        "cmssw": ("None", {}),
        "crab": ("None", {}),
        "eos": ("2017-01-30", {"2017-01": 4}),
        "condor": ("2017-02-01", {"2017-02": 1750}),
        "pileup": ("2017-02-01", {"2017-02": 3}),
        "requests": ("2017-02-01", {"2017-02": 5}),
    }
    assert [(each.site, each.bytes) for each in found.copies] == [("T2_US_MIT", 5), ("T2_CH_CERN", 1)]
    assert (found.verdict, found.on_tape) == ("read", True)


def test_cmssparks_eos_rows_are_not_summed_across_sites(outputs):
    day = date(2017, 1, 10)
    outputs.cmsspark_accesses(day, [(site, A, 7, stream) for site in ("T2_A", "T2_B") for stream in ("eos", "aaa")])
    found = explain(outputs.settings, A)
    assert {reads.source: reads.by_day for reads in found.reads if reads.by_day} == {"aaa": {day: 14}, "eos": {day: 7}}
    assert [reads.records_from for reads in found.reads[3:5]] == [day, date(2017, 1, 29)]
    assert found.verdict == "cold"


def test_the_verdicts_give_their_grounds(outputs):
    assert explain(outputs.settings, BUSY).verdict == "not_on_disk"
    assert "arrived only on 2017-02-02" in explain(outputs.settings, "/New/Run2017-v1/RAW").reason
    outputs.lose(DBS_CONDOR, END - ONE_DAY)
    found = explain(outputs.settings, A)
    assert found.verdict == "unwatched"
    assert "(missing: 2017-02-01)" in found.reason


def test_it_judges_by_the_newest_whole_day_but_sees_newer_reads(outputs):
    outputs.replicas(END + ONE_DAY, [copy(A, 1)])
    found = explain(outputs.settings, A)
    assert (found.day, found.verdict) == (END, "cold")
    outputs.accesses(END + ONE_DAY, [("cmssw", A, 1)])
    found = explain(outputs.settings, A)
    assert (found.day, found.verdict) == (END, "read")


@pytest.mark.parametrize("name", ["/No/Such/AOD", "", "\udcff", "x" * 5000], ids=["absent", "empty", "bytes", "long"])
def test_an_unknown_dataset_is_an_error(outputs, name):
    with pytest.raises(UnknownDatasetError):
        explain(outputs.settings, name)


def test_no_outputs_at_all_is_an_error(tmp_path):
    with pytest.raises(NotReadyError, match="has no replica summary"):
        search_datasets(Outputs(tmp_path).settings, "x")


@pytest.mark.parametrize(
    ("text", "expected"),
    [("aod MUON", [f"{A}SIM", A]), (A, [A, f"{A}SIM"]), ("/*/Run2017*/RAW", ["/New/Run2017-v1/RAW"]), ("M.on (", [])],
)
def test_search(outputs, text, expected):
    assert [match.dataset for match in search_datasets(outputs.settings, text).datasets] == expected


@pytest.mark.parametrize("name", [f"cms:{A}", f"{A}#0b1c-77", f"cms:{A}#0b1c-77"])
def test_a_scope_or_a_block_means_the_dataset(outputs, name):
    assert explain(outputs.settings, name).dataset == search_datasets(outputs.settings, name).datasets[0].dataset == A


def test_a_dataset_that_has_left_the_disks_is_found_though_its_name_begins_another(outputs):
    outputs.replicas(left := date(2017, 1, 20), [copy(A, 1)], ours=False)
    outputs.replicas(END, [copy(f"{A}SIM", 50)])
    found = explain(outputs.settings, A)
    assert (found.verdict, found.last_on_disk) == ("not_on_disk", left)
    matches = search_datasets(outputs.settings, A).datasets
    assert [(each.dataset, each.bytes, each.last_on_disk) for each in matches] == [(A, 0, left), (f"{A}SIM", 50, END)]


def test_search_counts_what_it_leaves_off(outputs):
    found = search_datasets(outputs.settings, "", 1)
    assert (found.total, [(match.bytes, match.sites) for match in found.datasets]) == (3, [(50, 1)])


def test_the_web_server_is_spared_spark_and_plotting(outputs):
    script = f"""
import sys
from cmspop.reports.explain import explain
from cmspop.settings import Settings
explain(Settings(root={str(outputs.root)!r}), {A!r})
print({{"pyspark", "matplotlib", "airflow"}} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
