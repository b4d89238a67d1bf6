"""A Kerberized HDFS: two NameNodes in high availability and one DataNode, each an ordinary process."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx

from tests.servers.hadoop_setup import server_command, write_configuration
from tests.servers.kerberos import REALM
from tests.servers.process import free_port, running, wait_until

NAMESERVICE = "analytix"
NAMENODES = ("nn1", "nn2")
USER = "cmspop"  # Runs the product.
ARCHIVIST = "cmssqoop"  # Owns the archive and its dumps.
SUPERUSER = "hdfs/localhost"


class Hdfs:
    """`environment` has the variables of a client with USER's ticket. `active` names the active NameNode."""

    def __init__(self, folder, realm, stack):
        self.realm, self.logs, self.conf_dir = realm, folder, folder / "conf"
        self._folder, self._stack, self._servers = folder, stack, {}
        self._web_ports = {name: free_port() for name in NAMENODES}
        self._write_configuration()
        self._tickets = {name: folder / f"{uuid.uuid4().hex}.ticket" for name in (USER, ARCHIVIST, SUPERUSER)}
        caches = {name: realm.kinit(name, cache) for name, cache in self._tickets.items()}
        self.environment = realm.environment | {"HADOOP_CONF_DIR": str(self.conf_dir), "KRB5CCNAME": caches[USER]}
        self._server_environment = os.environ | self.environment | realm.environment
        self._tools_lock = threading.Lock()
        self._start()

    def dfs(self, *arguments, account=USER):
        """Run `hdfs dfs`, and return what it printed."""
        return self._ask("tool", account, "fs.FsShell", *arguments)

    def new_folder(self, account=USER):
        """The URI of an empty folder that the account owns and all can read."""
        uri = f"hdfs:///tests/{uuid.uuid4().hex[:12]}"
        self.dfs("-mkdir", uri, account=account)
        return uri

    def put(self, local, uri, account=ARCHIVIST):
        """Copy what the local folder holds into the folder `uri`."""
        self.dfs("-mkdir", "-p", uri, account=account)
        self.dfs("-put", "-f", "-d", *(child.as_uri() for child in Path(local).iterdir()), uri, account=account)

    def get(self, uri, local):
        """Copy a file or folder to the new path `local`, and return that."""
        self.dfs("-get", uri, local)
        return Path(local)

    @contextmanager
    def writing(self, uri, first, rest="", account=ARCHIVIST):
        """Keep a new file open with the text `first` flushed. When the block ends, add `rest` and close it."""
        self._ask("start_writing", account, uri, first)
        try:
            yield
        finally:
            self._ask("finish_writing", account, uri, rest)

    def token_environment(self, token_file):
        """The variables of a client with a delegation token and no ticket, as in a YARN container."""
        self._ask("save_token", USER, token_file)
        return self.environment | self.realm.environment | {"HADOOP_TOKEN_FILE_LOCATION": str(token_file)}

    def fail_over(self, after_seconds=0):
        """Kill the active NameNode and make the other active. `restore` brings the dead one back."""
        self.kill(self.active)
        time.sleep(after_seconds)
        self._activate(next(name for name in NAMENODES if name != self.active))

    def kill(self, name):
        self._servers[name].kill()
        self._servers.pop(name).wait()

    def restore(self):
        """Start the NameNodes that were killed."""
        dead = [name for name in NAMENODES if name not in self._servers]
        for name in dead:
            self._start_namenode(name)
        for name in dead:
            self._await_namenode(name)
        if self.active in dead:
            self._activate(self.active)

    @contextmanager
    def frozen(self, *names):
        """The NameNodes take connections and never answer, as in a long garbage collection."""
        for name in names:
            self._servers[name].send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            for name in names:
                self._servers[name].send_signal(signal.SIGCONT)

    @contextmanager
    def safe_mode(self):
        self.dfsadmin("-safemode", "enter")
        try:
            yield
        finally:
            self.dfsadmin("-safemode", "leave")

    def dfsadmin(self, *arguments):
        return self._ask("tool", SUPERUSER, "hdfs.tools.DFSAdmin", *arguments)

    def _activate(self, name):
        self._ask("tool", SUPERUSER, "hdfs.tools.DFSHAAdmin", "-transitionToActive", "--forceactive", name)
        self.active = name

    def _ask(self, method, account, *arguments):
        with self._tools_lock:
            request = [method, *map(str, (self._tickets[account], *arguments))]
            print(json.dumps(request), file=self._tools.stdin, flush=True)
            worked, result = json.loads(self._tools.stdout.readline())
        assert worked, result
        return result

    def _start(self):
        formatting = subprocess.run(
            self._namenode_command("nn1", "-format", "-force"), env=self._server_environment, capture_output=True
        )
        assert formatting.returncode == 0, formatting.stdout.decode()[-3000:] + formatting.stderr.decode()
        shutil.copytree(self._folder / "nn1/names", self._folder / "nn2/names")
        for name in NAMENODES:
            self._start_namenode(name)
        self._launch("datanode", server_command(self._folder / "dn", self.conf_dir, "hdfs.server.datanode.DataNode"))
        self._tools = self._stack.enter_context(
            subprocess.Popen(
                [sys.executable, "-m", "tests.servers.hadoop_tools"],
                cwd=Path(__file__).parents[2],
                env=self._server_environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._stack.enter_context((self.logs / "tools.log").open("w")),
                text=True,
            )
        )
        self._stack.callback(self._tools.kill)
        for name in NAMENODES:
            self._await_namenode(name)
        self._activate("nn1")
        self.dfs("-mkdir", "-p", "/tests", f"/user/{USER}", account=SUPERUSER)
        self.dfs("-chmod", "1777", "/tests", account=SUPERUSER)
        self.dfs("-chown", USER, f"/user/{USER}", account=SUPERUSER)

    def _namenode_command(self, name, *arguments):
        server = "hdfs.server.namenode.NameNode"
        return server_command(self._folder / name, self.conf_dir, server, f"-Ddfs.ha.namenode.id={name}", *arguments)

    def _start_namenode(self, name):
        self._launch(name, self._namenode_command(name))

    def _launch(self, name, command):
        started = running(command, self.logs / f"{name}.log", lambda: True, env=self._server_environment)
        self._servers[name] = self._stack.enter_context(started)

    def _await_namenode(self, name):
        def ready():
            for server, process in self._servers.items():
                assert process.poll() is None, (self.logs / f"{server}.log").read_text()[-3000:]
            url = f"http://127.0.0.1:{self._web_ports[name]}/jmx?qry=Hadoop:service=NameNode,name=FSNamesystemState"
            with suppress(httpx.TransportError):
                beans = httpx.get(url, verify=False, trust_env=False).json()["beans"]
                return any(bean["NumLiveDataNodes"] and bean["FSState"] == "Operational" for bean in beans)

        wait_until(ready, f"the NameNode {name}", seconds=300, pause=0.5)

    def _write_configuration(self):
        self.conf_dir.mkdir()
        core = {
            "fs.defaultFS": f"hdfs://{NAMESERVICE}",
            "hadoop.security.authentication": "kerberos",
            "hadoop.security.group.mapping": "org.apache.hadoop.security.NullGroupsMapping",
        }
        site = {
            "dfs.nameservices": NAMESERVICE,
            f"dfs.ha.namenodes.{NAMESERVICE}": ",".join(NAMENODES),
            f"dfs.client.failover.proxy.provider.{NAMESERVICE}": (
                "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider"
            ),
            "dfs.namenode.shared.edits.dir": (self._folder / "edits").as_uri(),
            "dfs.namenode.name.dir": f"{self._folder.as_uri()}/${{dfs.ha.namenode.id}}/names",
            "dfs.namenode.edits.noeditlogchannelflush": "true",
            "dfs.namenode.safemode.extension": 0,
            "dfs.ha.standby.checkpoints": "false",
            "dfs.ha.log-roll.period": "2s",  # A restarted standby is in safe mode until it has read the latest edits.
            "dfs.ha.tail-edits.period": "1s",
            "dfs.datanode.data.dir": (self._folder / "blocks").as_uri(),
            "dfs.datanode.hostname": "localhost",
            "dfs.heartbeat.interval": 1,
            "dfs.replication": 1,
            # Closing a file often needs a second try, by default after 400 ms.
            "dfs.client.block.write.locateFollowingBlock.initial.delay.ms": 10,
            "dfs.client.block.write.locateFollowingBlock.retries": 12,
            "dfs.block.access.token.enable": "true",
            "dfs.data.transfer.protection": "authentication",
            "ignore.secure.ports.for.testing": "true",  # Or else the DataNode wants TLS for its web pages.
        }
        for name, web_port in self._web_ports.items():
            site[f"dfs.namenode.rpc-address.{NAMESERVICE}.{name}"] = f"localhost:{free_port()}"
            site[f"dfs.namenode.http-address.{NAMESERVICE}.{name}"] = f"localhost:{web_port}"
        for address in ("address", "http.address", "ipc.address"):
            site[f"dfs.datanode.{address}"] = f"127.0.0.1:{free_port()}"
        for server in ("namenode", "datanode"):
            site[f"dfs.{server}.kerberos.principal"] = f"{SUPERUSER}@{REALM}"
            site[f"dfs.{server}.keytab.file"] = self.realm.keytab(SUPERUSER)
        write_configuration(self.conf_dir / "core-site.xml", core)
        write_configuration(self.conf_dir / "hdfs-site.xml", site)
        # Spark asks for tokens in the ResourceManager's name, also where no YARN runs.
        write_configuration(
            self.conf_dir / "yarn-site.xml", {"yarn.resourcemanager.principal": f"yarn/localhost@{REALM}"}
        )


@contextmanager
def hdfs(realm):
    with tempfile.TemporaryDirectory(prefix="cmspop-hdfs-") as folder, ExitStack() as stack:
        yield Hdfs(Path(folder), realm, stack)
