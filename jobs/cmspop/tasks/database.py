"""Tasks and their outputs as the production system's database has them, before any enrichment."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

from sqlalchemy import URL, Connection, Date, Select, create_engine, func, literal, make_url, select
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from cmspop.clients.database_urls import check_password
from cmspop.days import ONE_DAY
from cmspop.errors import CmspopError
from cmspop.settings.base import read_secret
from cmspop.settings.tasks import TasksSettings
from cmspop.tasks import tables
from cmspop.tasks.chains import find_chains
from cmspop.tasks.derived import phys_category
from cmspop.tasks.documents import ANALYSIS, PRODUCTION, Document, Fields, known, output_document, task_document
from cmspop.tasks.names import data_format
from cmspop.tasks.parameters import parameter_fields

ANALYSIS_REQUEST = 300
_FIELD_OF_COLUMN = {
    "timestamp": "task_timestamp",
    "endtime": "end_time",
    "username": "user_name",
    "nfilestobeused": "n_files_to_be_used",
}


@contextmanager
def open_database(settings: TasksSettings) -> Iterator[Connection]:
    url = _source_url(settings)
    shown = url.set(query={}).render_as_string(hide_password=True)
    schemas = tables.WITHOUT_SCHEMAS if url.get_backend_name() == "sqlite" else None
    try:
        # No transaction stays open on the production database while other services are asked.
        engine = create_engine(url, isolation_level="AUTOCOMMIT", execution_options={"schema_translate_map": schemas})
    except (ImportError, ArgumentError) as error:
        raise CmspopError(f"cannot load the database driver for {shown}: {error}") from None
    try:
        with engine.connect() as connection:
            yield connection
    except SQLAlchemyError as error:
        raise CmspopError(f"cannot read the source {shown}: {getattr(error, 'orig', error)}") from None
    finally:
        engine.dispose()


def _source_url(settings: TasksSettings) -> URL:
    if not settings.source:
        raise CmspopError("name the production database with --source or the setting `tasks.source`")
    check_password(settings.source, "the source")
    try:
        url = make_url(settings.source.strip())
    except (ArgumentError, ValueError):
        raise CmspopError(
            "the source is not a database URL, such as sqlite:///tasks.db or oracle+oracledb://USER@HOST/?service_name=NAME"
        ) from None
    if url.get_backend_name() == "sqlite":
        if "uri" not in url.query and not Path(url.database or "").is_file():  # SQLite would make an empty one.
            raise CmspopError(f"the source {url.database or url} does not exist")
    elif settings.source_password_file:
        return url.set(password=read_secret(settings.source_password_file, "tasks.source_password_file"))
    return url


def tasks_changed_on(connection: Connection, day: date) -> list[int]:
    task = tables.task.c
    # Plain dates, because SQLite compares times as text, and midnight has several spellings.
    in_day = (task.timestamp >= literal(day, Date), task.timestamp < literal(day + ONE_DAY, Date))
    return sorted({int(taskid) for taskid in connection.scalars(select(task.taskid).where(*in_day))})


def read_documents(connection: Connection, taskids: list[int]) -> list[Document]:
    """The documents of one batch of tasks and of their outputs."""
    rows = {row["taskid"]: row for row in _rows(connection, _tasks(taskids))}
    events = {row.pop("taskid"): row for row in _rows(connection, _master_input_events(taskids))}
    hashtags = _texts_by_task(connection, _hashtags(taskids))
    outputs = _texts_by_task(connection, _outputs(taskids))
    chains = find_chains(connection, {taskid: row.get("primary_input") for taskid, row in rows.items()})

    documents = []
    for taskid, row in sorted(rows.items()):
        task = _task(row | events.get(taskid, {}), hashtags[taskid], chains[taskid])
        documents.append(task)
        for name in sorted(outputs[taskid]):
            documents.append(output_document(task, {"datasetname": name, "data_format": data_format(name)}))
    return documents


def _task(row: Fields, hashtags: set[str], chain: list[int]) -> Document:
    parameters = parameter_fields(row["taskid"], row.pop("jedi_task_parameters", None))
    hashtag_list = sorted(_split(",".join(hashtags).lower(), ","))
    derived = {
        "processed_events": row.get("processed_events", row.get("total_events")),
        "output_formats": _split(row.get("output_formats", ""), ".") or None,
        "hashtag_list": hashtag_list or None,
        "phys_category": phys_category(hashtag_list, row.get("taskname", "")),
        "chain_data": chain,
        "chain_id": chain[0],
    }
    return task_document(ANALYSIS if row.get("pr_id") == ANALYSIS_REQUEST else PRODUCTION, row | parameters | derived)


def _split(text: str, separator: str) -> list[str]:
    return [part.strip() for part in text.split(separator) if part.strip()]


def _rows(connection: Connection, query: Select[*tuple[object, ...]]) -> list[Fields]:
    result = connection.execute(query)
    fields = [_FIELD_OF_COLUMN.get(column, str(column)) for column in result.keys()]  # noqa: SIM118
    try:
        return [known(dict(zip(fields, map(_as_json, row), strict=True))) for row in result]
    except (TypeError, ValueError) as error:  # SQLite keeps whatever it is given.
        raise CmspopError(f"a time in the source's t_production_task is not YYYY-MM-DD HH:MM:SS: {error}") from None


def _as_json(value: object) -> object:
    if isinstance(value, datetime):
        return value.strftime("%d-%m-%Y %H:%M:%S")
    if isinstance(value, Decimal | float):
        return int(value)
    return None if value == "" else value  # As in Oracle, where empty text is null.


def _texts_by_task(connection: Connection, query: Select[int, str]) -> defaultdict[int, set[str]]:
    texts = defaultdict(set)
    for taskid, text in connection.execute(query):
        if text:
            texts[int(taskid)].add(text)
    return texts


def _tasks(taskids: list[int]) -> Select[*tuple[object, ...]]:
    task, request, step, template = tables.task, tables.request, tables.step, tables.step_template
    joined = (
        task.outerjoin(request, request.c.pr_id == task.c.pr_id)
        .outerjoin(step, step.c.step_id == task.c.step_id)
        .outerjoin(template, template.c.step_t_id == step.c.step_t_id)
        .outerjoin(tables.parameters, tables.parameters.c.taskid == task.c.taskid)
    )
    others = request.c.description, request.c.energy_gev, template.c.step_name, tables.parameters.c.jedi_task_parameters
    return select(*task.c, *others).select_from(joined).where(task.c.taskid.in_(taskids))


def _master_input_events(taskids: list[int]) -> Select[*tuple[object, ...]]:
    """Secondary inputs, such as pile-up, have a master and do not count."""
    dataset = tables.jedi_dataset.c
    requested = func.sum(dataset.nevents).label("requested_events")
    processed = func.sum(dataset.neventsused).label("processed_events")
    return (
        select(dataset.jeditaskid.label("taskid"), requested, processed)
        .where(dataset.jeditaskid.in_(taskids), dataset.type == "input", dataset.masterid.is_(None))
        .group_by(dataset.jeditaskid)
    )


def _hashtags(taskids: list[int]) -> Select[int, str]:
    link, hashtag = tables.task_hashtag.c, tables.hashtag.c
    return select(link.taskid, hashtag.hashtag).where(link.taskid.in_(taskids), link.ht_id == hashtag.ht_id)


def _outputs(taskids: list[int]) -> Select[int, str]:
    dataset = tables.jedi_dataset.c
    is_output = dataset.type == "output"
    return select(dataset.jeditaskid, dataset.datasetname).where(dataset.jeditaskid.in_(taskids), is_output)
