"""Days of the daily table with chosen rows."""

import polars as pl
import xxhash

from cmspop.days import midnight_ms
from tests.support.days import HEADER, write_day


def write_rows(folder, day, rows, eos_accesses):
    """Rows are (stream, site, dataset, nacc). With None for the EOS accesses by dataset, the day is CMSSpark's."""
    lines = (f"{site},{name},{nacc},1,{stream},{midnight_ms(day)},T2,-1,A,B,C\n" for stream, site, name, nacc in rows)
    content, is_ours = (HEADER + "".join(lines)).encode(), eos_accesses is not None
    write_day(folder, len(rows), day=day, summary=is_ours, digest=xxhash.xxh3_128_hexdigest(content))
    (folder / "part-00000.csv").write_bytes(content)
    if is_ours:
        reads = {"stream": "eos", "dataset": list(eos_accesses), "accesses": list(eos_accesses.values())}
        pl.DataFrame(reads).write_parquet(folder / "_reads.parquet")
