import math
import random
from collections import Counter
from datetime import date
from fractions import Fraction

import polars as pl
import pytest

from cmspop.condor.pipeline import DBS_CONDOR
from cmspop.days import ONE_DAY, days_between
from cmspop.errors import CmspopError, DataError, NotReadyError
from cmspop.reports.layout import BINS
from cmspop.reports.plot import make_figure, write_notes
from cmspop.reports.scrutiny import scrutinise, window_days
from cmspop.settings.reports import ReportsSettings
from tests.reports.outputs import JOBS_HEADER, LONG_AGO, Outputs, copy

END = date(2017, 2, 28)
MONTH = days_between(date(2017, 1, 29), END)  # 31 days.


@pytest.fixture
def outputs(tmp_path):
    return Outputs(tmp_path, reports=ReportsSettings(least_job_coverage=0))


def run(outputs, dbs, months=(1,), day=END, **filters):
    """`dbs` holds (dataset, events, created)."""
    schema = {"dataset": pl.String, "events": pl.Int64, "created": pl.Date}
    return scrutinise(outputs.settings, day, months, lambda: pl.DataFrame(dbs, schema, orient="row"), **filters)


def bars(summary, window=0):
    return {name: size for name, size in summary.windows[window].bars.items() if size}


@pytest.mark.parametrize(
    ("last", "months", "first"),
    [
        ("2017-12-31", 12, "2017-01-01"),
        ("2017-12-31", 3, "2017-10-01"),
        ("2017-05-31", 3, "2017-03-01"),
        ("2017-02-01", 12, "2016-02-02"),
        ("2016-02-29", 12, "2015-03-01"),
    ],
)
def test_a_window_starts_the_day_after_so_many_calendar_months_before(last, months, first):
    days = window_days(date.fromisoformat(last), months)
    assert (str(days[0]), str(days[-1])) == (first, last)


def test_accesses_round_half_up_and_any_read_is_at_least_one(outputs):
    # Each dataset has 1,000 events, so its KEvents are its accesses.
    expected = {0: "0-old", 0.001: "1", 1.499: "1", 1.5: "2", 2.5: "3", 4.5: "5", 14.499: "14", 14.5: "15+", 900: "15+"}
    names = {f"/D{kevents}/P/AOD": kevents for kevents in expected}
    outputs.replicas(END, [copy(name, 10) for name in names])
    outputs.jobs(END, names.items())
    _, table = run(outputs, [(name, 1000, LONG_AGO) for name in names])
    assert {names[name]: label for name, label in table.select("dataset", "bin").rows()} == expected


def test_a_half_way_sum_is_not_lost_to_floating_point(outputs):
    assert sum([0.3] * 15) < 4.5
    outputs.replicas(END, [copy("/A/P/AOD", 10)])
    for day in MONTH[:15]:
        outputs.jobs(day, [("/A/P/AOD", 0.3)], ours=False)
    assert bars(run(outputs, [("/A/P/AOD", 1000, LONG_AGO)])[0]) == {"5": 10}


def test_two_copies_weigh_double_and_half_a_window_weighs_half(outputs):
    last = date(2017, 5, 30)
    for number, day in enumerate(days_between(date(2017, 4, 30), last)):  # The day before, then the window's 30.
        twice = [copy("/Twice/P/AOD", 100), copy("/Twice/P/AOD", 100, "T1_US_FNAL_Disk")]
        outputs.replicas(day, twice + [copy("/Half/P/AOD", 1000)] * (number <= 15))
    outputs.jobs(last, [("/Twice/P/AOD", 1)])
    summary, _ = run(outputs, [("/Twice/P/AOD", 1000, LONG_AGO), ("/Half/P/AOD", 1000, LONG_AGO)], day=last)
    assert bars(summary) == {"0-old": 500, "1": 200}


def test_a_dataset_is_old_for_one_window_and_new_for_another(outputs):
    created = {"/Eve/P/AOD": MONTH[0] - ONE_DAY, "/FirstDay/P/AOD": MONTH[0]}
    outputs.replicas(END, [copy("/Eve/P/AOD", 1), copy("/FirstDay/P/AOD", 2)])
    outputs.jobs(END)
    summary, _ = run(outputs, [(name, 5, day) for name, day in created.items()], months=(3, 1))
    assert [bars(summary, 0), bars(summary, 1)] == [{"0-old": 1, "0": 2}, {"0": 3}]


def test_only_t1_and_t2_disk_counts_and_no_relval(outputs):
    left_out = ["T0_CH_CERN_Disk", "T3_US_Rice", "T1_US_FNAL_MSS", "T1_US_FNAL_Buffer", "T2_CH_CERN_Export"]
    rows = [copy("/A/P/AOD", 1), copy("/RelValZMM/P/AOD", 50), *(copy("/A/P/AOD", 100, site) for site in left_out)]
    outputs.replicas(END, rows, ours=False)
    outputs.jobs(END)
    assert bars(run(outputs, [])[0]) == {"0": 1}


def test_filters_by_tier_and_group(outputs):
    for day, group in ((END - ONE_DAY, "null"), (END, 42)):  # PhEDEx drops a replica's group now and then.
        rows = [copy("/A/P/AOD", 2, group=group), copy("/A/P/MINIAOD", 20, group=18), copy("/B/P/AOD", 200)]
        outputs.replicas(day, rows)
    outputs.jobs(END)
    assert bars(run(outputs, [], tiers=["aod"])[0]) == {"0": 202}
    assert bars(run(outputs, [], groups=[42])[0]) == {"0": 2}
    assert bars(run(outputs, [], groups=[18, -1])[0]) == {"0": 220}
    with pytest.raises(CmspopError, match="passes --tier, --group and --owner"):
        run(outputs, [], tiers=["MINIAOD"], groups=[42])


def test_missing_days_are_not_empty_disks_and_the_plot_says_so(outputs):
    for day in MONTH[3:]:
        outputs.replicas(day, [copy("/A/P/AOD", 2**50)], ours=day == END)
    for day in MONTH:
        outputs.jobs(day, ours=day > MONTH[20], counted=1 if day == END else 100)
    (outputs.jobs(MONTH[5], ours=False) / "part-00000.csv").write_text(f"{JOBS_HEADER}\n")  # CMSSpark's empty output.
    summary, _ = run(outputs, [("/A/P/AOD", 1, LONG_AGO)])
    assert bars(summary) == {"0-old": 2**50}

    summary.notes = write_notes(summary)
    figure = make_figure(summary, "linear")
    said = " ".join(" ".join(text.get_text().split()) for text in figure.texts)
    assert (
        "no replica summary: 3 of 31 (1 month); means are over the other days. Dates: 2017-01-29 to 2017-01-31" in said
    )
    assert "no job records: 1 of 31 (1 month); their reads are not counted. Dates: 2017-02-03" in said
    assert "doubtful job records: 1 of 31" in said
    assert "Days written by CMSSpark, of replicas / of jobs: 27 / 20" in said
    [axes] = figure.axes
    assert [bar.get_height() for bar in axes.patches] == [1] + [0] * 16
    assert "1.00 PB" in axes.get_legend().get_texts()[0].get_text()


def test_empty_cut_and_foreign_replica_days_are_left_out_and_stated(outputs):
    rows = [copy(f"/D{n}/P/AOD", 100) for n in range(10)]
    for day in MONTH:
        outputs.replicas(day, rows, ours=False)
        outputs.jobs(day, inst="phys03" if day == END else "global")
    (outputs.replicas(MONTH[3], [], ours=False) / "part-00000.csv").write_text("\n")
    outputs.replicas(MONTH[9], rows[:5], inst="phys03")
    for day in (MONTH[10], END):
        outputs.replicas(day, rows[:1], ours=False)
    outputs.lose_field(DBS_CONDOR, "condor", MONTH[5], "events")
    summary, _ = run(outputs, [])
    [window] = summary.windows
    assert bars(summary) == {"0": 1000}
    assert (window.missing_replica_days, window.doubtful_replica_days) == ([MONTH[3]], [*MONTH[9:11], END])
    assert window.doubtful_job_days == [MONTH[5], END]
    assert "3 of 31 (1 month); they are left out of the means" in " ".join(write_notes(summary))


def test_pileup_and_datasets_without_events_stay_in_the_total_and_are_stated(outputs):
    outputs.replicas(END, [copy("/Premix/P/RAW", 1), copy("/NoEvents/P/DQMIO", 10), copy("/NotInDbs/P/AOD", 100)])
    outputs.jobs(END, [("/NoEvents/P/DQMIO", 7)], pileup=["/Premix/P/RAW"])
    summary, table = run(outputs, [("/Premix/P/RAW", 9, LONG_AGO), ("/NoEvents/P/DQMIO", 0, LONG_AGO)])
    assert bars(summary) == {"0-old": 1, "0": 100, "1": 10}
    assert (summary.windows[0].pileup_bytes, summary.windows[0].unmeasured_bytes) == (1, 110)
    assert table.select("accesses", "pileup_jobs").rows() == [(0, 3), (None, 0), (None, 0)]


def test_no_jobs_at_all_is_refused(outputs):
    outputs.replicas(END, [copy("/A/P/AOD", 1)])
    with pytest.raises(NotReadyError, match="everything would look unused"):
        run(outputs, [])


def test_few_job_days_are_refused_or_marked_across_the_plot(tmp_path):
    (outputs := Outputs(tmp_path)).replicas(END, [copy("/A/P/AOD", 1)])
    for day in MONTH[:16]:
        outputs.jobs(day, counted=1 if day == MONTH[15] else 100)
    with pytest.raises(NotReadyError, match=r"only 15 of 31 days \(1-month window\).*cmspop backfill"):
        run(outputs, [])
    for day in MONTH[16:30]:
        outputs.jobs(day)
    summary, _ = run(outputs, [])
    assert "only 29 of 31 days" in summary.warning
    assert [text.get_text().split()[0] for text in make_figure(summary, "log").axes[0].texts] == ["INCOMPLETE"]
    outputs.jobs(END)
    assert run(outputs, [])[0].warning is None


@pytest.mark.parametrize("kevents", ["NaN", "-3", "many", "1e300"])
def test_impossible_events_name_their_file(outputs, kevents):
    outputs.replicas(END, [copy("/A/P/AOD", 1)])
    outputs.jobs(END, [("/A/P/AOD", kevents)], ours=False)
    with pytest.raises(DataError, match=r"dataset/2017/02/28/part-00000\.csv is damaged"):
        run(outputs, [])


def test_cmssparks_forms_are_read(outputs):
    outputs.replicas(END, [copy("/A/P/AOD", 1)])
    folder = outputs.jobs(END, [("/A/P/AOD", "1.0E4"), ("/A/P/AOD", "null"), ("null", 5)], ours=False)
    (folder / "part-00001").write_text(f"\ufeff{JOBS_HEADER}\r\n/A/P/AOD,,0,a,b,0,2e4,0,20170228,-1,AOD\r\n")
    (folder / "part-00002").touch()
    assert bars(run(outputs, [("/A/P/AOD", 10**7, LONG_AGO)])[0]) == {"3": 1}


@pytest.mark.parametrize("seed", range(3))
def test_random_months_agree_with_exact_fractions(outputs, seed):
    dice = random.Random(seed)
    dbs = [(f"/D{n}/P/AOD", dice.choice([2, 4, 10]) * 1000, END - dice.randrange(90) * ONE_DAY) for n in range(40)]
    held, read = {}, {}
    for day in dice.sample(days_between(date(2016, 12, 20), END), 30):
        held[day] = [(name, dice.randrange(1, 2**55)) for name, _, _ in dice.choices(dbs, k=30)]
        read[day] = [(name, dice.randrange(9)) for name, _, _ in dice.choices(dbs[:25], k=12)]
        outputs.replicas(day, [copy(*row) for row in held[day]], ours=False)
        outputs.jobs(day, read[day], ours=False)
    summary, table = run(outputs, dbs, months=(1, 2))

    for window, first in zip(summary.windows, [date(2017, 1, 29), date(2016, 12, 29)], strict=True):
        days, exact = [day for day in held if day >= first], Counter()
        for name, events, created in dbs:
            passes = Fraction(sum(1000 * n for day in days for other, n in read[day] if other == name), events)
            label = BINS[1 + min(15, max(1, math.floor(passes + Fraction(1, 2))))] if passes else BINS[created >= first]
            exact[label] += Fraction(sum(size for day in days for other, size in held[day] if other == name), len(days))
        assert window.total_bytes == math.floor(exact.total())
        for label, size in window.bars.items():
            assert abs(size - exact[label]) < 1
            assert table.filter(months=window.months, bin=label)["bytes"].sum() == size
