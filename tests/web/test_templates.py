"""The report pages as they are rendered, without a server."""

from fastapi import Request

from cmspop.days import ONE_DAY
from cmspop.reports import layout
from cmspop.reports.cold import find_cold
from cmspop_airflow.web.rendering import render
from cmspop_airflow.web.report_pages import dataset_page
from tests.web.outputs import DAY, TAUS, write_day, write_disks_and_jobs

REQUEST = Request({"type": "http", "root_path": "/cmspop", "path": "/cmspop/", "query_string": b""})


def cold_page(settings, days):
    report, _ = find_cold(settings, DAY, days)
    return render(REQUEST, "cold.html", report=report, layout=layout, today=DAY + 30 * ONE_DAY).body.decode()


def test_a_source_that_watched_no_day_shows_no_zero(settings):
    write_disks_and_jobs(settings, DAY)
    page = dataset_page(REQUEST, settings, TAUS).body.decode()
    assert (page.count("Not watched"), page.count("0 accesses"), page.count(">0 events<")) == (4, 0, 1)


def test_an_old_refusal_has_its_age(settings):
    write_disks_and_jobs(settings, DAY)
    page = cold_page(settings, 1)
    assert "There is no list" in page
    assert "30 days ago" in page


def test_the_list_names_its_snapshot_and_the_later_reads(settings):
    write_disks_and_jobs(settings, DAY)
    for day in (DAY, DAY + ONE_DAY):
        write_day(settings, day)
    page = cold_page(settings, 1)
    assert "replica snapshot of an unknown day" in page
    assert "read later, up to 2017-02-02" in page
