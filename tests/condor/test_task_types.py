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


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("cmsDriver.py -s GEN,SIM --mc && eval `scram runtime -sh` && cmsDriver.py -s NANO --mc", "GEN,SIM,NANOAOD"),
        ("# cmsDriver.py -s SIM \\\ncmsDriver.py -s GEN # -s PAT, isn't it\ncurl -s URL", "GEN"),
        ("echo cmsDriver.py -s SIM; which cmsDriver.py; cmsDriver.py --help; cmsDriver.py -s GEN | tee -s x", "GEN"),
        ("cmsDriver.py >log -s GEN 2>&1 || exit $? ;", "GEN"),
        ("cmsDriver.py a \\\r\n  -s GEN\r\nln -s a b\r\n", "GEN"),
        ("time python3 $BASE/bin/cmsDriver.py -s GEN; bash -c 'ls -s; cmsDriver.py -s SIM'", "GEN,SIM"),
        ("cat <<'E' > run\n#!/bin/bash\ncmsDriver.py -s GEN\nE\ncat >README <<E\ncmsDriver.py -s SIM\nE", "GEN"),
        ("A=GEN\nbash <<E\nB=SIM\ncmsDriver.py -s $A,\\$B\nE", "GEN,SIM"),
        ('export A=GEN; A+=,SIM; O="--mc -s $A"; C="cmsDriver.py x $O"; echo $C; $C; eval "$C"', "GEN,SIM,GEN,SIM"),
        ('O=(--mc # why\n -s "HLT:a b,PAT"); cmsDriver.py "${O[@]}" -n ${N}', "MINIAOD"),
        ('f() { cmsDriver.py -s "$1"; f; }; g() { cmsDriver.py -s PAT; }; f SIM; f GEN', "SIM,GEN"),
        ("for s in GEN SIM; do cmsDriver.py -s $s; done", "GEN,SIM"),
        ("if [ -s a ]; then cmsDriver.py a -s PAT; else cmsDriver.py b -s PAT; fi", "MINIAOD"),
        ("if ! cmsDriver.py -s GEN; then exit; fi; if [ a ]; then cmsDriver.py -s SIM; fi", "GEN,SIM"),
        ("case $1 in a) cmsDriver.py -s GEN;; b) cmsDriver.py -s SIM;; esac; cmsDriver.py -s PAT", "UNKNOWN,MINIAOD"),
        ("S=GEN; if [ $1 ]; then S=SIM; fi; cmsDriver.py -s $S", "UNKNOWN"),
        ('cmsDriver.py "$@"; cmsDriver.py -s GEN,$1; cmsDriver.py x -s DIGI $PILEUP', "UNKNOWN,UNKNOWN,UNKNOWN"),
        ("cmsDriver.py $1 -s ${2:-DIGI},HLT:$MENU -n $(nproc)", "DIGI_nopileup"),
        ("cd a\ncmsDriver.py --customise_commands p.x=f(1) --fileout it's -s PAT && ls -s\nls -s", "MINIAOD"),
        ("#!/bin/sh\nscram b -j 4\nhead -n 1 log", "UNKNOWN"),
        ("S=GEN; [ -n $1 ] && S=SIM; cmsDriver.py -s $S; cmsDriver.py -s DIGI --mc $2", "UNKNOWN,UNKNOWN"),
        ("cmsDriver.py -s GEN || exit\ncmsDriver.py -s SIM\nexit 0\ncmsDriver.py -s PAT", "GEN,SIM"),
        ("cmsDriver.py a \\\n\\\n-s GEN,\\\nSIM\\\n --mc", "GEN,SIM"),
        ("\n\n  cd a && cmsDriver.py >log -s GEN,\\\nSIM", "GEN,SIM"),
        ("""C='eval "$C" cmsDriver.pyc'; eval "$C" """, "UNKNOWN"),
        pytest.param("ls -s a && " * 5000 + "cmsDriver.py -s GEN", "GEN", id="long"),
        ("# cmsDriver.py -s GEN", "UNKNOWN"),
    ],
)
def test_scripts(script, expected):
    assert classify_command(script).extended_job_type == expected


def test_a_script_has_the_types_of_the_calls_that_bash_makes(tmp_path):
    (driver := tmp_path / "cmsDriver.py").write_text('#!/bin/sh\necho "$@" >> calls\n')
    driver.chmod(0o755)
    others = ["true -s RECO", "echo cmsDriver.py -s NANO", "X=`echo -sh`", "S=SIM", "S+=,PAT", ": \"it's\" '\"'"]
    calls = ["./cmsDriver.py -s $S", 'env A=1 ./cmsDriver.py --step="$S",NANO', "./cmsDriver.py \\\n -s 'RECO'"]
    joints = ["\n", "; ", " && ", " # cmsDriver.py -s GEN\n", " >out 2>&1\n"]
    chance = random.Random(2)
    for _ in range(40):
        commands = ["S=GEN", *chance.choices(others + calls, k=8), calls[0]]
        script = "".join(command + chance.choice(joints) for command in commands) + "true"
        subprocess.run(["bash", "-c", script], cwd=tmp_path, check=True, capture_output=True)
        made = (tmp_path / "calls").read_text().splitlines()
        (tmp_path / "calls").unlink()
        assert classify_command(script) == chain(map(classify_command, made)), script


def test_a_script_is_taken_as_text_as_a_file_and_from_standard_input(tmp_path):
    script = "#!/bin/bash\ncmsDriver.py -s GEN\neval `scram runtime -sh`\ncmsDriver.py -s $1\n"
    (path := tmp_path / "setup.sh").write_text(script)
    done = cmspop("task-type", script, path, "-", input=script)
    assert done.stdout == "GEN,UNKNOWN,GEN,UNKNOWN,GEN,UNKNOWN\n"
    assert "a value ($?) that the script does not give" in done.stderr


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
        assert classify_command(f"cmsDriver.py {line}") == TaskType(("MINIAOD",), False), line
        assert classify_command(noise).types
        assert classify_command(f"cmsDriver.py {noise}").types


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
