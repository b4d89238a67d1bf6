"""The page inside Airflow's UI, in headless Chromium."""

import json
import re
from datetime import date
from pathlib import Path

import pytest
from matplotlib.figure import Figure
from playwright.sync_api import expect

from cmspop.days import ONE_DAY, days_ending
from cmspop.reports.layout import BINS, COLD, PLOT_PNG, SCRUTINY, ScrutinySummary, Window
from cmspop.storage import LOCAL, records
from tests.support.commands import cmspop
from tests.web.outputs import DAY, MARKUP, TAUS, stream_input, write_day, write_disks_and_jobs

pytestmark = pytest.mark.services


def test_from_the_calendar_to_a_day_its_download_and_its_run(open_page, tab, server, settings):
    for day, sent in zip(days_ending(DAY, 4), ["same", None, "older", "same"], strict=True):
        write_day(settings, day, sent=sent)
    stream_input(settings, "aaa", DAY, files=2)
    with server.client("admin") as admin:
        run = {"logical_date": f"{DAY}T00:00:00Z"}
        run_id = admin.post("api/v2/dags/cms_popularity/dagRuns", json=run).raise_for_status().json()["dag_run_id"]

    frame = open_page()
    cells = frame.locator("[data-stream=aaa] a")
    expect(cells).to_have_count(92)
    last = cells.all()[-5:]
    states = ["unrunnable", "done", "unsent", "changed", "stale"]
    assert [cell.get_attribute("class") for cell in last] == [f"cell {state}" for state in states]
    assert len({cell.evaluate("cell => getComputedStyle(cell).backgroundColor") for cell in last}) == 5

    cells.last.click()
    expect(frame.get_by_role("cell", name=MARKUP)).to_be_visible()
    expect(frame.locator("img")).to_have_count(0)
    with tab.expect_download() as download:
        frame.get_by_role("link", name="Download CSV").click()
    expect(frame.locator(".busy")).to_have_count(0)
    assert download.value.suggested_filename == f"popularity-{DAY}.csv"
    assert "\n'=1+1," in Path(download.value.path()).read_text()

    frame.get_by_role("link", name=run_id).click()
    expect(tab).to_have_url(re.compile("/airflow/dags/cms_popularity/runs/manual__"))
    expect(tab.get_by_text(run_id).first).to_be_visible()
    tab.go_back()
    expect(frame.get_by_role("heading", name=f"Wednesday {DAY}")).to_be_visible()


def test_the_page_follows_the_theme_of_airflow(open_page, tab):
    body = open_page().locator("body")
    for theme, colour in {"dark": "rgb(11, 17, 32)", "light": "rgb(246, 247, 249)"}.items():
        # As when the theme is chosen in another tab.
        tab.evaluate("newValue => dispatchEvent(new StorageEvent('storage', {key: 'theme', newValue}))", theme)
        expect(body).to_have_css("background-color", colour)


def test_the_scrutiny_plot_is_shown_with_its_numbers(open_page, settings):
    window = Window(
        **dict.fromkeys(Window.__struct_fields__, 0)
        | {name: () for name, kind in Window.__annotations__.items() if kind == list[date]}
        | {"months": 3, "first_day": DAY - 91 * ONE_DAY, "bars": dict.fromkeys(BINS, 2**40)}
    )
    folder = SCRUTINY.folder(settings, DAY)
    records.save(LOCAL, f"{folder}/{SCRUTINY.summary_file}", ScrutinySummary(day=DAY, windows=[window]))
    Figure(figsize=(3, 2)).savefig(f"{folder}/{PLOT_PNG}", dpi=100)

    frame = open_page()
    frame.get_by_role("link", name="Scrutiny plot").click()
    expect(frame.get_by_role("img")).to_have_js_property("naturalWidth", 300)
    expect(frame.get_by_role("row", name="In all")).to_contain_text("17.0 TB")


def test_the_cold_list_and_the_search_lead_to_the_dataset(open_page, server, settings):
    for day in days_ending(DAY, 20):
        write_day(settings, day)
        write_disks_and_jobs(settings, day)
    server.settings_file.write_text(json.dumps({"root": settings.root, "reports": {"cold_days": 20}}))
    cmspop("cold", "--date", DAY, "--fout", COLD.folder(settings, DAY), "--config", server.settings_file)

    frame = open_page()
    frame.get_by_role("link", name="Cold data").click()
    expect(frame.locator("#datasets td").first).to_have_text(TAUS)
    expect(frame.locator("#datasets tr").last).to_contain_text(MARKUP)
    frame.get_by_role("link", name=TAUS).click()
    expect(frame.locator(".verdict")).to_have_text("Cold")
    expect(frame.locator("#copies")).to_contain_text(MARKUP)

    frame.get_by_role("searchbox").fill("aod JET")
    frame.get_by_role("searchbox").press("Enter")
    expect(frame.get_by_role("heading", name="1 dataset matches")).to_be_visible()
    frame.get_by_role("link", name="/Jet/").click()
    expect(frame.locator(".verdict")).to_have_text("In use")
