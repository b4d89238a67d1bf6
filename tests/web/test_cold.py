"""Cold data and a dataset's verdict, in headless Chromium."""

import csv
import json
from datetime import date
from pathlib import Path

import pytest
from playwright.sync_api import expect

from cmspop.days import ONE_DAY, days_ending, today
from cmspop.popularity.pipeline import POPULARITY
from cmspop.reports.cold import publish_cold
from cmspop.settings import load_settings
from tests.reports.outputs import Outputs, copy
from tests.support.commands import cmspop
from tests.web.outputs import DAY

pytestmark = pytest.mark.services

TB, WINDOW = 10**12, days_ending(DAY, 20)
IDLE, DISK_ONLY, NOT_IN_DBS, QUEUED = "/Idle/v1/RAW", "/DiskOnly/v1/RAW", "/NotInDbs/v1/RAW", "/Queued/v1/RAW"
SMALL = [f"/Small{n:02}/v1/AOD" for n in range(1, 61)]  # Number n has n TB.
MARKUP = "<i>T2_C"
COPIES = [
    copy(IDLE, 555 * TB, "T2_A"),
    copy(IDLE, 2 * 10**9, "T2_B", created=DAY),
    copy(IDLE, TB, MARKUP),
    copy(DISK_ONLY, 3 * TB, "T2_A"),
    copy(NOT_IN_DBS, 7 * TB, "T2_B"),
    copy(QUEUED, 9 * TB, "T2_A"),
    *(copy(name, n * TB, "T2_B") for n, name in enumerate(SMALL, 1)),
]


def write_replicas(outputs, day, copies=COPIES):
    fragments = [(IDLE, "T2_B"), (IDLE, MARKUP)]
    outputs.replicas(day, copies, [IDLE, QUEUED, *SMALL], fragments=fragments, uncatalogued=[NOT_IN_DBS])


@pytest.fixture
def outputs(settings, server):
    server.settings_file.write_text(json.dumps({"root": settings.root, "reports": {"cold_days": 20}}))
    (outputs := Outputs(settings.root)).watch(WINDOW)
    outputs.jobs(DAY, wanted=[(QUEUED, "input")])
    write_replicas(outputs, DAY)
    return outputs


def download(tab, frame):
    with tab.expect_download() as saved:
        frame.get_by_role("link", name="Download CSV").click()
    return saved.value.suggested_filename, read_rows(saved.value.path())


def read_rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def names(frame):
    return frame.locator("#list td.dataset")


def test_each_kind_has_its_own_total_and_list(open_page, outputs):
    frame = open_page("cold")
    totals = frame.locator(".totals a")
    expect(totals).to_have_text(
        [
            "Cold, complete on tape 2.39 PB 61 datasets",  # 555 + 1 + 1,830 TB.
            "Cold, not complete on tape 3 TB 1 dataset",
            "Recent arrivals 2 GB 1 dataset",
            "Unwatched 7 TB 1 dataset 7 TB not complete on tape",
            "All on disk, by site 2.41 PB 3 sites",
        ],
        use_inner_text=True,
    )
    first = frame.locator("#list tbody tr").first.locator("td")
    expect(first).to_contain_text([IDLE, "556 TB 1 TB in fragments", f"T2_A {MARKUP} fragment"], use_inner_text=True)
    for number, name in enumerate([DISK_ONLY, IDLE, NOT_IN_DBS], 1):
        totals.nth(number).click()
        expect(names(frame)).to_have_text([name])
    expect(frame.locator("#list")).to_contain_text("DBS lacks it")


def test_sorting_and_paging_keep_the_choice_and_the_download_has_all_of_it(open_page, tab, outputs):
    frame = open_page("cold")
    frame.get_by_label("Data tier").select_option("AOD")
    frame.get_by_role("button", name="Show").click()
    expect(names(frame)).to_have_text(SMALL[::-1][:50])
    frame.get_by_role("link", name="Size").click()
    expect(names(frame)).to_have_text(SMALL[:50])
    frame.get_by_role("link", name="Next").click()
    expect(names(frame)).to_have_text(SMALL[50:])
    expect(frame.locator(".paging")).to_contain_text("Rows 51 to 60 of 60")
    name, rows = download(tab, frame)
    assert name == "cold-on-tape-AOD-2017-01-13-to-2017-02-01.csv"
    assert [row["dataset"] for row in rows] == SMALL


def test_a_site_has_its_totals_and_the_list_that_the_command_gives(open_page, tab, server, outputs, tmp_path):
    frame = open_page("cold?view=sites&days=15")
    site = frame.get_by_role("row", name="T2_A")
    expect(site.locator("td")).to_have_text(["T2_A", "555 TB", "3 TB", "0 B", "0 B", "567 TB"])
    assert [(row["site"], int(row["cold_on_tape"])) for row in download(tab, frame)[1]] == [
        ("T2_B", 1830 * TB),
        ("T2_A", 555 * TB),
        (MARKUP, TB),
    ]

    site.get_by_role("link").click()
    expect(names(frame)).to_have_text([IDLE])
    _, on_tape = download(tab, frame)
    frame.get_by_role("link", name="Cold, not complete on tape").click()
    expect(names(frame)).to_have_text([DISK_ONLY])
    _, not_on_tape = download(tab, frame)
    options = ["--site", "t2_a", "--days", 15, "--fout", tmp_path / "list", "--config", server.settings_file]
    cmspop("cold", "--date", DAY, *options)
    assert on_tape + not_on_tape == read_rows(tmp_path / "list/cold.csv")

    frame.get_by_role("link", name=DISK_ONLY).click()
    expect(frame.locator("#verdict")).to_contain_text("15-day window")
    expect(frame.locator("#verdict")).to_contain_text("may lose data")


def test_what_happens_after_the_weekly_report_shows_at_once(open_page, tab, server, client, outputs):
    assert publish_cold(load_settings(str(server.settings_file)), DAY).largest[0].dataset == IDLE
    assert client.get(f"cmspop/reports/cold/{DAY}/cold.csv").status_code == 404
    frame = open_page("cold")
    names(frame).first.get_by_role("link").click()
    expect(frame.locator(".verdict")).to_have_text("Cold")

    outputs.accesses(DAY + ONE_DAY, [("eos", IDLE, 1)])
    tab.evaluate("history.back()")
    expect(names(frame).first).to_have_text(SMALL[-1])
    assert IDLE not in [row["dataset"] for row in download(tab, frame)[1]]

    outputs.arrive_late("cmssw", DAY)
    frame.get_by_role("link", name="Download CSV").click()
    expect(frame.get_by_role("alert")).to_contain_text("stale: 2017-02-01")
    refusal = open_page("cold").get_by_role("alert")
    expect(refusal).to_contain_text("There is no cold list")
    expect(refusal.locator("li")).to_contain_text(["AAA, CMSSW, JobMonitoring, EOS: a gap in the last 14 days"])
    expect(refusal.locator("code")).to_have_text("cmspop backfill")
    expect(frame.locator("#list, .totals")).to_have_count(0)


@pytest.mark.parametrize("view", ["cold", f"dataset?name={IDLE}"])
def test_a_verdict_has_its_age_each_source_s_span_and_the_outages_since(open_page, outputs, view):
    outputs.jobs(date(2016, 3, 1))
    for day in days_ending(DAY + 3 * ONE_DAY, 3):
        outputs.jobs(day)
    frame = open_page(view)
    expect(frame.locator("section").first).to_contain_text(f"ended {(today() - DAY).days:,} days ago")
    for source, cells in {
        "EOS": ["20 of 20", "2017-01-13 to 2017-02-01", "None", "missing: 2017-02-02 to 2017-02-04"],
        "HTCondor": ["20 of 20", "2016-03-01 to 2017-02-04", "None", "None"],
    }.items():
        expect(frame.locator("#coverage").get_by_role("row", name=source).locator("td")).to_have_text([source, *cells])


def test_a_month_that_was_not_watched_does_not_look_unread(open_page, outputs):
    outputs.accesses(date(2016, 11, 5), [("aaa", IDLE, 4)])
    frame = open_page(f"dataset?name=cms:{IDLE}%23block")
    expect(frame.locator("#months tbody tr")).to_have_text(
        ["2017-02 0 in 1 day", "2017-01 0 in 19 days", "2016-12 Not watched", "2016-11 4 in 1 day"], use_inner_text=True
    )
    expect(frame.locator("#copies td:first-child")).to_have_text(["T2_A", f"{MARKUP} fragment", "T2_B fragment"])


def test_the_search_finds_what_has_left_the_disks_though_its_name_begins_another(open_page, outputs):
    left, only_read = SMALL[0].removesuffix("D"), SMALL[1].removesuffix("D")
    write_replicas(outputs, DAY - ONE_DAY, [*COPIES, copy(left, TB)])
    outputs.accesses(DAY, [("aaa", only_read, 1)])
    frame = open_page("cold")
    for name in (left, only_read):
        frame.get_by_role("searchbox").fill(name)
        frame.get_by_role("searchbox").press("Enter")
        expect(frame.get_by_role("link", name=f"{name}D")).to_be_visible()
        frame.get_by_role("link", name=name, exact=True).click()
        expect(frame.locator(".verdict")).to_have_text("Not on disk")


def test_one_damaged_old_day_is_named_and_hides_nothing(open_page, outputs):
    old = outputs.accesses(date(2016, 6, 1))
    (old / "_reads.parquet").write_text("damaged")
    for view in ("cold", f"dataset?name={IDLE}"):
        frame = open_page(view)
        expect(frame.locator(".notes").first).to_contain_text(f"{POPULARITY.title}: 2016-06-01 cannot be read")
        expect(frame.locator("main")).to_contain_text(IDLE)


def test_an_empty_installation_says_what_to_do(open_page):
    for view in ("cold", "search?q=muon", f"dataset?name={IDLE}"):
        frame = open_page(view)
        expect(frame.get_by_role("heading", name="There is nothing to show")).to_be_visible()
        expect(frame.get_by_role("alert")).to_contain_text("run cmspop phedex")
