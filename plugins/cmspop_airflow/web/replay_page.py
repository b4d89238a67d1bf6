"""A replay of policies for removing idle data, by the function behind `cmspop simulate`."""

from datetime import date
from typing import Annotated

import msgspec
from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response

from cmspop.days import parse_days
from cmspop.reports.layout import USUAL_WINDOWS
from cmspop.reports.simulate import simulate, simulation_table, suggest_replay
from cmspop.reports.simulate_layout import MOST_WINDOWS, SIMULATION_PNG, Outcome, SimulationSummary, parse_windows
from cmspop_airflow.web.downloads import file_download
from cmspop_airflow.web.parameters import CurrentSettings, Words, typed
from cmspop_airflow.web.rendering import render

_USUAL_WINDOWS = ",".join(map(str, USUAL_WINDOWS))
_Figure = Annotated[int, msgspec.Meta(ge=0, le=2**62)]
_Figures = Annotated[
    list[tuple[_Figure, _Figure, _Figure, _Figure, _Figure]], msgspec.Meta(min_length=1, max_length=MOST_WINDOWS)
]

router = APIRouter()


def _replay(
    settings: CurrentSettings, first: Words = "", last: Words = "", days: Words = _USUAL_WINDOWS
) -> SimulationSummary | None:
    """It takes many seconds, so it is made only when days are chosen."""
    if not (first or last):
        return None
    return simulate(settings, typed(parse_days, f"{first}-{last}"), typed(parse_windows, days))


_Replay = Annotated[SimulationSummary | None, Depends(_replay)]


@router.get("/replay")
def replay_page(request: Request, settings: CurrentSettings, replay: _Replay) -> Response:
    if replay:
        first, last, usual = replay.first_day, replay.day, _USUAL_WINDOWS
    else:
        period, windows = suggest_replay(settings)
        first, last, usual = period[0], period[-1], ",".join(map(str, windows))
    figures = msgspec.json.encode([msgspec.structs.astuple(each) for each in replay.outcomes] if replay else [])
    return render(request, "replay.html", replay=replay, first=first, last=last, usual=usual, figures=figures.decode())


@router.get("/replay.csv")
def replay_csv(replay: _Replay) -> Response:
    if not replay or replay.refusal:
        raise HTTPException(409, replay.refusal if replay else "Choose the days to replay first")
    return file_download(simulation_table(replay), f"simulation-{replay.first_day}-to-{replay.day}.csv")


@router.get("/replay.png")
def replay_plot(first: date, last: date, figures: Annotated[str, Query(max_length=1000)]) -> Response:
    """The page passes its figures on, so that its plot does not cost a second replay."""
    from cmspop.reports.simulate_plot import draw_trade

    try:
        outcomes = [Outcome(*row) for row in msgspec.json.decode(figures, type=_Figures)]
    except msgspec.DecodeError as error:
        raise HTTPException(400, f"figures: {error}") from None
    plot = draw_trade(SimulationSummary(first_day=first, day=last, outcomes=outcomes), SIMULATION_PNG)
    return file_download(plot, f"simulation-{first}-to-{last}.png")
