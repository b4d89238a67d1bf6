"""What a real Airflow answers, without a browser."""

import csv
import html
import json
import re
import subprocess
import sys

import httpx
import pytest

from cmspop.days import ONE_DAY, days_ending, today
from cmspop.popularity.layout import COLUMNS
from tests.reports.outputs import Outputs, copy
from tests.web.outputs import DAY, MARKUP, MUONS, ROWS, write_cmsspark_day, write_day

pytestmark = pytest.mark.services

PAGES = [
    "",
    f"days/{DAY}",
    f"days/{DAY}/table.csv",
    "scrutiny",
    "usage",
    "usage.csv",
    "cold",
    "cold.csv",
    f"reports/scrutiny/{DAY}/scrutiny.csv",
    "search?q=muon",
    f"dataset?name={MUONS}",
]


def text(client, path, status=200, **options):
    answer = client.get(f"cmspop/{path}", **options)
    assert answer.status_code == status, answer.text
    spaced = re.sub("<[^>]*>", " ", re.sub("</?(time|code)>", "", answer.text))
    return " ".join(html.unescape(spaced).split())


def test_the_plugin_loads_nothing_heavy(server):
    code = "import sys, cmspop_airflow.plugin; print({'polars', 'cmspop.daily.status', 'fastapi'} & set(sys.modules))"
    environment = {"AIRFLOW_HOME": str(server.settings_file.parent)}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment, text=True).endswith("set()\n")


def test_every_page_needs_a_login_and_leave_to_read_the_dag(server, settings):
    write_day(settings, DAY)
    with (
        httpx.Client(base_url=server.url, timeout=120, trust_env=False) as nobody,
        server.client("stranger") as stranger,
    ):
        for path in PAGES:
            assert MUONS not in text(nobody, path, 401) + text(stranger, path, 403)
        assert "not logged in" in text(nobody, "", 401, headers={"Authorization": "Bearer revoked"})
        for path in ("docs", "openapi.json"):
            assert "Not Found" in text(nobody, path, 404)


def test_a_new_installation_says_what_to_do(client):
    assert "No day has been written" in text(client, "")
    assert "no scrutiny plot yet" in text(client, "scrutiny")
    assert "aaa: absent from" in text(client, f"days/{DAY}")


def test_the_calendar_ends_yesterday_unless_all_output_is_old(client, settings):
    write_day(settings, DAY)
    assert f"Nothing has been written for any day after {DAY}" in text(client, "")
    write_day(settings, today() - 20 * ONE_DAY)
    assert f"{today() - 92 * ONE_DAY} to {today() - ONE_DAY}" in text(client, "")


def test_the_chart_has_each_stream_alone_and_gaps_for_days_not_counted(client, settings):
    write_cmsspark_day(settings, DAY - ONE_DAY)
    write_day(settings, DAY)
    page = text(client, "?days=2&end=20170201")
    assert re.findall(rf"{DAY}: (\d+) accesses", page) == ["55", "4", "3", "13"]
    assert page.count(f"{DAY - ONE_DAY}: not counted") == 4


def test_a_day_shows_its_accounting(client, settings):
    write_day(settings, DAY)
    assert "AAA 58 55 2 write: 2 0 1 /store/user: 1 0" in text(client, f"days/{DAY}")


def test_a_day_shows_where_its_replicas_went_and_its_traces_only_if_they_are_due(client, settings):
    outputs = Outputs(settings.root)
    summary = outputs.replicas(DAY, [copy(MUONS, 1)]) / "_summary.json"
    replicas = {"used": {"rows": 1200, "bytes": 555 * 10**12}, "unknown_to_dbs": {"rows": 3, "bytes": 2 * 10**9}}
    summary.write_text(json.dumps(json.loads(summary.read_text()) | {"replicas": replicas}))
    outputs.traces(DAY + ONE_DAY)
    page = text(client, f"days/{DAY}")
    assert "Used 1,200 555 TB Unknown to DBS 3 2 GB" in page
    assert "Rucio traces" not in page
    assert "Rucio traces Done" in text(client, f"days/{DAY + ONE_DAY}")


def test_a_day_of_cmsspark_can_be_seen_and_downloaded_as_one_file(client, settings):
    write_cmsspark_day(settings, DAY)
    assert "Accesses, at least" in text(client, f"days/{DAY}")
    header, *rows = csv.reader(client.get(f"cmspop/days/{DAY}/table.csv").text.splitlines())
    assert (tuple(header), len(rows)) == (COLUMNS, len(ROWS))
    assert [row[0] for row in rows[3:5]] == [MARKUP, "'=1+1"]
    assert {row[7] for row in rows} == {"-1"}


def test_each_dag_has_its_own_permission(server, settings):
    write_day(settings, DAY)
    with server.client("admin") as admin:
        for dag in ("cms_popularity", "cms_phedex"):
            run = {"dag_run_id": f"run_of_{dag}", "logical_date": f"{DAY}T06:00:00Z"}
            admin.post(f"api/v2/dags/{dag}/dagRuns", json=run).raise_for_status()
    with server.client("neighbour") as neighbour, server.client("physicist") as physicist:
        neighbour.get("api/v2/dags/cms_phedex").raise_for_status()
        for path in PAGES:
            assert "may read the DAG cms_popularity" in text(neighbour, path, 403)
        page = text(physicist, f"days/{DAY}")
    assert MUONS in page
    assert re.findall(r"run_of_\w+", page) == ["run_of_cms_phedex"]
    assert page.count("You may not see them") == 2


def test_a_run_belongs_to_its_typed_day_before_its_logical_date(server, client):
    runs = {
        "at_midnight": ("2018-03-05T00:00:00Z", {}),
        "late_in_the_day": ("2018-03-05T23:59:00Z", {"day": None}),
        "typed": (None, {"day": "2018-03-05"}),
        "next_midnight": ("2018-03-06T00:00:00Z", {}),
        "typed_another": ("2018-03-05T12:00:00Z", {"day": "2018-03-01"}),
    }
    with server.client("admin") as admin:
        for name, (logical_date, conf) in runs.items():
            run = {"dag_run_id": name, "logical_date": logical_date, "conf": conf}
            admin.post("api/v2/dags/cms_phedex/dagRuns", json=run).raise_for_status()
    assert re.findall(r"(\w+) queued", text(client, "days/2018-03-05")) == ["typed", "late_in_the_day", "at_midnight"]


@pytest.mark.parametrize(
    ("path", "status", "message"),
    [
        ("days/2017-02-30", 400, "'2017-02-30' is not a day"),
        ("?end=soon", 400, "'soon' is not a day"),
        ("?days=5000", 400, "days: Input should be less than or equal to 366"),
        (f"days/{DAY}/table.csv", 404, "holds no table"),
        (f"reports/scrutiny/{DAY}/cold.csv", 404, "is not a file of the scrutiny report"),
        (f"reports/scrutiny/{DAY}/scrutiny.csv", 404, "does not exist"),
        ("cold?days=0", 400, "days: Input should be greater than or equal to 1"),
    ],
)
def test_a_bad_address_gets_its_cause(client, path, status, message):
    assert message in text(client, path, status)


def test_a_mistyped_setting_is_named(server, client):
    server.settings_file.write_text('{"rot": "/"}')
    assert "unknown field rot" in text(client, "", 500)


def test_a_source_that_watched_no_day_shows_no_zero(client, settings):
    Outputs(settings.root).replicas(DAY, [copy(MUONS, 1)])
    Outputs(settings.root).jobs(DAY)
    page = text(client, f"dataset?name={MUONS}")
    assert "AAA None known Not watched None" in page
    assert f"HTCondor None known 0 events {DAY} to {DAY}" in page


def test_a_dataset_has_its_reads_by_source(client, settings):
    outputs = Outputs(settings.root)
    for day in days_ending(DAY, 3):
        write_day(settings, day)
        outputs.jobs(day, [(MUONS, 2)])
        outputs.replicas(day, [copy(MUONS, 1)])
    page = text(client, f"dataset?name={MUONS}")
    for expected in (f"AAA {DAY} 90 accesses", f"EOS {DAY} 21 accesses", f"HTCondor {DAY} 6,000 events", "In use"):
        assert expected in page
    assert "2017-01 60 in 2 days 8 in 2 days 14 in 2 days 4,000 in 2 days" in page
    assert "/No/Such/AOD" in text(client, "dataset?name=/No/Such/AOD", 404)
    assert "0 datasets match" in text(client, "search?q=(")
    assert "did you mean T2_CH_CERN?" in text(client, "cold?site=T2_CH_CREN", 404)
    assert "cannot be sorted by 'colour'" in text(client, "cold?sort=colour", 400)
