"""The calendar and a day inside Airflow's UI, in headless Chromium."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from cmspop.days import days_ending
from tests.web.outputs import DAY, MARKUP, stream_input, write_day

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
