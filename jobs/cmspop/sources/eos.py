"""EOS reports, in four forms that may share a file: one `k=v&k=v` string, or an object with one of three key styles."""

import re
from typing import TYPE_CHECKING

from cmspop.archive.folders import MONIT
from cmspop.sources.access_stream import AccessStream

if TYPE_CHECKING:
    import polars as pl

    from cmspop.spark.chunks import Chunk

# For each key of the report line, its names in the object forms.
_KEYS = {
    "path": ["path", "eos.path", "eos_path"],
    "wb": ["wb", "eos.wb"],
    "nwc": ["nwc", "eos.nwc"],
    "sec.info": ["sec.info", "eos.sec.info", "sec_info"],
    "sec.name": ["sec.name", "eos.sec.name", "sec_name"],
    "sec.app": ["sec.app", "eos.sec.app", "sec_app"],
}
_HOUSEKEEPING = (
    r"(?i)^(?:eos/)*(?:(?:geo|group)?balanc(?:e|er|ing)|(?:group)?drain(?:er|ing)?|replicat(?:e|ion)|"
    r"conver(?:ter|sion)|fsck(?:_\w+)?|lru|deletion|rm|recycle)$"
)


def parse(chunk: "Chunk") -> "pl.DataFrame":
    import polars as pl

    from cmspop.sources import values
    from cmspop.sources.accesses import accesses
    from cmspop.sources.monit_json import TEXT, read_monit

    lines = chunk.lines
    records = read_monit(lines, ["raw", *(name for names in _KEYS.values() for name in names)])
    report = records.with_columns(line="&" + pl.coalesce(TEXT, "raw").str.strip_chars('" \n')).with_columns(
        values.text(pl.coalesce(*names, _in_line(key))).alias(key) for key, names in _KEYS.items()
    )
    # Deletions have no path. A record that names a file under some other key is a new form, and must not pass as one.
    pathless = report["path"].is_null().arg_true().to_list()
    renamed = [number for number in pathless if re.search(rb"/store\\?/", lines[number])]
    report = report.with_columns(renamed=pl.repeat(False, len(lines), eager=True).scatter(renamed, True))
    not_a_read = (
        pl.when(pl.col("sec.app").str.contains(_HOUSEKEEPING))
        .then(pl.lit("housekeeping"))
        # Only the entry server counts the bytes of a write. Its other replicas show only their write calls.
        .when((values.number(pl.col("wb")) > 0) | (values.number(pl.col("nwc")) > 0))
        .then(pl.lit("write"))
        .when(pl.col("path").is_null() & ~pl.col("renamed"))
        .then(pl.lit("no path"))
    )
    user = pl.coalesce(values.person(pl.col("sec.info")), values.person(pl.col("sec.name")))
    return accesses(report, chunk, file=pl.col("path"), file_field="path", user=user, not_a_read=not_a_read)


def _in_line(key: str) -> "pl.Expr":
    import polars as pl

    if key == "path":  # Splitting copies the line, which for so long a value is still quicker than matching.
        return pl.col("line").str.splitn("&path=", 2).struct[1].str.splitn("&", 2).struct[0]
    # Keys are in lower case, so the `&` of a DN such as `O=Texas A&M` does not end its value.
    value = "[^&]*(?:&[^a-z&][^&]*)*" if key == "sec.info" else "[^&]*"
    # The whole match, because a group takes twice as long to find.
    return pl.col("line").str.extract(f"&{re.escape(key)}={value}", 0).str.strip_prefix(f"&{key}=")


STREAM = AccessStream(
    name="eos",
    title="EOS",
    paths=(f"{MONIT}/eos-report/logs/cms", f"{MONIT}/eos/logs/reports/cms"),
    configured_path=lambda settings: settings.eos_dir,
    parse=parse,
    reports_site=False,
)
