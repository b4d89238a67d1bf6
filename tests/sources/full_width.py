"""One invented record of each input, with the producer's fields. Neighbouring fields differ, so a mix-up shows."""

FILE = "/store/data/Run2016G/Tau/AOD/07Aug17-v1/30000/0A1B2C3D-0000-E711-9000-0025905A6100.root"
DATASET = "/Tau/Run2016G-07Aug17-v1/AOD"
BLOCK = f"{DATASET}#5d1e7c00-aaaa-11e7-9000-02163e010000"
PERSON = "/DC=ch/DC=cern/OU=Organic Units/OU=Users/CN=mferro/CN=700321/CN=Mira Ferro"

AAA = {
    "activity": "r", "app_info": "", "client_domain": "example.org", "client_host": "wn17", "dst_country": "Spain",
    "dst_experiment_site": "T2_ES_IFCA", "dst_federation": "ES-CMS-T2", "dst_site": "IFCA-LCG2", "dst_tier": 2,
    "end_time": 1485950000000, "file_lfn": FILE, "file_size": 3100200300, "is_transfer": False, "operation": "read",
    "operation_time": 41, "read_average": 512.5, "read_bytes": 0, "read_bytes_at_close": 2050, "read_max": 900,
    "read_min": 12, "read_operations": 4, "read_sigma": 0.0, "read_single_bytes": 50, "read_vector_bytes": 2000,
    "remote_access": True, "server_domain": "example.net", "server_host": "pool3", "server_site": None,
    "server_username": "cms007", "src_country": "Italy", "src_experiment_site": "T2_IT_Bari",
    "src_federation": "IT-INFN-T2", "src_site": "INFN-BARI", "src_tier": 2, "start_time": 1485949959000,
    "throughput": 50.0, "unique_id": "0c0ffee0-1", "user": "Mira Ferro", "user_dn": f"{PERSON}/CN=1234567",
    "user_fqan": "/cms", "user_protocol": None, "user_role": "NULL", "vo": "cms", "write_bytes": 0,
    "write_bytes_at_close": 0, "write_operations": 0,
}  # fmt: skip

_REPORT = (
    f"log=0c0ffee0-2&path=/eos/cms{FILE}&fstpath=/data02/0000a1b2/00c0ffee&ruid=4100&rgid=1399&td=mferro.77:9@wn17"
    "&host=pool3.example.net&lid=1048850&fid=12648430&fsid=311&ots=1485949959&otms=5&cts=1485950000&ctms=6&nrc=4"
    "&nwc=0&rb=50&rb_min=12&rb_max=20&rb_sigma=3.10&rv_op=1&rvb_sum=2000&wb=0&wb_min=0&wb_max=0&wb_sigma=0.00"
    "&sfwdb=700&sbwdb=800&sxlfwdb=0&sxlbwdb=0&nfwds=2&nbwds=1&rt=7.25&wt=0.00&osize=3100200300&csize=3100200300"
    f"&sec.prot=gsi&sec.name=cms007&sec.host=wn17.example.org&sec.vorg=cms&sec.info={PERSON}&sec.app=xrootd"
)
_PAIRS = dict(pair.split("=", 1) for pair in _REPORT.split("&"))
EOS = [
    f'"{_REPORT}"',
    {f"eos.{key}": value for key, value in _PAIRS.items()} | {"raw": _REPORT},
    {"eos_path" if key == "path" else key.replace(".", "_"): value for key, value in _PAIRS.items()} | {"raw": _REPORT},
    _PAIRS,
]

CMSSW = {
    "UNIQUE_ID": "0C0FFEE0-3", "FILE_LFN": FILE, "FILE_SIZE": "3100200300", "CLIENT_DOMAIN": "example.org",
    "CLIENT_HOST": "wn17", "SERVER_DOMAIN": "example.net", "SERVER_HOST": "pool3", "SITE_NAME": "T2_BE_IIHE",
    "READ_BYTES_AT_CLOSE": "2050", "READ_BYTES": "2050", "READ_SINGLE_BYTES": "50", "READ_SINGLE_OPERATIONS": "3",
    "READ_SINGLE_AVERAGE": "16.7", "READ_SINGLE_SIGMA": "3.1", "READ_VECTOR_BYTES": "2000",
    "READ_VECTOR_OPERATIONS": "1", "READ_VECTOR_AVERAGE": "2000", "READ_VECTOR_SIGMA": "0",
    "READ_VECTOR_COUNT_AVERAGE": "8", "READ_VECTOR_COUNT_SIGMA": "0", "FALLBACK": "-",
    "USER_DN": f"{PERSON}/CN=11/CN=222", "APP_INFO": "7_https://glidein.example.org/7/170201:mferro:crab:taus_0",
    "START_TIME": "1485949959", "END_TIME": "1485950000", "START_DATE": 1485946359000, "END_DATE": 1485946400000,
    "INSERT_DATE": 1485947000000,
}  # fmt: skip

JOB_MONITORING = {
    "JobId": "1700000123", "FileName": f"/{FILE}", "IsParentFile": "0", "ProtocolUsed": "Local", "SuccessFlag": "1",
    "FileType": "EDM", "LumiRanges": "unknown", "StrippedFiles": "0", "BlockId": "41", "StrippedBlocks": "0",
    "BlockName": "Dummy", "InputCollection": "DoesNotApply", "Application": "CMSSW", "Type": "analysis",
    "SubmissionTool": "crab3", "InputSE": None, "TargetCE": None, "SiteName": "T2_EE_Estonia",
    "SchedulerName": "GLIDEIN", "JobMonitorId": "unknown", "TaskJobId": "1600000456", "SchedulerJobIdV2": "7_0",
    "TaskId": "3500789", "TaskMonitorId": "170201:mferro_crab_taus", "JobExecExitCode": "0",
    "JobExecExitTimeStamp": 1485950000000, "StartedRunningTimeStamp": 1485949000000,
    "FinishedTimeStamp": 1485950000000, "WrapWC": "1000", "WrapCPU": "640.2", "ExeCPU": "611.5", "UserId": "700321",
    "GridName": "Mira Ferro",
}  # fmt: skip

CONDOR = {
    "GlobalJobId": "crab3@schedd.example.org#77.0#1485940000", "Status": "Completed", "JobStatus": 4,
    "RecordTime": 1485950000, "CompletionDate": 1485949990, "DESIRED_CMSDataset": DATASET, "CRAB_DataBlock": BLOCK,
    "CMSPrimaryPrimaryDataset": "Tau", "CMSPrimaryProcessedDataset": "Run2016G-07Aug17-v1",
    "CMSPrimaryDataTier": "AOD", "DESIRED_Sites": ["T2_EE_Estonia", "T2_IT_Bari"], "CMSGroups": ["/cms"],
    "KEvents": 4.25, "ChirpCMSSWEvents": 4250, "CoreHr": 0.75, "CpuTimeHr": 0.5, "CpuEff": 66.7, "ExitCode": 8028,
    "Site": "T2_EE_Estonia", "CRAB_UserHN": "mferro", "CRAB_Id": "1-7", "CRAB_Retry": 0, "Type": "analysis",
    "TaskType": "Analysis", "Campaign": "crab_mferro", "CMS_extendedJobType": "UNKNOWN", "InputData": "Onsite",
}  # fmt: skip

_BY = '"/DC=org/O=Example, Inc./CN=agent"'
DBS = {
    "FILES": f"9001,{FILE},1,52,731,3,1122334455,4250,3100200300,null,0a0b0c0d,NOTSET,0,1480000001,{_BY},1480000002,x",
    "BLOCKS": f"731,{BLOCK},52,0,T1_US_FNAL_Disk,3100200300,1,1470000003,{_BY},1470000004,x",
    "DATASETS": f"52,{DATASET},1,11,12,13,14,15,16,null,0.5,ReReco-00042,1460000005,{_BY},1465000006,x",
    "ACQUISITION_ERAS": f"15,Run2016G,1450000007,null,1450000008,{_BY},Collisions",
    "DATASET_OUTPUT_MOD_CONFIGS": "61,52,62",
    "OUTPUT_MODULE_CONFIGS": f"62,63,64,65,AODoutput,80X_dataRun2_v4,null,1460000009,{_BY}",
    "RELEASE_VERSIONS": "64,CMSSW_8_0_29",
}
PHEDEX = (
    f"1485918000.000000000000000000000000000003,{DATASET},801,y,1460000010.5,null,{BLOCK},802,1,3100200301,n,"
    "1470000011.25,1470000012,T2_IT_Bari,803,y,0,0,2,3100200302,1,3100200300,0,0,n,42,1475280000.75,1484000013"
)
