import csv
import json
from datetime import date
from pathlib import Path

import pytest

from cmspop.condor.pipeline import DBS_CONDOR
from cmspop.days import ONE_DAY, days_ending
from cmspop.errors import DataError
from cmspop.popularity.pipeline import POPULARITY
from cmspop.reports.cold import find_cold, publish_cold, totals_by_window
from cmspop.reports.explain import explain
from cmspop.reports.layout import COLD
from cmspop.settings.reports import ReportsSettings
from tests.reports.outputs import STREAMS, Outputs, copy

END = date(2017, 2, 28)
WINDOW = days_ending(END, 20)
FULL = dict.fromkeys(STREAMS, 100)


@pytest.fixture
def outputs(tmp_path):
    outputs = Outputs(tmp_path, reports=ReportsSettings(cold_days=20, history_days=60))
    outputs.watch(WINDOW)
    outputs.replicas(END, [copy("/A/P/AOD", 1)])
    return outputs


def listed(outputs):
    found = find_cold(outputs.settings, END)
    assert found.summary.refusal is None
    return list(csv.DictReader(found.files()["cold.csv"].decode().splitlines()))


def names(outputs):
    return [row["dataset"] for row in listed(outputs)]


def refusal(outputs):
    found = find_cold(outputs.settings, END)
    assert (found.files(), found.summary.largest, len(found.cold)) == ({}, [], 0)
    return found.summary.refusal


def test_the_list_is_largest_first_with_sites_last_read_tape_and_coverage(outputs):
    rows = [
        copy("/Small/P/AOD", 5),
        copy("/Big/P/RAW", 4, "T3_US_Rice"),
        copy("/Big/P/RAW", 3, created=date(2016, 5, 5)),
    ]
    outputs.replicas(END, rows, on_tape=["/Big/P/RAW"], taken=END - 2 * ONE_DAY)
    outputs.accesses(WINDOW[0] - ONE_DAY, [("eos", "/Big/P/RAW", 1)])
    outputs.jobs(WINDOW[0] - 9 * ONE_DAY, [("/Big/P/RAW", 1)], ours=False)
    stated = ["2017-02-09 to 2017-02-28", "aaa 20/20; cmssw 20/20; crab 20/20; eos 20/20; condor 20/20", "2017-02-26"]
    stated += ["", "0", ""]
    assert [list(row.values()) for row in listed(outputs)] == [
        ["/Big/P/RAW", "7", "T2_CH_CERN T3_US_Rice", "2017-02-08", "yes", "2015-01-01", "2016-05-05", *stated],
        ["/Small/P/AOD", "5", "T2_CH_CERN", "", "no", "2015-01-01", "2015-01-01", *stated],
    ]


def test_windows_that_share_their_days_keep_their_own_reads_and_gaps(outputs):
    outputs.watch(days := days_ending(END, 180))
    outputs.replicas(END, [copy("/Unread/P/AOD", 1), copy("/Read/P/AOD", 10)])
    outputs.accesses(days[-21], [("eos", "/Read/P/AOD", 1)])
    for day in days[:10]:  # More than the 5% of 180 days that may go unwatched.
        outputs.arrive_late("aaa", day)
    found = find_cold(outputs.settings, END)
    totals, refusals = totals_by_window(found.history, END, found)
    assert totals.filter(by="all").select("days", "bytes").rows() == [(20, 11), (90, 1)]
    assert "170 of 180 days" in refusals[0]
    assert "170 of 365 days" in refusals[1]


def test_any_source_keeps_a_dataset_off_the_list(outputs):
    read = [f"/{source}/P/AOD" for source in (*STREAMS, "FailedJob", "PileupOnly")]
    outputs.replicas(END, [copy(name, 1) for name in [*read, "/Unread/P/AOD"]])
    outputs.accesses(WINDOW[0], [(stream, f"/{stream}/P/AOD", 1) for stream in STREAMS])
    outputs.jobs(END, [("/FailedJob/P/AOD", 0)], pileup=["/PileupOnly/P/AOD"])
    assert names(outputs) == ["/Unread/P/AOD"]


def test_recent_arrivals_and_empty_replicas_are_left_out(outputs):
    rows = [copy("/New/P/AOD", 1, created=WINDOW[0]), copy("/Old/P/AOD", 1, created=WINDOW[0] - ONE_DAY)]
    outputs.replicas(END, [*rows, copy("/New/P/AOD", 0, "T2_US_MIT"), copy("/Empty/P/AOD", 0)])
    assert names(outputs) == ["/Old/P/AOD"]
    assert find_cold(outputs.settings, END).summary.recent_arrivals == 1


def test_cmssparks_replica_day_does_not_say_what_is_on_tape(outputs):
    outputs.replicas(END, [copy("/A/P/AOD", 1), copy("/A/P/AOD", 9, "T1_US_FNAL_MSS")], ours=False)
    assert [(row["bytes"], row["on_tape"]) for row in listed(outputs)] == [("1", "unknown")]


@pytest.mark.parametrize(
    ("spoil", "sources", "cause"),
    [
        (lambda o, day: o.lose(POPULARITY, day), "AAA, CMSSW, JobMonitoring, EOS", "missing"),
        (lambda o, day: o.lose(DBS_CONDOR, day), "HTCondor", "missing"),
        (lambda o, day: o.accesses(day, counted=FULL | {"cmssw": 2}), "CMSSW", "thin"),
        (lambda o, day: o.jobs(day, counted=2), "HTCondor", "thin"),
        (lambda o, day: o.accesses(day, counted={"aaa": 100, "eos": 100}), "CMSSW, JobMonitoring", "left out"),
        (lambda o, day: o.accesses(day, inst="phys03"), "AAA, CMSSW, JobMonitoring, EOS", "counted for DBS phys03"),
        (lambda o, day: o.jobs(day, inst="phys03"), "HTCondor", "counted for DBS phys03"),
        (lambda o, day: o.lose_catalogue("eos", day), "EOS", "uncatalogued"),
        (lambda o, day: o.lose_field(DBS_CONDOR, "condor", day, "dataset", 24), "HTCondor", "jobs lack their dataset"),
        (lambda o, day: o.arrive_late("condor", day), "HTCondor", "stale"),
        (lambda o, day: o.jobs(day, ours=False), "HTCondor", "written by CMSSpark"),
    ],
)
def test_a_gap_in_the_last_14_days_is_refused_by_name(outputs, spoil, sources, cause):
    spoil(outputs, WINDOW[-14])
    heading, fault, remedy = refusal(outputs).splitlines()
    assert heading == "There is no cold list for 2017-02-09 to 2017-02-28."
    assert fault == f"{sources}: a gap in the last 14 days ({cause}: 2017-02-15)."
    assert remedy.startswith(("Run ", "Restore ", "Ask HTCondor"))


def test_jobs_that_never_named_a_dataset_watched_nothing(outputs):
    for day in WINDOW:
        outputs.lose_field(DBS_CONDOR, "condor", day, "dataset")
    assert "HTCondor: watched 0 of 20 days" in refusal(outputs)


def test_a_read_is_seen_without_its_site_or_events(outputs):
    outputs.lose_field(POPULARITY, "aaa", WINDOW[-1], "site")
    outputs.lose_field(DBS_CONDOR, "condor", WINDOW[-1], "events")
    assert names(outputs) == ["/A/P/AOD"]


def test_earlier_gaps_are_allowed_down_to_the_set_share(outputs):
    outputs.lose(DBS_CONDOR, WINDOW[-15])
    assert listed(outputs)[0]["coverage"].endswith("eos 20/20; condor 19/20")
    outputs.lose(DBS_CONDOR, WINDOW[0])
    assert "HTCondor: watched 18 of 20 days, 90%, under the 95% needed (missing: 2017-02-09, 2017-02-14)" in refusal(
        outputs
    )
    assert names(Outputs(outputs.root, cold_coverage=0.9, reports=outputs.settings.reports)) == ["/A/P/AOD"]


def test_a_read_counts_on_a_day_that_was_not_watched(outputs):
    outputs.cmsspark_accesses(WINDOW[1], [("T2_CH_CERN", "/A/P/AOD", 1, "aaa")])
    assert names(outputs) == []


def test_a_retired_stream_is_judged_only_until_it_retired(outputs):
    for day in WINDOW[5:]:
        outputs.accesses(day, counted={"aaa": 100, "cmssw": 100, "eos": 100})
    assert "JobMonitoring" in refusal(outputs)
    retired = Outputs(outputs.root, retired={"crab": WINDOW[4]}, reports=outputs.settings.reports)
    assert "crab 5/5" in listed(retired)[0]["coverage"]


def test_a_day_that_is_run_again_is_read_again(outputs):
    assert names(outputs) == ["/A/P/AOD"]
    outputs.accesses(WINDOW[2], [("aaa", "/A/P/AOD", 1)])
    outputs.replicas(END, [copy("/A/P/AOD", 1), copy("/B/P/AOD", 1)])
    assert names(outputs) == ["/B/P/AOD"]


@pytest.mark.parametrize(
    ("file", "damage"),
    [
        ("cms-popularity/agg/2017/02/20/_reads.parquet", lambda path: path.unlink()),
        ("dbs_condor/dataset/2017/02/20/part-00000.csv", lambda path: path.write_bytes(b"")),
        ("dbs_condor/dataset/2017/02/20/part-00000.csv", lambda path: path.write_bytes(path.read_bytes()[:-9])),
        ("phedex/2017/02/28/_on_tape.parquet", lambda path: path.write_text("no table")),
        ("phedex/2017/02/28/part-00000.csv", lambda path: path.write_text("20170228,T2_CH_CERN\n")),
    ],
)
def test_a_damaged_day_is_never_taken_for_silence(outputs, file, damage):
    names(outputs)
    damage(path := outputs.root / "cms" / file)
    assert str(path.parent) in refusal(outputs)


def test_a_damaged_day_before_the_window_is_stated_and_blocks_nothing(outputs):
    (outputs.accesses(date(2017, 1, 20)) / "_summary.json").write_text("{")
    found = find_cold(outputs.settings, END)
    assert found.cold["dataset"].to_list() == ["/A/P/AOD"]
    assert "Accesses: 2017-01-20 cannot be read" in found.summary.notes[-1]


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_list_that_is_cut_short_is_refused(outputs, version):
    publish_cold(outputs.settings, END)
    folder = Path(COLD.folder(outputs.settings, END))
    if version == 1:
        summary = {"format_version": 1, "day": END, "first_day": WINDOW[0], "coverage": [], "datasets": 1}
        (folder / "cold.json").write_text(json.dumps(summary, default=str))
    header, row = COLD.read_file(outputs.settings, END, "cold.csv").splitlines(keepends=True)
    for kept in (header, header + row[:-5]):
        (folder / "cold.csv").write_bytes(kept)
        with pytest.raises(DataError, match="cut short"):
            COLD.read_file(outputs.settings, END, "cold.csv")


def test_a_name_stays_text_in_a_spreadsheet(outputs):
    outputs.replicas(END, [copy("=1+1", 1), copy("a;=1", 1)])
    assert names(outputs) == ["'=1+1", "a;'=1"]


def test_a_published_refusal_withdraws_the_list(outputs):
    assert COLD.newest(outputs.settings) is None
    publish_cold(outputs.settings, END)
    assert [row.dataset for row in COLD.newest(outputs.settings).largest] == ["/A/P/AOD"]
    outputs.arrive_late("eos", END)
    publish_cold(outputs.settings, END)
    assert "stale: 2017-02-28" in COLD.newest(outputs.settings).refusal
    assert not list(outputs.root.rglob("cold.csv"))


def test_replicas_of_another_dbs_instance_are_refused(outputs):
    outputs.replicas(END, [copy("/A/P/USER", 1)], inst="phys03")
    assert "phedex/2017/02/28 was counted for DBS phys03" in refusal(outputs)


@pytest.mark.parametrize(("window", "outage"), [(90, 50), (20, 70)])
def test_a_long_outage_never_comes_to_look_normal(tmp_path, window, outage):
    outputs = Outputs(tmp_path, cold_coverage=0.5, reports=ReportsSettings(cold_days=window, history_days=120))
    for day in days_ending(END, 120):
        outputs.accesses(day, counted=FULL | {"eos": 1 if (END - day).days < outage else 100})
        outputs.jobs(day)
    outputs.replicas(END, [copy("/A/P/AOD", 1)])
    summary = find_cold(outputs.settings, END).summary
    gaps = {source.source: source.gaps for source in summary.coverage if source.gaps}
    assert gaps == {"eos": {"thin": days_ending(END, min(window, outage))}}
    assert summary.refusal


def test_new_bytes_in_an_old_copy_make_a_recent_arrival(outputs):
    outputs.replicas(END, [copy("/A/P/AOD", 1), copy("/A/P/AOD", 900 * 10**12, created=END)])
    summary = find_cold(outputs.settings, END).summary
    assert (summary.datasets, summary.recent_arrivals) == (0, 1)
    found = explain(outputs.settings, "/A/P/AOD")
    assert (found.verdict, found.copies[0].newest) == ("recent", END)


def test_a_read_after_the_window_keeps_a_dataset_off_the_list(outputs):
    outputs.accesses(later := END + 3 * ONE_DAY, [("aaa", "/A/P/AOD", 1)])
    summary = find_cold(outputs.settings, END).summary
    assert (summary.datasets, summary.reads_until) == (0, later)
    assert explain(outputs.settings, "/A/P/AOD", END).verdict == "read"
