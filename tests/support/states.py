"""A day's state, and what a backfill would do about it."""

import json

from cmspop.days import midnight
from cmspop.operations.airflow_api import Run
from cmspop.operations.plan import plan
from cmspop.popularity.pipeline import POPULARITY
from cmspop.settings import Settings
from tests.support.archives import DAY
from tests.support.commands import invoke


def status(root, day=DAY):
    [found] = json.loads(invoke("status", "--root", root, "--date", day, "--dag", "cms_popularity", "--json"))
    return found


def run(state, **conf):
    return Run("cms_popularity", "id", state, "scheduled", midnight(DAY), conf)


def action(root, *runs, unattended=True):
    return [found.kind for found in plan(Settings(root=str(root)), POPULARITY, [DAY], runs, unattended)]
