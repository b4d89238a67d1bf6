"""A task's chain: the task that made its input, the one that made that one's input, and so on."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from sqlalchemy import ColumnElement, Connection, and_, bindparam, or_, select

from cmspop.tasks import tables
from cmspop.tasks.documents import batches
from cmspop.tasks.names import bare_name, container_of, scope_of

_NAMES_PER_QUERY = 200  # In four spellings each, within Oracle's 1,000 values.
_RANGES_PER_QUERY = 50


def find_chains(connection: Connection, inputs: Mapping[int, str | None]) -> dict[int, list[int]]:
    """The chain of each task, root first, given its primary input. Each generation is looked up together."""
    parents: dict[int, int | None] = {}
    generation = dict(inputs)
    while generation:
        makers = _makers(connection, {name for name in generation.values() if name})
        earlier = {}
        for taskid, name in generation.items():
            candidates = makers[bare_name(name or "")]
            # Several tasks may fill one container. The first of them is the parent.
            parent = parents[taskid] = min(candidates.keys() - {taskid}, default=None)
            if parent is not None:
                earlier[parent] = candidates[parent]
        generation = {taskid: name for taskid, name in earlier.items() if taskid not in parents}
    return {taskid: _walk(taskid, parents) for taskid in inputs}


def _walk(taskid: int | None, parents: Mapping[int, int | None]) -> list[int]:
    visited: dict[int, None] = {}
    while taskid is not None and taskid not in visited:
        visited[taskid] = None
        taskid = parents[taskid]
    return list(reversed(visited))


def _makers(connection: Connection, names: set[str]) -> defaultdict[str, dict[int, str | None]]:
    """For each bare name, the tasks that made that dataset or filled that container, with their own inputs."""
    column = tables.dataset.c.name

    def owners(condition: ColumnElement[bool], values: Mapping[str, str]) -> Iterator[tuple[str, int, str | None]]:
        query = (
            select(column, tables.dataset.c.taskid, tables.task.c.primary_input)
            .outerjoin_from(tables.dataset, tables.task, tables.task.c.taskid == tables.dataset.c.taskid)
            .where(tables.dataset.c.taskid.is_not(None), condition)
        )
        for name, taskid, primary_input in connection.execute(query, values):
            yield name, int(taskid), primary_input

    makers: defaultdict[str, dict[int, str | None]] = defaultdict(dict)
    for some in batches(names, _NAMES_PER_QUERY):
        spellings = [spelling + end for name in some for spelling in _spellings(name) for end in ("", "/")]
        for name, taskid, primary_input in owners(column.in_(spellings), {}):
            makers[bare_name(name)][taskid] = primary_input

    containers = [name for name in names if not makers[bare_name(name)] and "_tid" not in name]
    for some in batches((spelling for name in containers for spelling in _spellings(name)), _RANGES_PER_QUERY):
        # "Starts with NAME_tid" as a range, because not every database uses the index for LIKE.
        ranges = (and_(column >= bindparam(f"a{n}"), column < bindparam(f"z{n}")) for n in range(len(some)))
        ends = {f"{end}{n}": name + tail for n, name in enumerate(some) for end, tail in (("a", "_tid"), ("z", "_tie"))}
        for name, taskid, primary_input in owners(or_(*ranges), ends):
            makers[container_of(name)][taskid] = primary_input
    return makers


def _spellings(name: str) -> tuple[str, str]:
    return bare_name(name), f"{scope_of(name)}:{bare_name(name)}"
