"""A scope and a storage element in the test Rucio, and putting files there."""

import uuid
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest
from rucio.client import Client

from cmspop import outputs
from tests.outputs.support import configure, make_files, settings_in


@dataclass
class Grid:
    client: Client
    scope: str
    rse: str
    files: Path
    scratch: Path

    def section(self, **more):
        return {"scope": self.scope, "rse": self.rse} | more

    def settings(self, **more):
        return settings_in(self.scratch, rucio=self.section(**more))

    def put(self, names, patterns=("*",), settings=None, workflow=1, **options):
        job = make_files(self.scratch / uuid.uuid4().hex, names)
        return outputs.put(settings or self.settings(), job, workflow=workflow, stage=1, patterns=patterns, **options)

    def command(self, **more):
        job, config = make_files(self.scratch / "job", ["a"]), configure(self.scratch, rucio=self.section(**more))
        return ("outputs", "put", job, "--workflow=1", "--stage=1", "--output-pattern=*", "--config", config)

    def contents(self):
        names = list(self.client.list_dids(self.scope, [{"name": "*"}], did_type="dataset"))
        return {name: sorted(file["name"] for file in self.client.list_content(self.scope, name)) for name in names}


@contextmanager
def killed_after(owner, step):
    """The code inside must end as if it were killed, right after its first call of that method."""
    original = getattr(owner, step)

    def fatal(*arguments, **options):
        original(*arguments, **options)
        raise SystemExit

    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit):  # noqa: PT012
        patch.setattr(owner, step, fatal)
        yield
