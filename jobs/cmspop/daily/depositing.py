"""Handing a published day to the numbered outputs, where a destination is configured."""

from datetime import date

from cmspop.daily.pipeline import Pipeline
from cmspop.daily.published import PublishedDay
from cmspop.errors import CmspopError, DataError
from cmspop.settings import Settings


def _export_names(pipeline: Pipeline) -> dict[str, str]:
    """Each table's name at the destination."""
    return {table.name: "_".join(filter(None, [pipeline.name, table.name])) for table in pipeline.tables}


def deposit(settings: Settings, pipeline: Pipeline, day: date) -> str | None:
    """Deposit the day that the settings name. Returns why not, if it must not become the official export."""
    from cmspop.outputs.exports import deposit_day  # It needs the extra `outputs`.

    published = PublishedDay.of(settings, pipeline, day)
    if damage := published.damage():
        raise DataError(f"{damage}: run the day again")
    if missing := published.missing_streams(settings):
        return f"it lacks {', '.join(missing)}"
    if (summary := published.summary()) and summary.inst != settings.inst:
        return f"it was made with the DBS instance {summary.inst}"

    names, asked = _export_names(pipeline), settings.outputs.export_tables
    for name in asked:
        if name.startswith(pipeline.name) and name not in names.values():
            choices = ", ".join(names.values())
            raise CmspopError(f"the setting `outputs.export_tables` names {name!r}, which is none of {choices}")
    for table in pipeline.tables:
        if not table.names_users or names[table.name] in asked:
            deposit_day(settings, names[table.name], day, published.folder(table.name), table.has_header)
    return None
