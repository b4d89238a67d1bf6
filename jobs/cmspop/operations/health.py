"""The days' states as monitoring wants them: which days need a person, and metrics for Prometheus."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import get_args

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from cmspop.daily.pipeline import Pipeline
from cmspop.daily.status import DayStatus, State
from cmspop.days import ONE_DAY, midnight
from cmspop.settings import Settings

_NEVER_REPAIRED = ("failed", "changed", "unrunnable")
_OUTCOMES = ("counted", "not_a_read", "duplicate", "uncatalogued", "unreadable")


def needing_a_person(settings: Settings, statuses: Sequence[DayStatus]) -> list[tuple[DayStatus, str]]:
    """Those of one pipeline's days that will not come right by themselves, each with the reason."""
    hours, first_day = settings.airflow.overdue_hours, settings.airflow.first_day
    newest = _newest_counted(statuses)
    found: list[tuple[DayStatus, str]] = []
    for status in statuses:
        is_scheduled = first_day is None or status.day >= first_day
        is_overdue = datetime.now(UTC) - midnight(status.day + ONE_DAY) > timedelta(hours=hours)
        if status.state in ("waiting", "ready", "unrunnable") and not is_scheduled:
            continue
        if status.state in _NEVER_REPAIRED:
            found.append((status, status.state))
        elif status.state != "done" and is_overdue:
            found.append((status, f"{status.state}, more than {hours:g} hours after the day ended"))
        elif status is newest and status.flags:  # An older day's flag never clears, and its cause has passed.
            found.append((status, "; ".join(flag.message for flag in status.flags)))
    return found


def metrics(settings: Settings, statuses_by_pipeline: Mapping[Pipeline, Sequence[DayStatus]]) -> bytes:
    """In Prometheus's text format."""
    registry = CollectorRegistry()

    def gauge(name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(name, meaning, labels, namespace="cmspop", registry=registry)

    gauge("status_timestamp_seconds", "When these metrics were made.").set(int(time.time()))
    newest_done = gauge("newest_done_day_timestamp_seconds", "00:00 UTC of the newest done day; 0 if none.", "dag")
    days = gauge("day_states", "Days in each state.", "dag", "state")
    needy = gauge("needing_a_person", "Days that fail `cmspop status --check`.", "dag")
    flagged = gauge("flagged", "Days on which a stream has this flag.", "dag", "stream", "kind")
    newest_counted = gauge("newest_counted_day_timestamp_seconds", "00:00 UTC of the newest day with counts.", "dag")
    flags = gauge("flags", "Flags of the newest day with counts.", "dag", "stream", "kind")
    records = gauge("records", "Records of the newest day with counts.", "dag", "stream", "outcome")

    for pipeline, statuses in statuses_by_pipeline.items():
        if not statuses:  # An optional pipeline that is idle.
            continue
        dag, states = pipeline.dag_id, Counter(status.state for status in statuses)
        done = [midnight(status.day).timestamp() for status in statuses if status.state == "done"]
        newest_done.labels(dag).set(max(done, default=0))
        needy.labels(dag).set(len(needing_a_person(settings, statuses)))
        for state in get_args(State):
            days.labels(dag, state).set(states[state])
        for status in statuses:
            for stream, kind in {(flag.stream, flag.kind) for flag in status.flags}:
                flagged.labels(dag, stream, kind).inc()
        if newest := _newest_counted(statuses):
            newest_counted.labels(dag).set(midnight(newest.day).timestamp())
            for flag in newest.flags:
                flags.labels(dag, flag.stream, flag.kind).inc()
            for stream, counts in newest.counts.items():
                for outcome in _OUTCOMES:
                    records.labels(dag, stream, outcome).set(getattr(counts, outcome))
    return generate_latest(registry)


def _newest_counted(statuses: Sequence[DayStatus]) -> DayStatus | None:
    return max((status for status in statuses if status.counts), key=lambda status: status.day, default=None)
