"""Debian's ActiveMQ with a plain port and a TLS port. The latter takes a password, or else a client certificate."""

import json
import subprocess
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import stomp
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import pkcs12

from tests.servers.process import free_port, is_listening, running

HOME = "/usr/share/activemq"
USER, PASSWORD = "monit", "p:w-ü-secret"
_CONFIGURATION = """<beans xmlns="http://www.springframework.org/schema/beans"
  xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:schemaLocation="http://www.springframework.org/schema/beans
  http://www.springframework.org/schema/beans/spring-beans-2.0.xsd
  http://activemq.apache.org/schema/core http://activemq.apache.org/schema/core/activemq-core.xsd">
<broker xmlns="http://activemq.apache.org/schema/core" useJmx="false" advisorySupport="false"
  dataDirectory="{base}/data">
  <plugins>
    {plugin}
    <authorizationPlugin><map><authorizationMap><authorizationEntries>
      <authorizationEntry topic="cms.&gt;" read="cms" write="cms" admin="cms"/>
      <authorizationEntry queue="cms.&gt;" read="cms" write="cms" admin="cms"/>
    </authorizationEntries></authorizationMap></map></authorizationPlugin>
  </plugins>
  <sslContext><sslContext keyStore="file:{base}/keys.p12" keyStorePassword="changeit"
    trustStore="file:{base}/trusted.p12" trustStorePassword="changeit"/></sslContext>
  <transportConnectors>
    <transportConnector name="plain" uri="stomp://127.0.0.1:{port}"/>
    <transportConnector name="tls" uri="stomp+ssl://127.0.0.1:{tls_port}?needClientAuth={by_certificate}"/>
  </transportConnectors>
</broker></beans>"""
_PLUGINS = {
    False: '<jaasAuthenticationPlugin configuration="password"/>',
    True: '<jaasDualAuthenticationPlugin configuration="password" sslConfiguration="certificate"/>',
}
_LOGIN = """password { org.apache.activemq.jaas.PropertiesLoginModule required
  org.apache.activemq.jaas.properties.user="users" org.apache.activemq.jaas.properties.group="groups"; };
certificate { org.apache.activemq.jaas.TextFileCertificateLoginModule required
  org.apache.activemq.jaas.textfiledn.user="dns" org.apache.activemq.jaas.textfiledn.group="groups"; };"""


@dataclass
class ActiveMq:
    base: Path
    port: int = field(default_factory=free_port)
    tls_port: int = field(default_factory=free_port)
    by_certificate: bool = False

    def __post_init__(self):
        self.base.mkdir(parents=True, exist_ok=True)
        self._make_certificates()
        files = {
            "activemq.xml": _CONFIGURATION.format(**vars(self), plugin=_PLUGINS[self.by_certificate]),
            "login.config": _LOGIN,
            "users": f"{USER}={PASSWORD}",
            "groups": f"cms={USER},robot",
            "dns": "robot=/.*trustme.*/",
        }
        for name, text in files.items():
            (self.base / name).write_text(text, encoding="latin-1")

    def _make_certificates(self):
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.base / "ca.pem")
        server, client = authority.issue_cert("localhost"), authority.issue_cert("robot.example.org")
        client.cert_chain_pems[0].write_to_path(self.base / "cert.pem")
        client.private_key_pem.write_to_path(self.base / "key.pem")
        key = serialization.load_pem_private_key(server.private_key_pem.bytes(), None)
        certificate = x509.load_pem_x509_certificate(server.cert_chain_pems[0].bytes())
        locked = serialization.BestAvailableEncryption(b"changeit")
        (self.base / "keys.p12").write_bytes(
            pkcs12.serialize_key_and_certificates(b"k", key, certificate, None, locked)
        )
        trust = "keytool -importcert -noprompt -file ca.pem -keystore trusted.p12 -storepass changeit"
        subprocess.run(trust.split(), cwd=self.base, check=True, capture_output=True)

    def running(self):
        """It can be run again after a kill, with what it had stored."""
        places = {"activemq.home": HOME, "java.security.auth.login.config": self.base / "login.config"}
        places |= dict.fromkeys(["activemq.base", "activemq.conf", "activemq.data"], self.base)
        command = ["java", "-Xmx512m", *(f"-D{name}={place}" for name, place in places.items())]
        command += ["-jar", f"{HOME}/bin/activemq.jar", "start", f"xbean:file:{self.base}/activemq.xml"]
        return running(command, self.base / "log", lambda: is_listening(self.tls_port))

    def credentials(self, destination, **changes):
        """A credentials file. A change to None removes that key."""
        content = {"username": USER, "password": PASSWORD, "producer": "cms-test", "topic": destination}
        content |= {"host_and_ports": f"127.0.0.1:{self.port}"} | changes
        path = self.base / "credentials.json"
        path.write_text(json.dumps({key: value for key, value in content.items() if value is not None}, default=str))
        return path


@contextmanager
def subscribed(port, destination, password=PASSWORD):
    """Yields the list into which frames arrive."""
    frames, ready = [], threading.Event()

    class Listener(stomp.ConnectionListener):
        def on_message(self, frame):
            frames.append(frame)

        def on_receipt(self, frame):
            ready.set()

    connection = stomp.Connection12([("127.0.0.1", port)], try_loopback_connect=False)
    connection.set_listener("frames", Listener())
    connection.connect(USER, password, wait=True, with_connect_command=True)
    connection.subscribe(destination, "1", receipt="subscribed")
    assert ready.wait(60)
    try:
        yield frames
    finally:
        connection.disconnect()
