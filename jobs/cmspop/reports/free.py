"""A plan to free space at a site. It proposes, and never changes a rule."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime

import msgspec
import polars as pl

from cmspop.daily.published import published_days
from cmspop.errors import CmspopError, DataError
from cmspop.history.copies import snapshot_day
from cmspop.history.owners import COPY, owners_on, tape_copies_on
from cmspop.history.store import History
from cmspop.phedex.pipeline import PHEDEX
from cmspop.reports.cold import find_site, global_copies
from cmspop.reports.free_files import plan_files
from cmspop.reports.free_layout import LEFT_OUT_CSV, NOTICES, PLAN_CSV, PLAN_JSON, SCRIPT, LeftOut, PlanSummary
from cmspop.reports.free_planner import Plan, make_plan
from cmspop.reports.keep_list import match_keep_list
from cmspop.reports.verdicts import judge_copies
from cmspop.reports.watch import choose_window, watch_over
from cmspop.settings import Settings
from cmspop.storage import Storage, records


def plan_to_free(
    settings: Settings,
    site: str,
    target: int,
    day: date | None = None,
    days: int | None = None,
    keep: Sequence[str] = (),
) -> tuple[PlanSummary, Mapping[str, bytes]]:
    """The summary and the files. Where `cold` refuses there is no file, and `refusal` says why."""
    history, window = History(settings), choose_window(settings, day, days)
    summary = PlanSummary(
        site=site,
        day=window[-1],
        first_day=window[0],
        made=datetime.now(UTC).replace(microsecond=0),
        target_bytes=target,
        notice_days=settings.reports.notice_days,
        contact=settings.reports.contact,
    )
    copies_day = _newest_replica_day(history, summary.day)
    try:
        on_disk, owners = global_copies(history, copies_day), owners_on(history, copies_day)
    except DataError as error:
        return _refuse(summary, [f"{PHEDEX.title}: {error}."])
    summary.site = find_site(on_disk, site, copies_day)[0]
    if (watch := watch_over(history, window)).objections:
        return _refuse(summary, watch.objections)

    summary.copies_day = copies_day
    nodes = (
        on_disk.filter((pl.col("site") == summary.site) | (pl.col("node") == summary.site))["node"].unique().to_list()
    )
    kept, unmatched = match_keep_list(keep, on_disk["dataset"])
    disk = judge_copies(on_disk, watch).select(
        *COPY,
        "bytes",
        "complete",
        "locked_bytes",
        "on_tape",
        on_disk=True,
        cold=pl.col("verdict") == "cold",
        kept=pl.col("dataset").is_in(kept.implode()),
        last_use="last_read",
    )
    copies = pl.concat([disk, tape_copies_on(history, copies_day)], how="diagonal")
    plan = make_plan(copies, owners, nodes, summary.first_day, target)

    _add_totals(summary, plan, disk.filter("cold", pl.col("node").is_in(nodes)))
    summary.rules = plan.released["rule"].n_unique() if owners else None
    summary.notes = [
        *(f"{entry} is on the keep list, but matches no dataset on disk." for entry in unmatched),
        *([] if owners else [_without_rules(settings, copies_day)]),
        f"The plan stands on the replica snapshot of {snapshot_day(history, copies_day) or copies_day}.",
        *watch.notes,
    ]
    files = plan_files(summary, plan, owners.rules if owners else None)
    summary.files = list(files)
    return summary, files


def save_plan(storage: Storage, folder: str, summary: PlanSummary, files: Mapping[str, bytes]) -> None:
    """An earlier plan's files go first, and the script comes last, so that no script lies beside another plan."""
    earlier: list[str] = []
    with suppress(CmspopError):
        earlier = old.files if (old := records.load(storage, f"{folder}/{PLAN_JSON}", PlanSummary)) else []
    notices = [entry for entry in storage.list_folder(f"{folder}/{NOTICES}") if f"{NOTICES}/{entry.name}" in earlier]
    for path in [*(f"{folder}/{name}" for name in (SCRIPT, PLAN_CSV, LEFT_OUT_CSV)), *(each.path for each in notices)]:
        storage.remove(path)
    records.save(storage, f"{folder}/{PLAN_JSON}", summary)
    for name in sorted(files, key=lambda name: name == SCRIPT):
        storage.write_bytes(f"{folder}/{name}", files[name])


def _refuse(summary: PlanSummary, objections: list[str]) -> tuple[PlanSummary, Mapping[str, bytes]]:
    heading = f"There is no plan, since there is no cold list for {summary.first_day} to {summary.day}."
    summary.refusal = "\n".join([heading, *objections])
    return summary, {}


def _newest_replica_day(history: History, day: date) -> date:
    """A plan is carried out on the catalogue as it is now, and the replica days run ahead of the streams."""
    if not history.day(PHEDEX, day).exists:
        return day
    settings = history.settings
    is_rucio = day >= settings.rucio_from
    return next(newer for newer in published_days(settings, PHEDEX) if (newer >= settings.rucio_from) == is_rucio)


def _add_totals(summary: PlanSummary, plan: Plan, cold: pl.DataFrame) -> None:
    summary.cold_bytes = int(cold["bytes"].sum())
    summary.unlocked_bytes = int((cold["bytes"] - cold["locked_bytes"]).sum())
    summary.datasets, summary.planned_bytes = len(plan.going), int(plan.going["bytes"].sum())
    summary.short_bytes = max(0, summary.target_bytes - summary.planned_bytes)
    summary.bytes_elsewhere = plan.bytes_elsewhere
    reasons = plan.left_out.group_by("reason").agg(pl.sum("bytes"), datasets=pl.len())
    summary.left_out = msgspec.convert(
        reasons.sort("bytes", "reason", descending=[True, False]).to_dicts(), list[LeftOut]
    )


def _without_rules(settings: Settings, day: date) -> str:
    if day < settings.rucio_from:
        return "PhEDEx has no rules, so the plan lists copies and has no script."
    return (
        f"The replica day {day} has no rules, so there is no script, and a copy that is known to be locked stays. "
        f"If Rucio's dump has `rules` and `dataset_locks`, run `cmspop phedex --date {day}` again."
    )
