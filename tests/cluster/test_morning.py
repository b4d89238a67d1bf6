"""A morning at CERN: a real scheduler, Kerberos, HDFS, YARN and ActiveMQ, while servers are killed."""

import configparser
import itertools
import json
import re
import secrets
import subprocess
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from functools import partial
from pathlib import Path

import httpx
import psutil
import pytest

from cmspop.days import today
from cmspop.demo.airflow_services import PASSWORD_FILE, USER, set_password
from cmspop.demo.archive_writer import ArchiveWriter
from cmspop.demo.local_airflow import LocalAirflow
from cmspop.demo.world import World
from cmspop.monit.broker import Broker
from cmspop.settings.credentials import read_destination
from tests.cluster import recipe
from tests.deployment.old_site import old_site
from tests.servers.activemq import ActiveMq, subscribed
from tests.servers.hadoop import ARCHIVIST
from tests.servers.postgres import postgres
from tests.servers.process import free_port, is_listening, running, wait_until
from tests.support.archives import output, read_csv, settings_file
from tests.support.check import check
from tests.support.commands import BIN, invoke

pytestmark = [pytest.mark.services, pytest.mark.timeout(3000)]
COMMANDS = {"cms_popularity": "aggregate", "cms_phedex": "phedex", "cms_dbs_condor": "dbs-condor"}
QUEUE = "/queue/cms.popularity"
PATIENCE = 1500


def write_archive(root, day):
    """Returns the folders of the two dumps that the day waits for."""
    writer, world = ArchiveWriter(root), World(day)
    writer.aaa(day, world.accesses("aaa", day))
    writer.eos(day, world.accesses("eos", day), ["2020"])
    writer.cmssw_json(day, world.accesses("cmssw", day))
    writer.condor(day, world.job_reports(day))
    writer.rucio(day, world.replicas)
    writer.dbs(world.blocks, day + timedelta(1))
    return [writer.sqoop_folder(f"rucio/{day}"), writer.sqoop_folder(f"dbs/PROD_GLOBAL/{day + timedelta(1)}")]


def tables(root):
    return {str(file.relative_to(root)): file.read_bytes() for file in Path(root).glob("cms/**/part-*.csv")}


class Scheduler:
    def __init__(self, api, home, day):
        self.api, self.home, self.day = api, home, day

    def unpause(self, dag_id):
        return self.api.patch(f"/api/v2/dags/{dag_id}", json={"is_paused": False}).is_success

    def tasks(self):
        """Those of the day's runs. None may have failed for good."""
        moment = f"{self.day}T00:00:00Z"
        query = {"logical_date_gte": moment, "logical_date_lte": moment, "limit": 100}
        answer = self.api.get("/api/v2/dags/~/dagRuns/~/taskInstances", params=query).raise_for_status()
        tasks = {(task["dag_id"], task["task_id"]): task for task in answer.json()["task_instances"]}
        for (dag_id, name), task in tasks.items():
            logs = self.home.glob(f"logs/dag_id={dag_id}/*/task_id={name}/*.log")
            assert task["state"] != "failed", [log.read_text()[-4000:] for log in logs]
        return tasks

    def await_a_look_at_the_dumps(self):
        """Every DAG's sensor looks again, and goes on waiting."""

        def looks():
            sensors = [task for (_, name), task in self.tasks().items() if name == "wait_for_catalogues"]
            assert all(sensor["state"] != "success" and sensor["try_number"] <= 1 for sensor in sensors)
            return {(task["dag_id"], task["end_date"]) for task in sensors if task["state"] == "up_for_reschedule"}

        before, since = looks(), set()

        def all_have_looked():
            since.update(dag_id for dag_id, _ in looks() - before)
            return since == set(COMMANDS)

        wait_until(all_have_looked, "the sensors", PATIENCE, pause=1)

    def has_finished(self):
        return all(task["state"] in ("success", "skipped") for task in self.tasks().values())


@contextmanager
def scheduler(home, config, port, environment, day):
    """Airflow on PostgreSQL, with the recipe's bundle and connection."""
    airflow, ini, url = LocalAirflow(home, config), configparser.ConfigParser(), f"http://127.0.0.1:{port}"
    ini.read_string(recipe.block("ini"))
    set_password(airflow, password := secrets.token_hex())
    with ExitStack() as stack:
        options = {
            "AIRFLOW__API__HOST": "127.0.0.1",
            "AIRFLOW__API__PORT": str(port),
            "AIRFLOW__API__BASE_URL": url,
            "AIRFLOW__CORE__PARALLELISM": "4",
            "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "300",
            "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": stack.enter_context(postgres()),
            "AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST": ini["dag_processor"]["dag_bundle_config_list"],
            "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600",
            "AIRFLOW__DAG_PROCESSOR__DAG_FILE_PROCESSOR_TIMEOUT": "300",
            "AIRFLOW_CONN_SPARK_DEFAULT": "",
        }
        environment = airflow.environment | environment | options
        for arguments in (["db", "migrate"], recipe.arguments_of("airflow")):
            done = subprocess.run([BIN / "airflow", *arguments], env=environment, capture_output=True)
            assert done.returncode == 0, done.stderr
        for service in (["api-server"], ["dag-processor"], ["scheduler", "--skip-serve-logs"]):
            command, log = [BIN / "airflow", *service], home / f"{service[0]}.log"
            stack.enter_context(running(command, log, partial(is_listening, port), env=environment))
        api = stack.enter_context(httpx.Client(base_url=url, timeout=120, limits=httpx.Limits(keepalive_expiry=0)))
        login = api.post("/auth/token", json={"username": USER, "password": password})
        api.headers["Authorization"] = f"Bearer {login.json()['access_token']}"
        yield Scheduler(api, home, day)


def await_working_executor(yarn, airflow, other_than=None):
    """The JVM of an executor whose first task has just begun, and its application's id."""

    def find():
        for process in yarn.container_processes():
            with suppress(psutil.NoSuchProcess):
                if "pyspark.daemon" in process.cmdline() and (jvm := process.parent()) and jvm.name() == "java":
                    application = Path(jvm.cwd()).parent.name
                    assert all(Path(p.exe()).is_relative_to(yarn.logs) for p in (jvm, process)), "not the archive's"
                    if application != other_than:
                        return jvm, application
        return None

    def find_or_give_up():
        if next(looks) % 25 == 0:
            assert not airflow.has_finished()
        return find()

    looks = itertools.count()
    return wait_until(find_or_give_up, "a task on an executor", PATIENCE)


def test_a_morning_on_which_a_namenode_and_an_executor_are_killed(hdfs, yarn, spark, tmp_path):
    day, local, port = today() - timedelta(1), tmp_path / "local", free_port()
    dumps, root = write_archive(local, day), hdfs.new_folder(ARCHIVIST)
    hdfs.put(local / "project/monitoring", f"{root}/project/monitoring")
    hdfs.dfs("-mkdir", f"{root}/cms", account=ARCHIVIST)
    hdfs.dfs("-chmod", "777", f"{root}/cms", account=ARCHIVIST)

    broker, settings = ActiveMq(tmp_path / "broker"), recipe.yarn_settings(hdfs)
    login = {"url": f"http://127.0.0.1:{port}", "username": USER, "password_file": tmp_path / "airflow" / PASSWORD_FILE}
    timing = {"first_day": day, "poke_seconds": 15, "retry_seconds": 5}
    config = settings_file(
        tmp_path, **settings, root=root, credentials=broker.credentials(QUEUE), airflow=login | timing
    )
    host = hdfs.environment | recipe.LOOPBACK | old_site(tmp_path, f"spark.driver.port {free_port()}")
    earlier = {application["id"] for application in yarn.applications()}

    with ExitStack() as stack:
        stack.enter_context(broker.running())
        airflow = stack.enter_context(scheduler(tmp_path / "airflow", config, port, host, day))
        for dag_id in COMMANDS:
            wait_until(partial(airflow.unpause, dag_id), f"{dag_id} to be parsed", PATIENCE, pause=1)

        # Sqoop writes table after table into a folder that only it can read, and opens the folder last.
        places = {dump: f"{root}/{dump.relative_to(local)}" for dump in dumps}
        for place in places.values():
            hdfs.dfs("-mkdir", "-p", place, account=ARCHIVIST)
            hdfs.dfs("-chmod", "750", place, account=ARCHIVIST)
        for half in (slice(0, 1), slice(1, None)):
            for dump, place in places.items():
                for table in sorted(dump.iterdir())[half]:
                    hdfs.put(table, f"{place}/{table.name}")
            airflow.await_a_look_at_the_dumps()
        hdfs.dfs("-chmod", "-R", "o+rx", *places.values(), account=ARCHIVIST)

        executor, bereft = await_working_executor(yarn, airflow)
        executor.kill()
        await_working_executor(yarn, airflow, other_than=bereft)
        hdfs.fail_over()
        wait_until(airflow.has_finished, "the three runs", PATIENCE, pause=3)

        # Spark itself replaced the executor: Airflow did not have to run that task again.
        names = {app["id"]: app["name"] for app in yarn.applications() if app["id"] not in earlier}
        assert list(names.values()).count(names[bereft]) == 1
        assert len(list((yarn.logs / "containers" / bereft).iterdir())) >= 3

        code, lines = check("--config", config, env=host)
        assert code == 0, lines
        assert [lines[part].split()[0] for part in ("ticket", "executor", "broker", "Airflow")] == ["OK"] * 4
        assert re.match(f"OK yarn: a task on .* read {root}/", lines["executor"])

        for command in COMMANDS.values():
            invoke(command, "--config", settings_file(local, root=local, retired=settings["retired"]), "--date", day)
        (tmp_path / "fetched").mkdir()
        hdfs.get(f"{root}/cms", tmp_path / "fetched/cms")
        assert len(tables(local)) == 8
        assert tables(tmp_path / "fetched") == tables(local)

        rows = Counter(
            (r["stream"], r["site_name"], r["dataset_name"], int(r["nacc"])) for r in read_csv(output(local, day))
        )
        with Broker(read_destination(str(broker.credentials(QUEUE)))) as sender:
            sender.send([b"end"])  # It is queued behind all that the DAG sent.
        with subscribed(broker.port, QUEUE) as frames:
            wait_until(lambda: frames and frames[-1].body == "end", "every document")
        sent = [json.loads(frame.body) for frame in frames[:-1]]
        assert Counter((d["stream"], d["site_name"], d["dataset_name"], d["nacc"]) for d in sent) == rows
        assert set(rows.values()) == {1}
