"""The fields that come from a task's `jedi_task_parameters`."""

import json
import logging
import re

from cmspop.tasks.documents import Fields

log = logging.getLogger(__name__)

_TEXT_KEYS = {
    "architecture": "architecture",
    "ticket_id": "ticketID",
    "trans_home": "transHome",
    "trans_path": "transPath",
    "trans_uses": "transUses",
    "vo": "vo",
}
_NUMBER_KEYS = {"core_count": "coreCount", "n_events_per_job": "nEventsPerJob", "n_files_per_job": "nFilesPerJob"}
# An option's values run to the next option. Each is quoted or has no spaces.
_VALUE = r"""(?:"([^"]*)"|'([^']*)'|(?!--)([^\s"']+))"""
# The dashes come before the look-behind, because `re` is far quicker to search for a literal start.
_OPTION = re.compile(rf"--(?<!\S--)(conditionsTag|geometryVersion|runNumber|triggerConfig)[=\s]((?:\s*{_VALUE})+)")


def parameter_fields(taskid: int, text: str | None) -> Fields:
    """A value that is absent or of the wrong kind is None."""
    try:
        parameters = json.loads(text or "{}", strict=False)
    except ValueError:
        parameters = None
    if not isinstance(parameters, dict):
        log.warning("Task %d is indexed without its parameters: jedi_task_parameters is not a JSON object", taskid)
        return {}
    options = _transform_options(parameters.get("jobParameters"))
    return {
        **{field: _text(parameters.get(key)) for field, key in _TEXT_KEYS.items()},
        **{field: _whole_number(parameters.get(key)) for field, key in _NUMBER_KEYS.items()},
        "conditions_tags": _for_all_substeps(options.get("conditionsTag", [])),
        "geometry_version": _for_all_substeps(options.get("geometryVersion", [])),
        "run_number": _whole_number(options.get("runNumber", [None])[0]),
        "trigger_config": _text(options.get("triggerConfig", [None])[0]),
    }


def _transform_options(entries: object) -> dict[str, list[str]]:
    options: dict[str, list[str]] = {}
    for entry in entries if isinstance(entries, list) else []:
        if isinstance(entry, dict) and isinstance(entry.get("value"), str):
            for option in _OPTION.finditer(entry["value"]):
                options.setdefault(option[1], ["".join(value) for value in re.findall(_VALUE, option[2])])
    return options


def _for_all_substeps(values: list[str]) -> str | None:
    return next((_text(value.removeprefix("default:")) for value in values if value.startswith("default:")), None)


def _text(value: object) -> str | None:
    return (str(value).strip() or None) if isinstance(value, str | int) else None


def _whole_number(value: object) -> int | None:
    digits = re.fullmatch(r"([0-9]{1,18})(\.0*)?", str(value).strip())
    return int(digits[1]) if digits else None
