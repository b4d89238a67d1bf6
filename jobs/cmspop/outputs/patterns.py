"""`GLOB[:DESTINATION]`: which files, and where they go."""

import glob
import re
from dataclasses import dataclass
from pathlib import Path, PurePath
from urllib.parse import quote, unquote, urlsplit

from cmspop.clients.http import check_encrypted
from cmspop.errors import CmspopError, DataError
from cmspop.outputs.model import RUCIO
from cmspop.settings import Settings
from cmspop.settings.local_disk import default_folder, on_local_disk

RUCIO_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]*")
CMS_DATASET = re.compile(r"/[A-Za-z0-9_-]{1,99}/[A-Za-z0-9._-]{1,199}/[A-Z0-9-]{1,99}")


@dataclass(frozen=True)
class Pattern:
    glob: str
    storage: str
    prefix: str

    def find(self, folder: Path) -> list[Path]:
        """The matching files, by name. A file is stored under its name alone, without its subfolder."""
        found: dict[str, Path] = {}
        for match in glob.iglob(self.glob, root_dir=folder, recursive=True):  # noqa: PTH207 (passes over dot files)
            path = folder / match
            if path.is_dir():
                continue
            if not path.is_file():
                raise CmspopError(f"{path} matches {self.glob} and is neither a file nor a link to one")
            if not path.name.isprintable():
                raise DataError(f"the name of {str(path)!r} is not printable UTF-8 text: rename the file")
            if found.setdefault(path.name, path) != path:
                raise DataError(f"{found[path.name]} and {path} match {self.glob} and would get the same name")
        return [found[name] for name in sorted(found)]


def own_folder(settings: Settings) -> Path:
    """Where the ledger and the files go when nothing else is said."""
    if settings.outputs.folder:
        return on_local_disk(settings.outputs.folder, "the setting `outputs.folder`")
    return default_folder(settings, "outputs")


def default_storage(settings: Settings) -> str:
    rucio = settings.outputs.rucio
    return RUCIO + rucio.scope if rucio else normal_url(own_folder(settings).as_uri())


def parse_pattern(settings: Settings, text: str, number: int) -> Pattern:
    wildcard, colon, destination = (part.strip() for part in text.partition(":"))
    try:
        if not wildcard or destination.startswith("//"):
            raise CmspopError("it has no glob before the destination, as in '*.root:file:///data'")
        if PurePath(wildcard).is_absolute() or ".." in PurePath(wildcard).parts:
            raise CmspopError(f"the glob {wildcard} must stay inside the folder of files")
        if colon and not destination:
            raise CmspopError("it has no destination after the colon")
        return Pattern(
            wildcard, *(parse_destination(settings, destination) if colon else (default_storage(settings), ""))
        )
    except CmspopError as error:
        raise DataError(f"output pattern {number}: {error}") from None  # Not the text, which may hold a password.


def parse_destination(settings: Settings, text: str) -> tuple[str, str]:
    """The storage, and the prefix of Rucio names."""
    if not (RUCIO_NAME.fullmatch(text) or CMS_DATASET.fullmatch(text)):
        return normal_url(text), ""
    if settings.outputs.rucio is None:
        raise CmspopError(
            f"{text} names Rucio datasets, which need the setting `outputs.rucio`; a folder is file:///PATH"
        )
    return default_storage(settings), text


def normal_url(text: str) -> str:
    """One spelling for each place, since the ledger counts by it."""
    if "@" in text and not text.startswith("file:"):
        raise CmspopError("a destination must not hold a login: give that in the setting `outputs.webdav`")
    try:
        url = urlsplit(text)
        port = "" if url.port in (None, {"https": 443, "http": 80}.get(url.scheme)) else f":{url.port}"
    except ValueError as error:
        raise CmspopError(f"the destination is not a URL: {error}") from None
    if "?" in text or "#" in text:
        raise CmspopError("a destination cannot have a `?` or `#` part: in a folder's name, write %3F or %23")
    path = unquote(url.path)
    if url.scheme == "file" and url.netloc in ("", "localhost") and path.startswith("/"):
        return Path(path).resolve().as_uri()
    if url.scheme in ("http", "https") and url.hostname:
        check_encrypted(text)
        host = f"[{url.hostname}]" if ":" in url.hostname else url.hostname
        return f"{url.scheme}://{host}{port}" + "".join(f"/{quote(part)}" for part in path.split("/") if part)
    raise CmspopError(
        f"the destination {text} is not https://HOST/PATH, file:///PATH, a Rucio name (letters, digits and ._-) "
        "or a CMS dataset (/PRIMARY/PROCESSED/TIER, with the tier in capitals)"
    )
