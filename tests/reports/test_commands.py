"""The commands and the DAG, with real Spark for the scan of DBS."""

import json
from datetime import date

import pytest

from cmspop.days import days_ending, midnight_ms
from cmspop.popularity.pipeline import POPULARITY
from cmspop.reports.layout import COLD, SCRUTINY
from tests.reports.outputs import copy
from tests.support.airflow import run_dag
from tests.support.commands import cmspop, refusal

END = date(2017, 2, 28)
READ, OLD, NEW = "/Read/P/AOD", "/Old/P/AOD", "/New/P/AOD"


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
        "FILES": [f"1,/store/f.root,{valid},{number},1,1,1,{events}{',1' * 9}" for valid, number, events in files],
        "BLOCKS": ["1"],
    }.items():
        (folder := outputs.root / "project/awg/cms/CMS_DBS3_PROD_GLOBAL/current" / table).mkdir(parents=True)
        (folder / "part-m-00000").write_text("".join(f"{row}\n" for row in rows))
    return outputs.root


def on_hadoop(root, /, **settings):
    """A settings file in which viewfs://test/cms is the root's folder."""
    mount = {"spark.hadoop.fs.viewfs.mounttable.test.link./cms": f"file://{root}/cms"}
    (config := root / "settings.json").write_text(json.dumps({"spark_conf": mount, **settings}))
    return config


def test_scrutiny_reads_from_hadoop_and_spares_other_files(root):
    config = on_hadoop(root, root=str(root), phedex_output_dir="viewfs://test/cms/phedex")
    (out := root / "plots").mkdir()
    (out / "talk.txt").write_text("mine")
    said = cmspop("scrutiny", "--config", config, "--date", END, "--months", "3, 12", "--fout", out).stdout
    assert "Days with no replica summary: 91 of 92 (3 months), 365 of 366 (12 months)" in said
    header, *rows = (out / "scrutiny.csv").read_text().splitlines()
    assert (header, len(rows)) == ("months,bin,bytes", 34)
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


def test_cold_prints_the_list_and_a_refusal_withdraws_it(root):
    command = ["cold", "--root", root, "--date", END, "--fout", root / "out"]
    said = cmspop(*command, "--days", 3).stdout
    assert [line.split()[0] for line in said.splitlines() if line.startswith("/")] == [NEW, OLD]
    assert said.count("3 of 3 days, 100%") == 5
    assert len((root / "out/cold.csv").read_text().splitlines()) == 3
    assert "replica snapshot of an unknown day" in said
    assert "missing: 2016-09-02 to 2017-02-25" in refusal(*command)
    assert not (root / "out/cold.csv").exists()
    assert "missing: 2016-09-02" in json.loads((root / "out/cold.json").read_text())["refusal"]


def test_explain_on_a_hadoop_file_system(root):
    config = on_hadoop(root, root="viewfs://test/", reports={"cache_dir": f"{root}/cache", "history_days": 9})
    said = cmspop("explain", OLD, "--days", 3, "--config", config).stdout
    assert said.startswith("Cold: on disk since 2015-01-01")
    assert "Complete copy on tape: yes" in said


def test_explain_suggests_names(root):
    assert OLD in refusal("explain", "old", "--root", root)


def test_the_dag_publishes_the_plot_even_when_cold_refuses(outputs, root):
    outputs.lose(POPULARITY, date(2017, 2, 27))
    run = run_dag(root, {"root": root, "reports": {"cold_days": 3}}, "cms_reports", END)
    assert (run.states["draw_scrutiny_plot"], run.states["list_cold_data"]) == ("success", "failed"), run.log
    assert [window.total_bytes for window in SCRUTINY.newest(outputs.settings).windows] == [321] * 3
    assert "missing: 2017-02-27" in COLD.newest(outputs.settings).refusal
