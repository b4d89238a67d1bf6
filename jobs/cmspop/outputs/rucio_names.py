"""The names of datasets and files in Rucio.

|         | Most servers         | CMS's server                                  |
|---------|----------------------|-----------------------------------------------|
| Dataset | `[NAME-]wXsYpZnNNNN` | `/A/B/TIER#wXsYpZnNNNN`                       |
| File    | Its own name         | `/store/.../A/B/TIER/X/Y/Z/NNNN/` and its name |

A CMS file name is also its path on the storage, so the number in it keeps each folder within the limit.
"""

import re

from cmspop.errors import CmspopError, DataError
from cmspop.outputs.model import RUCIO, LocalFile, Series
from cmspop.outputs.patterns import RUCIO_NAME
from cmspop.settings.outputs import RucioSettings

_LONGEST_NAME, _LONGEST_CMS_NAME = 250, 500
_A_LARGE_NUMBER = 999_999


def dataset_name(series: Series, number: int) -> str:
    return series.dataset(number).partition(":")[2]


def parse_dataset_name(scope: str, workflow: int, name: str) -> tuple[Series, int] | None:
    """The series and the number, if the name is that of one of the workflow's datasets."""
    if not (parts := re.fullmatch(rf"(?:(.+)[-#])?w{workflow}s([0-9]+)p([0-9]+)n([0-9]+)", name)):
        return None
    return Series(RUCIO + scope, parts[1] or "", workflow, int(parts[2]), int(parts[3])), int(parts[4])


def file_name(settings: RucioSettings, series: Series, number: int, own_name: str) -> str:
    if not series.has_cms_names:
        return own_name
    folder = f"{series.prefix}/{series.workflow}/{series.stage}/{series.pattern}/{number:04}"
    return f"{_lfn_prefix(settings, series.storage.removeprefix(RUCIO))}{folder}/{own_name}"


def check_name(settings: RucioSettings, series: Series, file: LocalFile) -> None:
    longest = _LONGEST_CMS_NAME if series.has_cms_names else _LONGEST_NAME
    room = longest - len(file_name(settings, series, _A_LARGE_NUMBER, ""))
    if not RUCIO_NAME.fullmatch(file.name) or len(file.name) > room:
        raise DataError(f"{file.path}: a Rucio name has up to {room} letters, digits and ._-: rename the file")


def _lfn_prefix(settings: RucioSettings, scope: str) -> str:
    """CMS allows the files of a user's or a group's scope only in that user's or group's folder."""
    kind, _, owner = scope.partition(".")
    own_folder = f"/store/{kind}/rucio/{owner}" if kind in ("user", "group") else None
    if (prefix := settings.lfn_prefix or own_folder) is None:
        raise CmspopError(
            f"files in the scope {scope} need a folder: give the setting `outputs.rucio.lfn_prefix`, as in /store/test"
        )
    if own_folder and not f"{prefix}/".startswith(f"{own_folder}/"):
        raise CmspopError(f"the setting `outputs.rucio.lfn_prefix` must be in {own_folder} for the scope {scope}")
    return prefix.rstrip("/")
