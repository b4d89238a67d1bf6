"""Filling the cache ahead of the reports and the web page."""

import logging
from collections import deque
from datetime import date

from cmspop.daily.pipeline import Pipeline
from cmspop.days import days_ending
from cmspop.history.access_times import NEW_ACCESS_TIMES
from cmspop.history.dataset_sizes import dataset_sizes
from cmspop.history.months import Damage
from cmspop.history.owners import OWNED
from cmspop.history.people import warm_people
from cmspop.history.replicas import REPLICAS
from cmspop.history.signs import SIGNS, SITE_ACCESSES
from cmspop.history.store import History
from cmspop.history.usage import USAGE, copies_measure
from cmspop.popularity.pipeline import POPULARITY
from cmspop.settings import Settings

MEASURES = (*SIGNS, *USAGE, SITE_ACCESSES, NEW_ACCESS_TIMES, REPLICAS, OWNED)
log = logging.getLogger(__name__)


def warm(settings: Settings, pipeline: Pipeline, day: date) -> None:
    """Parse what is new or changed in the pipeline's days up to `day`, as far back as the reports look."""
    history, damage = History(settings), Damage()
    # The pipelines may be a fortnight apart, and the reports go by the slowest.
    days = days_ending(day, max(settings.reports.history_days, settings.reports.cold_days) + 14)
    for measure in (*MEASURES, copies_measure(history), dataset_sizes(history)):
        if measure.pipeline.name == pipeline.name:
            deque(history.months(measure, days, damage), maxlen=0)
    unread_people = list(warm_people(history, days)) if pipeline.name == POPULARITY.name else []
    for cause in (*damage.values(), *unread_people):
        log.warning("A day cannot be read: %s", cause)
