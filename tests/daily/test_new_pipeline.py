"""The example of docs/architecture.md is a whole pipeline."""

import re
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from cmspop.daily.running import run_or_raise
from cmspop.daily.status import day_statuses
from cmspop.demo.archive_writer import ArchiveWriter
from cmspop.demo.part_files import write_monit
from cmspop.history.store import History
from cmspop.reports.coverage import measure_coverage
from cmspop.settings import Settings
from tests.support.archives import DAY, FILE, read_csv


def test_the_example_is_done_once_it_has_run_and_idles_once_its_stream_is_retired(spark, tmp_path):
    page, example = Path(__file__).parents[2] / "docs/architecture.md", {"__name__": "example"}
    exec(re.search(r"```python\n(.*?)```", page.read_text(), re.DOTALL)[1], example)
    pipeline, settings = example["TRACE_SITES"], Settings(root=str(tmp_path), retired={"traces": DAY})
    traces = [{"filename": FILE, "remoteSite": "T2_US"}] * 3
    write_monit(ArchiveWriter(tmp_path).monit_folder("cms_rucio/raw/tracer", DAY), traces)
    run_or_raise(settings, pipeline, [DAY])
    assert read_csv(pipeline.folder(settings, DAY)) == [{"sites": "T2_US", "traces": "3"}]
    assert [source.gaps for source in measure_coverage(History(settings), pipeline, [DAY])] == [{}]

    without_counts = replace(pipeline, job=lambda draft: replace(pipeline.job(draft), streams={}))
    run_or_raise(settings, without_counts, [DAY])
    assert [day.state for day in day_statuses(settings, pipeline, [DAY, DAY + timedelta(1)])] == ["done"]
