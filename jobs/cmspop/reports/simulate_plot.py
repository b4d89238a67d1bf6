"""Drawing a replay: the disk that each policy saves, against what it must bring back from tape."""

import io
import textwrap
from itertools import cycle

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from cmspop.reports.plot import COLOURS, GREY, STYLE
from cmspop.reports.simulate_layout import SimulationSummary

_NOTE_COLUMNS = 125


def draw_trade(summary: SimulationSummary, name: str) -> bytes:
    """In the format that the file's name ends in."""
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        _make_figure(summary).savefig(content := io.BytesIO(), format=name.rpartition(".")[2], dpi=150)
    return content.getvalue()


def _make_figure(summary: SimulationSummary) -> Figure:
    figure = Figure(figsize=(9, 5.8), layout="constrained")
    axes = figure.subplots()
    recalled = [outcome.bytes_recalled for outcome in summary.outcomes]
    saved = [outcome.mean_bytes_saved for outcome in summary.outcomes]
    axes.plot(recalled, saved, color=GREY, linewidth=1, linestyle=":", zorder=1)
    # A legend, and not labels at the points, which can lie on top of one another.
    for outcome, colour, marker in zip(summary.outcomes, cycle(COLOURS), "osD^vP<X", strict=False):
        label = f"{outcome.days} days: {outcome.removals:,} removed, {outcome.recalls:,} recalled"
        axes.scatter(
            outcome.bytes_recalled,
            outcome.mean_bytes_saved,
            110,
            colour,
            marker=marker,
            label=label,
            clip_on=False,
            zorder=3,
        )
    axes.set_xlim(0, 1.1 * max(*recalled, 10))
    axes.set_ylim(0, 1.1 * max(*saved, 10))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(EngFormatter("B"))
    axes.set_xlabel("Recalled from tape over the whole period (less is better)")
    axes.set_ylabel("Disk saved, daily mean (more is better)")
    axes.set_title(f"Removing idle datasets, replayed from {summary.first_day} to {summary.day}", loc="left")
    axes.grid(color="#e4e4e4")
    axes.set_axisbelow(True)
    axes.legend(title="Removed when idle for", alignment="left", fontsize=11)
    if notes := [line for note in summary.notes for line in textwrap.wrap(note, _NOTE_COLUMNS)]:
        figure.supxlabel("\n".join(notes), x=0.01, ha="left", fontsize=9, color=GREY, parse_math=False)
    return figure
