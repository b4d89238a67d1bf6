"""The services of docker-compose.yaml as plain processes: a scheduler, PostgreSQL, two Spark workers and ActiveMQ."""

import json
import os
import shutil
import subprocess
from contextlib import ExitStack, closing
from datetime import timedelta
from pathlib import Path

import httpx
import pytest

from cmspop.days import today
from cmspop.demo.archive_writer import ArchiveWriter
from cmspop.operations.airflow_api import AirflowApi
from cmspop.settings import load_settings
from tests.servers.activemq import subscribed
from tests.servers.postgres import postgres
from tests.servers.process import free_port, is_listening, running, wait_until
from tests.support.airflow import notifying
from tests.support.archives import output, random_day, read_rows
from tests.support.commands import BIN, cmspop, refusal

pytestmark = [pytest.mark.services, pytest.mark.timeout(2400)]
START = Path(__file__).parents[2] / "deploy/start.sh"
FIRST, LATE, LAST = DAYS = [today() - timedelta(back) for back in (3, 2, 1)]


class Cluster:
    def __init__(self, data, services, database):
        self.data, self.services = data, services
        self.ports = {name: free_port() for name in ("api", "broker", "spark", "spark-ui")}
        self.url = f"http://127.0.0.1:{self.ports['api']}"
        self.config = data / "demo/settings.json"
        self.notifier, importable = notifying(data)
        spark = {"conn_type": "spark", "host": f"spark://127.0.0.1:{self.ports['spark']}"}
        # Only addresses and paths differ from the containers'.
        self.local = importable | {
            "PATH": f"{BIN}:{os.environ['PATH']}",
            "CMSPOP_DATA": str(data),
            "CMSPOP_CONFIG": str(self.config),
            "API_URL": self.url,
            "BROKER_PORT": str(self.ports["broker"]),
            "SPARK_PORT": str(self.ports["spark"]),
            "SPARK_CORES": "1",
            **dict.fromkeys(
                ["BIND", "BROKER_HOST", "SPARK_MASTER", "SPARK_LOCAL_IP", "AIRFLOW__API__HOST"], "127.0.0.1"
            ),
            "AIRFLOW_HOME": str(data / "demo/airflow"),
            "AIRFLOW_CONN_SPARK_DEFAULT": json.dumps(spark),
            "AIRFLOW__API__PORT": str(self.ports["api"]),
            "AIRFLOW__API__BASE_URL": self.url,
            "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"{self.url}/execution/",
            "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": database,
            "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "true",
        }

    def environment(self, service):
        return os.environ | self.services[service].get("environment", {}) | self.local

    def start(self, service, *arguments, port=None, ui_port=0):
        command = [START, self.services[service]["command"], *arguments]
        environment = self.environment(service) | {"SPARK_UI_PORT": str(ui_port)}
        return running(command, self.data / f"{service}.log", lambda: not port or is_listening(port), env=environment)

    def airflow(self, *arguments):
        done = subprocess.run([BIN / "airflow", *arguments], env=self.environment("scheduler"), capture_output=True)
        assert done.returncode == 0, done.stderr

    def states(self):
        found = cmspop(
            "status", "--config", self.config, "--date", f"{FIRST}-{LAST}", "--dag", "cms_popularity", "--json"
        )
        return [day["state"] for day in json.loads(found.stdout)]

    def backfill(self, run):
        return run("backfill", "--config", self.config, "--from", FIRST, "--to", LAST, "--dag", "cms_popularity")


def write_archive(cluster):
    """Returns each day's right rows. EOS has not compacted the middle day yet."""
    writer, rows = ArchiveWriter(cluster.data / "archive"), {}
    for seed, day in enumerate(DAYS):
        drawn = random_day(seed)
        writer.dbs(drawn.blocks, day + timedelta(1))
        writer.rucio(day, drawn.replicas)
        writer.aaa(day, drawn.accesses["aaa"])
        writer.eos(day, drawn.accesses["eos"], ["2020"])
        writer.cmssw_json(day, drawn.accesses["cmssw"])
        rows[day] = {key: row for key, row in drawn.rows.items() if key[0] != "crab"}
    writer.rucio(FIRST - timedelta(1), drawn.replicas)
    writer.dbs(drawn.blocks, FIRST)
    late = writer.monit_folder("eos-report/logs/cms", LATE)
    late.rename(f"{late}.tmp")

    settings = json.loads(cluster.config.read_text()) | {"root": str(writer.root)}
    settings["airflow"] |= cluster.notifier | {"first_day": str(FIRST), "poke_seconds": 20, "overdue_hours": 0.01}
    settings["spark_conf"] = {"spark.ui.enabled": False, "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1"}
    cluster.config.write_text(json.dumps(settings))
    return rows, late


def test_late_data_an_outage_and_a_deleted_day(tmp_path, services):
    def wait(condition, what):
        wait_until(condition, what, seconds=1200, pause=5)

    with ExitStack() as stack:
        cluster = Cluster(tmp_path, services, stack.enter_context(postgres()))
        subprocess.run([START, "init"], env=cluster.environment("init"), check=True, capture_output=True)
        rows, late = write_archive(cluster)
        root, ports = tmp_path / "archive", cluster.ports
        stack.enter_context(cluster.start("spark-master", port=ports["spark"], ui_port=ports["spark-ui"]))
        for name in ("one", "two"):
            stack.enter_context(cluster.start("spark-worker", name))
        stack.enter_context(cluster.start("dag-processor"))
        stack.enter_context(cluster.start("api-server", port=ports["api"]))
        api = stack.enter_context(closing(AirflowApi(load_settings(str(cluster.config)).airflow)))

        def run_states(dag_id="cms_popularity"):
            return [run.state for run in sorted(api.runs(dag_id), key=lambda run: run.day)]

        wait(lambda: "paused, so no run would start" in cluster.backfill(refusal), "the DAG to be parsed")
        cluster.airflow("dags", "unpause", "cms_popularity")
        assert "scheduler of" in cluster.backfill(refusal)

        with cluster.start("activemq", port=ports["broker"]):
            stack.enter_context(cluster.start("scheduler"))
            wait(
                lambda: len(set(run_states()[::2]) - {"queued", "running"}) == 1 == len(set(run_states()[::2])),
                "two days",
            )
            assert run_states() == ["success", "running", "success"]
            assert cluster.states() == ["done", "waiting", "done"]
        assert f"cms_popularity, day {LATE}: overdue" in (tmp_path / "alerts").read_text()

        # The data lands while the broker is down.
        Path(f"{late}.tmp").rename(late)
        wait(lambda: "running" not in run_states(), "the late day")
        assert cluster.states() == ["done", "unsent", "done"]
        assert f"day {LATE}: send_to_monit failed: cannot log in" in (tmp_path / "alerts").read_text()
        logs = (tmp_path / "demo/airflow/logs").glob("*/*/task_id=send_to_monit/*.log")
        [failed] = [text for log in logs if "Task failed" in (text := log.read_text())]
        events = [json.loads(line)["event"] for line in failed.splitlines()]
        assert "cannot log in to the broker" in [event for event in events if not event.startswith("::")][-1]

        stack.enter_context(cluster.start("activemq", port=ports["broker"]))
        cluster.airflow("dags", "trigger", "cms_repair")
        wait(lambda: run_states() == ["success"] * 3, "the repair")
        assert cluster.states() == ["done"] * 3

        shutil.rmtree(output(root, FIRST))
        assert cluster.backfill(cmspop).stdout.endswith("\n1 success\n")
        assert {day: read_rows(output(root, day)) for day in DAYS} == rows

        # Airflow's own backfill, of a day before the first.
        before = str(FIRST - timedelta(1))
        cluster.airflow("backfill", "create", "--dag-id", "cms_phedex", "--from-date", before, "--to-date", before)
        cluster.airflow("dags", "unpause", "cms_phedex")
        wait(lambda: run_states("cms_phedex") == ["success"] * 4, "the replica summaries")
        assert len(list(root.glob("cms/phedex/*/*/*/part-00000.csv"))) == 4

        expected = sorted((str(day), *key, nacc) for day in DAYS for key, (nacc, _, _) in rows[day].items())
        password = services["activemq"]["environment"]["BROKER_PASSWORD"]
        with subscribed(ports["broker"], "/queue/cms.popularity", password) as frames:
            wait_until(lambda: len(frames) >= len(expected), "every row")
        documents = [json.loads(frame.body) for frame in frames]
        epoch = today().replace(1970, 1, 1)
        assert expected == sorted(
            (
                str(epoch + timedelta(milliseconds=d["timestamp"])),
                d["stream"],
                d["site_name"],
                d["dataset_name"],
                d["nacc"],
            )
            for d in documents
        )
        assert httpx.get(f"http://127.0.0.1:{ports['spark-ui']}/json/").json()["aliveworkers"] == 2
        assert all(list((tmp_path / "spark" / name).glob("app-*")) for name in ("one", "two"))
