"""Handing a published day to the numbered outputs, where a destination is configured."""

from datetime import date

from cmspop.daily.pipeline import Pipeline
from cmspop.daily.published import PublishedDay
from cmspop.errors import CmspopError, DataError
from cmspop.settings import Settings
from cmspop.storage.publishing import hidden_sibling


def _export_names(pipeline: Pipeline) -> dict[str, str]:
    """Each table's name at the destination."""
    return {table.name: "_".join(filter(None, [pipeline.name, table.name])) for table in pipeline.tables}


def deposit(settings: Settings, pipeline: Pipeline, day: date) -> str | None:
    """Deposit the day that the settings name. Returns why not, if it must not become the official export."""
    published = PublishedDay.of(settings, pipeline, day)
    # Written first, so that a kill leaves it too.
    settings.storage.write_bytes(_marker(published), b"")
    refusal = _deposit(settings, published, day)
    settings.storage.remove(_marker(published))
    return refusal


def awaits_deposit(settings: Settings, published: PublishedDay) -> bool:
    """Whether the day's last deposit failed or is under way. A day from before the setting was made awaits none."""
    if settings.outputs.export_destination is None:
        return False
    try:
        settings.storage.read_bytes(_marker(published))
    except FileNotFoundError:
        return False
    return True


def _marker(published: PublishedDay) -> str:
    return hidden_sibling(published.folder(), "undeposited")


def _deposit(settings: Settings, published: PublishedDay, day: date) -> str | None:
    from cmspop.outputs.exports import deposit_day  # It needs the extra `outputs`.

    pipeline = published.pipeline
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
