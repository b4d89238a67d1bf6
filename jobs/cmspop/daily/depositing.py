"""Handing a published day to the numbered outputs, where a destination is configured."""

from datetime import date

from cmspop.daily.pipeline import Pipeline
from cmspop.settings import Settings


def deposit(settings: Settings, pipeline: Pipeline, day: date) -> None:
    if settings.outputs.export_destination is None:
        return
    from cmspop.outputs.exports import deposit_day  # It needs the extra `outputs`.

    for table in pipeline.tables:
        name = f"{pipeline.name}_{table}" if table else pipeline.name
        deposit_day(settings, name, day, pipeline.folder(settings, day, table))
