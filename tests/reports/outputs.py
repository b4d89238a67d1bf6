"""Daily outputs, written directly in their documented formats."""

import shutil
from datetime import date
from pathlib import Path

import polars as pl

from cmspop.archive.folders import Input
from cmspop.condor.pipeline import DBS_CONDOR
from cmspop.daily.accounting import Counts
from cmspop.daily.summary import Summary
from cmspop.phedex.pipeline import PHEDEX
from cmspop.popularity.pipeline import POPULARITY
from cmspop.settings import Settings
from cmspop.storage import LOCAL, records
from tests.support.days import raw_folder

STREAMS = ("aaa", "cmssw", "crab", "eos")
LONG_AGO = date(2015, 1, 1)
BUSY = "/Busy/Run2016-v1/AOD"  # Read every day by everything, and not on disk.
JOBS_HEADER = "dataset,user,ExitCode,Type,TaskType,rec_time,sum_evts,sum_chr,date,rate,tier"


def copy(dataset, size, site="T2_CH_CERN", created=LONG_AGO, group=""):
    return f"{site},{dataset},{size},{created:%Y%m%d},{group}"


def _summary(folder):
    return records.load(LOCAL, f"{folder}/_summary.json", Summary)


class Outputs:
    def __init__(self, root, **settings):
        self.root = Path(root)
        self.settings = Settings(root=str(root), **settings)

    def replicas(self, day, copies, on_tape=(), ours=True, inst="global", taken=None):
        folder = self._write(PHEDEX.folder(self.settings, day), [f"{day:%Y%m%d},{row}" for row in copies])
        if ours:
            pl.DataFrame({"dataset": list(on_tape)}, {"dataset": pl.String}).write_parquet(folder / "_on_tape.parquet")
            self.summarise(folder, day, len(copies), {}, inst, taken)
        return folder

    def jobs(self, day, kevents=(), pileup=(), ours=True, counted=100, inst="global"):
        """`kevents` holds (dataset, thousands of events), a pair for each row."""
        rows = [f"{name},ann,0,analysis,Analysis,0,{n},1,{day:%Y%m%d},1,AOD" for name, n in [(BUSY, 1), *kevents]]
        folder = self._write(DBS_CONDOR.folder(self.settings, day), [JOBS_HEADER, *rows])
        if ours:
            uses = ["dataset,jobs,date", *(f"{name},3,{day:%Y%m%d}" for name in pileup)]
            self._write(DBS_CONDOR.folder(self.settings, day, "pileup"), uses)
            self.summarise_jobs(day, len(rows), len(pileup), counted, inst)
        return folder

    def summarise_jobs(self, day, rows, pileup_rows, counted=100, inst="global"):
        for table in DBS_CONDOR.tables:
            folder = DBS_CONDOR.folder(self.settings, day, table)
            if table not in ("dataset", "pileup"):
                self._write(folder, ["never read by the reports"])
            self.summarise(folder, day, pileup_rows if table == "pileup" else rows, {"condor": counted}, inst)

    def accesses(self, day, reads=(), counted=None, inst="global"):
        """`reads` holds (stream, dataset, accesses), and `counted` each stream's total."""
        counted = counted or dict.fromkeys(STREAMS, 100)
        rows = [*((stream, BUSY, n) for stream, n in counted.items()), *reads]
        folder = self._write(POPULARITY.folder(self.settings, day), ["never read where there is a summary"])
        pl.DataFrame(rows, ["stream", "dataset", "accesses"], orient="row").write_parquet(folder / "_reads.parquet")
        self.summarise(folder, day, len(rows), counted, inst)
        return folder

    def cmsspark_accesses(self, day, rows):
        """`rows` holds (site, dataset, accesses, stream)."""
        header = "site_name,dataset_name,nacc,distinct_users,stream,timestamp,site_tier,cpu_time,primds,procds,tier"
        lines = [f"{site},{name},{n},1,{stream},0,T2,-1,a,b,c" for site, name, n, stream in rows]
        return self._write(POPULARITY.folder(self.settings, day), [header, *lines])

    def watch(self, days):
        for day in days:
            self.accesses(day)
            self.jobs(day)

    def lose(self, pipeline, day):
        for table in pipeline.tables:
            shutil.rmtree(pipeline.folder(self.settings, day, table))

    def arrive_late(self, stream, day):
        """A raw file that the day's run did not see."""
        self._write(self._raw(stream, day), ["{}"])

    def lose_catalogue(self, stream, day):
        """Nine in ten of the stream's reads were of files that DBS does not know."""
        summary = _summary(folder := POPULARITY.folder(self.settings, day))
        summary.streams[stream].uncatalogued = 9 * summary.streams[stream].counted
        records.save(LOCAL, f"{folder}/_summary.json", summary)

    def lose_field(self, pipeline, stream, day, field, left=0):
        """Only `left` of the stream's counted records give this field."""
        summary = _summary(folder := pipeline.folder(self.settings, day))
        summary.streams[stream].counted_with[field] = left
        records.save(LOCAL, f"{folder}/_summary.json", summary)

    def summarise(self, folder, day, rows, counted, inst="global", taken=None):
        streams = {name: Counts(n, n, 0, 0, 0, 0, {}, {}) for name, n in counted.items()}
        inputs = {name: Input(self._raw(name, day), ()) for name in counted}
        inputs |= {"replicas": Input(self._raw("replicas", taken), (), taken)} if taken else {}
        summary = Summary(day=day, inst=inst, streams=streams, inputs=inputs, rows=rows, run="one")
        records.save(LOCAL, f"{folder}/_summary.json", summary)

    def _raw(self, stream, day):
        return raw_folder(self.root, stream, day)

    def _write(self, folder, lines):
        shutil.rmtree(folder, ignore_errors=True)
        Path(folder).mkdir(parents=True)
        Path(folder, "part-00000.csv").write_text("".join(f"{line}\n" for line in lines))
        return Path(folder)
