"""Drawing the scrutiny plot, with all that a reviewer must know to trust it."""

import io
import textwrap
from collections.abc import Callable
from datetime import date

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cmspop.days import describe_days
from cmspop.reports import layout
from cmspop.reports.layout import BINS, GROUPS, ScrutinySummary, Window, describe_binary_bytes

COLOURS = ("#5790fc", "#f89c20", "#e42536", "#964a8b", "#9c9ca1", "#7a21dd")  # CMS's, safe for the colour-blind.
GREY = "#444444"
STYLE = {"font.size": 12, "pdf.fonttype": 42, "axes.spines.top": False, "axes.spines.right": False}
_POWERS = "⁰¹²³⁴⁵"
_NOTE_COLUMNS = 160
_LISTED_RUNS = 6


def write_notes(summary: ScrutinySummary) -> list[str]:
    windows, longest = summary.windows, summary.windows[-1]

    def each(value: Callable[[Window], object]) -> str:
        return ", ".join(f"{value(window)} ({_span(window)})" for window in windows)

    def days_note(what: str, days: Callable[[Window], list[date]], effect: str) -> list[str]:
        counts = each(lambda window: f"{len(days(window))} of {window.days}")
        return [f"{what}: {counts}; {effect}. Dates: {_listed(days(longest))}."] if days(longest) else []

    missing = [
        *days_note(
            f"Days with no {'rules' if summary.owner else 'replica summary'}",
            lambda w: w.missing_replica_days,
            "means are over the other days",
        ),
        *days_note(
            "Days whose replica summary is under a quarter of its neighbours', or not of DBS global",
            lambda w: w.doubtful_replica_days,
            "they are left out of the means",
        ),
        *days_note("Days with no job records", lambda w: w.missing_job_days, "their reads are not counted"),
    ]
    notes = [
        *filter(None, [summary.warning]),
        *(missing or ["No day is missing."]),
        *days_note("Days with doubtful job records", lambda w: w.doubtful_job_days, "reads may be undercounted"),
    ]
    if longest.cmsspark_replica_days or longest.cmsspark_job_days:
        counts = each(lambda window: f"{window.cmsspark_replica_days} / {window.cmsspark_job_days}")
        notes.append(f"Days written by CMSSpark, of replicas / of jobs: {counts}.")
    if any(window.pileup_bytes for window in windows):
        sizes = each(lambda window: describe_binary_bytes(window.pileup_bytes))
        notes.append(f"In the zero bins, but read as pile-up: {sizes}.")
    if any(window.unmeasured_bytes for window in windows):
        sizes = each(lambda window: describe_binary_bytes(window.unmeasured_bytes))
        notes.append(f"With no events in DBS, and so in bin 1 if read at all: {sizes}.")
    return notes


def draw(summary: ScrutinySummary) -> dict[str, bytes]:
    files = {}
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        for scale, names in (
            ("linear", (layout.PLOT_PNG, layout.PLOT_PDF)),
            ("log", (layout.LOG_PLOT_PNG, layout.LOG_PLOT_PDF)),
        ):
            figure = make_figure(summary, scale)
            for name in names:
                figure.savefig(content := io.BytesIO(), format=name.rpartition(".")[2], dpi=150)
                files[name] = content.getvalue()
    return files


def make_figure(summary: ScrutinySummary, scale: str) -> Figure:
    tallest = max(size for window in summary.windows for size in window.bars.values())
    unit = describe_binary_bytes(tallest).split()[1]
    power = layout.BYTE_UNITS.index(unit)
    definition = (
        "One access is one pass of HTCondor jobs over all of a dataset's events. "
        f"0-old: unread, and created before the window. 0: unread, and newer. 1 {unit} = 1024{_POWERS[power]} bytes."
    )
    notes = [line for note in (definition, *summary.notes) for line in textwrap.wrap(note, _NOTE_COLUMNS)]
    heading = textwrap.wrap(_population(summary), 125)

    # In inches, so that the figure grows with its text and the axes keep their size.
    below, above = 0.95 + 0.185 * len(notes), 0.7 + 0.22 * len(heading)
    height = below + 5 + above
    figure = Figure(figsize=(12, height))
    axes = figure.add_axes((0.075, below / height, 0.905, 5 / height))
    _draw_bars(axes, summary, 1024**power, scale)
    axes.set_ylabel(f"Mean volume on disk ({unit})")
    title = f"CMS disk usage by number of accesses, to {summary.day.day} {summary.day:%B %Y}"
    figure.text(0.075, 1 - 0.2 / height, title, size=17, weight="bold", va="top")
    figure.text(0.075, 1 - 0.56 / height, "\n".join(heading), color=GREY, va="top", parse_math=False)
    figure.text(0.075, 0.15 / height, "\n".join(notes), color=GREY, size=9, linespacing=1.45)
    if summary.warning:
        mark = "\n".join(["INCOMPLETE", *textwrap.wrap(summary.warning.removeprefix("INCOMPLETE. "), 60)])
        style = {"size": 22, "weight": "bold", "color": COLOURS[2], "alpha": 0.55, "rotation": 12}
        axes.text(0.5, 0.45, mark, style, transform=axes.transAxes, ha="center", va="center")
    return figure


def _draw_bars(axes: Axes, summary: ScrutinySummary, unit_bytes: int, scale: str) -> None:
    places, width = range(len(BINS)), 0.82 / len(summary.windows)
    for number, window in enumerate(summary.windows):
        axes.bar(
            [place - 0.41 + (number + 0.5) * width for place in places],
            [window.bars[name] / unit_bytes for name in BINS],
            width,
            color=COLOURS[number],
            label=f"{_span(window)}, from {window.first_day}: {describe_binary_bytes(window.total_bytes)} in all",
            log=scale == "log",
        )
    axes.set_xticks(places, BINS)
    axes.set(xlabel="Number of accesses in the window", xlim=(-0.7, len(BINS) - 0.3), axisbelow=True)
    axes.yaxis.set_major_formatter("{x:g}")
    axes.grid(axis="y", color="#e3e3e3")
    axes.margins(y=0.05 + 0.08 * len(summary.windows))  # Room for the legend above the tallest bar.
    axes.legend(loc="upper right", frameon=True, edgecolor="none", framealpha=1)


def _population(summary: ScrutinySummary) -> str:
    names = {number: name for name, number in GROUPS.items()}
    groups = [names.get(group, str(group)) for group in summary.groups]
    tiers = f"Data tiers: {', '.join(summary.tiers) or 'all'}"
    holders = f"Locked by: {summary.owner}" if summary.owner else f"Groups: {', '.join(groups) or 'all'}"
    return f"{summary.site or 'Tier-1 and Tier-2'} disk, without RelVal. {tiers}. {holders}."


def _span(window: Window) -> str:
    return f"{window.months} month{'s' * (window.months > 1)}"


def _listed(days: list[date]) -> str:
    runs = describe_days(days).split(", ")
    rest = f" and others, listed in {layout.SCRUTINY.summary_file}" if len(runs) > _LISTED_RUNS else ""
    return ", ".join(runs[:_LISTED_RUNS]) + rest
