"""The keys that every web service's login has."""

from cmspop.settings.base import Section


class Access(Section, frozen=True):
    """How to log in to a web service, and whom to trust. TLS is always verified."""

    username: str | None = None
    password_file: str | None = None
    certificate: str | None = None
    key: str | None = None
    ca: str | None = None

    def __post_init__(self) -> None:
        if "" in (self.username, self.password_file, self.certificate, self.key, self.ca):
            raise ValueError("a value is empty")
        if (self.username is None) != (self.password_file is None):
            raise ValueError("`username` and `password_file` go together")
        if self.key and not self.certificate:
            raise ValueError("`key` needs `certificate`")
