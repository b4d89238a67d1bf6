"""The rules that make one thing of the many spellings of a file, site, user or amount."""

import polars as pl

from cmspop.sources.names import DECORATION

UNKNOWN = "UNKNOWN"
NODE_ENDING = "_(?:MSS|Buffer|Export|Disk|Tape)"
# Only these are ever named, because the next part of a path may be a person's login.
AREAS = (
    "backfill",
    "cmst3",
    "data",
    "express",
    "generator",
    "group",
    "hidata",
    "himc",
    "lhe",
    "logs",
    "mc",
    "relval",
    "results",
    "t0streamer",
    "temp",
    "test",
    "unified",
    "unmerged",
    "user",
)
_LARGEST_AMOUNT = 1e9


def text(value: pl.Expr) -> pl.Expr:
    """Without the space around it; null if nothing is left."""
    return value.str.strip_chars().replace("", None)


def label(value: pl.Expr) -> pl.Expr:
    """Text that is written to an output, where it must stay on one line."""
    return text(value.str.replace_all(r"[\x00-\x1f\x7f]", " "))


def catalogue_name(path: pl.Expr) -> pl.Expr:
    """The logical file name in a path, URL or test alias. A name outside `/store/` stays unmatched."""
    tidy = path.str.replace(r"(?s)\?.*", "").str.replace_all("//+", "/")
    name = tidy.str.replace(r"/store/test/xrootd/[^/]+/store/", "/store/").str.replace(r"^.*?/store/", "/store/")
    # A site's mount point may hold `/store/` too. But under these areas, a second `/store/` is somebody's own copy.
    is_copy = name.str.contains(r"^/store/(?:backfill|group|temp|test|unmerged|user)/")
    return pl.when(is_copy).then(name).otherwise(name.str.replace(r"^/store/(?:.*/)?store/", "/store/"))


def dataset(name: pl.Expr) -> pl.Expr:
    return text(label(name).str.replace_all(DECORATION, ""))


def area(name: pl.Expr) -> pl.Expr:
    """The position in `AREAS`, or null."""
    found = name.str.head(24).str.splitn("/", 4)
    known = found.struct[2].cast(pl.Enum(AREAS), strict=False).to_physical().cast(pl.Int8)
    return pl.when(name.str.starts_with("/store/")).then(known)


def site(reported: pl.Expr) -> pl.Expr:
    return label(reported).str.replace(r"(?i)^unknown$", UNKNOWN).fill_null(UNKNOWN)


def site_of_node(node: pl.Expr) -> pl.Expr:
    return site(node.str.replace(f"{NODE_ENDING}$", ""))


def person(identity: pl.Expr) -> pl.Expr:
    """A DN without its proxy parts, or an account or id as it is. Null for nobody."""
    name = identity.str.strip_chars().str.replace(r"(?:/CN=(?:[0-9]+|proxy|limited proxy))+$", "")
    return text(name.str.replace(r"(?i)^(?:unknown|not reported)$", ""))


def number(value: pl.Expr) -> pl.Expr:
    return value.str.strip_chars().cast(pl.Float64, strict=False).fill_nan(None)


def whole_number_text(value: pl.Expr) -> pl.Expr:
    """An id or code, the same whether it was sent as `7`, `7.0` or `"7"`."""
    return label(value).str.replace(r"^(-?[0-9]+)\.0*$", "$1")


def millionths(value: pl.Expr) -> pl.Expr:
    """An amount of time or events as a whole number, so that the order of adding cannot change a digit of a sum.

    Null where it is absent, negative or beyond anything a job can reach.
    """
    amount = number(value)
    return (pl.when(amount.is_between(0, _LARGEST_AMOUNT)).then(amount) * 1e6).round().cast(pl.Int64)


def outcome(unreadable: pl.Expr, not_a_read: pl.Expr) -> list[pl.Expr]:
    """The columns `outcome` and `note`, from the reasons why a record is one or the other. Null for the rest."""
    first = pl.when(unreadable.is_not_null()).then(pl.lit("unreadable"))
    kind = first.when(not_a_read.is_not_null()).then(pl.lit("not_a_read"))
    return [kind.alias("outcome"), pl.coalesce(unreadable, not_a_read).alias("note")]


def millionths_as_text(amount: pl.Expr) -> pl.Expr:
    fraction = (amount % 1_000_000).cast(pl.String).str.zfill(6).str.strip_chars_end("0")
    return pl.format("{}.{}", amount // 1_000_000, fraction).str.strip_suffix(".")
