"""Putting, finishing and listing. Failures are `CmspopError`s, or `OSError`s that name the path."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple, replace
from functools import partial
from pathlib import Path

from sqlalchemy import URL

from cmspop.errors import CmspopError, DataError
from cmspop.outputs.ledger import Ledger, is_absent, open_ledger, parse_url
from cmspop.outputs.model import Dataset, FileChangedError, LocalFile, Place, Series, Store, StoredFile
from cmspop.outputs.patterns import default_storage, normal_url, own_folder, parse_destination, parse_pattern
from cmspop.outputs.stores import open_store
from cmspop.progress import step
from cmspop.settings import Settings

log = logging.getLogger(__name__)
_BATCH_FILES = 100
_LARGEST_NUMBER = 2**63 - 1


def put(
    settings: Settings,
    folder: str | Path,
    *,
    workflow: int,
    stage: int,
    patterns: Sequence[str],
    max_files: int | None = None,
    ledger: str | None = None,
) -> list[StoredFile]:
    """Store the files in `folder` that match each `GLOB[:DESTINATION]`. The files themselves are left as they are."""
    limit = settings.outputs.max_files if max_files is None else max_files
    _check_number("workflow", workflow, least=0)
    _check_number("stage", stage, least=0)
    _check_number("limit of files", limit, least=1)
    texts = [patterns] if isinstance(patterns, str) else patterns
    parsed = [parse_pattern(settings, text, number) for number, text in enumerate(texts, 1)]
    if not (folder := Path(folder).expanduser()).is_dir():
        raise CmspopError(f"{folder} is not a folder")
    next(folder.iterdir(), None)  # A glob would take a folder that cannot be read for an empty one.
    matches = [pattern.find(folder) for pattern in parsed]
    if not any(matches):
        raise CmspopError(
            f"no file in {folder} matches {' or '.join(pattern.glob for pattern in parsed) or 'no pattern'}"
        )

    stored = []
    with open_ledger(ledger_url(settings, ledger)) as opened:
        for number, (pattern, paths) in enumerate(zip(parsed, matches, strict=True), 1):
            if not paths:
                log.warning("no file in %s matches output pattern %d, %s", folder, number, pattern.glob)
                continue
            series = Series(pattern.storage, pattern.prefix, workflow, stage, number)
            stored += put_series(settings, opened, series, paths, limit)
    return stored


def put_series(settings: Settings, ledger: Ledger, series: Series, paths: list[Path], limit: int) -> list[StoredFile]:
    stored = []
    created: set[int] = set()
    with open_store(settings.outputs, series.storage) as store, step(f"Storing files in {series}") as report:
        # Before any place is reserved, so that a wrong password or address leaves nothing in the ledger.
        is_known = series in ledger.series_of(series.workflow, series.stage)
        store.claim(series, ledger.id, is_known)
        if is_known:
            ledger.check_is_current(series, partial(store.contents, series))
        elif store.contents(series, 1):
            ledger.follow_move(series, partial(store.contents, series))
        for start in range(0, len(paths), _BATCH_FILES):
            report(start, len(paths))
            files = [LocalFile.read(path) for path in paths[start : start + _BATCH_FILES]]
            store.check(series, files)
            reservation = ledger.reserve(series, files, limit)
            by_number: dict[int, list[Place]] = defaultdict(list)
            for place in reservation.places:
                by_number[place.number].append(place)
            for number in sorted({*by_number, *filter(None, [reservation.needed_soon])} - created):
                store.create(series, number, ledger.id)
                created.add(number)

            for number, places in by_number.items():
                wanted = [place for place in places if not place.confirmed]
                # The storage may have lost a file since the ledger confirmed it.
                if confirmed := [place for place in places if place.confirmed]:
                    wanted += store.missing(series, number, confirmed)
                if wanted:
                    with _releasing_on_change(ledger, store, series, by_number):
                        store.store(series, number, wanted)
                    ledger.confirm(series, wanted)
                new, dataset = {place.file.name for place in wanted}, series.dataset(number)
                stored += [StoredFile(place.file.name, dataset, place.file.name in new) for place in places]
    return stored


@contextmanager
def _releasing_on_change(
    ledger: Ledger, store: Store, series: Series, places: dict[int, list[Place]]
) -> Iterator[None]:
    """If a file changes, the job is still writing. Free the places of missing files for their final content."""
    try:
        yield
    except FileChangedError:
        for number, its_places in places.items():
            ledger.release(series, store.missing(series, number, its_places))
        raise


def finish(
    settings: Settings,
    *,
    workflow: int,
    stage: int | None = None,
    force: bool = False,
    destinations: Sequence[str] = (),
    ledger: str | None = None,
) -> list[Dataset]:
    """Close the datasets of a workflow, or of one stage, and mark them complete.

    Unless `force` is given, that is refused while a file that was put is not in the storage.
    `destinations` are the new addresses of folders that were moved.
    """
    _check_number("workflow", workflow, least=0)
    url = ledger_url(settings, ledger)
    if is_absent(url):
        raise CmspopError(f"there is no ledger {url.database}: give the one that the files were put with")
    finished = []
    with open_ledger(url) as opened:
        for storage, prefix in (parse_destination(settings, destination) for destination in destinations):
            if not prefix:
                _follow_moves(settings, opened, storage, workflow, stage)
        _follow_moves(settings, opened, normal_url(own_folder(settings).as_uri()), workflow, stage)
        if not (known := opened.series_of(workflow, stage)):
            raise CmspopError(f"{opened.name} has no outputs of {describe(workflow, stage)}")
        # Check before sealing, so that a refusal leaves the series open. A put still running checks its own files.
        for series in [] if force else known:
            with open_store(settings.outputs, series.storage) as store:
                _check_nothing_is_lost(store, series, opened.stored(series))
        sealed = opened.seal(workflow, stage, force)
    for storage in dict.fromkeys(series.storage for series in sealed):
        with open_store(settings.outputs, storage) as store:
            held = store.datasets(workflow)
            for series in (series for series in sealed if series.storage == storage):
                datasets = [dataset for dataset in held if dataset.series == series]
                store.complete(series, datasets)
                finished += [replace(dataset, complete=True) for dataset in datasets]
    return sorted(finished, key=_in_order)


def _follow_moves(settings: Settings, ledger: Ledger, storage: str, workflow: int, stage: int | None) -> None:
    """Tell the ledger the new address of each of its series that now lies in `storage`."""
    known = ledger.series_of(workflow, stage)
    with open_store(settings.outputs, storage) as store:
        for series in dict.fromkeys(dataset.series for dataset in store.datasets(workflow) if dataset.files):
            if series in known or stage not in (None, series.stage):
                continue
            try:
                store.claim(series, ledger.id, is_known=False)
            except DataError:
                continue  # It belongs to another ledger.
            ledger.follow_move(series, partial(store.contents, series))


def list_datasets(
    settings: Settings,
    *,
    workflow: int,
    stage: int | None = None,
    destinations: Sequence[str] = (),
    ledger: str | None = None,
) -> list[Dataset]:
    """What the storage holds. The ledger only tells where to look, and is not needed if `destinations` do that."""
    _check_number("workflow", workflow, least=0)
    wanted = [parse_destination(settings, destination) for destination in destinations]
    storages = [storage for storage, _ in wanted]
    if not storages:
        storages.append(default_storage(settings))
        if not is_absent(url := ledger_url(settings, ledger)):
            with open_ledger(url) as opened:
                storages += [series.storage for series in opened.series_of(workflow, stage)]
    found = []
    for storage in dict.fromkeys(storages):
        with open_store(settings.outputs, storage) as store:
            found += [dataset for dataset in store.datasets(workflow) if stage in (None, dataset.series.stage)]
    if wanted:
        found = [dataset for dataset in found if (dataset.series.storage, dataset.series.prefix) in wanted]
    return sorted(found, key=_in_order)


def ledger_url(settings: Settings, given: str | None = None) -> URL:
    if text := given or settings.outputs.ledger:
        return parse_url(text)
    return URL.create("sqlite", database=str(own_folder(settings) / "ledger.sqlite"))


def describe(workflow: int, stage: int | None) -> str:
    return f"workflow {workflow}" + ("" if stage is None else f", stage {stage}")


def _check_number(role: str, value: object, least: int) -> None:
    if type(value) is not int or not least <= value <= _LARGEST_NUMBER:
        raise DataError(f"the {role} must be a whole number from {least} to 2^63-1, not {value!r}")


def _check_nothing_is_lost(store: Store, series: Series, expected: dict[int, dict[str, int]]) -> None:
    for number, sizes in sorted(expected.items()):
        held = store.verified_contents(series, number)
        if lost := sorted(name for name, size in sizes.items() if held.get(name) != size):
            faults = [
                f"{name} has {held[name]:,} of {sizes[name]:,} bytes" if name in held else f"{name} is gone"
                for name in lost[:5]
            ]
            raise DataError(
                f"{series.dataset(number)} holds {len(sizes) - len(lost):,} of the {len(sizes):,} files stored in it "
                f"({', '.join(faults)}): remove any damaged one and put them again, or give them up with --force. "
                "If their folder was moved, give its new address with --destination"
            )


def _in_order(dataset: Dataset) -> tuple[object, ...]:
    return (dataset.series.stage, dataset.series.pattern, *astuple(dataset.series), dataset.number)
