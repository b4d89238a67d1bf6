"""Sending to a STOMP broker in transactions, each of which the broker confirms with a receipt."""

import logging
import queue
import socket
import threading
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import stomp

from cmspop.errors import CmspopError
from cmspop.settings.credentials import Credentials

DEADLINE_SECONDS = 60.0
_HEARTBEAT_MS = 10_000


class _Events(logging.Handler):
    """What the broker says. stomp.py reports why a connection failed only in its log, so that is heard too."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.queue: queue.SimpleQueue[tuple[str, str]] = queue.SimpleQueue()
        self.last_warning = ""

    def emit(self, record: logging.LogRecord) -> None:
        self.last_warning = record.getMessage()

    def on_connected(self, frame: Any) -> None:
        self.queue.put(("answer", "connected"))

    def on_receipt(self, frame: Any) -> None:
        self.queue.put(("answer", frame.headers["receipt-id"]))

    def on_error(self, frame: Any) -> None:
        self.queue.put(("failure", f"it answered: {frame.headers.get('message', 'error')}"))

    def on_disconnected(self) -> None:
        self.queue.put(("failure", "the connection was lost"))


class Broker:
    def __init__(self, credentials: Credentials) -> None:
        self._credentials = credentials
        self._events = _Events()
        self._connection = stomp.Connection12(
            credentials.brokers,
            try_loopback_connect=False,
            reconnect_attempts_max=1,
            timeout=DEADLINE_SECONDS / 4,
            heartbeats=(_HEARTBEAT_MS, _HEARTBEAT_MS),  # Over TLS, nothing else notices a dead broker.
            heart_beat_receive_scale=3,
        )
        self._connection.set_listener("events", self._events)
        if credentials.uses_tls:
            files = {"cert_file": credentials.cert, "key_file": credentials.key, "ca_certs": credentials.ca}
            for path in filter(None, files.values()):
                Path(path).open("rb").close()  # stomp.py would not say which file it cannot read.
            # Without `for_hosts` the connection is silently plain; without `password` a locked key would prompt.
            self._connection.set_ssl(for_hosts=credentials.brokers, password="", **files)

    def __enter__(self) -> "Broker":
        stomp_log = logging.getLogger("stomp.py")
        stomp_log.setLevel(logging.WARNING)
        stomp_log.propagate = False
        stomp_log.handlers = [self._events]
        login = partial(self._connection.connect, self._credentials.username, self._credentials.password)
        try:
            self._exchange(login, "connected", "log in to")
        except CmspopError:
            self._hang_up()
            raise
        return self

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        if failure is None:
            with suppress(CmspopError):  # Every batch is confirmed already.
                self._exchange(partial(self._connection.disconnect, "goodbye"), "goodbye", "leave")
        self._hang_up()

    def send(self, documents: Sequence[bytes]) -> None:
        """Returns once the broker has confirmed them all."""
        batch = uuid.uuid4().hex
        headers = {"transaction": batch, "persistent": "true", "producer": self._credentials.producer, "version": "1"}

        def transaction() -> None:
            self._connection.begin(batch)
            for document in documents:
                self._connection.send(self._credentials.topic, document, "application/json", headers)
            self._connection.commit(batch, receipt=batch)

        self._exchange(transaction, batch, f"send to {self._credentials.topic} at")

    def _exchange(self, action: Callable[[], object], answer: str, verb: str) -> None:
        def act() -> None:
            try:
                action()
            except Exception as error:  # Its threads race, so a lost connection shows as almost any error.
                self._events.queue.put(("failure", str(error) or self._events.last_warning or "no connection"))

        # In a thread, because a write to a frozen broker blocks for ever once the socket's buffer is full.
        threading.Thread(target=act, daemon=True).start()
        try:
            kind, text = self._events.queue.get(timeout=DEADLINE_SECONDS)
        except queue.Empty:
            kind, text = "failure", f"no answer within {DEADLINE_SECONDS:g} seconds"
        if "rollback only" in text:  # ActiveMQ may refuse the commit before it says what was wrong with a document.
            with suppress(queue.Empty):
                text += f"; then {self._events.queue.get(timeout=DEADLINE_SECONDS / 10)[1]}"
        if (kind, text) != ("answer", answer):
            raise CmspopError(f"cannot {verb} the broker {self._credentials.host_and_ports}: {text}")

    def _hang_up(self) -> None:
        """stomp.py's own way waits for the broker's goodbye, with no deadline."""
        transport = self._connection.transport
        transport.running = False
        if connected := transport.socket:
            with suppress(OSError):
                connected.shutdown(socket.SHUT_RDWR)
