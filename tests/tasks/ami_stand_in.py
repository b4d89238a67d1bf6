"""A stand-in for AMI on loopback. Its replies have the shape that AMI's clients read; they are not recordings."""

import json
import re
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        ami = self.server
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        ami.commands.append(command := form["Command"][0])
        ami.last_path, ami.last_headers = self.path, self.headers
        ami.awake.wait()
        name = re.fullmatch(r"GetPhysicsParamsForDataset --logicalDatasetName=(\S+) -scope=\S+( -AMI.*)?", command)[1]
        rows = [
            {"field": [{"@name": "paramName", "$": key}, {"@name": "paramValue", "$": value}]}
            for key, value in ami.parameters.get(name, {}).items()
        ]
        result = {"rowset": [{"row": rows}]} if rows else {}
        message = {"Result": [result]} if ami.is_old else result
        if name in ami.refused or form["Converter"] != ["AMIXmlToJson.xsl"]:
            message = {"error": [{"$": f"cannot run {command}"}]}
        body = json.dumps({"AMIMessage": [message] if ami.is_old else message}).encode()
        with suppress(OSError):  # The client may have timed out.
            self.send_response(ami.status)
            self.send_header("Content-Length", str(len(body)))
            if "Cookie" not in self.headers:  # As a servlet does, only for a new session.
                self.send_header("Set-Cookie", "JSESSIONID=1; Path=/AMI")
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def ami_stand_in(parameters, tls=None):
    """Yield the server. Set `status`, fill `refused` or clear `awake` to make it misbehave."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as ami:
        if tls:
            ami.socket = tls.wrap_socket(ami.socket, server_side=True)
        ami.url = f"{'https' if tls else 'http'}://127.0.0.1:{ami.server_port}/AMI/FrontEnd"
        ami.parameters, ami.commands, ami.refused, ami.status, ami.awake = parameters, [], set(), 200, threading.Event()
        ami.is_old = False  # Whether replies have the shape that DKB reads, and not that of AMICore.
        ami.awake.set()
        threading.Thread(target=ami.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield ami
        finally:
            ami.awake.set()
            ami.shutdown()
