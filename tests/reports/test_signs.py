"""Signs of use, copies and blind spots: all that keeps data off the cold list."""

import random
from collections import Counter
from datetime import date

import pytest

from cmspop.condor.pipeline import DBS_CONDOR
from cmspop.days import ONE_DAY, days_ending
from cmspop.history.store import History
from cmspop.phedex.pipeline import PHEDEX
from cmspop.popularity.pipeline import POPULARITY
from cmspop.reports.cold import UnknownSiteError, find_cold
from cmspop.reports.explain import explain
from cmspop.reports.layout import Totals, describe_bytes
from cmspop.reports.readiness import missing_for_cold
from cmspop.reports.watch import watch_over
from cmspop.settings import override
from cmspop.settings.reports import ReportsSettings
from cmspop.traces.pipeline import TRACES
from tests.reports.outputs import STREAMS, Outputs, copy

END = date(2017, 2, 10)
WINDOW, BEFORE = days_ending(END, 20), days_ending(END - 20 * ONE_DAY, 4)
A, B, C = "/A/P/AOD", "/B/P/RAW", "/C/P/AOD"
CERN, MIT, FNAL = "T2_CH_CERN", "T2_US_MIT", "T1_US_FNAL_Disk"
TB = 10**12


@pytest.fixture
def outputs(tmp_path):
    outputs = Outputs(tmp_path, reports=ReportsSettings(cold_days=20, history_days=60))
    outputs.watch(WINDOW)
    outputs.replicas(END, [copy(A, 1)])
    return outputs


def sizes(rows):
    return dict(rows.select("dataset", "bytes").rows())


# Each makes `names` the only datasets with that kind of sign on the day.
SIGNS = {
    **{stream: lambda o, day, names, s=stream: o.accesses(day, [(s, name, 1) for name in names]) for stream in STREAMS},
    "failed job": lambda o, day, names: o.jobs(day, [(name, 0) for name in names]),
    "pile-up": lambda o, day, names: o.jobs(day, pileup=names, released=True),
    "unfinished job": lambda o, day, names: o.jobs(day, wanted=[(name, "input") for name in names]),
    "unfinished pile-up": lambda o, day, names: o.jobs(day, wanted=[(name, "pileup") for name in names]),
    "decorated name": lambda o, day, names: o.jobs(day, [(f"cms:{name}#7", 1) for name in names], released=True),
    "trace": lambda o, day, names: o.traces(day, names),
}


@pytest.mark.parametrize("seed", range(3))
def test_a_sign_of_any_kind_anywhere_keeps_its_dataset_off_the_list(tmp_path, seed):
    dice, outputs = random.Random(seed), Outputs(tmp_path, reports=ReportsSettings(cold_days=8, history_days=20))
    end = date(2017, 2, dice.randrange(1, 9))
    first, days = end - 7 * ONE_DAY, days_ending(end + 2 * ONE_DAY, 14)
    names = [f"/D{n}/P/AOD" for n in range(80)]
    arrived = {
        (name, site): end - dice.randrange(60) * ONE_DAY for name in names for site in dice.sample([CERN, MIT, FNAL], 2)
    }
    copies = [copy(name, 1, site, day) for (name, site), day in arrived.items()]
    outputs.replicas(end, copies)
    used = {}  # By day and writer, since a day that is written again loses its earlier signs.
    for day in days:
        for kinds in (STREAMS, list(SIGNS)[4:-1], ["trace"]):
            used[day, kinds[0]] = dice.sample(names, 1)
            SIGNS[dice.choice(kinds)](outputs, day, used[day, kinds[0]])

    def check():
        in_use = {name for (day, _), own in used.items() if day >= first for name in own}
        expected = {key for key, day in arrived.items() if day < first and key[0] not in in_use}
        found = find_cold(outputs.settings, end)
        assert set(found.copies.filter(verdict="cold").select("dataset", "node").rows()) == expected
        assert sizes(found.cold) == Counter(name for name, _ in expected)
        return sorted(sizes(found.cold))

    listed = check()
    for kind in [*SIGNS, "access time"]:
        hidden, day = dice.choice(listed), dice.choice([day for day in days if day >= first])
        if kind == "access time":  # Seen in a later dump only, perhaps of a copy that has gone since.
            outputs.replicas(dice.choice([each for each in days if each >= day]), copies, accessed={hidden: day})
            used[day, kind] = [hidden]
        else:
            writer = "aaa" if kind in STREAMS else kind if kind == "trace" else "failed job"
            used[day, writer].append(hidden)
            SIGNS[kind](outputs, day, used[day, writer])
        listed = check()
        assert hidden not in listed, kind
        assert explain(outputs.settings, hidden, end).verdict == "read"


def test_an_access_time_before_the_window_is_only_the_last_read(outputs):
    outputs.replicas(END, [copy(A, 1), copy(B, 1)], accessed={A: date(2016, 5, 1), B: WINDOW[0]})
    assert find_cold(outputs.settings).cold.select("dataset", "last_read").rows() == [(A, date(2016, 5, 1))]


def write_access_times(outputs, time_on, copies=10):
    """Besides A, which is idle, that many busy datasets have the access time `time_on(day)` in each day's dump."""
    busy = [f"/Busy{n}/P/AOD" for n in range(copies)]
    for day in BEFORE + WINDOW:
        outputs.replicas(day, [copy(name, 1) for name in (A, *busy)], accessed=dict.fromkeys(busy, time_on(day)))


@pytest.mark.parametrize(
    ("time_on", "gap"),
    [
        (lambda day: min(day, date(2017, 2, 5)), "2017-02-08 to 2017-02-10"),  # A time is new for two more days.
        (lambda day: day if day < date(2017, 2, 5) else None, "2017-02-05 to 2017-02-10"),
        (lambda day: day if day in BEFORE else None, "2017-01-22 to 2017-02-10"),
    ],
)
def test_access_times_that_stop_or_vanish_are_refused(outputs, time_on, gap):
    write_access_times(outputs, time_on)
    _, fault, remedy = find_cold(outputs.settings).summary.refusal.splitlines()
    assert fault.startswith("Rucio access times: ")
    assert fault.endswith(f"(not advancing: {gap}).")
    assert "ACCESSED_AT" in remedy
    assert explain(outputs.settings, A).verdict == "unwatched"
    retired = override(outputs.settings, retired={"accessed": date.fromisoformat(gap[:10]) - ONE_DAY})
    assert sizes(find_cold(retired).cold)[A] == 1


def test_access_times_are_a_source_from_their_first_day_and_outlast_a_missing_dump(outputs):
    write_access_times(outputs, lambda day: day if day >= WINDOW[-8] else None)
    outputs.lose(PHEDEX, WINDOW[-3])
    found = find_cold(outputs.settings)
    times = found.summary.coverage[-1]
    assert (times.source, times.first_day, times.watched, times.days) == ("accessed", WINDOW[-8], 8, 8)
    assert sizes(found.cold) == {A: 1}


def test_a_few_access_times_may_stop_by_chance(outputs):
    write_access_times(outputs, lambda day: min(day, WINDOW[5]), copies=9)
    assert sizes(find_cold(outputs.settings).cold) == {A: 1}


def test_a_remedy_is_given_once_for_all_sources(outputs):
    outputs.lose(POPULARITY, WINDOW[-2])
    outputs.lose(DBS_CONDOR, WINDOW[-3])
    refusal = find_cold(outputs.settings).summary.refusal
    assert (refusal.count("missing: "), refusal.count("cmspop backfill")) == (2, 1)


def test_traces_are_a_source_from_their_first_day(outputs):
    assert missing_for_cold(outputs.settings, END) == ""
    for day in WINDOW[-3:]:
        outputs.traces(day)
    traces = find_cold(outputs.settings).summary.coverage[-1]
    assert (traces.title, traces.first_day, traces.watched, traces.days) == ("Rucio traces", WINDOW[-3], 3, 3)
    outputs.lose(TRACES, WINDOW[-2])
    assert "Rucio traces: watched 2 of 3 days" in find_cold(outputs.settings).summary.refusal


@pytest.mark.parametrize("released", [False, True])
def test_a_new_fragment_leaves_the_old_copy_listed_and_is_no_copy(outputs, released):
    rows = [copy(A, 505 * TB), copy(A, 2 * 10**9, MIT, END), copy(A, TB, FNAL)]
    outputs.replicas(END, rows, fragments=[(A, MIT), (A, FNAL)], released=released)
    found, columns = find_cold(outputs.settings), ("bytes", "sites", "fragments", "fragment_bytes")
    assert found.cold.select(columns).rows() == [(506 * TB, [CERN], [FNAL], TB)]
    assert found.recent.select(columns).rows() == [(2 * 10**9, [], [MIT], 2 * 10**9)]
    told = explain(outputs.settings, A)
    assert told.reason.startswith(f"Cold at {CERN}, {FNAL}:")
    assert [(each.complete is False, each.verdict) for each in told.copies] == [
        (False, "cold"),
        (True, "cold"),
        (True, "recent"),
    ]


def test_totals_by_site_set_apart_what_is_not_on_tape(outputs):
    rows = [copy(A, 1), copy(B, 20), copy(B, 20, FNAL), copy(C, 300, FNAL, END), copy("/Used/P/AOD", 4000, MIT)]
    outputs.replicas(END, rows, on_tape=[A, C])
    outputs.accesses(END, [("aaa", "/Used/P/AOD", 1)])
    summary = find_cold(outputs.settings).summary
    assert summary.totals == {"cold": Totals(2, 41, 1), "recent": Totals(1, 300, 300), "unwatched": Totals()}
    assert [
        (each.site, each.disk_bytes, each.cold.bytes_on_tape, each.cold.bytes_not_on_tape) for each in summary.by_site
    ] == [
        (CERN, 21, 1, 20),
        ("T1_US_FNAL", 320, 0, 20),
        (MIT, 4000, 0, 0),
    ]


def test_a_site_a_node_or_a_tier_can_be_chosen(outputs):
    rows = [copy(A, 1), copy(A, 2, FNAL), copy(A, 4, "T1_US_FNAL"), copy(B, 8, FNAL)]
    outputs.replicas(END, [*rows, copy(C, 16, FNAL), copy(C, 1, "T1_US_FNAL", END)])
    assert sizes(find_cold(outputs.settings, site=" t1_us_fnal").cold) == {A: 6, B: 8}
    assert sizes(find_cold(outputs.settings, site=FNAL.upper()).cold) == {A: 2, B: 8}
    assert sizes(find_cold(outputs.settings, tiers=["aod"]).cold) == {A: 7}
    assert "Nothing on disk is of the tier 'AODX'." in find_cold(outputs.settings, tiers=["AODX"]).summary.notes
    with pytest.raises(UnknownSiteError, match="did you mean T2_CH_CERN"):
        find_cold(outputs.settings, site="T2_CH_CREN")


def test_what_dbs_lacks_is_unwatched(outputs):
    outputs.replicas(END, [copy(A, 1), copy(B, 2)], uncatalogued=[B])
    found = find_cold(outputs.settings)
    assert (sizes(found.cold), sizes(found.unwatched)) == ({A: 1}, {B: 2})
    assert "DBS lacks it" in found.files()["unwatched.csv"].decode()
    assert explain(outputs.settings, B).verdict == "unwatched"


@pytest.mark.parametrize("usual", [2, 40])
@pytest.mark.parametrize("field", ["DESIRED_CMSPileups", "CRAB_DataBlock", None])
def test_a_field_that_vanishes_for_the_window_is_refused(outputs, field, usual):
    outputs.watch(BEFORE)
    for day in BEFORE + WINDOW:
        reports = usual * (day in BEFORE)
        changes = {"records_with": {field: reports}} if field else {"counted_with": {"pileup": reports}}
        outputs.recount(DBS_CONDOR, "condor", day, **changes)
    assert (
        f"jobs lack {field or 'DESIRED_CMSPileups'}: 2017-01-22 to 2017-02-10"
        in find_cold(outputs.settings).summary.refusal
    )


@pytest.mark.parametrize(("usual", "silent"), [(690, WINDOW), (2700, WINDOW), (690, WINDOW[-3:-2]), (690, WINDOW[:2])])
def test_a_quiet_site_is_named_and_blocks_only_its_own_copies(outputs, usual, silent):
    for day in BEFORE + WINDOW:
        outputs.accesses(day, sites={"T1_US_FNAL": usual * (day not in silent), CERN: 300, MIT: 10})
    outputs.replicas(END, [copy(A, 1), copy(B, 2, FNAL)])
    found = find_cold(outputs.settings)
    assert (sizes(found.cold), sizes(found.unwatched)) == ({A: 1}, {B: 2})
    assert [(each.site, each.source, each.days) for each in found.summary.quiet_sites] == [
        ("T1_US_FNAL", "cmssw", silent)
    ]
    assert any(note.startswith("T1_US_FNAL sent CMSSW next to nothing") for note in found.summary.notes)
    is_told = [any("T1_US_FNAL" in note for note in explain(outputs.settings, name).notes) for name in (A, B)]
    assert is_told == [False, True]


def test_a_short_old_downtime_and_a_lost_site_field_blind_nobody(outputs):
    for day in WINDOW:
        sites = {"UNKNOWN": 200} if day == END else {CERN: 100 * (day != WINDOW[1]), MIT: 100}
        outputs.accesses(day, sites=sites)
    assert sizes(find_cold(outputs.settings).cold) == {A: 1}


def test_most_sites_going_quiet_is_the_streams_own_outage(outputs):
    for day in WINDOW:
        outputs.accesses(day, sites={CERN: 100} | ({} if day == END else {MIT: 400, "T1_US_FNAL": 400}))
    assert "CMSSW: a gap in the last 14 days (thin: 2017-02-10)" in find_cold(outputs.settings).summary.refusal


def test_the_releases_days_count_as_watched_and_are_stated(outputs):
    for day in WINDOW[:12]:
        outputs.jobs(day, released=True)
    found = find_cold(outputs.settings)
    assert (sizes(found.cold), found.summary.released_days) == ({A: 1}, 12)
    assert any(note.startswith("12 of the 20 days were stored by an earlier cmspop") for note in found.summary.notes)


def test_each_source_has_its_own_span(outputs):
    outputs.jobs(early := date(2016, 12, 20), ours=False)
    spans = {
        each.source: (each.records_from, each.records_until) for each in find_cold(outputs.settings).summary.coverage
    }
    assert spans == dict.fromkeys(STREAMS, (WINDOW[0], END)) | {"condor": (early, END)}


def test_the_answer_follows_what_happens_after_it(outputs):
    assert sizes(find_cold(outputs.settings).cold) == {A: 1}
    for day in days_ending(END + 3 * ONE_DAY, 3):  # The streams stop.
        outputs.jobs(day)
        outputs.replicas(day, [copy(A, 1)])
    found = find_cold(outputs.settings)
    assert (found.summary.day, sizes(found.cold)) == (END, {A: 1})
    outage = "Not watching since the window: AAA, CMSSW, JobMonitoring, EOS (missing: 2017-02-11 to 2017-02-13)."
    assert outage in found.summary.notes
    assert found.summary.notes[0].startswith("The window ended")
    outputs.jobs(END + ONE_DAY, wanted=[(A, "input")])
    assert find_cold(outputs.settings).cold.is_empty()
    outputs.replicas(END + 15 * ONE_DAY, [copy(A, 1)])  # The streams are no longer waited for, but the jobs are.
    assert "There is no cold list for 2017-01-25 to 2017-02-13" in find_cold(outputs.settings).summary.refusal


def test_a_day_that_appears_while_the_list_is_made_is_not_taken_for_silence(outputs):
    outputs.lose(POPULARITY, day := WINDOW[-2])
    (history := History(outputs.settings)).day(POPULARITY, day).files()
    outputs.accesses(day, [("aaa", A, 1)])
    assert f"missing: {day}" in watch_over(history, WINDOW).objections[0]


def test_sizes_are_decimal():
    told = map(describe_bytes, [0, 999, 1500, 999_960, 555 * TB, 1_234_000 * TB // 1000])
    assert list(told) == ["0 B", "999 B", "1.5 kB", "1 MB", "555 TB", "1.23 PB"]
