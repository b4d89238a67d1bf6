"""Depositing our own daily exports: one CSV file a day, with its summary.

A stored file is never replaced, so a day whose rows change gets a new revision. The highest one is current.
"""

import shutil
import tempfile
from datetime import date
from fnmatch import fnmatchcase
from pathlib import Path

from cmspop.errors import CmspopError, writing
from cmspop.outputs.api import ledger_url, put_series
from cmspop.outputs.ledger import Ledger, open_ledger
from cmspop.outputs.model import LocalFile, Series
from cmspop.outputs.patterns import CMS_DATASET, RUCIO_NAME, parse_destination
from cmspop.settings import Settings
from cmspop.storage import Storage
from cmspop.storage.publishing import SUCCESS

_TABLE, _SUMMARY = ".csv", ".summary.json"


def deposit_day(settings: Settings, table: str, day: date, folder: str, has_header: bool = True) -> None:
    """Deposit a published day at `outputs.export_destination`. Doing so again with the same rows adds nothing."""
    series = _series(settings, settings.outputs.export_destination or "", table)
    with tempfile.TemporaryDirectory(prefix="cmspop-export-") as scratch, open_ledger(ledger_url(settings)) as ledger:
        copies = _copy_day(settings.storage, folder, Path(scratch), has_header)
        # The name includes the workflow, because a file name must be unique in a Rucio scope.
        names = _names(ledger, series, f"{table}_{day:%Y%m%d}_w{series.workflow}_r", copies)
        paths = [copies[kind].rename(Path(scratch, name)) for kind, name in names.items()]
        put_series(settings, ledger, series, paths, settings.outputs.max_files)


def _series(settings: Settings, destination: str, table: str) -> Series:
    if CMS_DATASET.fullmatch(destination):
        start, _, tier = destination.rpartition("/")
        destination = f"{start}-{table}/{tier}"
    elif RUCIO_NAME.fullmatch(destination):
        destination += f"-{table}"
    try:
        storage, prefix = parse_destination(settings, destination)
    except CmspopError as error:
        raise CmspopError(f"the setting `outputs.export_destination`: {error}") from None
    return Series(
        storage if prefix else f"{storage}/{table}", prefix, settings.outputs.export_workflow, stage=1, pattern=1
    )


def _copy_day(storage: Storage, folder: str, scratch: Path, has_header: bool) -> dict[str, Path]:
    """Copy the table and the summary. The parts are joined, because their names and number vary from run to run."""
    entries = storage.list_folder(folder)
    by_name = {entry.name: entry.path for entry in entries}
    parts = [path for name, path in by_name.items() if fnmatchcase(name, "part-*.csv")]
    if SUCCESS not in by_name or not parts:
        raise CmspopError(f"{folder} is not a published day: it lacks {SUCCESS} or part-*.csv")
    copies = {_TABLE: scratch / "table"}
    with writing(scratch), copies[_TABLE].open("wb") as joined:
        for path in parts:
            with storage.open_file(path) as part:
                if has_header and joined.tell():
                    part.readline()
                shutil.copyfileobj(part, joined)
    if summary := by_name.get("_summary.json"):  # A day that CMSSpark wrote has none.
        copies[_SUMMARY] = scratch / "summary"
        with writing(scratch):
            copies[_SUMMARY].write_bytes(storage.read_bytes(summary))
    if storage.list_folder(folder) != entries:
        raise CmspopError(f"{folder} was published again while it was being read: deposit it again")
    return copies


def _names(ledger: Ledger, series: Series, stem: str, copies: dict[str, Path]) -> dict[str, str]:
    """The copies to store, and under which names."""
    latest = 0
    while ledger.reserved_file(series, f"{stem}{latest + 1}{_TABLE}"):
        latest += 1
    names = {}
    for kind, copy in copies.items():
        name = f"{stem}{latest}{kind}"
        earlier = ledger.reserved_file(series, name)
        if earlier and earlier.fingerprint == LocalFile.read(copy).fingerprint:
            names[kind] = name
        elif kind == _TABLE or not (earlier and earlier.confirmed):
            # A new revision: the rows differ, or the earlier summary never arrived and its name is taken.
            # A summary that did arrive is kept, although a rerun writes another.
            return {kind: f"{stem}{latest + 1}{kind}" for kind in copies}
    return names
