"""A day is not replaced by a lesser one by accident."""

from collections.abc import Collection

from cmspop.errors import CmspopError
from cmspop.settings import STREAMS
from cmspop.summary import csv_parts, read_summary


def check_replaceable(folder: str, streams: Collection[str], inst: str) -> None:
    if old := read_summary(folder):
        old_streams, old_inst = set(old.streams), old.inst
    elif csv_parts(folder):  # CMSSpark's, which always had all four.
        old_streams, old_inst = set(STREAMS), "global"
    else:
        return
    advice = "use `--force` (the DAG's `force`) to replace it"
    if lost := old_streams - set(streams):
        raise CmspopError(f"{folder} holds {', '.join(sorted(lost))}, which this run would drop: {advice}")
    if old_inst != inst:
        raise CmspopError(f"{folder} was made with the DBS instance {old_inst}, not {inst}: {advice}")
