"""A small production database for the demo: each day, three samples go from generation to analysis."""

import json
from collections import defaultdict
from datetime import date, timedelta
from itertools import product
from pathlib import Path

from sqlalchemy import URL, Table, create_engine

from cmspop.days import midnight
from cmspop.tasks import tables
from cmspop.tasks.database import ANALYSIS_REQUEST
from cmspop.tasks.documents import Fields

# The physics, its hashtag and its events.
_SAMPLES = (
    ("PhPy8EG_A14_ttbar_hdamp258p75", "ttbar", 2_000_000),
    ("PhPy8EG_VBFH125_ZZ4l", "Higgs", 500_000),
    ("Sh_2214_Zmumu2jets", "Z", 1_200_000),
)
# The step, its part of a name, its output's format, its tag and its program.
_STEPS = (
    ("Evgen", "evgen", "EVNT", "e8514", "Gen_tf.py"),
    ("Simul", "simul", "HITS", "s4162", "Sim_tf.py"),
    ("Reco", "recon", "AOD", "r14622", "Reco_tf.py"),
    ("Deriv", "deriv", "DAOD_PHYS", "p5855", "Derivation_tf.py"),
)
_REQUEST, _FIRST_TASK = 50_001, 35_000_000
Rows = defaultdict[Table, list[Fields]]


def write_source(path: Path, days: list[date]) -> None:
    """Write a SQLite source with tasks on each of the days, in place of any file at `path`."""
    rows: Rows = defaultdict(list)
    rows[tables.request] = [{"pr_id": _REQUEST, "description": "Run 3 baseline samples", "energy_gev": 13_600}]
    rows[tables.step] = [{"step_id": n, "step_t_id": n} for n in range(len(_STEPS))]
    rows[tables.step_template] = [{"step_t_id": n, "step_name": step[0]} for n, step in enumerate(_STEPS)]
    rows[tables.hashtag] = [{"ht_id": n, "hashtag": sample[1]} for n, sample in enumerate(_SAMPLES)]
    for number, (day, sample) in enumerate(product(days, range(len(_SAMPLES)))):
        _add_chain(rows, number, day, sample)

    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    engine = create_engine(URL.create("sqlite", database=str(path)))
    with engine.execution_options(schema_translate_map=tables.WITHOUT_SCHEMAS).begin() as connection:
        tables.metadata.create_all(connection)
        for table, content in rows.items():
            connection.execute(table.insert(), [dict.fromkeys(table.c.keys()) | row for row in content])
    engine.dispose()


def _add_chain(rows: Rows, number: int, day: date, sample: int) -> None:
    physics, _, events = _SAMPLES[sample]
    stem, taskid = f"mc23_13p6TeV.{601_000 + number}.{physics}", _FIRST_TASK + 10 * number
    made: str | None = None

    def add_task(position: int, output: str, **columns: object) -> None:
        start = midnight(day) + timedelta(hours=4 * position)
        end = start + timedelta(hours=3)
        row = {"taskid": taskid + position, "status": "done", "total_events": events, "primary_input": made}
        rows[tables.task].append(row | {"start_time": start, "endtime": end, "timestamp": end} | columns)
        rows[tables.dataset].append({"taskid": row["taskid"], "name": output})
        of_task = {"jeditaskid": row["taskid"], "nevents": events, "neventsused": events}
        rows[tables.jedi_dataset].append(of_task | {"type": "output", "datasetname": output})
        if made:
            rows[tables.jedi_dataset].append(of_task | {"type": "input", "datasetname": made})

    for position, (_, part, data_format, tag, program) in enumerate(_STEPS):
        tags = "_".join(step[3] for step in _STEPS[: position + 1])
        output = f"{stem}.{part}.{data_format}.{tags}_tid{taskid + position}_00"
        add_task(
            position,
            output,
            taskname=f"{stem}.{part}.{tags}",
            campaign="MC23",
            subcampaign="MC23a",
            project="mc23_13p6TeV",
            pr_id=_REQUEST,
            step_id=position,
            ctag=tag,
            output_formats=data_format,
            username="production",
        )
        parameters = json.dumps({"transPath": program, "coreCount": 8, "vo": "atlas"})
        rows[tables.parameters].append({"taskid": taskid + position, "jedi_task_parameters": parameters})
        rows[tables.task_hashtag].append({"taskid": taskid + position, "ht_id": sample})
        made = output
    analysis = f"user.demo.{601_000 + number}.{physics}.v1"
    add_task(len(_STEPS), f"{analysis}_tree.root/", taskname=f"{analysis}/", pr_id=ANALYSIS_REQUEST, username="demo")
