"""The commands and the DAG, with real Spark for the scan of DBS."""

import json
from datetime import date

import polars as pl
import pytest

from cmspop.days import days_ending, midnight_ms
from cmspop.popularity.pipeline import POPULARITY
from cmspop.reports.layout import COLD, SCRUTINY
from tests.reports.outputs import copy
from tests.support.airflow import run_dag
from tests.support.commands import cmspop, invoke, refusal

END = date(2017, 2, 28)
READ, OLD, NEW = "/Read/P/AOD", "/Old/P/AOD", "/New/P/AOD"
ANY_JOB_DAYS = {"least_job_coverage": 0}


@pytest.fixture
def root(outputs):
    outputs.watch(days_ending(END, 3))
    outputs.replicas(END, [copy(READ, 1), copy(OLD, 20), copy(NEW, 300)], on_tape=[OLD])
    outputs.jobs(END, [(READ, 15_000_000)])
    first_second = midnight_ms(date(2016, 11, 29)) // 1000  # Of the three-month window.
    datasets = [(1, READ, "null"), (2, OLD, first_second - 1), (3, NEW, f"{first_second}.5")]
    # 15 G events read of 6 G, valid or not, is 2.5 passes.
    files = [(1, 1, 3 * 10**9), (0, 1, 3 * 10**9), (1, 1, "null"), (1, 2, 5), (1, 3, 5)]
    for table, rows in {
        "DATASETS": [f"{number},{name},{'1,' * 10}{created},a,1,a" for number, name, created in datasets],
        "FILES": [
            f"{n},/store/{n}.root,{valid},{number},{number},1,1,{events}{',1' * 9}"
            for n, (valid, number, events) in enumerate(files)
        ],
        "BLOCKS": [
            f"{number},{name}#1,{number},1,a,1,{3 if name == READ else 1},1,a,1,a" for number, name, _ in datasets
        ],
    }.items():
        (folder := outputs.root / "project/awg/cms/CMS_DBS3_PROD_GLOBAL/current" / table).mkdir(parents=True)
        (folder / "part-m-00000").write_text("".join(f"{row}\n" for row in rows))
    return outputs.root


def test_scrutiny_marks_its_files_and_spares_others(root):
    (config := root / "settings.json").write_text(json.dumps({"root": str(root), "reports": ANY_JOB_DAYS}))
    (out := root / "plots").mkdir()
    (out / "talk.txt").write_text("mine")
    said = cmspop("scrutiny", "--config", config, "--date", END, "--months", "3, 12", "--fout", out).stdout
    assert "Days with no replica summary: 91 of 92 (3 months), 365 of 366 (12 months)" in said
    header, *marked = (out / "scrutiny.csv").read_text().splitlines()
    rows = [row.partition(',"INCOMPLETE. HTCondor has sound records for only 3 of 92 days')[0] for row in marked]
    assert (header, len(rows)) == ("months,bin,bytes,warning", 34)
    assert (out / "scrutiny_datasets.csv").read_text().count("INCOMPLETE") == 6
    assert [row for row in rows if not row.endswith(",0")] == ["3,0-old,20", "3,0,300", "3,3,1", "12,0,320", "12,3,1"]
    assert (out / "scrutiny.png").read_bytes().startswith(b"\x89PNG")
    assert (out / "scrutiny.pdf").read_bytes().startswith(b"%PDF")
    assert {path.name for path in out.iterdir()} == {*SCRUTINY.files, "scrutiny.json", "talk.txt"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--months", "0"], "--months"),
        (["--months", "3,,6"], "a value is empty"),
        (["--group", "Higgs"], "AnalysisOps"),
        (["--root", "/no/such/root"], "is not a folder"),
    ],
)
def test_scrutiny_refuses_bad_options(tmp_path, flags, message):
    assert message in refusal("scrutiny", "--root", tmp_path, "--date", END, "--fout", tmp_path, *flags)


def test_scrutiny_refuses_few_job_days_and_prints_json(outputs, root, monkeypatch):
    catalogue = pl.DataFrame({"dataset": [READ], "events": [15 * 10**9], "created": [date(2015, 1, 1)]})
    monkeypatch.setattr("cmspop.reports.scrutiny_job.scan_dbs", lambda *_: catalogue)
    command = ["scrutiny", "--root", root, "--date", END, "--months", 1, "--fout", root / "out", "--json"]
    assert "only 3 of 31 days" in invoke(*command, code=1)
    for day in days_ending(END, 31)[:-3]:
        outputs.jobs(day, ours=False)
    found = json.loads(invoke(*command))
    assert (found["warning"], found["windows"][0]["bars"]["1"]) == (None, 1)
    assert (root / "out/scrutiny.csv").read_text().startswith("months,bin,bytes\n")


def test_cold_prints_the_list_and_a_refusal_withdraws_it(root):
    command = ["cold", "--root", root, "--date", END, "--fout", root / "out"]
    said = cmspop(*command, "--days", 3).stdout
    assert [line.split()[0] for line in said.splitlines() if line.startswith("/")] == [
        OLD,
        NEW,
    ]  # What is not on tape stands apart.
    assert said.count("3 of 3 days, 100%") == 5
    assert len((root / "out/cold.csv").read_text().splitlines()) == 3
    assert "replica snapshot of an unknown day" in said
    assert "missing: 2016-09-02 to 2017-02-25" in refusal(*command)
    assert not (root / "out/cold.csv").exists()
    assert "missing: 2016-09-02" in json.loads((root / "out/cold.json").read_text())["refusal"]


def test_cold_for_a_site_in_decimal_sizes_and_as_json(outputs, root):
    outputs.replicas(END, [copy(OLD, 555 * 10**12, "T1_US_FNAL_Disk"), copy(OLD, 7)], on_tape=[OLD])
    command = ["cold", "--root", root, "--days", 3, "--site", "t1_us_fnal", "--tier", "aod"]
    assert "Of the 555 TB on disk at T1_US_FNAL in AOD" in invoke(*command)
    found = json.loads(invoke(*command, "--json"))
    assert [(row["dataset"], row["sites"]) for row in found["cold"]] == [(OLD, ["T1_US_FNAL_Disk"])]
    assert (found["day"], found["totals"]["cold"]["bytes_on_tape"]) == ("2017-02-28", 555 * 10**12)
    assert "it is empty" in invoke("cold", "--root", root, "--site", "", code=2)


def test_explain_says_which_months_a_source_did_not_watch(outputs, root):
    outputs.cmsspark_accesses(date(2016, 6, 1), [("T2_A", OLD, 4, "aaa")])
    said = invoke("explain", OLD, "--days", 3, "--root", root)
    assert said.startswith("Cold: no sign of use is known in the 3-day window")
    assert "Complete copy on tape: yes" in said
    [june] = [line for line in said.splitlines() if line.startswith("2016-06")]
    assert (june.split()[1], june.count("not watched")) == ("4", 5)
    assert json.loads(invoke("explain", OLD, "--days", 3, "--root", root, "--json"))["verdict"] == "cold"


def test_explain_suggests_names_and_counts_the_rest(outputs, root):
    outputs.replicas(END, [copy(f"/TTJets{n}/P/AOD", n + 1) for n in range(8)])
    said = invoke("explain", "ttjets", "--root", root, code=1)
    assert (said.count("/TTJets"), "/TTJets7/" in said, "and 3 more" in said) == (5, True, True)


@pytest.mark.parametrize("command", [["cold"], ["explain", OLD]])
def test_an_empty_installation_says_what_to_run(tmp_path, command):
    assert "has no replica summary: run `cmspop phedex`" in invoke(*command, "--root", tmp_path, code=1)


def test_the_dag_publishes_the_plot_even_when_cold_refuses(outputs, root):
    outputs.lose(POPULARITY, date(2017, 2, 27))
    run = run_dag(root, {"root": root, "reports": {"cold_days": 3} | ANY_JOB_DAYS}, "cms_reports", END)
    assert (run.states["draw_scrutiny_plot"], run.states["list_cold_data"]) == ("success", "failed"), run.log
    assert [window.total_bytes for window in SCRUTINY.newest(outputs.settings).windows] == [321] * 3
    assert "missing: 2017-02-27" in COLD.newest(outputs.settings).refusal
