"""The demo's archive: some days of raw input, after a year of days as CMSSpark left them."""

import csv
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import date
from pathlib import Path

from cmspop.condor.pipeline import DBS_CONDOR
from cmspop.days import ONE_DAY, days_ending
from cmspop.demo import owners
from cmspop.demo.archive_writer import EOS_FORMS, ArchiveWriter
from cmspop.demo.model import Replica
from cmspop.demo.part_files import write_monit
from cmspop.demo.rule_writer import write_usage
from cmspop.demo.world import World
from cmspop.phedex.pipeline import PHEDEX
from cmspop.settings import Settings

_JOB_COLUMNS = "dataset,user,ExitCode,Type,TaskType,rec_time,sum_evts,sum_chr,date,rate,tier"


def write_archive(settings: Settings, days: Sequence[date]) -> None:
    """In the layouts that were in use on those days."""
    writer, world = ArchiveWriter(Path(settings.root)), World(days[-1])
    present = days[0] >= settings.rucio_from
    writer.dbs(world.blocks, days[-1] + ONE_DAY if present else None)
    for day in days:
        writer.aaa(day, world.accesses("aaa", day))
        writer.eos(day, world.accesses("eos", day), EOS_FORMS[-1:] if present else EOS_FORMS[:1])
        (writer.cmssw_json if present else writer.cmssw_avro)(day, world.accesses("cmssw", day))
        writer.condor(day, world.job_reports(day))
        if present:
            _write_rucio(writer, world.replicas_on(day), day, days[-1])
            write_monit(writer.monit_folder("cms_rucio/raw/tracer", day), world.traces(day))
        else:
            writer.phedex(day, world.replicas_on(day))
            writer.jobmonitoring(day, world.accesses("crab", day))
    for day in days_ending(days[0] - ONE_DAY, 366 - len(days)):
        _write_cmsspark_day(settings, world, day)


def _write_rucio(writer: ArchiveWriter, replicas: list[Replica], day: date, last_day: date) -> None:
    writer.rucio(day, replicas, owners.rules_of(replicas, last_day))
    write_usage(writer.sqoop_folder(f"rucio/{day}"), replicas, owners.capacities(replicas))


def _write_cmsspark_day(settings: Settings, world: World, day: date) -> None:
    stamp = f"{day:%Y%m%d}"
    sizes: Counter[tuple[str, str, str, int | None]] = Counter()
    for replica in world.replicas_on(day):
        if not replica.node.endswith("_MSS"):
            key = (replica.node, replica.block.dataset.name, f"{replica.created:%Y%m%d}", replica.group)
            sizes[key] += len(replica.files) * replica.block.file_bytes
    _write_rows(PHEDEX.folder(settings, day), ((stamp, n, d, size, c, g) for (n, d, c, g), size in sizes.items()))

    on_disk = {dataset for _, dataset, _, _ in sizes}
    jobs = [
        (name, "", 0, job["Type"], job["TaskType"], job["RecordTime"], job["KEvents"], 0, stamp, -1, name.split("/")[3])
        for job in world.job_reports(day)
        if job["Status"] == "Completed" and (name := str(job["DESIRED_CMSDataset"])) in on_disk
    ]
    _write_rows(DBS_CONDOR.folder(settings, day), [_JOB_COLUMNS.split(","), *jobs])


def _write_rows(folder: str, rows: Iterable[Sequence[object]]) -> None:
    Path(folder).mkdir(parents=True)
    with Path(folder, "part-00000.csv").open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)
    Path(folder, "_SUCCESS").touch()
