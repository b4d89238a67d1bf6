from datetime import date
from pathlib import Path

import pytest

from cmspop.days import ONE_DAY, days_ending
from cmspop.phedex.pipeline import PHEDEX
from cmspop.popularity.pipeline import POPULARITY
from cmspop.reports.explain import Explanation, Reads
from cmspop.reports.layout import Coverage
from cmspop.settings import override
from cmspop_airflow.web.calendar import newest_output, stream_rows, survey
from cmspop_airflow.web.charts import Chart, reads_chart
from tests.web.outputs import DATASET_READS, DAY, MUONS, stream_input, write_cmsspark_day, write_csv, write_day


def column(settings, day=DAY):
    return {stream: cell for stream, [cell] in stream_rows(settings, survey(settings, [day])).items()}


def causes(cells, state):
    return [stream for stream, cell in cells.items() if cell.status.state == state and not cell.is_bystander]


def test_a_waiting_day_shows_which_stream_is_late(settings):
    for stream in ("aaa", "cmssw", "crab"):
        stream_input(settings, stream, DAY)
    cells = column(settings)
    assert cells["aaa"].status.state == "waiting"
    assert causes(cells, "waiting") == ["eos", "replicas", "condor"]


def test_a_stale_day_shows_which_stream_grew(settings):
    write_day(settings, DAY)
    stream_input(settings, "cmssw", DAY, files=2)
    assert causes(column(settings), "stale") == ["cmssw"]


def test_only_the_thin_stream_is_flagged(settings):
    for day in days_ending(DAY - ONE_DAY, 3):
        write_day(settings, day)
    write_day(settings, DAY, reads=[("aaa", MUONS, 1), *DATASET_READS[2:]])
    assert [stream for stream, cell in column(settings).items() if cell.flags] == ["aaa"]


def test_a_retired_stream_is_not_waited_for(settings):
    settings = override(settings, retired={"crab": DAY - ONE_DAY})
    last, after = stream_rows(settings, survey(settings, [DAY - ONE_DAY, DAY]))["crab"]
    assert (last.status.state, after) == ("waiting", None)
    assert "crab" not in column(settings)


def test_traces_have_a_row_only_from_their_first_day(settings):
    days = days_ending(DAY, 3)
    assert "traces" not in stream_rows(settings, survey(settings, days))
    stream_input(settings, "traces", days[1])
    before, *due = stream_rows(settings, survey(settings, days))["traces"]
    assert (before, [cell.status.day for cell in due]) == (None, days[1:])


def test_a_partial_day_shows_which_stream_it_lacks(settings):
    write_day(settings, DAY, reads=[read for read in DATASET_READS if read[0] != "crab"])
    assert causes(column(settings), "partial") == ["crab"]


def test_a_damaged_summary_is_named_and_hides_no_other_pipeline(settings):
    write_day(settings, DAY)
    (path := Path(POPULARITY.folder(settings, DAY), "_summary.json")).write_text("{")
    found = survey(settings, [DAY])
    assert list(found.statuses) == ["popularity", "phedex", "dbs_condor", "traces"]
    [damaged] = found.statuses["popularity"]
    assert damaged.state == "failed"
    assert f"{path} is damaged" in damaged.reason


def test_unreadable_credentials_give_a_warning_and_a_calendar(settings):
    write_day(settings, DAY)
    found = survey(override(settings, credentials=f"{settings.root}/absent.json"), [DAY])
    assert found.statuses["popularity"][0].state == "done"
    assert "may not have reached MONIT" in found.problems[0]


def test_the_newest_output_is_of_any_pipeline_and_not_an_empty_folder(settings):
    assert newest_output(settings) is None
    write_cmsspark_day(settings, date(2016, 12, 31))
    write_csv(PHEDEX.folder(settings, DAY), [["row"]])
    Path(POPULARITY.folder(settings, date(2018, 1, 1))).mkdir(parents=True)
    write_csv(POPULARITY.folder(settings, date(2018, 1, 2)) + ".tmp", [["row"]])
    assert newest_output(settings) == DAY


@pytest.mark.parametrize(("highest", "top"), [(0, 2), (1, 2), (5, 6), (10, 10), (11, 20), (8_000_001, 9_000_000)])
def test_a_chart_ends_at_a_round_number(highest, top):
    assert Chart([DAY], {DAY: highest}).top == top


def test_an_unwatched_day_is_not_drawn_as_a_day_without_reads():
    read, quiet, missing, thin, retired = days = days_ending(DAY, 5)
    reads = Reads(
        source="pileup",
        unit="jobs",
        last_read=thin,
        by_day={read: 4, thin: 1},
        by_month={},
        recorded_days=[read, quiet, thin],
    )
    coverage = Coverage(source="condor", days=4, watched=2, gaps={"missing": [missing], "thin": [thin]})
    explanation = Explanation(
        **dict.fromkeys(Explanation.__struct_fields__) | {"first_day": read, "day": retired, "coverage": [coverage]}
    )
    assert reads_chart(explanation, reads) == Chart(days, {read: 4, quiet: 0, thin: 1})
