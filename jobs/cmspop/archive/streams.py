"""The day folders of the streams: the four of accesses, and HTCondor's."""

from datetime import date

from cmspop.archive.folders import SQOOP, AbsentError, Input, check_root, day_folders_in, list_input
from cmspop.days import ONE_DAY
from cmspop.errors import NotReadyError
from cmspop.settings import Settings
from cmspop.storage import LOCAL

_MONIT = "project/monitoring/archive"
# For each stream, its setting and its standard paths, newest generation first.
_PLACES = {
    "aaa": ("aaa_dir", [f"{_MONIT}/xrootd/enr/gled"]),
    "cmssw": ("cmssw_dir", [f"{_MONIT}/cmssw_pop/raw/metric", f"{SQOOP}/cmssw-popularity/avro-snappy"]),
    "crab": ("jm_dir", [f"{SQOOP}/jm-data-popularity/avro-snappy"]),
    "eos": ("eos_dir", [f"{_MONIT}/eos-report/logs/cms", f"{_MONIT}/eos/logs/reports/cms"]),
    "condor": ("condor_dir", [f"{_MONIT}/condor/raw/metric"]),
}
_LONG_ABSENCE = 14 * ONE_DAY


def find_stream(settings: Settings, stream: str, day: date) -> Input:
    """The day in its newest generation that is ready. Never two generations: they would repeat each other."""
    absent: list[str] = []
    reasons = []
    for base in _bases(settings, stream):
        for folder in _day_folders(base, day):
            try:
                return list_input(folder)
            except AbsentError:
                if LOCAL.list_folder(f"{folder}.tmp"):
                    reasons.append(f"{folder}.tmp is not compacted yet")
                elif not absent or not absent[-1].startswith(base):
                    absent.append(folder)
            except NotReadyError as reason:
                reasons.append(str(reason))
    if reasons:
        raise NotReadyError(f"{stream}: {reasons[0]}")
    check_root(settings, absent[0])
    raise AbsentError(f"{stream}: absent from {' and '.join(absent)}")


def days_of(settings: Settings, stream: str) -> list[date]:
    """Every day that has a folder, ready or not, newest first."""
    return sorted({day for base in _bases(settings, stream) for day, _ in day_folders_in(base)}, reverse=True)


def retirement_hint(settings: Settings, stream: str, day: date, known_days: list[date]) -> str:
    """Advice for a stream that has been absent for weeks and has not come back; else nothing."""
    if stream not in settings.streams or (known_days and day - known_days[0] < _LONG_ABSENCE):
        return ""
    if not known_days:
        return ". It has no day at all: if it is not in use, leave it out of the setting `streams`"
    last = known_days[0]
    return f'. Its last day was {last}: if it has ended, set "retired": {{"{stream}": "{last}"}} in the settings'


def _bases(settings: Settings, stream: str) -> list[str]:
    setting, standard_paths = _PLACES[stream]
    if not (configured := getattr(settings, setting)):
        return [settings.under_root(path) for path in standard_paths]
    base = settings.locate(configured)
    # CMSSpark's conf.json spells out the 2017 paths, which must not hide the later ones.
    for old_path in standard_paths[1:]:
        if base.endswith(f"/{old_path}"):
            return [base.removesuffix(old_path) + path for path in standard_paths]
    return [base]


def _day_folders(base: str, day: date) -> list[str]:
    """MONIT's layout and Sqoop's, the usual one for this base first."""
    layouts = [f"{base}/{day:%Y/%m/%d}", f"{base}/year={day.year}/month={day.month}/day={day.day}"]
    return layouts[::-1] if base.endswith("avro-snappy") else layouts
