"""AAA: one record for each file that an xrootd server closed."""

from typing import TYPE_CHECKING

from cmspop.archive.folders import MONIT
from cmspop.sources.access_stream import AccessStream

if TYPE_CHECKING:
    import polars as pl

    from cmspop.spark.chunks import Chunk


def parse(chunk: "Chunk") -> "pl.DataFrame":
    import polars as pl

    from cmspop.sources import values
    from cmspop.sources.accesses import accesses
    from cmspop.sources.monit_json import json_lines, read_monit

    records = read_monit(json_lines(chunk), ["file_lfn", "src_experiment_site", "user_dn", "activity", "operation"])
    says_write = pl.any_horizontal(pl.col("activity", "operation").str.contains(r"(?i)^\s*w(?:rite)?\s*$"))
    return accesses(
        records,
        chunk,
        file=pl.col("file_lfn"),
        file_field="file_lfn",
        site=values.site(pl.col("src_experiment_site")),
        user=values.person(pl.col("user_dn")),
        not_a_read=pl.when(says_write).then(pl.lit("write")),
    )


STREAM = AccessStream(
    name="aaa",
    title="AAA",
    paths=(f"{MONIT}/xrootd/enr/gled",),
    configured_path=lambda settings: settings.aaa_dir,
    parse=parse,
)
