"""The streams of accesses, and which of them a day needs."""

from datetime import date

from cmspop.errors import CmspopError
from cmspop.settings import Settings
from cmspop.sources import aaa, cmssw, eos, jobmonitoring, traces
from cmspop.sources.access_stream import AccessStream

ACCESS_TIMES = "accessed"  # Rucio's. They are no stream, but can be retired like one.
_DEFINED = [aaa.STREAM, cmssw.STREAM, jobmonitoring.STREAM, eos.STREAM]
ACCESS_STREAMS = {stream.name: stream for stream in sorted(_DEFINED, key=lambda stream: stream.name)}


def chosen_streams(settings: Settings) -> list[AccessStream]:
    """The streams that the settings name, retired or not."""
    chosen = ACCESS_STREAMS if settings.streams is None else settings.streams
    for name in (*chosen, *settings.retired.keys() - {traces.STREAM.name, ACCESS_TIMES}):
        if name not in ACCESS_STREAMS:
            raise CmspopError(f"{name!r} is not a stream: choose from {', '.join(ACCESS_STREAMS)}")
    return [stream for name, stream in ACCESS_STREAMS.items() if name in chosen]


def streams_on(settings: Settings, day: date) -> list[AccessStream]:
    """The streams that this day needs."""
    if not (needed := [each for each in chosen_streams(settings) if day <= settings.retired.get(each.name, day)]):
        raise CmspopError(f"the settings `streams` and `retired` leave no stream for {day}")
    return needed
