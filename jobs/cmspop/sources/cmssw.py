"""CMSSW popularity: one record for each file that a job closed. Avro until 2020, then JSON with lower-case names."""

from typing import TYPE_CHECKING

from cmspop.archive.folders import MONIT, SQOOP
from cmspop.sources.access_stream import AccessStream

if TYPE_CHECKING:
    import polars as pl

    from cmspop.spark.chunks import Chunk

_FIELDS = ["file_lfn", "site_name", "user_dn"]


def parse(chunk: "Chunk") -> "pl.DataFrame":
    import polars as pl

    from cmspop.sources import values
    from cmspop.sources.accesses import accesses
    from cmspop.sources.avro import read_avro_text
    from cmspop.sources.monit_json import read_monit

    fields = [name.upper() for name in _FIELDS] if chunk.is_avro else _FIELDS
    records = read_avro_text(chunk, fields) if chunk.is_avro else read_monit(chunk.lines, fields)
    file, site, user = map(pl.col, fields)
    return accesses(records, chunk, file=file, file_field=fields[0], site=values.site(site), user=values.person(user))


STREAM = AccessStream(
    name="cmssw",
    title="CMSSW",
    paths=(f"{MONIT}/cmssw_pop/raw/metric", f"{SQOOP}/cmssw-popularity/avro-snappy"),
    configured_path=lambda settings: settings.cmssw_dir,
    parse=parse,
)
