"""Keeping a local copy of the daily replica summaries."""

import logging
import shutil
import time
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from cmspop import progress
from cmspop.daily.published import PublishedDay
from cmspop.errors import CmspopError, NotReadyError, writing
from cmspop.history.reading import check_row_count, is_being_written, part_files
from cmspop.phedex.pipeline import PHEDEX
from cmspop.settings import Settings
from cmspop.storage import LOCAL, Entry, records
from cmspop.storage.locks import local_lock
from cmspop.storage.publishing import SUCCESS, publish

_RECEIPT = "_fetched.json"
log = logging.getLogger(__name__)

_Stamps = dict[str, tuple[int, int]]


class _Receipt(records.Record):
    """Where a copy came from, and each file's size and modification time there and here."""

    source: str
    originals: _Stamps
    copies: _Stamps


@dataclass
class Fetched:
    copied: list[date] = field(default_factory=list)
    unchanged: list[date] = field(default_factory=list)
    missing: list[date] = field(default_factory=list)
    set_aside: list[Path] = field(default_factory=list)


def local_day(local_dir: Path, day: date) -> PublishedDay:
    return PublishedDay(LOCAL, PHEDEX, {"": f"{local_dir}/{day:%Y%m%d}"})


def fetch_days(settings: Settings, days: list[date], local_dir: Path) -> Fetched:
    """Copy the new or changed replica days to `local_dir/YYYYMMDD`."""
    source_dir = PHEDEX.output(settings)
    if not any(_has_rows(PublishedDay.of(settings, PHEDEX, day)) for day in days):
        raise NotReadyError(
            f"{source_dir} has no replica summary from {min(days)} to {max(days)}: "
            "run `cmspop phedex`, or check --root and the setting `phedex_output_dir`"
        )
    local_dir.mkdir(parents=True, exist_ok=True)
    fetched = Fetched()
    with local_lock(local_dir):
        for day in progress.track(days, f"Fetching from {source_dir}"):
            original, target = PublishedDay.of(settings, PHEDEX, day), Path(local_day(local_dir, day).folder())
            source, listing = original.folder(), original.files()
            receipt = records.load(LOCAL, f"{target}/{_RECEIPT}", _Receipt)
            if not _has_rows(original):
                check_row_count(original, 0)
                fetched.missing.append(day)
                being_written = any(entry.is_folder or entry.size for entry in listing if entry.name[0] != ".")
                if receipt and receipt.source == source and not being_written:
                    # The day was withdrawn, so it must leave the merge. But this may be its last copy.
                    fetched.set_aside.append(target.rename(f"{target}.removed-{time.time_ns()}"))
                    log.warning(
                        "A day is no longer in %s; its copy is set aside as %s", source_dir, fetched.set_aside[-1]
                    )
            elif receipt == _receipt(source, listing, str(target)):
                fetched.unchanged.append(day)
            else:
                _copy_day(original, target)
                fetched.copied.append(day)
    return fetched


def _has_rows(day: PublishedDay) -> bool:
    return not is_being_written(day) and bool(part_files(day))


def _stamps(listing: list[Entry]) -> _Stamps:
    """The files worth having: the parts, and side files such as the summary."""
    return {
        entry.name: (entry.size, entry.modified_ms)
        for entry in listing
        if entry.name.startswith(("part-", "_")) and entry.name not in (SUCCESS, _RECEIPT) and not entry.is_folder
    }


def _receipt(source: str, listing: list[Entry], copy: str) -> _Receipt:
    originals = _stamps(listing)
    copies = [entry for entry in LOCAL.list_folder(copy) if entry.name in originals or entry.name.startswith("part-")]
    return _Receipt(source, originals, _stamps(copies))


def _copy_day(day: PublishedDay, target: Path) -> None:
    source, listing = day.folder(), day.files()
    with writing(target), publish(LOCAL, str(target)) as draft:
        for name in _stamps(listing):
            with day.storage.open_file(f"{source}/{name}") as original, Path(draft, name).open("wb") as copy:
                shutil.copyfileobj(original, copy, 1 << 20)
        if _stamps(day.storage.list_folder(source)) != _stamps(listing):
            raise CmspopError(f"{source} changed while it was being copied: fetch again")
        records.save(LOCAL, f"{draft}/{_RECEIPT}", _receipt(source, listing, draft))
