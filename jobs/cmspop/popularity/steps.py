"""The job of `cmspop.popularity.job`, cut into the Spark applications of the DAG."""

import polars as pl

from cmspop.archive.finder import Finder
from cmspop.archive.folders import Inputs
from cmspop.daily.failures import forget_failure, noting_failure
from cmspop.daily.pipeline import POPULARITY, is_stream
from cmspop.daily.summary import Counts
from cmspop.errors import CmspopError
from cmspop.popularity import site_mapping, streams
from cmspop.popularity.export import export
from cmspop.popularity.layout import READS
from cmspop.popularity.workspace import Workspace
from cmspop.spark.context import Spark
from cmspop.spark.output import load_table, save_table, write_parquet
from cmspop.spark.session import spark_session
from cmspop.spark.table import Table
from cmspop.storage import LOCAL, Entry, records
from cmspop.storage.publishing import publish, recover

_MAPPED = "mapped"
_MANIFEST = "_manifest.json"


class _Manifest(records.Record):
    inputs: Inputs
    sizes: dict[str, int]  # Of the table's files, so that a lost one is an error.
    counts: dict[str, Counts] = {}


def aggregate_stream(work: Workspace, stream: str) -> None:
    output = POPULARITY.folder(work.settings, work.day)
    recover(LOCAL, output)
    inputs = Finder(work.settings).find([stream], work.day)
    with (
        noting_failure(output, inputs),
        publish(LOCAL, f"{work.folder}/{stream}") as draft,
        spark_session(work.settings, stream) as spark,
    ):
        sizes = save_table(streams.aggregate_stream(spark, stream, inputs[stream]), draft)
        records.save(LOCAL, f"{draft}/{_MANIFEST}", _Manifest(inputs, sizes))


def map_sites(work: Workspace) -> None:
    needs = POPULARITY.needs(work.settings, work.day)
    manifests = {need: _manifest(work, need) for need in needs if is_stream(need)}
    inputs = {name: manifest.inputs[name] for name, manifest in manifests.items()}
    inputs |= Finder(work.settings).find([need for need in needs if need not in manifests], work.day)
    with (
        noting_failure(POPULARITY.folder(work.settings, work.day), inputs),
        publish(LOCAL, f"{work.folder}/{_MAPPED}") as draft,
        spark_session(work.settings, "map sites", [inputs]) as spark,
    ):
        tables = {name: _table(spark, work, name, manifest, streams.SCHEMA) for name, manifest in manifests.items()}
        mapped = site_mapping.map_sites(spark, tables, inputs)
        write_parquet(mapped.reads, f"{draft}/{READS}")
        records.save(LOCAL, f"{draft}/{_MANIFEST}", _Manifest(inputs, save_table(mapped.rows, draft), mapped.counts))


def export_csv(work: Workspace, force: bool) -> None:
    manifest = _manifest(work, _MAPPED)
    reads = pl.read_parquet(LOCAL.read_bytes(f"{work.folder}/{_MAPPED}/{READS}"))
    with spark_session(work.settings, "export") as spark:
        rows = _table(spark, work, _MAPPED, manifest, site_mapping.SCHEMA)
        export(work.settings, work.day, site_mapping.MappedDay(rows, reads, manifest.counts), manifest.inputs, force)
    forget_failure(POPULARITY.folder(work.settings, work.day))


def _manifest(work: Workspace, step: str) -> _Manifest:
    if manifest := records.load(LOCAL, f"{work.folder}/{step}/{_MANIFEST}", _Manifest):
        return manifest
    raise CmspopError(f"this run's intermediate result {work.folder}/{step} is gone: clear the whole run")


def _table(spark: Spark, work: Workspace, step: str, manifest: _Manifest, schema: pl.Schema) -> Table:
    files = [Entry(f"{work.folder}/{step}/{name}", size, 0) for name, size in manifest.sizes.items()]
    return load_table(spark, files, schema)
