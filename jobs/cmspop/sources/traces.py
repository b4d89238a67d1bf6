"""Rucio's traces: one record for each file, block or dataset that a client fetched, stored or said that it used."""

from typing import TYPE_CHECKING

from cmspop.archive.folders import MONIT
from cmspop.archive.streams import Stream

if TYPE_CHECKING:
    import polars as pl

    from cmspop.spark.chunks import Chunk

_FIELDS = ["eventType", "filename", "name", "dataset", "remoteSite"]
_IS_DATASET = r"^/[^/]+/[^/]+/[^/]+$"


def parse(chunk: "Chunk") -> "pl.DataFrame":
    """file, dataset, sites, outcome, note: a row for each record. `outcome` is null for a sign of use."""
    import polars as pl

    from cmspop.sources import values
    from cmspop.sources.monit_json import DAMAGED, read_monit
    from cmspop.spark.readings import NOT_RECORDS

    def as_dataset(name: pl.Expr) -> pl.Expr:
        plain = values.dataset(name)
        return pl.when(plain.str.contains(_IS_DATASET) & ~plain.str.starts_with("/store/")).then(plain)

    name = pl.coalesce(values.text(pl.col("filename")), values.text(pl.col("name")))
    event = values.text(pl.col("eventType")).str.to_lowercase()
    sites = pl.col("remoteSite").str.split(",").list.eval(values.site_of_node(pl.element().str.strip_chars()))
    # A trace with no type is taken for a use, so that a renamed field can never make a dataset look cold.
    is_other_event = ~event.str.contains(r"^(?:get|sm_get|download$|touch$)") | event.str.ends_with("_es")
    unreadable = (
        pl.when(DAMAGED)
        .then(pl.lit(f"{NOT_RECORDS} in {chunk.path}"))
        .when(~is_other_event.fill_null(False) & name.is_null() & values.text(pl.col("dataset")).is_null())
        .then(pl.lit(f"lack the fields filename, name and dataset in {chunk.path}"))
    )
    records = read_monit(chunk.lines, _FIELDS, lists=["remoteSite"])
    return records.select(
        *values.outcome(unreadable, pl.when(is_other_event).then(pl.lit("other event"))),
        file=values.catalogue_name(name),
        dataset=pl.coalesce(as_dataset(name), as_dataset(pl.col("dataset"))),
        sites=sites.list.unique().list.sort().list.join(" ").fill_null(values.UNKNOWN),
    )


STREAM = Stream(name="traces", title="Rucio traces", paths=(f"{MONIT}/cms_rucio/raw/tracer",))
