"""The cold list and one dataset's explanation, as text for a terminal."""

from collections.abc import Sequence

import click
import polars as pl

from cmspop.commands.common import print_table
from cmspop.reports.cold import LARGEST, ColdList
from cmspop.reports.cold_totals import TITLES
from cmspop.reports.explain import Explanation, Reads
from cmspop.reports.layout import COLD, TAPE_WORDS, Coverage, describe_bytes, describe_snapshot
from cmspop.reports.watch import describe_gaps, describe_share

_FEW = 10
_LISTS = {"cold": "cold", "recent": "recent arrivals", "unwatched": "unwatched"}
_VERDICTS = {"cold": "cold", "read": "in use", "recent": "recent arrival", "unwatched": "unwatched"}
_EXTENTS = {True: "whole copy", False: "fragment", None: "not known"}


def print_cold(found: ColdList, breakdown: pl.DataFrame, groupings: Sequence[str], folder: str | None) -> None:
    summary, is_on_tape = found.summary, pl.col("on_tape").fill_null(False)
    _print_list("Cold, and complete on tape", found.cold.filter(is_on_tape), LARGEST)
    _print_list("Cold, but NOT known to be complete on tape", found.cold.filter(~is_on_tape), LARGEST)
    _print_list("Recent arrivals, which are not called cold", found.recent, _FEW)
    _print_list("Unwatched, and so not called cold", found.unwatched, _FEW)

    if len(summary.by_site) > 1:
        rows = (
            (
                each.site,
                each.disk_bytes,
                each.cold.bytes_on_tape,
                each.cold.bytes_not_on_tape,
                each.recent.bytes,
                each.unwatched.bytes,
            )
            for each in summary.by_site
        )
        header = ["site", "on disk", "cold, on tape", "cold, not on tape", "recent arrivals", "unwatched"]
        print_table(header, ([site, *map(describe_bytes, sizes)] for site, *sizes in rows))
        click.echo()

    _print_breakdown(breakdown, groupings)
    chosen = (f" at {summary.site}" if summary.site else "") + (f" in {', '.join(summary.tiers)}" * bool(summary.tiers))
    size, span = describe_bytes(summary.disk_bytes), f"{summary.first_day} to {summary.reads_until}"
    click.echo(f"Of the {size} on disk{chosen}, with no sign of use from {span}:\n")
    totals = []
    for verdict, each in summary.totals.items():
        sizes = (each.bytes, each.bytes_on_tape, each.bytes_not_on_tape, each.fragment_bytes)
        totals.append([_LISTS[verdict], each.datasets, *map(describe_bytes, sizes)])
    print_table(["", "datasets", "size", "complete on tape", "not on tape", "in fragments"], totals)
    click.echo()
    _print_coverage(summary.coverage, [describe_snapshot(summary.snapshot_day), *summary.notes])
    if folder:
        click.echo(f"\nThe whole lists are in {folder}: {', '.join(COLD.files)}")


def _print_breakdown(totals: pl.DataFrame, groupings: Sequence[str]) -> None:
    amounts = {"bytes": "cold", "locked_bytes": "locked", "unlocked_bytes": "unlocked"}
    amounts |= {"never_expiring_bytes": "never expiring", "bytes_on_tape": "complete on tape"}
    known = {name: title for name, title in amounts.items() if totals[name].count()}
    for by in groupings:
        if len(rows := totals.filter(pl.col("by") == by).select("name", "datasets", *known)):
            cells = (
                [name, count, *(None if size is None else describe_bytes(size) for size in sizes)]
                for name, count, *sizes in rows.head(_FEW).rows()
            )
            print_table([TITLES[by].lower(), "datasets", *known.values()], cells)
            click.echo(f"and {len(rows) - _FEW:,} more; --fout has all\n" if len(rows) > _FEW else "")


def _print_list(title: str, rows: pl.DataFrame, most: int) -> None:
    if rows.is_empty():
        return
    click.echo(
        f"{title}:\n" if len(rows) <= most else f"{title}. The largest {most} of {len(rows):,}; --fout has all:\n"
    )
    why = ["reason"] if rows["reason"].count() else []
    cells = (
        [
            row["dataset"],
            describe_bytes(row["bytes"]),
            row["last_read"] or "none known",
            TAPE_WORDS[row["on_tape"]],
            " ".join(row["sites"]) or None,
            f"{' '.join(row['fragments'])} ({describe_bytes(row['fragment_bytes'])})" if row["fragments"] else None,
            *(row[name] for name in why),
        ]
        for row in rows.head(most).to_dicts()
    )
    print_table(["dataset", "size", "last read", "on tape", "sites", "fragments", *why], cells)
    click.echo()


def print_explanation(found: Explanation) -> None:
    click.echo(f"{found.reason}\n")
    print_table(
        ["source", "last read", "records from", "until"],
        ([each.title, each.last_read or "none known", each.records_from, each.records_until] for each in found.reads),
    )
    if months := sorted({month for reads in found.reads for month in reads.by_month}):
        click.echo("\nMonths with a read. One read can show in several columns, so they do not add up.\n")
        print_table(
            ["month", *(f"{reads.title} ({reads.unit})" for reads in found.reads)],
            ([month, *(_in_month(reads, month) for reads in found.reads)] for month in months),
        )
    if found.copies:
        click.echo(f"\nOn disk on {found.day}. Complete copy on tape: {TAPE_WORDS[found.on_tape]}.\n")
        rows = (
            [
                each.site,
                describe_bytes(each.bytes),
                _EXTENTS[each.complete],
                each.since,
                each.newest,
                _VERDICTS[each.verdict],
            ]
            for each in found.copies
        )
        print_table(["site", "size", "extent", "since", "last added to", "verdict"], rows)
    click.echo(f"\nCoverage from {found.first_day} to {found.day}.\n")
    _print_coverage(found.coverage, [describe_snapshot(found.snapshot_day), *found.notes])


def _in_month(reads: Reads, month: str) -> int | str:
    was_watched = any(f"{day:%Y-%m}" == month for day in reads.recorded_days)
    return reads.by_month.get(month, 0 if was_watched else "not watched")


def _print_coverage(coverage: list[Coverage], notes: list[str]) -> None:
    rows = (
        [each.title, describe_share(each), each.records_from, each.records_until, describe_gaps(each.gaps) or None]
        for each in coverage
    )
    print_table(["source", "watched", "records from", "until", "gaps"], rows)
    click.echo("\n".join(["", *notes]))
