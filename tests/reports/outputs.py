"""Daily outputs, written directly in their documented formats."""

import json
import shutil
from collections import defaultdict
from datetime import date
from pathlib import Path

import msgspec
import polars as pl
import xxhash

from cmspop.condor.pipeline import DBS_CONDOR
from cmspop.phedex.pipeline import PHEDEX
from cmspop.popularity.pipeline import POPULARITY
from cmspop.settings import Settings
from cmspop.storage import LOCAL
from cmspop.traces.pipeline import TRACES
from tests.support.days import HEADER, counts, raw_folder

STREAMS = ("aaa", "cmssw", "crab", "eos")
LONG_AGO = date(2015, 1, 1)
BUSY = "/Busy/Run2016-v1/AOD"  # Read every day by everything, and not on disk.
JOBS_HEADER = "dataset,user,ExitCode,Type,TaskType,rec_time,sum_evts,sum_chr,date,rate,tier"
COPIES = {
    "dataset": pl.String,
    "node": pl.String,
    "on_disk": pl.Boolean,
    "bytes": pl.Int64,
    "complete": pl.Boolean,
    "since": pl.Date,
    "newest": pl.Date,
    "accessed": pl.Date,
    "catalogued": pl.Boolean,
    "locked_bytes": pl.Int64,
    "locks": pl.Int64,
}


def copy(dataset, size, site="T2_CH_CERN", created=LONG_AGO, group=""):
    return f"{site},{dataset},{size},{created:%Y%m%d},{group}"


class Outputs:
    """A day is in today's format, unless it is `released` (format version 1) or not `ours` (CMSSpark's)."""

    def __init__(self, root, **settings):
        self.root = Path(root)
        self.settings = Settings(root=str(root), **settings)

    def replicas(self, day, copies, on_tape=(), ours=True, inst="global", taken=None, released=False, **facts):
        """`facts` may have `fragments`, as (dataset, node); `accessed`, a day by dataset; and `uncatalogued`."""
        folder = self._write(PHEDEX.folder(self.settings, day), [f"{day:%Y%m%d},{row}" for row in copies])
        if ours:
            pl.DataFrame({"dataset": list(on_tape)}, {"dataset": pl.String}).write_parquet(folder / "_on_tape.parquet")
            if not released:
                _copies(copies, **facts).write_parquet(folder / "_copies.parquet")
            self.summarise(PHEDEX, folder, day, len(copies), {}, inst, taken, released)
        return folder

    def jobs(self, day, kevents=(), pileup=(), ours=True, counted=100, inst="global", wanted=(), released=False):
        """`kevents` holds (dataset, thousands of events), a pair for each row, and `wanted` (dataset, role)."""
        finished = [(BUSY, 1), *kevents]
        rows = [f"{name},ann,0,analysis,Analysis,0,{n},1,{day:%Y%m%d},1,AOD" for name, n in finished]
        folder = self._write(DBS_CONDOR.folder(self.settings, day), [JOBS_HEADER, *rows])
        if ours:
            uses = ["dataset,jobs,date", *(f"{name},3,{day:%Y%m%d}" for name in pileup)]
            self._write(DBS_CONDOR.folder(self.settings, day, "pileup"), uses)
            if not released:
                signs = [(name, "input", 1, 1) for name, _ in finished] + [(name, "pileup", 3, 3) for name in pileup]
                signs += [(name, role, 1, 0) for name, role in wanted]
                table = pl.DataFrame(signs, ["dataset", "role", "reports", "jobs"], orient="row")
                table.group_by("dataset", "role").sum().write_parquet(folder / "_signs.parquet")
            self.summarise_jobs(day, len(rows), len(pileup), counted, inst, released)
        return folder

    def summarise_jobs(self, day, rows, pileup_rows, counted=100, inst="global", released=False, files=0):
        for table in DBS_CONDOR.tables:
            folder = DBS_CONDOR.folder(self.settings, day, table.name)
            if table.name not in ("dataset", "pileup"):
                self._write(folder, ["never read by the reports"])
            count = pileup_rows if table.name == "pileup" else rows
            self.summarise(DBS_CONDOR, folder, day, count, {"condor": counted}, inst, released=released, files=files)

    def accesses(self, day, reads=(), counted=None, inst="global", sites=None):
        """`reads` holds (stream, dataset, accesses), `counted` each stream's total, and `sites` CMSSW's by site."""
        counted = (counted or dict.fromkeys(STREAMS, 100)) | ({"cmssw": sum(sites.values())} if sites else {})
        totals = [(stream, BUSY, n) for stream, n in counted.items()]
        rows = [("T2_XX_Busy", name, n, stream) for stream, name, n in [*totals, *reads]]
        if sites:
            rows = [row for row in rows if (row[1], row[3]) != (BUSY, "cmssw")]
            rows += [(site, BUSY, n, "cmssw") for site, n in sites.items() if n]
        folder = self.cmsspark_accesses(day, rows)
        table = pl.DataFrame([*totals, *reads], ["stream", "dataset", "accesses"], orient="row")
        table.write_parquet(folder / "_reads.parquet")
        self.summarise(POPULARITY, folder, day, len(rows), counted, inst)
        return folder

    def cmsspark_accesses(self, day, rows):
        """`rows` holds (site, dataset, accesses, stream)."""
        lines = [f"{site},{name},{n},1,{stream},0,T2,-1,a,b,c" for site, name, n, stream in rows]
        return self._write(POPULARITY.folder(self.settings, day), [HEADER.strip(), *lines])

    def traces(self, day, datasets=()):
        lines = [f"{name},T2_XX_Busy,2,{day:%Y%m%d}" for name in [BUSY, *datasets]]
        folder = self._write(TRACES.folder(self.settings, day), ["dataset,site,traces,date", *lines])
        self.summarise(TRACES, folder, day, len(lines), {"traces": 100})
        return folder

    def watch(self, days):
        for day in days:
            self.accesses(day)
            self.jobs(day)

    def lose(self, pipeline, day):
        for table in pipeline.tables:
            shutil.rmtree(pipeline.folder(self.settings, day, table.name))

    def arrive_late(self, stream, day):
        """A raw file that the day's run did not see."""
        self._write(self._raw(stream, day), ["{}"])

    def lose_catalogue(self, stream, day):
        """Nine in ten of the stream's reads were of files that DBS does not know."""
        self.recount(POPULARITY, stream, day, uncatalogued=900)

    def lose_field(self, pipeline, stream, day, field, left=0):
        """Only `left` of the stream's counted records give this field."""
        self.recount(pipeline, stream, day, counted_with={field: left})

    def recount(self, pipeline, stream, day, **changes):
        summary = json.loads((path := Path(pipeline.folder(self.settings, day), "_summary.json")).read_text())
        summary["streams"][stream] |= changes
        path.write_text(json.dumps(summary))

    def summarise(self, pipeline, folder, day, rows, counted, inst="global", taken=None, released=False, files=0):
        """Each stream's folder in the archive gets that many `files`."""
        inputs = {name: self._input(name, day, files) for name in counted}
        inputs |= {"replicas": {"folder": self._raw("replicas", taken), "files": [], "taken": taken}} if taken else {}
        written = sorted(path for path in Path(folder).iterdir() if path.name not in ("_summary.json", "_SUCCESS"))
        summary = {
            "format_version": 1,
            "day": day,
            "inst": inst,
            "streams": {name: counts(n) for name, n in counted.items()},
            "inputs": inputs,
            "rows": rows,
            "digest": xxhash.xxh3_128_hexdigest(b"".join(path.read_bytes() for path in written if path.name[0] == "p")),
            "run": "one",
        }
        if not released:
            sizes = {path.name: path.stat().st_size for path in written}
            summary |= {"format_version": 2, "pipeline": pipeline.name, "sizes": sizes}
        Path(folder, "_summary.json").write_text(json.dumps(summary, default=str))

    def _input(self, stream, day, files):
        folder = Path(self._raw(stream, day))
        for number in range(files):
            folder.mkdir(parents=True, exist_ok=True)
            if not (part := folder / f"part-{number:05}.json").exists():
                part.write_text("{}\n")
        return {"folder": folder, "files": msgspec.to_builtins(LOCAL.list_folder(str(folder))) if files else []}

    def _raw(self, stream, day):
        if stream == "traces":
            return f"{self.root}/project/monitoring/archive/cms_rucio/raw/tracer/{day:%Y/%m/%d}"
        return raw_folder(self.root, stream, day)

    def _write(self, folder, lines):
        shutil.rmtree(folder, ignore_errors=True)
        Path(folder).mkdir(parents=True)
        Path(folder, "part-00000.csv").write_text("".join(f"{line}\n" for line in lines))
        return Path(folder)


def _copies(lines, fragments=(), accessed=None, uncatalogued=()):
    pieces = defaultdict(list)
    for node, dataset, size, created, _ in (line.split(",") for line in lines):
        if int(size):
            pieces[dataset, node].append((int(size), date.fromisoformat(created)))
    rows = []
    for (dataset, node), own in pieces.items():
        sizes, days = zip(*own, strict=True)
        facts = ((accessed or {}).get(dataset), dataset not in uncatalogued, None, None)
        rows.append((dataset, node, True, sum(sizes), (dataset, node) not in fragments, min(days), max(days), *facts))
    return pl.DataFrame(rows, COPIES, orient="row")
