"""Writing Spark's tables into a folder that is about to be published."""

import io
import re

import polars as pl
import xxhash
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from cmspop import storage

PART = "part-00000.csv"


def write_csv(table: DataFrame, folder: str, header: bool = True) -> tuple[int, str]:
    """Write a table of one partition. Returns its number of rows and the digest of the file."""
    scratch = f"{folder}/csv"
    (
        table.write.options(header=header, escape='"', emptyValue="", lineSep="\n")
        .options(ignoreLeadingWhiteSpace=False, ignoreTrailingWhiteSpace=False)
        .csv(storage.as_uri(scratch))
    )
    [part] = (entry for entry in storage.list_folder(scratch) if entry.name.startswith("part-"))
    storage.rename(part.path, f"{folder}/{PART}")
    storage.remove(scratch)
    lines, digest = 0, xxhash.xxh3_128()
    with storage.open_file(f"{folder}/{PART}") as file:
        while block := file.read(1 << 20):
            lines += block.count(b"\n")  # Sources strip control characters, so no field spans lines.
            digest.update(block)
    return lines - header, digest.hexdigest()


def to_driver(table: DataFrame) -> pl.DataFrame:
    """Only for tables with a few rows per dataset, of which there are some hundred thousand."""
    return pl.DataFrame(table.toArrow())


def write_side_table(table: pl.DataFrame, path: str) -> None:
    table.write_parquet(content := io.BytesIO())
    storage.write_bytes(path, content.getvalue())


def read_parquet(spark: SparkSession, folder: str, schema: str) -> DataFrame:
    literal_path = re.sub(r"[][{}*?\\]", r"\\\g<0>", storage.as_uri(folder))  # Spark takes a path as a glob.
    return spark.read.schema(schema).parquet(literal_path)


def millionths_as_text(amount: Column) -> Column:
    """Amounts are summed as whole millionths, so that the order of adding cannot change a digit."""
    return F.rtrim(F.rtrim((amount.cast("decimal(26,0)") * F.expr("0.000001")).cast("string"), F.lit("0")), F.lit("."))
