"""Published days written by hand, for tests of what reads them."""

import json
from pathlib import Path

import xxhash

HEADER = "site_name,dataset_name,nacc,distinct_users,stream,timestamp,site_tier,cpu_time,primds,procds,tier\n"


def raw_folder(root, stream, day):
    paths = {
        "aaa": "monitoring/archive/xrootd/enr/gled",
        "cmssw": "monitoring/archive/cmssw_pop/raw/metric",
        "crab": "awg/cms/jm-data-popularity/avro-snappy",
        "eos": "monitoring/archive/eos-report/logs/cms",
        "condor": "monitoring/archive/condor/raw/metric",
        "replicas": "awg/cms/rucio",
    }
    return f"{root}/project/{paths[stream]}/{day:%Y/%m/%d}"


def counts(counted, uncatalogued=0, **counted_with):
    others = dict.fromkeys(["not_a_read", "duplicate", "unreadable"], 0)
    details = {"not_a_read_by_reason": {}, "uncatalogued_by_area": {}, "counted_with": counted_with}
    return {"records": counted + uncatalogued, "counted": counted, "uncatalogued": uncatalogued} | others | details


def write_day(folder, rows=3, nacc=5, day="2017-02-01", streams=None, summary=True, **fields):
    """Row n is the dataset `/Pn/V/AOD` at T2_US."""
    (folder := Path(folder)).mkdir(parents=True, exist_ok=True)
    lines = (f"T2_US,/P{n}/V/AOD,{nacc},2,aaa,1485907200000,T2,-1,P{n},V,AOD\n" for n in range(rows))
    (folder / "part-00000.csv").write_bytes(content := (HEADER + "".join(lines)).encode())
    streams = streams or {"aaa": counts(rows * nacc)}
    described = {
        "format_version": 1,
        "day": str(day),
        "inst": "global",
        "streams": streams,
        "inputs": {stream: {"folder": f"{folder}/expired", "files": []} for stream in streams},
        "rows": rows,
        "digest": xxhash.xxh3_128_hexdigest(content),
    }
    if summary:
        (folder / "_reads.parquet").touch()
        (folder / "_summary.json").write_text(json.dumps(described | fields))
    return folder
