"""The demo archive and its settings for docker-compose.yaml, where the scheduler runs the DAGs."""

import json
import os
import sys
from pathlib import Path

from cmspop.demo.airflow_services import set_password
from cmspop.demo.installation import set_up


def prepare(data: Path, broker: str) -> None:
    """Does nothing on a later start, so that the outputs stay."""
    credentials = data / "amq.json"
    if credentials.exists():
        return
    demo = set_up(data / "demo", True, {"credentials": str(credentials)}, day_count=5)
    demo.serve_at(os.environ["API_URL"])
    set_password(demo.airflow, os.environ["ADMIN_PASSWORD"])
    login = {"username": "monit", "password": os.environ["BROKER_PASSWORD"], "host_and_ports": broker}
    credentials.touch(mode=0o600)
    credentials.write_text(json.dumps(login | {"producer": "cmspop", "topic": "/queue/cms.popularity"}))


if __name__ == "__main__":
    prepare(Path(sys.argv[1]), sys.argv[2])
