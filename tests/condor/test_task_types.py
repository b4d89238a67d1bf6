import json
import random
import shlex
import subprocess
import sys

import pytest

from cmspop.condor.task_types import TaskType, chain, classify_command, classify_configuration
from tests.support.commands import cmspop, invoke, refusal


def configuration(options):
    return f"# Auto generated configuration file\n# with command line options: {options}\nraise SystemExit(9)\n"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--step LHE,GEN,SIM", "GEN,SIM"),
        ("--step=NANO,PAT,RECO,RECO", "RECO,MINIAOD,NANOAOD"),
        ("-sGEN:ProductionFilterSequence -n -1", "GEN"),
        ("-n -1 -s RAW2RECO", "RECO"),
        ("--ste reGEN,reSIM,reDIGI", "GEN,SIM,DIGI_nopileup"),
        ("-s GEN --step SIM", "SIM"),
        ("-s SIM --s GEN", "SIM"),
        ("-s RAW2DIGI,L1Reco,RECOSIM,DIGI2RAW,NANOGEN,FASTSIM,HLT:RECO,gen", "UNKNOWN"),
        ("fragment.py --mc", "GEN,SIM,DIGI_nopileup,RECO"),
        ("-s ALL", "GEN,SIM,DIGI_nopileup,RECO"),
        ("-s ALL,PAT", "MINIAOD"),
        ("-s DATA_CHAIN", "RECO"),
        ("-s NONE", "UNKNOWN"),
        ("-s SIM_CHAIN,PAT", "GEN,SIM,DIGI_nopileup,MINIAOD"),
        ("-s DIGIPREMIX_S2,DATAMIX --pileup AVE_35", "DIGI_premix"),
        ("-s DATAMIX", "UNKNOWN"),
        ("-s DIGIPREMIX --pileup=AVE_35 --datamix PreMix", "DIGI_classicalmix"),
        ("-s DIGI --pileup_input das:/MinBias --datamix PreMix", "DIGI_nopileup"),
        ('-s DIGI --pileup NoPileUp,{"N": 0}', "DIGI_nopileup"),
        ("-s DIGI --pileup AVE_35 --pileup FS_NoPileUp", "DIGI_nopileup"),
        ("--customise_commands print('it's) --step PAT --fileout it's.root", "MINIAOD"),
        ("--filein 'a.root --step \"PAT --fileout 'b.root", "MINIAOD"),
        ("--step PAT --customise_commands 'run(\"x --step GEN -s SIM\")'", "MINIAOD"),
        ("--step 'HLT:a b,PAT'", "MINIAOD"),
        ("--step PAT --suffix -sGEN", "MINIAOD"),
        ("--no_exec -sGEN", "GEN"),
        ("--customise_commands  --step GEN", "GEN"),
        ("cmsDriver.py step1 \\\n  --step \\\n  GEN", "GEN"),
        ("--step", "UNKNOWN"),
        ("cmsDriver.py a -s GEN,SIM; cmsDriver.py b -s RECO", "GEN,SIM,RECO"),
        ("python bin/cmsDriver.py -s GEN&&cmsDriver.py -s PAT\ncmsDriver.py -s NANO", "GEN,MINIAOD,NANOAOD"),
        ("-s GEN cmsDriver.py -s SIM --python_filename my_cmsDriver.py", "GEN,SIM"),
    ],
)
def test_types(options, expected):
    assert classify_command(options).extended_job_type == expected


@pytest.mark.parametrize(
    ("options", "is_data"),
    [
        ("-s GEN --data", True),
        ("-s RECO --eventcontent AOD --mc", False),
        ("--mc --data", True),
        ("--data --mc", False),
        ("-s RECO", False),  # The default event content is RECOSIM.
        ("-s RECO --eventcontent AOD --datatier AOD --datamix NODATAMIXER", True),
        ("-s RECO --eventcontent AOD --datat GEN-RECO", False),
        ("-s RECO --eventcontent AOD --era Phase2C9", False),
        ("-s RECO,VALIDATION:@mini --eventcontent AOD", False),
        ("-s RAW2DIGI,RECOSIM --eventcontent AOD", True),
        ("-s PAT --eventcontent MINIAODSIM", False),
    ],
)
def test_data_or_mc(options, is_data):
    assert classify_command(options).is_data is is_data


def test_the_first_header_counts_wherever_it_is():
    text = "import os\n" * 50 + " # with command line options: -s NANO\n" + configuration("-s GEN") * 2
    assert classify_configuration(text + configuration("-s SIM")) == TaskType(("GEN",), False)
    assert classify_configuration("step = '--step GEN'") == TaskType(("UNKNOWN",), None)


def test_a_chain_keeps_repeats_and_unknown_steps():
    steps = [classify_command(f"-s {step} --data") for step in ("RECO", "HLT", "RECO,PAT")]
    assert chain([*steps, classify_configuration("")]) == TaskType(
        ("RECO", "UNKNOWN", "RECO", "MINIAOD", "UNKNOWN"), True
    )
    assert chain([*steps, classify_command("-s GEN")]).is_data is False


def test_no_quoted_value_changes_the_answer_and_no_text_fails():
    chance = random.Random(1)
    pieces = ["'", '"', " ", " ", "\\", "-s", "GEN", "--step", "--data", "=", ",", ":", "--", "é"]
    for _ in range(3000):
        noise = "".join(chance.choices(pieces, k=chance.randrange(12)))
        options = [["--customise_commands", f"x{noise}"], ["-s", "PAT"], ["--mc"], ["-n", "-1"]]
        chance.shuffle(options)
        line = shlex.join(word for option in options for word in option)
        assert classify_command(line) == TaskType(("MINIAOD",), False), line
        assert classify_command(noise).types


def test_the_command_chains_files_command_lines_and_standard_input(tmp_path):
    first = tmp_path / "step 1 -cfg.py"
    first.write_bytes(b"\xef\xbb\xbf# with command line options: --mc -s GEN,SIM\r\n# caf\xe9\r\n")
    done = cmspop("task-type", first, "-s DIGI --pileup high", "-", "--json", input=configuration("-s PAT"))
    assert json.loads(done.stdout) == {
        "CMS_extendedJobType": "GEN,SIM,DIGI_classicalmix,MINIAOD",
        "is_data": False,
        "steps": [
            {"source": str(first), "types": ["GEN", "SIM"], "is_data": False},
            {"source": "-s DIGI --pileup high", "types": ["DIGI_classicalmix"], "is_data": False},
            {"source": "-", "types": ["MINIAOD"], "is_data": False},
        ],
    }


def test_command_lines_need_no_quotes_after_cmsdriver():
    assert invoke("task-type", "cmsDriver.py", "-s", "GEN", "--mc", "cmsDriver.py", "--step=SIM") == "GEN,SIM\n"
    assert json.loads(invoke("task-type", "cmsDriver.py", "-s", "RECO", "--data", "--json"))["is_data"] is True


def test_a_file_with_no_header_is_unknown_and_says_why(tmp_path):
    (path := tmp_path / "pset.py").write_text("process = None\n")
    done = cmspop("task-type", path)
    assert done.stdout == "UNKNOWN\n"
    assert f"{path} has no line" in done.stderr


def test_unreadable_files_are_named(tmp_path):
    (path := tmp_path / "wide.py").write_text(configuration("-s GEN"), encoding="utf-16")
    assert f"{path} is not UTF-8" in refusal("task-type", path)
    assert "absent_cfg.py: No such file" in refusal("task-type", tmp_path / "absent_cfg.py")


def test_it_needs_neither_spark_nor_airflow():
    blocked = "import sys; sys.modules.update(airflow=None, pyspark=None); from cmspop.cli import main; main()"
    assert subprocess.check_output([sys.executable, "-c", blocked, "task-type", "-s GEN"], text=True) == "GEN\n"
