"""Owners, a site's plan and the replay, in headless Chromium."""

import json
import zipfile
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from cmspop.days import days_ending
from cmspop.demo.rule_writer import write_usage
from cmspop.popularity.pipeline import POPULARITY
from tests.free.worlds import DAY, DAYS, DESY, FIRST, PISA, World, name_of
from tests.reports.outputs import copy
from tests.web.test_appearance import STICKING_OUT

pytestmark = pytest.mark.services
TB = 10**12


@pytest.fixture
def world(tmp_path, server):
    server.settings_file.write_text(json.dumps({"root": str(tmp_path), "reports": {"cold_days": DAYS}}))
    return World(tmp_path)


def check_widths(tab, frame):
    for width in (390, 900, 1400):
        tab.set_viewport_size({"width": width, "height": 900})
        tab.frames[1].wait_for_function("width => width - 100 < innerWidth && innerWidth < width", arg=width)
        assert frame.locator("body").evaluate(STICKING_OUT) == [], width


def test_from_the_fullest_site_to_the_plan_that_the_command_gives(world, spark, open_page, tab, client):
    for word, size, account in [("Big", 100, "transfer_ops"), ("Thesis", 50, "ann"), ("Small", 25, "<i>bob")]:
        world.rule(world.copy(world.dataset(word, size * TB)), account)
    world.rule(world.copy(world.dataset("Used", 15 * TB)) + world.copy(world.dataset("Other", TB), DESY))
    world.read("Used", DAY)
    write_usage(world.dump(), world.replicas, {PISA: 800 * TB})
    world.run()

    frame = open_page("sites")
    expect(frame.locator("tbody tr").first.locator("td")).to_have_text(
        [PISA, "800 TB", "760 TB", "95%", *["700 TB"] * 2]
    )
    frame.get_by_role("link", name=PISA).click()
    expect(frame.locator("#owners tbody tr")).to_contain_text(["DM policies", "User"])
    frame.get_by_label("How much").fill("450 TB")
    frame.get_by_label("Datasets to keep").fill("Thesis")
    frame.get_by_role("button", name="Make a plan").click()
    expect(frame.get_by_role("alert")).to_contain_text("line 1: 'Thesis' is neither")
    frame.get_by_label("Datasets to keep").fill(keep := "# Ann's\n/Thesis/*")
    frame.get_by_role("button", name="Make a plan").click()
    expect(frame.locator("#list td.dataset")).to_have_text([name_of("Big"), name_of("Small")])
    expect(frame.locator("#list")).to_contain_text("<i>bob")
    check_widths(tab, frame)
    with tab.expect_download() as saved:
        frame.get_by_role("link", name="Download the plan").click()
    (keep_file := world.root / "keep.txt").write_text(keep)
    _, folder = world.free(PISA, "--keep", keep_file, target="450TB")
    with zipfile.ZipFile(saved.value.path()) as plan:
        assert set(plan.namelist()) == {str(path.relative_to(folder)) for path in folder.rglob("*.*")}
        for name in ("plan.csv", "left_out.csv"):
            assert plan.read(name) == (folder / name).read_bytes()

    frame.get_by_role("link", name="By account").click()
    expect(frame.locator("#list tbody td:first-child")).to_have_text(["transfer_ops", "ann", "<i>bob"])
    table = client.get(f"cmspop/owners.csv?by=category&site={PISA}").text.splitlines()
    assert table[1].startswith(f"{DAYS},category,DM policies,1,{400 * TB},")

    assert client.get("cmspop/site?name=T9_Nowhere").status_code == 404
    world.outputs.lose(POPULARITY, DAY - timedelta(1))
    for view, status in {f"plan.zip?name={PISA}&target=1TB": 409, "owners.csv": 409, f"site?name={PISA}": 200}.items():
        answer = client.get(f"cmspop/{view}")
        assert (answer.status_code, "no cold list" in answer.text) == (status, True)


def test_a_replay_is_shown_with_its_plot(world, open_page, tab, client):
    names = [name_of(word) for word in ("Idle", "Wanted")]
    for day in days_ending(DAY, 9):
        world.outputs.jobs(day)
        world.outputs.accesses(day, [("eos", names[1], 1)] * (day == DAY - timedelta(2)))
        world.outputs.replicas(day, [copy(name, 5 * TB) for name in names], names)
    frame = open_page("replay")
    frame.get_by_role("button", name="Replay").click()  # What the form suggests can be replayed.
    expect(frame.locator("#outcomes")).to_be_visible()
    frame.get_by_label("From").fill(str(FIRST))
    frame.get_by_label("Idle days").fill("90")
    frame.get_by_role("button", name="Replay").click()
    expect(frame.get_by_role("alert")).to_contain_text("no cold list of 90 days")
    frame.get_by_label("Idle days").fill("1, 4")
    frame.get_by_role("button", name="Replay").click()
    rows = ["1 day", "3", "9 TB", "1", "5 TB", "4 days", "2", "7 TB", "1", "5 TB"]
    expect(frame.locator("#outcomes td")).to_have_text(rows)
    expect(frame.get_by_role("img")).to_have_js_property("naturalWidth", 1350, timeout=60_000)
    check_widths(tab, frame)
    table = client.get(f"cmspop/replay.csv?first={FIRST}&last={DAY}&days=4").text
    assert table.splitlines()[1] == f"4,2,{7 * TB},1,{5 * TB}"
