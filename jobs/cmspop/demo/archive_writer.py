"""Writing accesses and catalogues under CERN's standard paths, in any generation."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import cycle
from pathlib import Path

from cmspop.days import midnight_ms
from cmspop.demo.model import Access, Block, Replica
from cmspop.demo.part_files import write_avro, write_csv, write_monit
from cmspop.demo.rule_writer import Rule, lock_counts, rse_name, rucio_id, write_rules

EOS_FORMS = ("2017", "2019-01", "2019-02", "2020")
_CREATOR = '/DC=org/O=Example, Inc./CN=Production "agent"'  # It needs quotes and escapes, as real DNs do.


@dataclass(frozen=True)
class ArchiveWriter:
    root: Path

    def monit_folder(self, path: str, day: date) -> Path:
        return self.root / "project/monitoring/archive" / path / f"{day:%Y/%m/%d}"

    def sqoop_folder(self, path: str) -> Path:
        return self.root / "project/awg/cms" / path

    def avro_folder(self, name: str, day: date) -> Path:
        return self.sqoop_folder(f"{name}/avro-snappy/year={day.year}/month={day.month}/day={day.day}")

    def aaa(self, day: date, accesses: Iterable[Access]) -> None:
        records = (
            {"file_lfn": a.path, "src_experiment_site": a.site, "user_dn": a.user, "activity": "rw"[a.is_write]}
            for a in accesses
        )
        write_monit(self.monit_folder("xrootd/enr/gled", day), records)

    def eos(self, day: date, accesses: Iterable[Access], forms: Sequence[str]) -> None:
        path = "eos-report/logs/cms" if "2020" in forms else "eos/logs/reports/cms"
        write_monit(self.monit_folder(path, day), map(_eos_report, accesses, cycle(forms)))

    def cmssw_avro(self, day: date, accesses: Iterable[Access]) -> None:
        types = dict.fromkeys(["UNIQUE_ID", "FILE_LFN", "SITE_NAME", "FALLBACK", "USER_DN", "START_TIME"], "string")
        rows = ((str(n), a.path, a.site, "-", a.user, str(midnight_ms(day) // 1000)) for n, a in enumerate(accesses))
        write_avro(self.avro_folder("cmssw-popularity", day), types, rows)

    def cmssw_json(self, day: date, accesses: Iterable[Access]) -> None:
        records = (
            {"file_lfn": a.path, "user_dn": a.user, "fallback": fallback} | ({"site_name": a.site} if a.site else {})
            for a, fallback in zip(accesses, cycle([False, "true"]), strict=False)
        )
        write_monit(self.monit_folder("cmssw_pop/raw/metric", day), records)

    def jobmonitoring(self, day: date, accesses: Iterable[Access]) -> None:
        types = dict.fromkeys(["JobId", "FileName", "SiteName", "ExeCPU", "UserId", "BlockId"], "string")
        rows = (
            (a.job, a.path, a.site, None if a.cpu is None else str(a.cpu), a.user, str(n))
            for n, a in enumerate(accesses)
        )
        write_avro(self.avro_folder("jm-data-popularity", day), types, rows)

    def condor(self, day: date, reports: Iterable[Mapping[str, object]]) -> None:
        write_monit(self.monit_folder("condor/raw/metric", day), reports)

    def dbs(self, blocks: Sequence[Block], taken: date | None = None, instance: str = "GLOBAL") -> None:
        """A dated, gzipped dump; with no date, the plain `current`."""
        dump = self.sqoop_folder(f"dbs/PROD_{instance}/{taken}" if taken else f"CMS_DBS3_PROD_{instance}/current")
        datasets = list(dict.fromkeys(block.dataset for block in blocks))
        eras = {name: n for n, name in enumerate(sorted({d.era for d in datasets if d.era}), 1)}
        releases = {name: n for n, name in enumerate(dict.fromkeys(r for d in datasets for r in d.releases), 1)}

        def write(table: str, width: int, rows: Iterable[Mapping[int, object]]) -> None:
            write_csv(dump / table, width, rows, gzipped=taken is not None)

        files = [(name, block) for block in blocks for name in block.files]
        write("FILES", 17, (
            {0: n, 1: name, 2: 1, 3: b.dataset.id, 4: b.id, 7: b.file_events, 8: b.file_bytes, 16: _CREATOR}
            for n, (name, b) in enumerate(files, 1)
        ))  # fmt: skip
        write("BLOCKS", 11, ({0: b.id, 1: b.name, 2: b.dataset.id, 6: len(b.files), 8: _CREATOR} for b in blocks))
        write("DATASETS", 16, (
            {0: d.id, 1: d.name, 2: 1, 7: eras.get(d.era or ""), 12: midnight_ms(d.created) // 1000, 13: _CREATOR}
            for d in datasets
        ))  # fmt: skip
        write("ACQUISITION_ERAS", 7, ({0: n, 1: name, 6: "Two,\nlines"} for name, n in eras.items()))
        write("DATASET_OUTPUT_MOD_CONFIGS", 3, ({1: d.id, 2: releases[r]} for d in datasets for r in d.releases))
        write("OUTPUT_MODULE_CONFIGS", 9, ({0: n, 2: n} for n in releases.values()))
        write("RELEASE_VERSIONS", 2, ({0: n, 1: name} for name, n in releases.items()))

    def phedex(self, day: date, replicas: Iterable[Replica], time: str = "03h00m00s") -> None:
        rows = (
            {1: r.block.dataset.name, 6: r.block.name, 8: len(r.block.files), 13: r.node, 20: len(r.files)}
            | {21: len(r.files) * r.block.file_bytes, 25: r.group, 26: midnight_ms(r.created) / 1000 + 0.25}
            for r in replicas
        )
        write_csv(self.sqoop_folder(f"phedex/block-replicas-snapshots/csv/time={day}_{time}"), 28, rows)

    def rucio(self, day: date, replicas: Sequence[Replica], rules: Sequence[Rule] | None = None) -> None:
        """With `rules`, their tables are written too, and they decide each file's LOCK_CNT."""
        counts = lock_counts(rules or ())
        if rules is not None:
            write_rules(self.sqoop_folder(f"rucio/{day}"), rules)
        # Rucio has no buffers in front of its tapes.
        kept = [(r, rse_name(r.node)) for r in replicas if not r.node.endswith(("_Buffer", "_Export"))]
        ids = {rse: rucio_id(rse) for _, rse in kept}
        elements = ((rse_id, rse, "TAPE" if rse.endswith("_Tape") else "DISK", None) for rse, rse_id in ids.items())
        types = {"ID": "bytes", "RSE": "string", "RSE_TYPE": "string", "DELETED_AT": "long"}
        write_avro(self.sqoop_folder(f"rucio/{day}/rses"), types, elements)
        rows = (
            (
                "cms",
                name,
                ids[rse],
                str(r.block.file_bytes),
                "A" if name in r.files else "C",
                midnight_ms(r.created),
                str(r.locks if rules is None else counts[name, r.node]),
                r.accessed and midnight_ms(r.accessed),
            )
            for r, rse in kept
            for name in r.block.files
        )
        types = {"SCOPE": "string", "NAME": "string", "RSE_ID": "bytes", "BYTES": "string", "STATE": "string"}
        types |= {"CREATED_AT": "long", "LOCK_CNT": "string", "ACCESSED_AT": "long"}
        write_avro(self.sqoop_folder(f"rucio/{day}/replicas"), types, rows)


def _eos_report(access: Access, form: str) -> object:
    is_dn = (access.user or "").startswith("/")
    report = {
        "log": "0",
        "path": access.path,
        "rb": "1024",
        "wb": "4096" if access.is_write else "0",
        "sec.name": "cms001" if is_dn else access.user or "",
        "sec.info": access.user if is_dn else "",
        "sec.app": "",
    }
    line = "&".join(f"{key}={value}" for key, value in report.items())
    filled = {key: value for key, value in report.items() if value}
    return {
        "2017": f'"{line}"',
        "2019-01": {f"eos.{key}": value for key, value in filled.items()} | {"raw": line},
        "2019-02": {key.replace(".", "_").replace("path", "eos_path"): v for key, v in filled.items()} | {"raw": line},
        "2020": filled,
    }[form]
