"""The folders that must be on this machine's disk, whatever the root."""

from pathlib import Path

from cmspop.errors import CmspopError
from cmspop.settings import Settings
from cmspop.storage import is_local, local_path


def on_local_disk(path: str, named_by: str) -> Path:
    if not is_local(path):
        raise CmspopError(f"{named_by} must be on local disk, not {path}")
    return local_path(path).expanduser().absolute()


def default_folder(settings: Settings, name: str) -> Path:
    if is_local(settings.root):
        return Path(settings.under_root(f"cms/{name}"))
    return Path.home() / ".local/share/cmspop" / name


def yearly_folder(settings: Settings) -> Path:
    """Where the yearly merge keeps its copies of the days, and by default the cache lies."""
    if settings.phedex_local_dir:
        return on_local_disk(settings.phedex_local_dir, "--idir or the setting `phedex_local_dir`")
    return default_folder(settings, "phedex_yearly")
