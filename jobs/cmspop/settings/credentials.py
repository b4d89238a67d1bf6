"""CMSSpark's credentials file, or a `file://` destination that needs none."""

import re
from dataclasses import dataclass
from pathlib import Path

from cmspop.errors import CmspopError
from cmspop.settings.base import Section, read_json_file
from cmspop.storage import local_path

DOCUMENT_TYPE = "cms_popularity"


class Credentials(Section, frozen=True):
    producer: str
    topic: str
    host_and_ports: str
    type: str = DOCUMENT_TYPE
    username: str | None = None
    password: str | None = None
    cert: str | None = None
    key: str | None = None
    ca: str | None = None
    tls: bool = False

    def __post_init__(self) -> None:
        if not all(re.fullmatch(r"\s*[\w.-]+:\d{1,5}\s*", broker) for broker in self.host_and_ports.split(",")):
            raise ValueError("`host_and_ports` must be `host:port`, or several of those with commas between")
        if not self.topic.startswith(("/topic/", "/queue/")):
            raise ValueError("`topic` must start with /topic/ or /queue/")
        if self.key and not self.cert:
            raise ValueError("`key` needs `cert`")
        if not self.cert and not (self.username and self.password):
            raise ValueError("it needs `username` and `password`, or `cert`")

    def __repr__(self) -> str:
        return f"Credentials({self.address})"

    @property
    def brokers(self) -> list[tuple[str, int]]:
        pairs = (broker.strip().split(":") for broker in self.host_and_ports.split(","))
        return [(host, int(port)) for host, port in pairs]

    @property
    def address(self) -> str:
        """Without the port, which at MONIT only says how one logs in."""
        return f"{self.topic} on {','.join(sorted({host.lower() for host, _ in self.brokers}))}"

    @property
    def uses_tls(self) -> bool:
        return bool(self.tls or self.cert or self.ca)


@dataclass(frozen=True)
class FileDestination:
    path: Path
    producer: str = "cmspop"
    type: str = DOCUMENT_TYPE

    @property
    def address(self) -> str:
        return f"file://{self.path}"


Destination = Credentials | FileDestination


def is_same_destination(address: str, other: str) -> bool:
    """Brokers stand by for each other, so one host in common is enough."""
    (topic, _, hosts), (other_topic, _, other_hosts) = address.rpartition(" on "), other.rpartition(" on ")
    if address.startswith("file:") or topic != other_topic:
        return address == other
    return not set(hosts.split(",")).isdisjoint(other_hosts.split(","))


def read_destination(amq: str | None) -> Destination:
    if not amq:
        raise CmspopError("MONIT needs a credentials file: give `--amq`, or the setting `credentials`")
    # The ending keeps a credentials file that is named by its URL from being written to.
    if amq.startswith("file://") and amq.endswith(".jsonl"):
        return FileDestination(local_path(amq).absolute())
    return read_json_file(str(local_path(amq)), Credentials, "credentials")
