"""The `tasks` section of the settings file."""

from typing import Annotated

import msgspec

from cmspop.settings.access import Access
from cmspop.settings.base import Section

Address = Annotated[str, msgspec.Meta(pattern=r"^https?://[^/\s]")]


class TasksSettings(Section, frozen=True):
    source: str | None = None
    source_password_file: str | None = None
    target: str | None = None
    target_access: Access = Access()

    rucio_config: str | None = None
    ami: Address | None = None
    ami_access: Access = Access()
    archive: Address | None = None
    archive_access: Access = Access()

    timeout_seconds: Annotated[float, msgspec.Meta(gt=0)] = 60
    connections: Annotated[int, msgspec.Meta(ge=1, le=64)] = 4
    recheck_days: Annotated[int, msgspec.Meta(ge=1)] = 30

    def __post_init__(self) -> None:
        if self.ami and ("@" in self.ami or "?" in self.ami):  # Addresses are logged, here and by the server.
            raise ValueError("`ami` must not hold a login or a query: give the login in `ami_access`")
