"""A stand-in for AMI on loopback. Its replies are not recordings.

It behaves as these files of ami-team/AMICore say: FrontEnd.java for logins and sessions, parser/Command.java for the
command, RowSet.java for nulls, and AMIXmlToJson.xsl for the reply. The command itself, GetPhysicsParamsForDataset, is
not part of AMICore, so its rows are those that DKB reads.
"""

import json
import re
import threading
import uuid
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

GUEST = ("guest", "guest")
_ARGUMENT = re.compile(r'\s*-*([a-zA-Z][a-zA-Z0-9]*)(?:\s*=\s*(?:"((?:\\"|[^"])*)"|(\S+)))?')


class CommandError(Exception):
    pass


def parse(command):
    """The command's name and its arguments. Values are unescaped like Java strings."""
    name, _, rest = command.strip().partition(" ")
    arguments = {}
    while rest:
        if not (argument := _ARGUMENT.match(rest)):
            raise CommandError("invalid argument syntax")
        arguments[argument[1]] = json.loads(f'"{argument[2] or argument[3] or ""}"')
        rest = rest[argument.end() :]
    return name, arguments


def as_json(message):
    """AMI's converter escapes quotes, tabs and line feeds, but not backslashes."""
    return json.dumps(message, ensure_ascii=False).replace("\\\\", "\\")


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        ami = self.server
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        ami.commands.append(form["Command"])
        ami.last_path = self.path
        ami.awake.wait()
        session = self.headers.get("Cookie") or f"JSESSIONID={uuid.uuid4().hex}"
        try:
            result = self.run(form["Command"], session)
            message = [{"Result": [result]}] if ami.is_old else result
        except CommandError as error:  # The status is 200 all the same.
            message = [{"error": [{"$": str(error)}]}] if ami.is_old else {"error": [{"$": str(error)}]}
        is_json = form.get("Converter") == "AMIXmlToJson.xsl"
        body = (as_json({"AMIMessage": message}) if is_json else "<AMIMessage/>").encode()
        with suppress(OSError):  # The client may have timed out.
            self.send_response(ami.status)
            self.send_header("Content-Length", str(len(body)))
            if "Cookie" not in self.headers:
                self.send_header("Set-Cookie", f"{session}; Path=/AMI")
            self.end_headers()
            self.wfile.write(body)

    def run(self, command, session):
        ami = self.server
        name, arguments = parse(command)
        # An Authorization header counts for nothing. With no login in the command or the session, one is a guest.
        login = (arguments.get("AMIUser"), arguments.get("AMIPass"))
        ami.sessions[session] = login if all(login) else ami.sessions.get(session, GUEST)
        if ami.sessions[session] not in ami.logins:
            raise CommandError("wrong role")
        if name != "GetPhysicsParamsForDataset" or arguments["logicalDatasetName"] in ami.refused:
            raise CommandError(f"cannot run {command}")
        rows = [
            {
                "field": [
                    {"@name": "paramName", "$": key},
                    {"@name": "paramValue", "$": "@NULL" if value is None else value},
                ]
            }
            for key, value in ami.parameters.get(arguments["logicalDatasetName"], {}).items()
        ]
        return {"rowset": [{"@sql": "", "@type": "result", "@truncated": False, "row": rows}]} if rows else {}

    def log_message(self, *_):
        pass


@contextmanager
def ami_stand_in(parameters, tls=None):
    """Yield the server. Set `status` or `logins`, fill `refused` or clear `awake` to make it refuse or misbehave."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as ami:
        if tls:
            ami.socket = tls.wrap_socket(ami.socket, server_side=True)
        ami.url = f"{'https' if tls else 'http'}://127.0.0.1:{ami.server_port}/AMI/FrontEnd"
        ami.parameters, ami.commands, ami.refused, ami.status, ami.awake = parameters, [], set(), 200, threading.Event()
        ami.logins, ami.sessions = {GUEST}, {}
        ami.is_old = False  # Whether replies have the shape that DKB reads, and not that of AMICore.
        ami.awake.set()
        threading.Thread(target=ami.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield ami
        finally:
            ami.awake.set()
            ami.shutdown()
