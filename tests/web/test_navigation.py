"""Back, reload, the menu entry and an expired session, in headless Chromium."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from cmspop.days import ONE_DAY
from cmspop.popularity.pipeline import POPULARITY
from tests.web.outputs import DAY, MUONS, write_day

pytestmark = pytest.mark.services


@pytest.fixture(autouse=True)
def _two_days(settings):
    write_day(settings, DAY - ONE_DAY)
    write_day(settings, DAY)


def sees(tab, heading, address):
    expect(tab.frame_locator("iframe").get_by_role("heading", name=heading)).to_be_visible()
    expect(tab).to_have_url(address)


def test_back_and_forward_outlast_a_reload_and_another_screen_of_airflow(tab, server):
    views = [
        ("Accesses a day", server.framed("")),
        ("Accesses a day", server.framed(f"?end={DAY}&days=92")),
        (f"Wednesday {DAY}", server.framed(f"days/{DAY}")),
        (f"Tuesday {DAY - ONE_DAY}", server.framed(f"days/{DAY - ONE_DAY}")),
    ]
    frame = tab.frame_locator("iframe")
    tab.goto(server.url)
    steps = [
        tab.get_by_role("link", name="Data popularity"),
        frame.get_by_role("button", name="Go"),
        frame.locator("[data-stream=aaa] a").last,
        frame.get_by_role("link", name="Day before"),
    ]
    for step, view in zip(steps, views, strict=True):
        step.click()
        sees(tab, *view)

    tab.reload()
    sees(tab, *views[3])
    tab.evaluate("history.back()")
    sees(tab, *views[2])
    tab.evaluate("history.forward()")
    sees(tab, *views[3])

    tab.get_by_role("link", name="Dags", exact=True).first.click()
    expect(tab.locator("iframe")).to_have_count(0)
    for view in reversed(views):
        tab.evaluate("history.back()")
        sees(tab, *view)
    tab.evaluate("history.back()")
    expect(tab.locator("iframe")).to_have_count(0)


def test_the_menu_entry_leads_home_and_back_returns_to_the_same_place(open_page, tab, server):
    frame = open_page(f"days/{DAY}")
    (last := frame.get_by_role("heading", name="Most read through EOS")).scroll_into_view_if_needed()
    tab.get_by_role("link", name="Data popularity").click()
    sees(tab, "Accesses a day", server.framed(""))
    tab.evaluate("history.back()")
    sees(tab, f"Wednesday {DAY}", server.framed(f"days/{DAY}"))
    expect(last).to_be_in_viewport()


def test_an_expired_session_leads_to_the_login_and_then_to_the_same_view(open_page, tab, server):
    frame = open_page(f"days/{DAY}")
    download = frame.get_by_role("link", name="Download CSV")
    download.wait_for()
    server.expire_session(tab.context)
    download.click()
    server.log_in(tab)
    sees(tab, f"Wednesday {DAY}", server.framed(f"days/{DAY}"))
    with tab.expect_download() as saved:
        download.click()
    assert MUONS in Path(saved.value.path()).read_text()

    server.expire_session(tab.context)
    frame.get_by_role("link", name="Calendar").click()
    server.log_in(tab)
    sees(tab, "Accesses a day", server.framed(f"?end={DAY}"))


def test_a_page_that_is_opened_alone_leads_to_the_login_and_back(browser, server):
    with browser.new_page() as tab:
        tab.goto(address := f"{server.url}cmspop/?end={DAY}&days=31")
        server.log_in(tab)
        expect(tab).to_have_url(address)
        tab.locator("[data-stream=aaa] a").last.click()
        expect(tab.get_by_role("heading", name=f"Wednesday {DAY}")).to_be_visible()


def test_a_download_that_fails_says_why(open_page, tab, settings):
    frame = open_page(f"days/{DAY}")
    (download := frame.get_by_role("link", name="Download CSV")).wait_for()
    tab.route("**/table.csv", lambda route: route.abort(), times=1)
    download.click()
    expect(frame.get_by_role("alert")).to_contain_text("nothing was saved")

    table = Path(POPULARITY.folder(settings, DAY), "part-00000.csv")
    table.write_bytes(table.read_bytes()[:-30])
    download.click()
    expect(frame.get_by_role("alert")).to_contain_text(str(table.parent))
