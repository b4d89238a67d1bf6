"""A Kerberized YARN: a ResourceManager and one NodeManager, whose containers find no usable Java or Python."""

import tempfile
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

from tests.servers.hadoop_setup import server_command, write_configuration
from tests.servers.kerberos import REALM
from tests.servers.process import free_port, is_listening, running

PRINCIPAL = "yarn/localhost"
_SCHEDULER = {
    "yarn.scheduler.capacity.root.queues": "default",
    "yarn.scheduler.capacity.root.default.capacity": 100,
    "yarn.scheduler.capacity.maximum-am-resource-percent": 1,
}


@dataclass
class Yarn:
    url: str  # The ResourceManager's web address.
    logs: Path  # Has the servers' logs, and the containers' below `containers`.
    node_manager: psutil.Process

    def applications(self):
        """As the ResourceManager's REST interface gives them: `id`, `name`, `state`, `finalStatus` and more."""
        return (_ask(self.url, "apps")["apps"] or {}).get("app", [])

    def container_processes(self):
        return self.node_manager.children(recursive=True)


def _ask(url, subject):
    return httpx.get(f"{url}/ws/v1/cluster/{subject}", timeout=60, verify=False, trust_env=False).json()


def _properties(folder, keytab, web_port):
    properties = {
        "yarn.resourcemanager.hostname": "localhost",
        "yarn.resourcemanager.webapp.address": f"localhost:{web_port}",
        "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": 300,
        "yarn.scheduler.minimum-allocation-mb": 128,
        "yarn.scheduler.maximum-allocation-mb": 16384,
        "yarn.nodemanager.hostname": "localhost",
        "yarn.nodemanager.resource.memory-mb": 32768,
        "yarn.nodemanager.resource.cpu-vcores": 16,
        "yarn.nodemanager.resource.memory.enforced": "false",  # Or it leaves memory limits to cgroups, which are off.
        "yarn.nodemanager.vmem-check-enabled": "false",
        "yarn.nodemanager.local-dirs": folder / "local",
        "yarn.nodemanager.log-dirs": folder / "containers",
        "yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage": 100,
        "yarn.nodemanager.env-whitelist": "JAVA_HOME,PATH,HADOOP_CONF_DIR,JAVA_TOOL_OPTIONS,KRB5_CONFIG,KRB5CCNAME",
    }
    for address in ("address", "scheduler.address", "resource-tracker.address", "admin.address"):
        properties[f"yarn.resourcemanager.{address}"] = f"localhost:{free_port()}"
    for address in ("address", "localizer.address", "webapp.address"):
        properties[f"yarn.nodemanager.{address}"] = f"localhost:{free_port()}"
    for server in ("resourcemanager", "nodemanager"):
        properties[f"yarn.{server}.principal"] = f"{PRINCIPAL}@{REALM}"
        properties[f"yarn.{server}.keytab"] = keytab
    return properties


def _unusable_programs(home):
    """Stands for a node whose Java and Python are too old."""
    (home / "bin").mkdir(parents=True)
    for name in ("java", "python", "python3", "python3.11"):
        (program := home / "bin" / name).write_text(f'#!/bin/sh\necho "The node\'s own {name} was run" >&2\nexit 1\n')
        program.chmod(0o755)
    return {"JAVA_HOME": str(home), "PATH": f"{home}/bin:/usr/bin:/bin"}


@contextmanager
def yarn(hdfs):
    """Adds YARN's addresses to the configuration that `hdfs.environment` names."""
    with tempfile.TemporaryDirectory(prefix="cmspop-yarn-") as name:
        folder, web_port = Path(name), free_port()
        url = f"http://127.0.0.1:{web_port}"
        write_configuration(
            hdfs.conf_dir / "yarn-site.xml", _properties(folder, hdfs.realm.keytab(PRINCIPAL), web_port)
        )
        write_configuration(hdfs.conf_dir / "capacity-scheduler.xml", _SCHEDULER)
        environment = hdfs.environment | hdfs.realm.environment | _unusable_programs(folder / "node")

        def start(server, ready):
            command = server_command(folder, hdfs.conf_dir, f"yarn.server.{server.lower()}.{server}")
            return running(command, folder / f"{server}.log", ready, env=environment)

        def has_a_node():
            return _ask(url, "metrics")["clusterMetrics"]["activeNodes"]

        with start("ResourceManager", lambda: is_listening(web_port)), start("NodeManager", has_a_node) as node_manager:
            cluster = Yarn(url, folder, psutil.Process(node_manager.pid))
            try:
                yield cluster
            finally:
                for process in cluster.container_processes():  # Each container has a process group of its own.
                    with suppress(psutil.NoSuchProcess):
                        process.kill()
