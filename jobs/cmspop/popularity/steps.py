"""The job of `cmspop.popularity.job`, cut into the Spark applications of the DAG."""

import polars as pl
from pyspark.sql import DataFrame

from cmspop import storage, stored
from cmspop.archive.finder import Finder
from cmspop.archive.folders import Inputs
from cmspop.errors import CmspopError
from cmspop.failures import forget_failure, noting_failure
from cmspop.pipelines import POPULARITY, is_stream
from cmspop.popularity import site_mapping, streams
from cmspop.popularity.catalogue import read_catalogue
from cmspop.popularity.export import export
from cmspop.popularity.layout import READS
from cmspop.popularity.workspace import Workspace
from cmspop.publishing import publish, recover
from cmspop.spark.session import fit_partitions, spark_session
from cmspop.spark.shared_dumps import SharedDumps
from cmspop.spark.tables import read_parquet, write_side_table
from cmspop.summary import Counts

_MAPPED = "mapped"
_MANIFEST = "_manifest.json"


class _Manifest(stored.Stored):
    inputs: Inputs
    counts: dict[str, Counts] = {}


def aggregate_stream(work: Workspace, stream: str) -> None:
    output = POPULARITY.folder(work.settings, work.day)
    recover(output)
    inputs = Finder(work.settings).find([stream], work.day)
    with (
        noting_failure(output, inputs),
        publish(f"{work.folder}/{stream}") as draft,
        spark_session(work.settings, stream) as spark,
    ):
        fit_partitions(spark, inputs)
        _keep(draft, streams.aggregate_stream(spark, stream, inputs[stream]), _Manifest(inputs))


def map_sites(work: Workspace) -> None:
    needs = POPULARITY.needs(work.settings, work.day)
    names = [need for need in needs if is_stream(need)]
    inputs = {name: _manifest(work, name).inputs[name] for name in names}
    inputs |= Finder(work.settings).find([need for need in needs if need not in names], work.day)
    with (
        noting_failure(POPULARITY.folder(work.settings, work.day), inputs),
        publish(f"{work.folder}/{_MAPPED}") as draft,
        spark_session(work.settings, "map sites") as spark,
        SharedDumps([inputs]) as dumps,
    ):
        fit_partitions(spark, inputs)
        tables = {name: read_parquet(spark, f"{work.folder}/{name}/rows", streams.SCHEMA) for name in names}
        with site_mapping.map_sites(tables, read_catalogue(spark, inputs, dumps), inputs) as mapped:
            write_side_table(mapped.reads, f"{draft}/{READS}")
            _keep(draft, mapped.rows, _Manifest(inputs, mapped.counts))


def export_csv(work: Workspace, force: bool) -> None:
    manifest, folder = _manifest(work, _MAPPED), f"{work.folder}/{_MAPPED}"
    reads = pl.read_parquet(storage.read_bytes(f"{folder}/{READS}"))
    with spark_session(work.settings, "export") as spark:
        rows = read_parquet(spark, f"{folder}/rows", site_mapping.SCHEMA)
        export(work.settings, work.day, site_mapping.MappedDay(rows, reads, manifest.counts), manifest.inputs, force)
    forget_failure(POPULARITY.folder(work.settings, work.day))


def _keep(draft: str, rows: DataFrame, manifest: _Manifest) -> None:
    # Hashes do not repeat enough for a dictionary to pay.
    rows.write.option("parquet.enable.dictionary", False).parquet(storage.as_uri(f"{draft}/rows"))
    stored.save(f"{draft}/{_MANIFEST}", manifest)


def _manifest(work: Workspace, step: str) -> _Manifest:
    if manifest := stored.load(f"{work.folder}/{step}/{_MANIFEST}", _Manifest):
        return manifest
    raise CmspopError(f"this run's intermediate result {work.folder}/{step} is gone: clear the whole run")
