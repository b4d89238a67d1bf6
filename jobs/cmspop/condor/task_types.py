"""Physics task types (`CMS_extendedJobType`) from cmsDriver's arguments. A configuration is read as text, never run."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from cmspop.condor.driver_options import parse_options

UNKNOWN = "UNKNOWN"
HEADER = "# with command line options:"
_DRIVER = re.compile(r"(?<![^\s;&|])(?:[^\s;&|=]*/)?cmsDriver\.py(?!\S)")
_SHELL_SEPARATOR = re.compile(r"[;&|]{1,2}(?!\S)")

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


def classify_command(command_line: str) -> TaskType:
    """Classify cmsDriver's arguments, with or without `cmsDriver.py` before them. Several commands are a chain.

    >>> classify_command("cmsDriver.py step2 -s DIGI,DATAMIX,L1,RECO --mc")
    TaskType(types=('DIGI_premix', 'RECO'), is_data=False)
    """
    before, *commands = _DRIVER.split(command_line)
    if not commands:
        return _classify_arguments(before)
    if "step" in parse_options(before):
        commands.insert(0, before)
    return chain(_classify_arguments(_SHELL_SEPARATOR.sub("", command)) for command in commands)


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
    return _classify_arguments(header[1]) if header else TaskType((UNKNOWN,), None)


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
