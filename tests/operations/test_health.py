"""`cmspop status --check` and `--prometheus`, and the alert rules."""

import re
import subprocess
from datetime import timedelta
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from cmspop.days import midnight, today
from tests.servers.process import INSTALLED
from tests.support.archives import settings_file
from tests.support.commands import invoke
from tests.support.days import counts, write_day

RULES = Path(__file__).parents[2] / "deploy/alerts.yaml"


def ago(days):
    return today() - timedelta(days)


class Installation:
    def __init__(self, root):
        self.root = root
        (root / "project").mkdir()

    def publish(self, days_ago, counted=1000, sent=True):
        folder = self.root / f"cms/cms-popularity/agg/{ago(days_ago):%Y/%m/%d}"
        write_day(folder, nacc=counted, day=ago(days_ago), streams={"aaa": counts(counted, uncatalogued=1)})
        if sent:
            invoke("monit", "--root", self.root, "--hdir", folder, "--amq", f"file://{self.root}/monit.jsonl")
        return folder

    def status(self, days, *flags, code=0, **airflow):
        config = settings_file(self.root, root=self.root, streams=["aaa"], airflow=airflow)
        period = f"{ago(days)}-{ago(1)}"
        return invoke("status", "--config", config, "--dag", "cms_popularity", "--date", period, *flags, code=code)

    def needs(self, days, **airflow):
        return re.findall(r"Needs a person: cms_popularity (.*)", self.status(days, "--check", code=3, **airflow))


@pytest.fixture
def installation(tmp_path):
    return Installation(tmp_path)


def test_a_day_that_is_not_done_needs_a_person_only_once_it_is_overdue(installation):
    installation.publish(2, sent=False)
    assert "waiting" in installation.status(3, "--check")
    assert installation.needs(5) == [f"{ago(5)} to {ago(4)}: waiting, more than 72 hours after the day ended"]
    assert installation.needs(2, overdue_hours=24) == [f"{ago(2)}: unsent, more than 24 hours after the day ended"]
    installation.status(5, "--check", first_day=str(ago(3)))
    installation.status(5)


def test_a_failed_or_changed_day_needs_a_person_at_once(installation):
    (installation.publish(2) / "_summary.json").write_text("{")
    installation.publish(1)
    installation.publish(1, counted=1001, sent=False)
    assert installation.needs(2) == [f"{ago(2)}: failed", f"{ago(1)}: changed"]


def test_a_flag_needs_a_person_until_the_stream_recovers(installation):
    for days_ago in (5, 4, 3):
        installation.publish(days_ago)
    installation.publish(2, counted=10)
    assert installation.needs(5) == [f"{ago(2)}: aaa is thin: 10 counted, usually 1,000"]
    installation.publish(1)
    installation.status(5, "--check")


@pytest.fixture
def metrics(installation):
    for days_ago, counted in {7: 1000, 6: 1000, 5: 1000, 3: 20}.items():
        installation.publish(days_ago, counted)
    installation.publish(2, counted=10, sent=False)
    return installation.status(7, "--prometheus")


def test_metrics(metrics):
    samples = [sample for family in text_string_to_metric_families(metrics) for sample in family.samples]
    found = {(name.removeprefix("cmspop_"), *labels.values()): value for name, labels, value, *_ in samples if value}
    assert found.pop(("status_timestamp_seconds",)) >= midnight(today()).timestamp()
    dag = "cms_popularity"
    assert found == {
        ("newest_done_day_timestamp_seconds", dag): midnight(ago(3)).timestamp(),
        ("newest_counted_day_timestamp_seconds", dag): midnight(ago(2)).timestamp(),
        ("day_states", dag, "done"): 4,
        ("day_states", dag, "unsent"): 1,
        ("day_states", dag, "waiting"): 2,
        ("needing_a_person", dag): 2,
        ("flagged", dag, "thin", "aaa"): 2,
        ("flags", dag, "thin", "aaa"): 1,
        ("records", dag, "counted", "aaa"): 10,
        ("records", dag, "uncatalogued", "aaa"): 1,
    }
    assert set(re.findall(r"cmspop_\w+", RULES.read_text())) <= {sample.name for sample in samples}


@pytest.mark.services
def test_promtool_accepts_the_metrics_and_the_rules(metrics):
    cases = Path(__file__).with_name("alert_cases.yaml")
    for arguments in (["check", "metrics"], ["check", "rules", RULES], ["test", "rules", cases]):
        command = [INSTALLED / "prometheus/usr/bin/promtool", *arguments]
        done = subprocess.run(command, input=metrics, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
