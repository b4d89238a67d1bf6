"""One day of production, as each source has it, and the documents that it must give, worked out by hand."""

import json
from configparser import ConfigParser

from sqlalchemy import NullPool, create_engine, text

DAY = "2024-03-05"
SCOPE = "mc20_13TeV"
STEM = f"{SCOPE}.410470.PhPy8EG_A14_ttbar_hdamp258p75"
EVNT = f"{STEM}.evgen.EVNT.e6337_tid101_00"
HITS = f"{STEM}.simul.HITS.e6337_s3681_tid102_00"
AOD = f"{STEM}.recon.AOD.e6337_s3681_r13144_tid103_00"
GONE = f"{STEM}.recon.DAOD_SUSY5.e6337_s3681_r13144_tid103_00"
OPEN = "user.tester.410470.ntuples.v1_tree.root"

PARAMETERS = {
    "architecture": "x86_64-slc6-gcc62-opt",
    "coreCount": 8,
    "nEventsPerJob": 1000,
    "nFilesPerJob": 5,
    "ticketID": "ATLPSTASKS-1613084",
    "transHome": "Athena-21.2.77",
    "transPath": "Reco_tf.py",
    "transUses": "Atlas-21.2.77",
    "vo": "atlas",
    "jobParameters": [
        {"type": "template", "value": "--inputHITSFile=${IN_HITS/L}", "dataset": HITS},
        {"type": "constant", "value": '--conditionsTag "default:OFLCOND-MC16-SDR-14"'},
        {"type": "constant", "value": '--geometryVersion="default:ATLAS-R2-2016-01-00-01_VALIDATION"'},
        {"type": "constant", "value": "--runNumber=410470"},
        {"type": "constant", "value": '--triggerConfig="RDOtoRDOTrigger=MCRECO:DBF:TRIGGERDBMC:2232,86,278"'},
    ],
}


def fill_database(db):
    """101 -> 102 -> 103 -> 104, of which 101 is from an earlier day and 104 is analysis. 105 has nothing at all."""
    mc20 = {"campaign": "MC20", "subcampaign": "MC20a", "pr_id": 9001, "status": "done"}
    db.insert("t_prodmanager_request", {"pr_id": 9001, "description": "Top pair baseline", "energy_gev": 13000})
    db.insert("t_production_step", *({"step_id": 70 + n, "step_t_id": n} for n in (1, 2, 3)))
    db.insert(
        "t_step_template", *({"step_t_id": n, "step_name": s} for n, s in enumerate(["Evgen", "Simul", "Reco"], 1))
    )
    db.add_task(101, [EVNT], "2024-02-20 08:00:00", taskname=f"{STEM}.evgen.e6337", step_id=71, **mc20)
    db.add_task(
        102, [HITS], taskname=f"{STEM}.simul.e6337_s3681", step_id=72, primary_input=EVNT, total_events=9000, **mc20
    )
    db.add_task(
        103,
        [AOD, GONE],
        "2024-03-05 23:59:59",
        taskname=f"{STEM}.recon.e6337_s3681_r13144",
        step_id=73,
        primary_input=f"{SCOPE}:{HITS}",
        project=SCOPE,
        phys_group="TOPQ",
        start_time="2023-12-30 01:02:03",
        endtime="2024-03-05 22:10:00",
        username="prodsys",
        total_events=8800,
        ctag="r13144",
        output_formats="AOD.DAOD_SUSY5",
        nfilestobeused=45,
        **mc20,
    )
    db.insert("t_task", {"taskid": 103, "jedi_task_parameters": json.dumps(PARAMETERS, separators=(",", ":"))})
    db.insert("t_hashtag", {"ht_id": 1, "hashtag": "TTbar"}, {"ht_id": 2, "hashtag": "MC20a_Higgs, Higgs"})
    db.insert("t_ht_to_task", {"taskid": 103, "ht_id": 1}, {"taskid": 103, "ht_id": 2})
    db.insert(
        "jedi_datasets",
        {"jeditaskid": 103, "type": "input", "nevents": 6000, "neventsused": 5900},
        {"jeditaskid": 103, "type": "input", "nevents": 4000, "neventsused": 3000},
        {"jeditaskid": 103, "type": "input", "nevents": 777, "neventsused": 777, "masterid": 1},
        {"jeditaskid": 103, "type": "log", "datasetname": f"{STEM}.recon.log.e6337_s3681_r13144_tid103_00"},
    )
    container = f"{SCOPE}:{STEM}.recon.DAOD_SUSY5.e6337_s3681_r13144/"
    db.add_task(104, [f"{OPEN}/"], taskname="user.tester.410470.ntuples.v1/", pr_id=300, primary_input=container)
    db.add_task(105, timestamp="2024-03-05 00:00:00")
    db.add_task(106, timestamp="2024-03-06 00:00:00", taskname="tomorrow")


def add_to_rucio(client, scope, name, files, close=True):
    """`files` are (bytes, events)."""
    replicas = [
        {"scope": scope, "name": f"{name}._{n}", "bytes": size, "adler32": "0cc737eb", "meta": {"events": events}}
        for n, (size, events) in enumerate(files)
    ]
    client.add_dataset(scope, name)
    client.add_replicas("DISK", replicas)
    client.attach_dids(scope, name, [{"scope": scope, "name": replica["name"]} for replica in replicas])
    if close:
        client.close(scope, name)


def rucio_database(server):
    config = ConfigParser()
    config.read(server.config.with_name("server.cfg"))
    return create_engine(config["database"]["default"], poolclass=NullPool).begin()


def delete_from_rucio(server, name):
    """What Rucio's undertaker daemon does to an expired dataset."""
    with rucio_database(server) as connection:
        for table in ("contents", "dids"):
            connection.execute(text(f"DELETE FROM {table} WHERE name = :name"), {"name": name})


def fill_rucio(server):
    server.add_storage("DISK")
    client = server.client()
    for scope in (SCOPE, "user.tester"):
        client.add_scope("root", scope)
    add_to_rucio(client, SCOPE, EVNT, [(1000, 9500)])
    add_to_rucio(client, SCOPE, HITS, [(3_000_000_000, 4000), (4_000_000_000, 5000)])
    add_to_rucio(client, SCOPE, AOD, [(2_500_000_001, 8800)])
    add_to_rucio(client, "user.tester", OPEN, [(30, 1), (12, 1)], close=False)


AMI = {
    f"{STEM}.recon.AOD.e6337_s3681_r13144": {
        "crossSection": "7.2977E-01",
        "crossSectionRef": "XsecSummaryTTbar",
        "genFiltEff": "5.4382E-01",
        "kFactor": "1.1398",
        "mePDF": "NNPDF30_nlo",
        "processGroup": "ttbar_nominal",
        "sumOfWeights": "12.5",
    },
    f"{STEM}.simul.HITS.e6337_s3681": {"crossSection": "NULL", "kFactor": "nan", "mePDF": "NULL", "genFiltEff": "1"},
}
ARCHIVED_TASKS = [(2023, 103, 11), (2024, 103, 310), (2024, 999, 5)]
ARCHIVED_JOBS = [
    ("2023-12-30", 103, "finished", 3_000_000_000),
    ("2024-03-05", 103, "finished", 500),
    ("2024-03-05", 103, "failed", 70),
    ("2024-03-05", 103, "cancelled", 9),
    ("2024-03-05", 102, "finished", 40),
    ("2024-03-05", 999, "failed", 1),
]

RECO_FROM_DATABASE = {
    "architecture": "x86_64-slc6-gcc62-opt",
    "campaign": "MC20",
    "chain_data": [101, 102, 103],
    "chain_id": 101,
    "conditions_tags": "OFLCOND-MC16-SDR-14",
    "core_count": 8,
    "ctag": "r13144",
    "description": "Top pair baseline",
    "end_time": "05-03-2024 22:10:00",
    "energy_gev": 13000,
    "geometry_version": "ATLAS-R2-2016-01-00-01_VALIDATION",
    "hashtag_list": ["higgs", "mc20a_higgs", "ttbar"],
    "n_events_per_job": 1000,
    "n_files_per_job": 5,
    "n_files_to_be_used": 45,
    "output_formats": ["AOD", "DAOD_SUSY5"],
    "phys_category": ["Higgs", "TTbar"],
    "phys_group": "TOPQ",
    "pr_id": 9001,
    "primary_input": f"{SCOPE}:{HITS}",
    "processed_events": 8900,
    "project": SCOPE,
    "requested_events": 10000,
    "run_number": 410470,
    "start_time": "30-12-2023 01:02:03",
    "status": "done",
    "step_id": 73,
    "step_name": "Reco",
    "subcampaign": "MC20a",
    "task_timestamp": "05-03-2024 23:59:59",
    "taskid": 103,
    "taskname": f"{STEM}.recon.e6337_s3681_r13144",
    "ticket_id": "ATLPSTASKS-1613084",
    "total_events": 8800,
    "trans_home": "Athena-21.2.77",
    "trans_path": "Reco_tf.py",
    "trans_uses": "Atlas-21.2.77",
    "trigger_config": "RDOtoRDOTrigger=MCRECO:DBF:TRIGGERDBMC:2232,86,278",
    "user_name": "prodsys",
    "vo": "atlas",
    "relation": {"name": "task"},
}
RECO = RECO_FROM_DATABASE | {
    "input_bytes": 7_000_000_000,
    "primary_input_deleted": False,
    "primary_input_events": 9000,
    "input_events": 9000,
    "hs06": 310,
    "toths06": 3_000_000_570,
    "toths06_failed": 70,
    "toths06_finished": 3_000_000_500,
    "_update_required": False,
}
RECO_OUTPUT = {
    "datasetname": AOD,
    "bytes": 2_500_000_001,
    "deleted": False,
    "events": 8800,
    "data_format": ["AOD"],
    "cross_section": 0.72977,
    "cross_section_ref": "XsecSummaryTTbar",
    "gen_filt_eff": 0.54382,
    "k_factor": 1.1398,
    "me_pdf": "NNPDF30_nlo",
    "process_group": "ttbar_nominal",
    "_update_required": False,
    "taskid": 103,
    "relation": {"name": "output_dataset", "parent": "103"},
}
