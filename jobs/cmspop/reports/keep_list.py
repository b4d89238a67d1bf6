"""The datasets that a plan must leave alone, as people type them. A doubtful line is an error, never passed over."""

import re
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from cmspop.errors import CmspopError
from cmspop.sources.names import plain_dataset

_BULLET = re.compile(r"^\s*[-*\N{BULLET}]\s+(?=[^\s#])")
_COMMENT = re.compile(r"(?:^|(?<=[\s,;\"']))#.*")  # A `#` that follows a name begins a block's id.
_SEPARATORS = re.compile(r"[\s,;\"'`\u2018\u2019\u201c\u201d\u200b\ufeff]+")
_NAME = re.compile(r"(?:/[\w.+-]+){3}", re.ASCII)
_PATTERN = re.compile(r"[/*][\w.+*/-]*", re.ASCII)


def read_keep_list(path: str) -> list[str]:
    try:
        return parse_keep_list(Path(path).read_text("utf-8-sig"), path)
    except UnicodeError:
        raise CmspopError(f"{path} is not UTF-8 text: save it as that") from None


def parse_keep_list(text: str, origin: str) -> list[str]:
    """Names and patterns. Other words on their lines are ignored, so that rows of our CSV files can be pasted in."""
    entries = []
    for number, line in enumerate(text.splitlines(), 1):
        words = list(filter(None, _SEPARATORS.split(_COMMENT.sub("", _BULLET.sub("", line)))))
        if not words or (words[0].lower() in ("dataset", "datasets") and "/" not in line and "*" not in line):
            continue
        names = [_tidy(word) for word in words if word.startswith(("/", "*", "cms:", "dataset="))] or [line.strip()]
        strays = [word for word in words if word.count("/") > 1 or "*" in word]
        for name in [*names, *map(_tidy, strays)]:
            if not _is_valid(name):
                raise CmspopError(
                    f"{origin}, line {number}: {name!r} is neither a dataset, /PRIMARY/PROCESSED/TIER, nor a pattern "
                    "with * that can match one. Put # before a comment"
                )
        entries += names
    return list(dict.fromkeys(entries))


def _tidy(word: str) -> str:
    return plain_dataset(word.removeprefix("dataset=")).rstrip("/.")


def _is_valid(name: str) -> bool:
    if "*" not in name:
        return bool(_NAME.fullmatch(name))
    return bool(_PATTERN.fullmatch(name)) and name.count("/") <= 3 and "//" not in name


def match_keep_list(entries: Sequence[str], datasets: pl.Series) -> tuple[pl.Series, list[str]]:
    """The datasets that are kept, and the entries that match none. Case is ignored, which can only keep more."""
    names = datasets.unique().to_frame("dataset").with_columns(lower=pl.col("dataset").str.to_lowercase())
    found = [names.filter(pl.col("lower").is_in([entry.lower() for entry in entries]))]
    exact = set(found[0]["lower"])
    unmatched = [entry for entry in entries if "*" not in entry and entry.lower() not in exact]
    for pattern in (entry for entry in entries if "*" in entry):
        expression = ".*".join(map(pl.escape_regex, pattern.lower().split("*")))
        found.append(matches := names.filter(pl.col("lower").str.contains(f"^{expression}$")))
        unmatched += [pattern] if matches.is_empty() else []
    return pl.concat(found)["dataset"].unique(), unmatched
