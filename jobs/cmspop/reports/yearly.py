"""The two steps of the yearly merge as the commands and the DAG run them: their places, and what they report."""

import logging
import os
from contextlib import nullcontext
from datetime import date

from cmspop.archive.folders import list_input
from cmspop.days import days_ending, describe_days
from cmspop.errors import CmspopError, NotReadyError
from cmspop.phedex.pipeline import PHEDEX
from cmspop.settings import Settings
from cmspop.settings.local_disk import on_local_disk, yearly_folder
from cmspop.storage.locks import local_lock

YEAR_DAYS = 365
_FETCH_FIRST = "copy the days there with `cmspop fetch-phedex`"
log = logging.getLogger(__name__)


def lacking_summary(settings: Settings, day: date) -> str:
    """Why the day's summary cannot be fetched yet; empty if it can."""
    try:
        list_input(settings.storage, PHEDEX.folder(settings, day))
    except NotReadyError as error:
        return f"the day's replica summary: {error}"
    return ""


def fetch_year(settings: Settings, last_day: date) -> str:
    """Copy the year that ends on `last_day` to the local folder, and say what was done."""
    from cmspop.reports.fetch import fetch_days

    source_dir, local_dir = PHEDEX.output(settings), yearly_folder(settings)
    fetched = fetch_days(settings, days_ending(last_day, YEAR_DAYS), local_dir)
    _warn_of(fetched.missing, source_dir)
    return f"{local_dir}: {_count(fetched.copied)} copied, {len(fetched.unchanged)} unchanged"


def merge_range(settings: Settings, days: list[date], fout: str | None = None) -> str:
    """Merge the local folder's days into `fout`, a file or a folder, and say what was done."""
    local_dir = yearly_folder(settings)
    if not local_dir.is_dir():
        raise CmspopError(f"{local_dir} is not a folder: {_FETCH_FIRST}")
    if not any((local_dir / f"{day:%Y%m%d}").is_dir() for day in days):
        raise NotReadyError(f"{local_dir} has no YYYYMMDD folder from {min(days)} to {max(days)}: {_FETCH_FIRST}")
    output = on_local_disk(fout, "--fout") if fout else local_dir
    if output.is_dir() or (fout and fout.endswith("/")):
        output /= f"phedex_{min(days):%Y%m%d}_{max(days):%Y%m%d}.csv.gz"

    # Polars would hand each month's buffers back to the system. Taking them again costs a tenth of a first merge.
    os.environ.setdefault("_RJEM_MALLOC_CONF", "dirty_decay_ms:10000,oversize_threshold:0")
    from cmspop.history.cache import Cache
    from cmspop.reports.merge import merge_days

    # A fetch must not swap days under the merge. Nobody fetches into a read-only folder.
    with local_lock(local_dir) if os.access(local_dir, os.W_OK) else nullcontext():
        merged = merge_days(Cache(settings), local_dir, days, output)
    _warn_of(merged.missing, str(local_dir))
    return f"{output}: {merged.rows:,} rows from {_count(merged.days)} ({len(merged.parsed)} new or changed)"


def _warn_of(missing: list[date], folder: str) -> None:
    if missing:
        log.warning("%s missing from %s: %s", _count(missing), folder, describe_days(missing))


def _count(days: list[date]) -> str:
    return "1 day" if len(days) == 1 else f"{len(days)} days"
