import json
import shutil
from datetime import date

import pytest

from cmspop import outputs
from cmspop.errors import CmspopError
from cmspop.outputs.exports import deposit_day
from cmspop.outputs.folders import LocalTree
from cmspop.settings import load_settings
from tests.outputs.support import all_files, folders_in, settings_in

DAY = date(2024, 2, 29)
STEM = "popularity_20240229_w0_r"


@pytest.fixture
def settings(tmp_path):
    return settings_in(tmp_path, export_destination=f"file://{tmp_path}/out", max_files=3)


@pytest.fixture
def publish(tmp_path):
    def write(*parts, summary="{}"):
        shutil.rmtree(folder := tmp_path / "day", ignore_errors=True)
        folder.mkdir()
        for index, part in enumerate(parts):
            (folder / f"part-{index:05}-{len(summary)}.csv").write_text(part)
        (folder / "_summary.json").write_text(summary)
        (folder / "_SUCCESS").touch()
        return str(folder)

    return write


def deposited(tmp_path):
    return {path.name: path.read_text() for path in all_files(tmp_path / "out")}


def test_a_rerun_with_the_same_rows_adds_nothing(tmp_path, settings, publish):
    deposit_day(settings, "popularity", DAY, publish("", "head\na\n", "head\n", "head\nb\n", summary="first"))
    deposit_day(settings, "popularity", DAY, publish("head\na\nb\n", summary="second run"))
    assert deposited(tmp_path) == {f"{STEM}1.csv": "head\na\nb\n", f"{STEM}1.summary.json": "first"}


def test_the_highest_revision_is_current_also_when_a_day_changes_back(tmp_path, settings, publish):
    for rows in ("head\na\n", "head\nb\n", "head\na\n"):
        deposit_day(settings, "popularity", DAY, publish(rows))
    tables = {name: text for name, text in deposited(tmp_path).items() if name.endswith(".csv")}
    assert tables == {f"{STEM}1.csv": "head\na\n", f"{STEM}2.csv": "head\nb\n", f"{STEM}3.csv": "head\na\n"}
    assert sorted(map(len, folders_in(tmp_path / "out/popularity/0/1/1").values())) == [0, 3, 3]


def test_each_pipeline_has_its_own_series_and_phedex_has_no_header(tmp_path, settings, publish):
    for pipeline in ("phedex", "dbs_condor_era"):
        deposit_day(settings, pipeline, DAY, publish("a\nb\n", "a\nc\n"), has_header=pipeline != "phedex")
    assert deposited(tmp_path)["phedex_20240229_w0_r1.csv"] == "a\nb\na\nc\n"
    assert deposited(tmp_path)["dbs_condor_era_20240229_w0_r1.csv"] == "a\nb\nc\n"
    assert [(dataset.name, dataset.files) for dataset in outputs.list_datasets(settings, workflow=0)] == [
        (f"file://{tmp_path}/out/dbs_condor_era/0/1/1/1", 2),
        (f"file://{tmp_path}/out/phedex/0/1/1/1", 2),
    ]


@pytest.mark.parametrize(("summary", "revision"), [("first", 1), ("recomputed", 2)])
def test_a_failed_deposit_does_not_block_the_day(tmp_path, settings, publish, monkeypatch, summary, revision):
    def full(*_):
        raise OSError("the disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(LocalTree, "upload", full)
        with pytest.raises(OSError, match="full"):
            deposit_day(settings, "popularity", DAY, publish("head\na\n", summary="first"))
    deposit_day(settings, "popularity", DAY, publish("head\na\n", summary=summary))
    assert deposited(tmp_path) == {f"{STEM}{revision}.csv": "head\na\n", f"{STEM}{revision}.summary.json": summary}


def test_a_day_is_read_from_a_hadoop_uri(tmp_path, publish):
    section = {"export_destination": f"file://{tmp_path}/out"}
    config = {"outputs": section, "spark_conf": {"spark.hadoop.fs.viewfs.mounttable.t.link./cms": tmp_path.as_uri()}}
    (tmp_path / "viewfs.json").write_text(json.dumps(config))
    publish("head\na\n")
    deposit_day(
        load_settings(str(tmp_path / "viewfs.json"), root=str(tmp_path)), "popularity", DAY, "viewfs://t/cms/day"
    )
    assert deposited(tmp_path)[f"{STEM}1.csv"] == "head\na\n"


def test_a_day_that_is_unpublished_or_being_replaced_is_refused(tmp_path, settings, publish, monkeypatch):
    folder = publish("head\na\n")
    monkeypatch.setattr("cmspop.storage.Storage.read_bytes", lambda *_: publish("head\nb\n", summary="newer").encode())
    with pytest.raises(CmspopError, match="published again"):
        deposit_day(settings, "popularity", DAY, folder)
    (tmp_path / "day/_SUCCESS").unlink()
    with pytest.raises(CmspopError, match="not a published day"):
        deposit_day(settings, "popularity", DAY, folder)
    assert deposited(tmp_path) == {}
