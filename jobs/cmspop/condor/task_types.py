"""Physics task types (`CMS_extendedJobType`) from cmsDriver's arguments. A configuration is read as text, never run."""

import logging
import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

from cmspop.condor.driver_options import NOT_KNOWN, parse_options
from cmspop.condor.shell_script import Branches, Call, find_calls, is_script

log = logging.getLogger(__name__)

UNKNOWN = "UNKNOWN"
HEADER = "# with command line options:"
DRIVER = "cmsDriver.py"

# In the order in which a configuration's types are listed.
_STEPS_OF_TYPE = {
    "GEN": {"GEN", "reGEN"},
    "SIM": {"SIM", "reSIM"},
    "DIGI": {"DIGI", "reDIGI", "DIGIPREMIX", "DIGIPREMIX_S2"},
    "RECO": {"RECO", "RAW2RECO"},
    "MINIAOD": {"PAT"},
    "NANOAOD": {"NANO"},
}
_WHOLE_VALUE_ALIASES = {"ALL": "GEN,SIM,DIGI,RECO", "DATA_CHAIN": "RECO", "NONE": ""}
_NO_PILEUP = {"", "NoPileUp", "FS_NoPileUp"}
_SIMULATION_STEPS = {"LHE", "GEN", "SIM", "DIGI", "DIGI2RAW", "CFWRITER", "VALIDATION"}


@dataclass(frozen=True)
class TaskType:
    """The physics that a configuration, or a chain of them, does. `is_data` is None where nothing tells."""

    types: tuple[str, ...]
    is_data: bool | None

    @property
    def extended_job_type(self) -> str:
        """The value of the job's `CMS_extendedJobType`."""
        return ",".join(self.types)


_UNKNOWN_STEP = TaskType((UNKNOWN,), None)


def classify_command(command_line: str) -> TaskType:
    """Classify cmsDriver's arguments, or a shell script. The script's calls of `cmsDriver.py` form a chain.

    >>> classify_command("cmsDriver.py step2 -s DIGI,DATAMIX,L1,RECO --mc")
    TaskType(types=('DIGI_premix', 'RECO'), is_data=False)
    """
    if DRIVER not in command_line:
        are_arguments = parse_options(command_line) and not is_script(command_line)
        return _classify_arguments(command_line) if are_arguments else _UNKNOWN_STEP
    if command_line.lstrip().startswith("-"):
        command_line = f"{DRIVER} {command_line.lstrip()}"
    try:
        whole = chain(map(_classify_call, find_calls(command_line, DRIVER)))
    except RecursionError:
        log.warning("the script is nested too deeply to be read")
        return _UNKNOWN_STEP
    return whole if whole.types else _UNKNOWN_STEP


def _classify_call(call: Call | Branches) -> TaskType:
    if isinstance(call, Branches):
        outcomes = [chain(map(_classify_call, branch)) for branch in call.branches]
        if len({outcome.types for outcome in outcomes}) == 1:
            return outcomes[0] if len(set(outcomes)) == 1 else TaskType(outcomes[0].types, None)
        choices = " or ".join(outcome.extended_job_type for outcome in outcomes)
        log.warning("a step is UNKNOWN: it is %s, depending on which branch of the script runs", choices)
        return _UNKNOWN_STEP
    if {"-h", "--help"} & set(call.arguments):
        return TaskType((), None)
    classified = _classify_arguments(shlex.join(call.arguments))
    if _depends_on_the_run(call.arguments, classified):
        shown = " ".join(call.arguments).replace(NOT_KNOWN, "$?")
        log.warning("a step is UNKNOWN: it depends on a value ($?) that the script does not give: %.300r", shown)
        return _UNKNOWN_STEP
    return classified


def _depends_on_the_run(arguments: list[str], classified: TaskType) -> bool:
    options = parse_options(shlex.join(arguments))
    if "step" not in options:
        return NOT_KNOWN in arguments
    # An unknown word that is neither the first argument nor an option's value may hold further options.
    may_add_pileup = any(
        word == NOT_KNOWN and word not in parse_options(shlex.join([before, word])).values()
        for before, word in pairwise(arguments)
    )
    return (
        any(NOT_KNOWN in step for step in _steps(options["step"]))
        or ("DIGI_classicalmix" in classified.types and options["pileup"].startswith(NOT_KNOWN))
        or ("DIGI_nopileup" in classified.types and may_add_pileup)
    )


def _classify_arguments(arguments: str) -> TaskType:
    options = parse_options(arguments)
    steps = _steps(options.get("step", "ALL"))
    types = tuple(
        _digitisation(steps, options) if name == "DIGI" else name
        for name, its_steps in _STEPS_OF_TYPE.items()
        if steps & its_steps
    )
    return TaskType(types or (UNKNOWN,), _is_data(steps, options))


def classify_configuration(text: str) -> TaskType:
    """Classify the text of a configuration file by the arguments in its header; `UNKNOWN` if it has none."""
    header = re.search(rf"^\ufeff?{HEADER}(.*)", text, re.MULTILINE)
    return _classify_arguments(header[1]) if header else _UNKNOWN_STEP


def classify_file(text: str) -> TaskType:
    """Classify the text of a file, which is either a configuration or a shell script."""
    if (HEADER in text and not is_script(text)) or DRIVER not in text:
        return classify_configuration(text)
    return classify_command(text)


def chain(steps: Iterable[TaskType]) -> TaskType:
    """A StepChain: every step's types in turn, repeats included. It is simulation if any step is."""
    steps = list(steps)
    verdicts = [step.is_data for step in steps if step.is_data is not None]
    return TaskType(tuple(name for step in steps for name in step.types), all(verdicts) if verdicts else None)


def _steps(value: str) -> set[str]:
    expanded = _WHOLE_VALUE_ALIASES.get(value, value).replace("SIM_CHAIN", "GEN,SIM,DIGI")
    return {step.partition(":")[0].strip() for step in expanded.split(",")}


def _digitisation(steps: set[str], options: dict[str, str]) -> str:
    if "DATAMIX" in steps:
        return "DIGI_premix"
    scenario = options.get("pileup", "").partition(",")[0]
    return "DIGI_nopileup" if scenario in _NO_PILEUP else "DIGI_classicalmix"


def _is_data(steps: set[str], options: dict[str, str]) -> bool:
    if stated := [name for name in options if name in ("data", "mc")]:
        return stated[-1] == "data"
    return not (
        steps & _SIMULATION_STEPS
        or re.search("LHE|GEN|SIM", options.get("datatier", ""))
        or "SIM" in options.get("eventcontent", "RECOSIM")
        or "Phase2" in options.get("era", "")
    )
