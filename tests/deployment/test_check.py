"""`cmspop check` on a local root. tests/cluster runs it on YARN, with a broker and Airflow."""

import json
import re
from datetime import timedelta

import pytest

from cmspop.days import today
from cmspop.demo.archive_writer import ArchiveWriter
from cmspop.demo.model import Access
from cmspop.errors import CmspopError
from cmspop.operations import check_executor
from cmspop.settings import Settings
from tests.deployment.old_site import old_site
from tests.servers.process import free_port
from tests.support.airflow import notifying
from tests.support.archives import BLOCKS, DN, FILE, REPLICAS, settings_file
from tests.support.check import check
from tests.support.commands import BIN

YESTERDAY = today() - timedelta(1)


def write_archive(root, aaa_day=YESTERDAY):
    writer, reads = ArchiveWriter(root), [Access(FILE, "T2_IT_Pisa", DN)]
    writer.dbs(BLOCKS, today())
    writer.rucio(YESTERDAY, REPLICAS)
    writer.aaa(aaa_day, reads)
    writer.eos(YESTERDAY - timedelta(2), reads, ["2020"])
    writer.cmssw_json(YESTERDAY, reads)
    writer.condor(YESTERDAY, [{"GlobalJobId": "1"}])
    return {"root": root, "retired": {"crab": "2022-01-31"}}


def test_a_sound_installation_passes_and_is_left_as_it_was(tmp_path):
    notifier, importable = notifying(tmp_path)
    config = settings_file(tmp_path, **write_archive(tmp_path / "data"), airflow=notifier)
    before = sorted((tmp_path / "data").rglob("*"))
    code, lines = check("--config", config, env=importable | {"AIRFLOW_HOME": str(tmp_path / "airflow")})
    assert code == 0, lines
    skipped = {subject for subject, line in lines.items() if line.startswith("skipped")}
    assert skipped == {"ticket", "input traces", "output yearly merge", "broker", "Airflow"}
    assert lines["input eos"] == f"OK its newest day is {YESTERDAY - timedelta(2)}"
    assert lines["output popularity"] == f"OK {tmp_path}/data/cms/cms-popularity/agg can be created"
    assert re.fullmatch(rf"OK local\[\*\]: a task on \S+ imported cmspop and read {tmp_path}/.*", lines["executor"])
    assert "input crab" not in lines
    assert sorted((tmp_path / "data").rglob("*")) == before
    assert not (tmp_path / "alerts").exists()


def test_every_failure_is_reported_in_one_run(tmp_path):
    ended, port = YESTERDAY - timedelta(9), free_port()
    broker = {"producer": "p", "topic": "/topic/t", "username": "u", "password": "p"}
    (tmp_path / "amq.json").write_text(json.dumps(broker | {"host_and_ports": f"127.0.0.1:{port}"}))
    (tmp_path / "file").write_text("secret")
    airflow = {"url": f"http://127.0.0.1:{port}", "username": "u", "password_file": tmp_path / "file"}
    settings = write_archive(tmp_path / "data", aaa_day=ended) | {
        "retired": {},
        "phedex_output_dir": tmp_path / "file/phedex",
        "credentials": tmp_path / "amq.json",
        "airflow": airflow | {"notifier": "no_such_module:notifier"},
    }
    code, lines = check("--config", settings_file(tmp_path, **settings), env=old_site(tmp_path) | {"PATH": str(BIN)})
    remedies = {
        "Java and Spark": "Java 11",
        "input aaa": f"its newest day is {ended}. Ask its producer",
        "input crab": "leave it out of the setting `streams`",
        "output phedex": "name another folder",
        "broker": f"cannot log in to the broker 127.0.0.1:{port}",
        "Airflow": "`airflow.url`",
        "notifier": "No module named 'no_such_module'",
    }
    failures = {subject: line for subject, line in lines.items() if line.startswith("FAIL")}
    assert (code, list(failures)) == (1, list(remedies))
    for subject, remedy in remedies.items():
        assert remedy in failures[subject]


def test_bad_settings_are_a_line_like_the_others(tmp_path):
    code, lines = check("--config", settings_file(tmp_path, ouput_dir="x"))
    assert code == 1
    assert re.fullmatch("FAIL .*unknown field `ouput_dir`", lines["settings"])
    assert lines["Java and Spark"].startswith("OK")


def test_a_cluster_that_runs_no_task_is_given_up(tmp_path, monkeypatch):
    monkeypatch.setattr(check_executor, "MINUTES", 0.001)
    with pytest.raises(CmspopError, match=r"local ran no task in 0\.001 minutes"):
        check_executor.try_executor(Settings(root=str(tmp_path), master="local"), None)
