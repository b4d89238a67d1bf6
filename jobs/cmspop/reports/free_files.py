"""A plan as files. Text from Rucio goes only into comments, cells and notices, and always on one line."""

from datetime import datetime, timedelta
from textwrap import fill
from urllib.parse import quote

import polars as pl

from cmspop.reports.free_layout import LEFT_OUT_CSV, NOTICES, PLAN_CSV, SCRIPT, PlanSummary
from cmspop.reports.free_planner import Plan
from cmspop.reports.layout import describe_bytes
from cmspop.reports.saving import as_csv

FRESH_DAYS = 7  # After that, the script no longer knows enough about what has been read.

_SCRIPT_START = """\
#!/bin/sh
# Unlocks {size} at {site}: each rule below ends {notice_days} days after this is run. Made by cmspop on {made}.
# Send the notices in {notices}/ when you run it.
# It needs Rucio's client, the right to update these rules, and GNU date.
set -u

if [ "$(date +%s)" -gt {stale_at} ]; then
    echo "This plan is over {fresh_days} days old, and its data may have been read since: make a new one." >&2
    exit 1
fi
notice_ends=$(date -u -d '+{notice_days} days' +%Y%m%d%H%M%S) || exit 1
failures=0

failed() {{
    echo "The rule $1 was not changed." >&2
    failures=$((failures + 1))
}}

# Rucio counts a lifetime from now, so a rule that is due to end sooner must be left as it is.
outlives_notice() {{
    rule=$(rucio rule show "$1") || {{ failed "$1"; return 1; }}
    ends=$(printf '%s\\n' "$rule" | grep -iE '^[^a-z]*expires.at' | tr -cd 0-9 | cut -c 1-14)
    [ -z "$ends" ] || [ "$ends" -gt "$notice_ends" ]
}}
"""
_SCRIPT_END = """
[ "$failures" -eq 0 ] || {{ echo "$failures of {count} rules could not be changed." >&2; exit 1; }}
"""


def plan_files(summary: PlanSummary, plan: Plan, rules: pl.DataFrame | None) -> dict[str, bytes]:
    """With no rules there is no script, and nobody to tell."""
    files = {
        PLAN_CSV: as_csv(_plan_table(plan, rules)),
        LEFT_OUT_CSV: as_csv(plan.left_out.cast({"reason": pl.String})),
    }
    if rules is not None:
        ending = _ending_rules(plan, rules)
        for (account,), own in ending.partition_by("account", as_dict=True).items():
            files[notice_name(str(account))] = _notice(summary, str(account), own).encode()
        files[SCRIPT] = _script(summary, ending).encode()
    return files


def notice_name(account: str) -> str:
    """Each account has a name of its own, which is neither a path nor hidden."""
    return f"{NOTICES}/{quote(account, safe='').replace('.', '%2E', account.startswith('.'))}.txt"


def _plan_table(plan: Plan, rules: pl.DataFrame | None) -> pl.DataFrame:
    def listed(values: pl.Series) -> pl.Expr:
        each = pl.col("rules").list.eval(pl.element().map_batches(values.gather, pl.String, is_elementwise=True))
        return each.list.unique().list.sort().list.join(" ").replace("", None)

    ids = accounts = pl.lit(None, pl.String)
    if rules is not None:
        ids, accounts = listed(rules["id"].bin.encode("hex")), listed(rules["account"].cast(pl.String))
    return plan.going.select("dataset", "bytes", "cumulative_bytes", "last_use", rule_ids=ids, accounts=accounts)


def _ending_rules(plan: Plan, rules: pl.DataFrame) -> pl.DataFrame:
    """id, account, comment, expires, copies: in the order of the plan."""
    order = plan.going.select(rule=pl.col("rules").explode()).drop_nulls().unique(maintain_order=True)
    copies = plan.released.group_by("rule").agg(copies=pl.struct("dataset", "node", "bytes"))
    ending = order.join(rules, "rule", maintain_order="left").join(copies, "rule", maintain_order="left")
    return ending.select(pl.col("id").bin.encode("hex"), "account", "comment", "expires", "copies")


def _one_line(text: str) -> str:
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text) if not text.isprintable() else text


def _notice_end(summary: PlanSummary) -> datetime:
    """The earliest, since the period begins when the script is run. In UTC, as Rucio's times are."""
    return summary.made.replace(tzinfo=None) + timedelta(days=summary.notice_days)


def _script(summary: PlanSummary, ending: pl.DataFrame) -> str:
    start = _SCRIPT_START.format(
        size=describe_bytes(summary.planned_bytes),
        site=_one_line(summary.site),
        notice_days=summary.notice_days,
        made=summary.made.date(),
        notices=NOTICES,
        stale_at=int((summary.made + timedelta(days=FRESH_DAYS)).timestamp()),
        fresh_days=FRESH_DAYS,
    )
    lines, lifetime, notice_end = [start], summary.notice_days * 86400, _notice_end(summary)
    for rule_id, account, _, expires, copies in ending.iter_rows():
        datasets = list(dict.fromkeys(copy["dataset"] for copy in copies))
        more = f" and {len(datasets) - 1:,} more" if len(datasets) > 1 else ""
        lines.append(f"# {_one_line(datasets[0])}{more}, held by {_one_line(account)}.")
        if expires and expires <= notice_end:
            lines.append(f"# The rule {rule_id} ends by itself on {expires:%Y-%m-%d}.")
        else:
            update = f"rucio rule update {rule_id} --lifetime {lifetime}"
            lines += [f"outlives_notice {rule_id} && {{", f"{update} || failed {rule_id}", "}"]
    return "\n".join([*lines, _SCRIPT_END.format(count=len(ending))])


def _notice(summary: PlanSummary, account: str, rules: pl.DataFrame) -> str:
    site, notice_end = _one_line(summary.site), _notice_end(summary)
    contact = _one_line(summary.contact) if summary.contact else "whoever sent you this"
    paragraphs = [
        f"To free disk space at {site}, the rules below are set to end on {notice_end:%Y-%m-%d} or within "
        f"{FRESH_DAYS} days after it. Rucio may then delete the copies on disk that they hold.",
        f"No use of these datasets was seen from {summary.first_day} to {summary.day}. Each is complete on tape, "
        "where it stays, and a new rule brings it back to disk.",
        f"To object, write to {contact} before that day, and name the rule or the dataset. An operator keeps a rule "
        "with: rucio rule update ID --lifetime None",
    ]
    lines = [f"To: the Rucio account {_one_line(account)}", f"Subject: Rules of yours at {site} are about to end", ""]
    lines += [f"{fill(paragraph, 100, break_on_hyphens=False, break_long_words=False)}\n" for paragraph in paragraphs]
    for rule_id, _, comment, expires, copies in rules.iter_rows():
        sooner = f", which ends by itself on {expires:%Y-%m-%d}" if expires and expires <= notice_end else ""
        lines.append(f"Rule {rule_id}{sooner}")
        lines += [f"  Its comment: {_one_line(comment)}"] if comment else []
        lines += [
            f"  {_one_line(copy['dataset'])} at {_one_line(copy['node'])}: {describe_bytes(copy['bytes'])}"
            for copy in copies
        ]
    return "\n".join([*lines, ""])
