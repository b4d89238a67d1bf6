"""Time `cmspop tasks sync` against one Rucio look-up per dataset in sequence.

    python -m benchmarks.tasks WORKDIR [--tasks 20000]

Needs the test servers (`make test-services` installs them). Rucio, PostgreSQL and OpenSearch are real and AMI is a
stand-in, all on loopback, where they share the cores with the sync and a round trip costs nearly nothing.
The baseline is the look-ups alone, on a sample. The sync's time is the whole command's.
"""

import argparse
import json
import random
import tempfile
import time
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path
from typing import NamedTuple

from opensearchpy import OpenSearch
from rucio.common.exception import DataIdentifierNotFound
from sqlalchemy import text

from benchmarks.timing import timed
from cmspop.commands.common import print_table
from tests.servers.opensearch import opensearch_server
from tests.servers.rucio import rucio
from tests.support.commands import BIN
from tests.tasks import targets, world
from tests.tasks.ami_stand_in import ami_stand_in
from tests.tasks.job_archive import fill_archive
from tests.tasks.production_db import ProductionDb

SCOPE, DAY, SAMPLE = "mc23_13p6TeV", date(2024, 3, 5), 200
STEPS = (("evgen", ["EVNT"]), ("simul", ["HITS"]), ("recon", ["AOD"]), ("deriv", ["DAOD_PHYS", "DAOD_PHYSLITE"]))


class Task(NamedTuple):
    id: int
    name: str
    step: int
    input: str | None
    outputs: list[str]


def make_tasks(count, first_id):
    """Chains of four, one step after another, so that a task is far from its parent."""
    tasks, chains = [], count // len(STEPS)
    for step, (part, formats) in enumerate(STEPS):
        for _ in range(chains):
            taskid = first_id + len(tasks)
            stem = f"{SCOPE}.{first_id + len(tasks) % chains}.PhPy8EG_A14_ttbar_hdamp258p75_nonallhad.{part}"
            outputs = [f"{stem}.{data_format}.e8514_s4162_r14622_tid{taskid}_00" for data_format in formats]
            parent = tasks[-chains].outputs[0] if step else None
            tasks.append(Task(taskid, f"{stem}.e8514_s4162_r14622", step, parent, outputs))
    return tasks


def fill_database(db, tasks, day):
    shared = {"timestamp": f"{day} 12:00:00", "campaign": "MC23", "status": "done", "pr_id": 9001, "total_events": 100}
    parameters = json.dumps(world.PARAMETERS | {"jobParameters": world.PARAMETERS["jobParameters"] * 5})
    outputs = [(task.id, name) for task in tasks for name in task.outputs]
    rows = ({"taskid": t.id, "taskname": t.name, "step_id": t.step, "primary_input": t.input} | shared for t in tasks)
    db.insert("t_production_task", *rows)
    db.insert("t_task", *({"taskid": task.id, "jedi_task_parameters": parameters} for task in tasks))
    db.insert("t_production_dataset", *({"taskid": taskid, "name": name} for taskid, name in outputs))
    db.insert("jedi_datasets", *({"jeditaskid": n, "datasetname": name, "type": "output"} for n, name in outputs))
    db.insert("jedi_datasets", *({"jeditaskid": t.id, "type": "input", "nevents": 100} for t in tasks if t.input))


def fill_rucio(server, tasks):
    """Returns each dataset's size. One in ten is deleted and one in fifty is open, with no files yet."""
    chance = random.Random(1)
    names = [name for task in tasks for name in task.outputs]
    sizes = {name: chance.choices([-1, 0, chance.randrange(1, 10**12)], [10, 2, 88])[0] for name in names}
    server.client().add_scope("root", SCOPE)
    insert = text(
        "INSERT INTO dids"
        " (scope, name, account, did_type, is_open, bytes, events, availability, created_at, updated_at)"
        f" VALUES ('{SCOPE}', :name, 'root', 'D', :open, :bytes, 100, 'A', now(), now())"
    )
    with world.rucio_database(server) as connection:  # Through the API, this would take an hour.
        connection.execute(insert, [{"name": n, "open": not s, "bytes": s or None} for n, s in sizes.items() if s >= 0])
        connection.execute(text("ANALYZE dids"))
    return sizes


def baseline_seconds_per_task(server, tasks):
    client, sample = server.client(), random.Random(2).sample(tasks, min(SAMPLE, len(tasks)))
    started = time.perf_counter()
    for name in (name for task in sample for name in (task.input, *task.outputs) if name):
        with suppress(DataIdentifierNotFound):
            client.get_metadata(SCOPE, name)
    return (time.perf_counter() - started) / len(sample)


def timed_sync(folder, section, day):
    """Seconds, CPU seconds and the peak of resident megabytes."""
    (config := folder / "settings.json").write_text(json.dumps({"tasks": section}))
    seconds, cpu, peak = timed(BIN / "cmspop", "tasks", "sync", "--date", day, "--config", config)
    return seconds, cpu, round(peak)


def check(section, tasks, sizes):
    documents = targets.stored(section["target"])
    assert len(documents) == sum(1 + len(task.outputs) for task in tasks)
    for task in tasks:
        assert len(documents[task.id]["chain_data"]) == task.step + 1
        assert documents[task.id].get("input_bytes") == sizes.get(task.input)
        assert all(documents[name]["bytes"] == sizes[name] for name in task.outputs)
        if "archive" in section:
            assert documents[task.id]["toths06"] == 2 * task.id
            assert documents[task.outputs[0]].get("k_factor") == (1.5 if task.step < 3 else None)


def main(folder, count):
    days = {DAY - timedelta(1): make_tasks(count // 10, 10_000_000), DAY: make_tasks(count, 20_000_000)}
    everything = [task for tasks in days.values() for task in tasks]
    db = ProductionDb(f"sqlite:///{folder}/source.db")
    for day, tasks in days.items():
        fill_database(db, tasks, day)
    physics = {task.outputs[0].partition("_tid")[0]: {"kFactor": "1.5"} for task in everything}
    rows = []
    with rucio() as server, opensearch_server() as url, ami_stand_in(physics) as ami, OpenSearch(url) as client:
        sizes = fill_rucio(server, everything)
        jobs = ((DAY, task.id, status, task.id) for task in everything for status in ("finished", "failed"))
        fill_archive(client, ((DAY.year, task.id, 1) for task in everything), jobs)
        with_rucio = {"source": db.url, "rucio_config": str(server.config)}
        cases = {
            "Rucio, to a file": with_rucio | {"target": str(folder / "tasks.jsonl")},
            "Rucio, to OpenSearch": with_rucio | {"target": url},
            "Rucio, AMI and archive, to OpenSearch": with_rucio | {"target": url, "ami": ami.url, "archive": url},
        }
        for case, section in cases.items():
            for day, tasks in days.items():
                targets.empty(section["target"])
                before = baseline_seconds_per_task(server, tasks)
                seconds, cpu, megabytes = timed_sync(folder, section, day)
                baseline = (before + baseline_seconds_per_task(server, tasks)) / 2
                check(section, tasks, sizes)
                figures = seconds, cpu, 1000 * seconds / len(tasks), 1000 * baseline, baseline * len(tasks) / seconds
                rows.append([case, len(tasks), megabytes, *(round(figure, 1) for figure in figures)])
    print_table(("sync", "tasks", "peak MB", "s", "CPU s", "ms a task", "baseline ms a task", "times as fast"), rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workdir", type=Path)
    parser.add_argument("--tasks", type=int, default=20_000)
    arguments = parser.parse_args()
    arguments.workdir.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=arguments.workdir.resolve()) as scratch:
        main(Path(scratch), arguments.tasks)
