"""The `outputs` section of the settings file."""

from typing import Annotated

from msgspec import Meta

from cmspop.settings.access import Access
from cmspop.settings.base import Section

_Text = Annotated[str, Meta(min_length=1)]
_Count = Annotated[int, Meta(ge=1)]


class RuleSettings(Section, frozen=True):
    rse_expression: _Text | None = None  # By default, the storage element that the files are uploaded to.
    copies: _Count = 1
    lifetime_days: _Count | None = None


class MetaCatSettings(Section, frozen=True):
    url: _Text
    token_file: _Text | None = None


class RucioSettings(Section, frozen=True):
    """The server and the login are those of Rucio's own rucio.cfg."""

    scope: _Text
    rse: _Text
    ca: _Text | None = None
    lfn_prefix: Annotated[str, Meta(pattern=r"^/store(/[A-Za-z0-9][A-Za-z0-9._-]*)+/?$")] | None = None
    rule: RuleSettings | bool | None = None  # Only `false` means no rule.
    metacat: MetaCatSettings | None = None


class WebDavAccess(Access, frozen=True):
    token_file: _Text | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.password_file and self.token_file:
            raise ValueError("give `password_file` or `token_file`, not both")


class OutputsSettings(Section, frozen=True):
    max_files: _Count = 1000
    ledger: _Text | None = None
    folder: _Text | None = None
    rucio: RucioSettings | None = None
    webdav: dict[str, WebDavAccess] = {}
    export_destination: _Text | None = None
    export_tables: tuple[_Text, ...] = ()  # Those that name users are exported only if they are listed here.
    export_workflow: Annotated[int, Meta(ge=0)] = 0
