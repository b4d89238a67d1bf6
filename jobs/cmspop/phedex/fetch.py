"""Keeping a local copy of the daily replica summaries."""

import logging
import shutil
import time
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from cmspop import progress
from cmspop.errors import CmspopError, NotReadyError, writing
from cmspop.phedex.parts import check_row_count, local_day, part_files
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


def fetch_days(source_dir: str, days: list[date], local_dir: Path) -> Fetched:
    """Copy the new or changed days from `source_dir/YYYY/MM/DD` to `local_dir/YYYYMMDD`."""
    sources = {day: f"{source_dir}/{day:%Y/%m/%d}" for day in days}
    if not any(part_files(source) for source in sources.values()):
        raise NotReadyError(
            f"{source_dir} has no replica summary from {min(days)} to {max(days)}: "
            "run `cmspop phedex`, or check --root and the setting `phedex_output_dir`"
        )
    local_dir.mkdir(parents=True, exist_ok=True)
    fetched = Fetched()
    with local_lock(local_dir):
        for day in progress.track(days, f"Fetching from {source_dir}"):
            source, target = sources[day], local_day(local_dir, day)
            listing, receipt = LOCAL.list_folder(source), records.load(LOCAL, f"{target}/{_RECEIPT}", _Receipt)
            if not part_files(source):
                check_row_count(source, 0)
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
                _copy_day(source, listing, target)
                fetched.copied.append(day)
    return fetched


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


def _copy_day(source: str, listing: list[Entry], target: Path) -> None:
    with writing(target), publish(LOCAL, str(target)) as draft:
        for name in _stamps(listing):
            with LOCAL.open_file(f"{source}/{name}") as original, Path(draft, name).open("wb") as copy:
                shutil.copyfileobj(original, copy, 1 << 20)
        if _stamps(LOCAL.list_folder(source)) != _stamps(listing):
            raise CmspopError(f"{source} changed while it was being copied: fetch again")
        records.save(LOCAL, f"{draft}/{_RECEIPT}", _receipt(source, listing, draft))
