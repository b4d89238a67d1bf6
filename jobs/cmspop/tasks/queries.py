"""The questions that the catalogue answers. Each is written once, for both kinds of catalogue."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from cmspop.errors import CmspopError
from cmspop.tasks.catalogue.interface import Catalogue
from cmspop.tasks.documents import UPDATE_REQUIRED, Fields, is_task
from cmspop.tasks.names import bare_name, scope_of

MOST_WORDS, LONGEST_WORD = 20, 300
_BAD_STATUSES = {"aborted", "broken", "failed", "obsolete"}
_STEP_ORDER = (
    *("Evgen", "Evgen Merge", "Simul", "Simul(Fast)", "Merge", "Digi", "Reco", "Rec Merge"),
    *("Atlfast", "Atlf Merge", "TAG", "Deriv", "Deriv Merge"),
)
_SUMMED = {"input_events": "input_events", "events": "total_events", "cpu": "toths06", "wasted_cpu": "toths06_failed"}
_AMOUNTS = ("input_events", "events", "bytes", "cpu", "wasted_cpu")


def search(catalogue: Catalogue, typed: Sequence[str], limit: int) -> tuple[list[Fields], int]:
    """The newest tasks that have every word, each with its outputs, and the number of all such tasks."""
    words = [_without_scope(word) for word in " ".join(typed).split()]
    if not 1 <= len(words) <= MOST_WORDS or max(map(len, words)) > LONGEST_WORD:
        raise CmspopError(f"search for 1 to {MOST_WORDS} words of at most {LONGEST_WORD} characters")
    tasks, total = catalogue.search(words, limit)
    outputs = defaultdict(list)
    for output in sorted(catalogue.outputs_of([task["taskid"] for task in tasks]), key=lambda o: o["datasetname"]):
        outputs[output["taskid"]].append(output)
    return [task | {"output_datasets": outputs[task["taskid"]]} for task in tasks], total


def _without_scope(word: str) -> str:
    """A dataset's name is found whether it is pasted with its scope and slash or without."""
    name = bare_name(word)
    return name if "." in name and scope_of(word) == scope_of(name) else word


def chain(catalogue: Catalogue, taskid: int) -> list[Fields]:
    """Every task with the same root, each after its parent. A task that was never synced has no details."""
    asked = next(catalogue.tasks_with("taskid", [taskid]), None)
    if asked is None:
        raise CmspopError(f"task {taskid} is not in the catalogue")
    # An ancestor has another root where the chain is a cycle, or has grown since that ancestor was synced.
    related = (
        *catalogue.tasks_with("chain_id", [asked["chain_id"]]),
        *catalogue.tasks_with("taskid", asked["chain_data"]),
    )
    tasks = {task["taskid"]: task for task in sorted(related, key=lambda task: task["taskid"])}
    paths: dict[int, list[int]] = {}
    for task in (asked, *tasks.values()):
        for position, member in enumerate(task["chain_data"], 1):
            if member not in paths:
                paths[member] = task["chain_data"][:position]
    return [
        {
            "taskid": path[-1],
            "parent": path[-2] if len(path) > 1 else None,
            "depth": len(path) - 1,
            **{name: tasks.get(path[-1], {}).get(name) for name in ("step_name", "status", "total_events", "taskname")},
        }
        for path in sorted(paths.values())
    ]


def campaign_stats(catalogue: Catalogue, campaign: str) -> list[Fields]:
    """One row a step. An amount that none of its tasks has is None, and never 0.

    The sums are made here because OpenSearch sums in floating point, which is inexact from 9 PB on.
    """
    steps: defaultdict[str | None, Counter[str]] = defaultdict(Counter)
    step_of_task: dict[int, str | None] = {}
    sizes: defaultdict[int, dict[str, int]] = defaultdict(dict)
    incomplete = set()
    needed = ("relation", "taskid", "step_name", "status", "datasetname", "bytes", "deleted", UPDATE_REQUIRED)
    for document in catalogue.campaign(campaign.strip(), (*needed, *_SUMMED.values())):
        taskid = document["taskid"]
        if document[UPDATE_REQUIRED]:
            incomplete.add(taskid)
        if not is_task(document):
            if "bytes" in document:
                sizes[taskid][document["datasetname"]] = 0 if document["deleted"] else document["bytes"]
        elif document.get("status") in _BAD_STATUSES:
            steps[document.get("step_name")]["left_out"] += 1
        else:
            step_of_task[taskid] = document.get("step_name")
            totals = steps[step_of_task[taskid]]
            totals.update({amount: document[field] for amount, field in _SUMMED.items() if field in document}, tasks=1)
    if not steps:
        raise CmspopError(f"the catalogue has no task of the campaign {campaign!r}")

    # Two tasks may write to one dataset. Each records the whole dataset's size, so take the largest, not the sum.
    datasets: dict[tuple[str | None, str], int] = {}
    for taskid, step in step_of_task.items():
        steps[step]["incomplete"] += taskid in incomplete
        for name, size in sizes[taskid].items():
            datasets[step, name] = max(size, datasets.get((step, name), 0))
    for (step, _), size in datasets.items():
        steps[step]["bytes"] += size
    return [_step_row(name, steps[name]) for name in sorted(steps, key=_step_position)]


def _step_row(name: str | None, totals: Counter[str]) -> Fields:
    amounts = {amount: totals.get(amount) for amount in _AMOUNTS}
    if amounts["cpu"] is not None:
        amounts["wasted_cpu"] = totals["wasted_cpu"]  # The archive knows these tasks, so no failed job means none.
    return {
        "step": name,
        "tasks": totals["tasks"],
        **amounts,
        **{key: totals[key] for key in ("incomplete", "left_out")},
    }


def _step_position(name: str | None) -> tuple[int, bool, str]:
    return _STEP_ORDER.index(name) if name in _STEP_ORDER else len(_STEP_ORDER), name is None, name or ""
