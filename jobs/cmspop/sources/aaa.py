"""AAA: one record for each file that an xrootd server closed."""

from typing import TYPE_CHECKING

from cmspop.archive.folders import MONIT
from cmspop.sources.access_stream import AccessStream

if TYPE_CHECKING:
    import polars as pl

    from cmspop.spark.chunks import Chunk

_SITES = ["src_experiment_site", "site_name", "server_site"]  # The newer collector sends only the last two.


def parse(chunk: "Chunk") -> "pl.DataFrame":
    import polars as pl

    from cmspop.sources import values
    from cmspop.sources.accesses import accesses
    from cmspop.sources.monit_json import read_monit

    records = read_monit(chunk.lines, ["file_lfn", *_SITES, "user_dn", "activity", "operation"])
    says_write = pl.any_horizontal(pl.col("activity", "operation").str.contains(r"(?i)^\s*w(?:rite)?\s*$"))
    return accesses(
        records,
        chunk,
        file=pl.col("file_lfn"),
        file_field="file_lfn",
        site=values.site(pl.coalesce(values.text(pl.col(field)) for field in _SITES)),
        user=values.person(pl.col("user_dn")),
        not_a_read=pl.when(says_write).then(pl.lit("write")),
    )


STREAM = AccessStream(
    name="aaa",
    title="AAA",
    paths=(f"{MONIT}/cms/raw/aaa-ng", f"{MONIT}/xrootd/enr/gled"),
    configured_path=lambda settings: settings.aaa_dir,
    parse=parse,
)
