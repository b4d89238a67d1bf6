"""Rucio's rules, the locks by which they hold replicas, and the size of each storage element.

Both tables of locks come out as *holdings*: key, dataset, node, rules, files, bytes. A holding is the part of a copy
that exactly these rules lock. `dataset` or `node` is null where a lock lies outside what we know of. `rules`
are positions among the sorted ids of the table `rules`, and null stands for any rule that it lacks.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import polars as pl
import pyarrow as pa

from cmspop.archive.folders import Input, Inputs
from cmspop.errors import DataError
from cmspop.sources import dbs
from cmspop.sources.avro import read_avro
from cmspop.sources.file_names import with_file_key
from cmspop.spark.chunks import Chunk
from cmspop.spark.context import Spark
from cmspop.spark.frames import DistributedFrame, PartitionedFrame, combine
from cmspop.spark.keys import KEY, key_of
from cmspop.spark.scan import scan

_RULE_ID = pl.UInt128()  # It takes half the memory of 16 bytes as such, and there are millions of rules.
RULE_NUMBERS = pl.List(pl.UInt32)
DATASET_KEY = key_of(pl.col("dataset").cast(pl.String))
_RULES: dict[str, Any] = (
    {"id": _RULE_ID, "account": pl.Categorical(), "activity": pl.Categorical(), "comment": pl.Categorical()}
    | {"subscription": pl.Categorical(), "locked": pl.Boolean, "has_child": pl.Boolean, "ok_locks": pl.Int64}
    | dict.fromkeys(["created", "expires"], pl.Datetime("ms"))
)
_LOCK = {"node": pl.Categorical(), "rule": pl.UInt32, "files": pl.Int64, "bytes": pl.Int64}
_IS_OK = pl.col("STATE").eq_missing("O")


def rules(spark: Spark, inputs: Inputs) -> PartitionedFrame:
    """Gathered: id, account, activity, comment, subscription, locked, has_child, created, expires (UTC), ok_locks."""

    def parse_names(chunk: Chunk) -> pl.DataFrame:
        return _read(chunk, ["ID"], ["ID", "NAME"])

    schema = {"ID": pl.Binary, "NAME": pl.String}
    names = _optional(spark, inputs.get("subscriptions"), parse_names, schema).drop_nulls().unique("ID")

    def parse(chunk: Chunk) -> pl.DataFrame:
        required = ["ID", "ACCOUNT", "LOCKED", "CREATED_AT", "EXPIRES_AT"]
        optional = ["ACTIVITY", "COMMENTS", "SUBSCRIPTION_ID", "CHILD_RULE_ID", "LOCKS_OK_CNT"]
        subscription_id = pl.col("SUBSCRIPTION_ID").cast(pl.Binary)
        subscription = subscription_id.replace_strict(*names, default=subscription_id.bin.encode("hex"))
        rows = _read(chunk, ["ID"], required, optional).drop_nulls(["ID", "ACCOUNT"])
        return rows.select(
            id=_rule_id("ID"),
            account="ACCOUNT",
            activity="ACTIVITY",
            comment="COMMENTS",
            subscription=subscription,
            locked=~pl.col("LOCKED").cast(pl.String).is_in(["0", "false"]).fill_null(False),
            has_child=pl.col("CHILD_RULE_ID").is_not_null(),
            ok_locks=_number("LOCKS_OK_CNT"),
            created=_number("CREATED_AT"),
            expires=_number("EXPIRES_AT"),
        )

    return scan(spark, inputs["rules"].files, parse, _RULES).gathered()


def numbered(rules: pl.DataFrame) -> pl.DataFrame:
    """Each rule once, in the order of their ids, with its position as `rule`."""
    order = rules["id"].arg_sort()
    ids = rules["id"].gather(order)
    return rules[order.filter(ids.ne_missing(ids.shift()))].with_row_index("rule")


def usage(spark: Spark, inputs: Inputs, elements: pl.DataFrame) -> pl.DataFrame:
    """node, capacity, used: in bytes, as CMS reckons them. Either can be null."""

    def parse(chunk: Chunk) -> pl.DataFrame:
        rows = _read(chunk, ["RSE_ID"], ["RSE_ID", "SOURCE", "USED"]).join(elements.filter("on_disk"), "RSE_ID")
        return rows.select("node", source="SOURCE", bytes=_number("USED"))

    def stated_by(source: str) -> pl.Expr:
        return pl.col("bytes").filter(pl.col("source") == source).max()

    rows = _optional(spark, inputs.get("rse_usage"), parse, {"node": pl.String, "source": pl.String, "bytes": pl.Int64})
    return rows.group_by("node").agg(capacity=stated_by("static"), used=stated_by("rucio")).sort("node")


def by_dataset(spark: Spark, rows: DistributedFrame) -> PartitionedFrame:
    """For rows that have a `DATASET_KEY`."""
    return rows.by("key", spark.buckets_of_sums)


def block_holdings(spark: Spark, inputs: Inputs, elements: pl.DataFrame, rules: pl.DataFrame) -> PartitionedFrame:
    """From `dataset_locks`, if any. A block that is open, or has not arrived whole, adds no files and no bytes."""
    known = spark.context.broadcast(rules.select("id", "rule"))

    def parse(chunk: Chunk) -> pl.DataFrame:
        rows = _read_locks(chunk, known.value, ["LENGTH"]).with_columns(_node(elements))
        dataset = pl.when(pl.col("SCOPE") == "cms").then(pl.col("NAME").str.splitn("#", 2).struct[0])
        amounts = {"files": pl.when(_IS_OK).then(_number("LENGTH")), "bytes": pl.when(_IS_OK).then(_number("BYTES"))}
        return rows.with_columns(dataset=dataset, block=pl.col("NAME").hash(), **amounts).with_columns(DATASET_KEY)

    def group(locks: pl.DataFrame) -> pl.DataFrame:
        return _add_up(_by_rules(locks, "key", "dataset", "block"), "key", "dataset")

    files = inputs["dataset_locks"].files if "dataset_locks" in inputs else []
    locks = scan(spark, files, parse, {**KEY, "dataset": pl.Categorical(), "block": pl.UInt64, **_LOCK})
    return by_dataset(spark, combine(group, by_dataset(spark, locks)))


def file_holdings(spark: Spark, inputs: Inputs, elements: pl.DataFrame, rules: pl.DataFrame) -> PartitionedFrame:
    """From `locks`, of these rules only. A file that has not arrived adds no files and no bytes."""
    wanted, known = spark.context.broadcast(rules.select("id", "rule")), dbs.catalogue(spark, inputs)
    horizon = known.horizon

    def parse(chunk: Chunk) -> pl.DataFrame:
        rows = _read_locks(chunk, wanted.value).drop_nulls("rule").with_columns(_node(elements))
        name = pl.when(pl.col("SCOPE") == "cms").then("NAME").fill_null("")
        amounts = {"files": _IS_OK, "bytes": pl.when(_IS_OK).then(_number("BYTES"))}
        return with_file_key(rows.with_columns(name, **amounts), "NAME")

    def group(files: pl.DataFrame, locks: pl.DataFrame) -> pl.DataFrame:
        return _add_up(horizon.look_up(_by_rules(locks, "key"), files), "dataset_id")

    def name(holdings: pl.DataFrame, datasets: pl.DataFrame) -> pl.DataFrame:
        named = _add_up(holdings.join(datasets, "dataset_id", "left"), "dataset")
        return named.select(DATASET_KEY, pl.all()).cast({"dataset": pl.Categorical})

    locks = scan(spark, inputs["locks"].files, parse, KEY | _LOCK)
    by_id = combine(group, known.file_ids, locks.like(known.files)).like(known.datasets)
    return by_dataset(spark, combine(name, by_id, known.names))


def _read(chunk: Chunk, ids: Sequence[str], required: Sequence[str], optional: Sequence[str] = ()) -> pl.DataFrame:
    rows = read_avro(chunk, required, optional)
    for name in ids:
        if rows[name].dtype != pl.Binary or (rows[name].bin.size() != 16).any():
            raise DataError(f"{chunk.path} is damaged: its {name} is not an id of 16 bytes")
    return rows


def _read_locks(chunk: Chunk, rules: pl.DataFrame, optional: Sequence[str] = ()) -> pl.DataFrame:
    """Each with its `rule`, or with null. `rules` has `id`, sorted, and `rule`."""
    ids = ["RSE_ID", "RULE_ID"]
    rows = _read(chunk, ids, ["SCOPE", "NAME", "STATE", *ids], ["BYTES", *optional])
    named = rows.select(_rule_id("RULE_ID")).to_series()
    # A join with all rules would hash millions of them for every chunk.
    places = rules["id"].search_sorted(named.drop_nulls().unique()).unique()
    near = rules[places.filter(places < rules.height)]
    return rows.with_columns(rule=named.replace_strict(near["id"], near["rule"], default=None, return_dtype=pl.UInt32))


def _node(elements: pl.DataFrame) -> pl.Expr:
    nodes = elements["node"].cast(pl.Categorical)
    return pl.col("RSE_ID").replace_strict(elements["RSE_ID"], nodes, default=None).alias("node")


def _rule_id(name: str) -> pl.Expr:
    return pl.col(name).bin.reinterpret(dtype=_RULE_ID, endianness="big")


def as_bytes(rule_ids: pl.Series) -> pl.Series:
    """As Rucio has them."""
    halves = rule_ids.to_frame("id").select(high=pl.col("id") // 2**64, low="id")
    digits = halves.select(pl.all().cast(pl.UInt64, wrap_numerical=True)).to_numpy(order="c").astype(">u8")
    found = pa.FixedSizeBinaryArray.from_buffers(pa.binary(16), len(rule_ids), [None, pa.py_buffer(digits)])
    return pl.Series(rule_ids.name, found)


def _optional(
    spark: Spark, dump: Input | None, parse: Callable[[Chunk], pl.DataFrame], schema: Mapping[str, Any]
) -> pl.DataFrame:
    return scan(spark, dump.files, parse, schema).collect() if dump else pl.DataFrame(schema=schema)


def _number(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.Int64, strict=False)


def _by_rules(locks: pl.DataFrame, *locked: str) -> pl.DataFrame:
    """A row for each file or block at a node, with all the rules that lock it."""
    amounts = pl.col("files", "bytes").fill_null(0).min()
    return (
        locks.group_by(*locked, "node")
        .agg(amounts, rules="rule")
        .with_columns(pl.col("rules").list.unique().list.sort())
    )


def _add_up(holdings: pl.DataFrame, *dataset: str) -> pl.DataFrame:
    return holdings.group_by(*dataset, "node", "rules").agg(pl.sum("files", "bytes"))
