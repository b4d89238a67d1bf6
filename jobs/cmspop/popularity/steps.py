"""The job of `cmspop.popularity.job`, cut into the Spark applications of the DAG."""

from dataclasses import dataclass, replace
from datetime import date

import polars as pl

from cmspop.archive.finder import Finder, Source
from cmspop.archive.folders import Inputs
from cmspop.daily.accounting import Counts
from cmspop.daily.failures import noting_failures
from cmspop.daily.pipeline import Draft, Written
from cmspop.daily.published import PublishedDay
from cmspop.daily.running import run_or_raise
from cmspop.errors import CmspopError
from cmspop.popularity import site_mapping, streams
from cmspop.popularity.export import export
from cmspop.popularity.layout import READS
from cmspop.popularity.people_key import people_key
from cmspop.popularity.pipeline import POPULARITY
from cmspop.popularity.workspace import Workspace
from cmspop.sources.access_stream import AccessStream
from cmspop.sources.streams import streams_on
from cmspop.spark.context import Spark
from cmspop.spark.frames import DistributedFrame
from cmspop.spark.output import load_table, save_table, write_parquet
from cmspop.spark.session import spark_errors, spark_session
from cmspop.storage import Entry, records
from cmspop.storage.publishing import publish

_MAPPED = "mapped"
_MANIFEST = "_manifest.json"


class _Manifest(records.Record):
    inputs: Inputs
    sizes: dict[str, int]  # Of the table's files, so that a lost one is an error.
    counts: dict[str, Counts] = {}
    key_id: str = ""  # Of the key that its users were hashed with. Version 0.1 kept no key.


@dataclass(frozen=True, kw_only=True, eq=False)
class _AlreadyRead(Source):
    """The inputs as an earlier task read them. The archive may have changed since."""

    inputs: Inputs

    def find(self, finder: Finder, day: date) -> Inputs:
        return self.inputs

    def newest_day(self, finder: Finder) -> None:
        return None


def aggregate_stream(work: Workspace, stream: AccessStream) -> None:
    settings = work.settings
    inputs = Finder(settings).find([stream], work.day)
    key = people_key(settings.storage, POPULARITY.output(settings))
    with (
        noting_failures(PublishedDay.of(settings, POPULARITY, work.day), inputs),
        publish(settings.storage, f"{work.folder}/{stream.name}") as draft,
        spark_session(settings, stream.name) as spark,
    ):
        sizes = save_table(streams.aggregate_stream(spark, stream, inputs[stream.name], key), draft)
        records.save(settings.storage, f"{draft}/{_MANIFEST}", _Manifest(inputs, sizes, key_id=key.id))


def map_sites(work: Workspace) -> None:
    settings = work.settings
    manifests = {stream.name: _manifest(work, stream.name) for stream in streams_on(settings, work.day)}
    key_id, *other_keys = {manifest.key_id for manifest in manifests.values()}
    if other_keys:
        raise CmspopError("this run's streams were hashed with different keys: clear the whole run")
    catalogues = [source for source in POPULARITY.needs(settings, work.day) if source.name not in manifests]
    inputs = {name: manifest.inputs[name] for name, manifest in manifests.items()}
    finder, published = Finder(settings), PublishedDay.of(settings, POPULARITY, work.day)
    inputs |= finder.find(catalogues, work.day)

    def run(inputs: Inputs) -> None:
        folder = f"{work.folder}/{_MAPPED}"
        with noting_failures(published, inputs), spark_errors(), publish(settings.storage, folder) as draft:
            tables = {name: _table(spark, work, name, manifest, streams.SCHEMA) for name, manifest in manifests.items()}
            mapped = site_mapping.map_sites(spark, tables, inputs)
            write_parquet(settings.storage, mapped.reads, f"{draft}/{READS}")
            manifest = _Manifest(inputs, save_table(mapped.rows, draft), mapped.counts, key_id)
            records.save(settings.storage, f"{draft}/{_MANIFEST}", manifest)

    with spark_session(settings, "map sites", [inputs]) as spark:
        finder.run_on(catalogues, work.day, inputs, run)


def export_csv(work: Workspace, force: bool) -> None:
    manifest = _manifest(work, _MAPPED)

    def export_mapped(draft: Draft) -> Written:
        reads = pl.read_parquet(work.settings.storage.read_bytes(f"{work.folder}/{_MAPPED}/{READS}"))
        rows = _table(draft.spark, work, _MAPPED, manifest, site_mapping.SCHEMA)
        return export(draft, site_mapping.MappedDay(rows, reads, manifest.counts), manifest.key_id)

    read = [_AlreadyRead(name=_MAPPED, title="Mapped day", inputs=manifest.inputs)]
    last_step = replace(POPULARITY, job=export_mapped, choose_sources=lambda settings, day: read)
    run_or_raise(work.settings, last_step, [work.day], force)


def _manifest(work: Workspace, step: str) -> _Manifest:
    manifest = records.load(work.settings.storage, f"{work.folder}/{step}/{_MANIFEST}", _Manifest)
    if manifest and manifest.key_id:
        return manifest
    raise CmspopError(f"this run's intermediate result {work.folder}/{step} is gone or outdated: clear the whole run")


def _table(spark: Spark, work: Workspace, step: str, manifest: _Manifest, schema: pl.Schema) -> DistributedFrame:
    files = [Entry(f"{work.folder}/{step}/{name}", size, 0) for name, size in manifest.sizes.items()]
    return load_table(spark, files, schema)
