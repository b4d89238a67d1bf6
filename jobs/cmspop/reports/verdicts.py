"""The rule of what is cold, for the list and for one dataset alike."""

import polars as pl

from cmspop.reports.watch import Watch, describe_quiet

NOT_IN_DBS = "DBS lacks it or some of its files, so the streams cannot show a read of it"
UNSEEN = "reads may have gone unseen"


def judge_copies(copies: pl.DataFrame, watch: Watch) -> pl.DataFrame:
    """Adds `last_read`, `verdict` and, for an unwatched copy, `reason`. Give it all of a site's nodes or none."""
    datasets = copies.select(pl.col("dataset").unique())
    last_reads = datasets.with_columns(last_read=watch.signs.last(datasets["dataset"]))
    quiet = {site.site.upper(): describe_quiet(site) for site in watch.quiet_sites}
    blindness = pl.coalesce(
        pl.when(~pl.col("catalogued")).then(pl.lit(NOT_IN_DBS)),
        pl.col("site").str.to_uppercase().replace_strict(quiet, default=None, return_dtype=pl.String),
        pl.lit(UNSEEN if watch.objections else None, pl.String),
    )
    verdict = (
        pl.when(pl.col("last_read") >= watch.window[0])
        .then(pl.lit("read"))
        # A copy whose age is not known may be new.
        .when(pl.col("newest").fill_null(watch.window[-1]).max().over("dataset", "site") >= watch.window[0])
        .then(pl.lit("recent"))
        .when(blindness.is_not_null())
        .then(pl.lit("unwatched"))
        .otherwise(pl.lit("cold"))
    )
    judged = copies.join(last_reads, "dataset").with_columns(verdict=verdict)
    return judged.with_columns(reason=pl.when(verdict="unwatched").then(blindness))
