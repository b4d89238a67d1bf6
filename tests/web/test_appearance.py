"""Every page in narrow and wide windows, with names of real length, in headless Chromium."""

import json
import shutil
from pathlib import Path
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from cmspop.reports.layout import LOG_PLOT_PNG, SCRUTINY
from tests.reports.outputs import Outputs
from tests.web.outputs import DAY
from tests.web.showcase import IN_USE, LONGEST, write_showcase

pytestmark = pytest.mark.services

VIEWS = [
    "",
    "?days=366",
    f"days/{DAY}",
    "scrutiny",
    "usage",
    "usage?by=site",
    *(f"cold?view={view}" for view in ("cold", "not_on_tape", "recent", "unwatched", "sites")),
    "cold?days=400",
    "owners?by=site",
    "sites",
    "replay",
    "search?q=pythia",
    f"dataset?name={quote(LONGEST)}",
    f"dataset?name={quote(IN_USE[0])}",
]
STICKING_OUT = """body => [...body.querySelectorAll("header *, main *")].filter(element => {
    const edge = (element.parentElement.closest("section") ?? body).getBoundingClientRect();
    const box = element.getBoundingClientRect();
    return box.width && (box.right > edge.right + 1 || box.left < edge.left - 1);
}).map(element => element.outerHTML.slice(0, 100))"""
MOST_LINES = "body => Math.max(0, ...[...body.querySelectorAll('a.name')].map(name => name.getClientRects().length))"


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    write_showcase(outputs := Outputs(tmp_path_factory.mktemp("showcase")), DAY, 9)
    return outputs.settings


@pytest.fixture
def showcase(stored, server):
    server.settings_file.write_text(json.dumps({"root": stored.root, "reports": {"cold_days": 6}}))
    return stored


def test_nothing_is_cut_off_and_a_name_takes_few_lines(open_page, tab, server, showcase):
    assert len(LONGEST) >= 200
    frame = open_page()
    for view in VIEWS:
        frame.locator("main").wait_for()
        tab.frames[1].goto(f"{server.url}cmspop/{view}")
        expect(frame.locator("html")).to_have_attribute("data-status", "200")
        for width, lines in {390: 6, 700: 4, 900: 5, 1100: 5, 1400: 3}.items():
            tab.set_viewport_size({"width": width, "height": 800})
            tab.frames[1].wait_for_function("width => width - 100 < innerWidth && innerWidth < width", arg=width)
            assert frame.locator("body").evaluate(STICKING_OUT) == [], (view, width)
            assert frame.locator("body").evaluate(MOST_LINES) <= lines, (view, width)


def test_the_plot_is_explained_and_can_be_enlarged_and_saved(open_page, tab, showcase):
    tab.set_viewport_size({"width": 900, "height": 800})
    frame = open_page("scrutiny?log=1")
    expect(frame.locator(".terms dt")).to_contain_text(["Access", "0-old", "Window"])
    expect(frame.get_by_role("img")).to_have_js_property("naturalWidth", 1800)
    assert frame.get_by_role("img").bounding_box()["width"] < 900
    frame.get_by_role("img").click()
    expect(frame.get_by_role("img")).to_have_js_property("width", 1200)
    with tab.expect_download() as saved:
        frame.get_by_role("link", name="PNG").click()
    assert saved.value.suggested_filename == f"{DAY}-{LOG_PLOT_PNG}"
    assert Path(saved.value.path()).read_bytes() == Path(SCRUTINY.folder(showcase, DAY), LOG_PLOT_PNG).read_bytes()


@pytest.mark.parametrize(("name", "link"), [(LOG_PLOT_PNG, "Logarithmic"), ("scrutiny.pdf", "PDF")])
def test_a_stored_file_that_is_cut_short_is_refused(open_page, settings, stored, name, link):
    folder = shutil.copytree(SCRUTINY.folder(stored, DAY), SCRUTINY.folder(settings, DAY))
    Path(folder, name).write_bytes(Path(folder, name).read_bytes()[:-100])
    frame = open_page("scrutiny")
    frame.get_by_role("link", name=link).click()
    expect(frame.get_by_role("alert")).to_contain_text(f"{name} is cut short")


def test_the_page_follows_the_theme_of_airflow(open_page, tab):
    body = open_page().locator("body")
    body.wait_for()
    for theme, colour in {"dark": "rgb(11, 17, 32)", "light": "rgb(246, 247, 249)"}.items():
        # As when the theme is chosen in another tab.
        tab.evaluate("newValue => dispatchEvent(new StorageEvent('storage', {key: 'theme', newValue}))", theme)
        expect(body).to_have_css("background-color", colour)
