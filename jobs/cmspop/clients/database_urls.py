"""Keeping a database's password out of messages."""

import re

from cmspop.errors import CmspopError


def check_password(url: str, owner: str) -> None:
    """SQLAlchemy ends a password at its first @, and would show the rest as the host or the database."""
    if re.search(r"://[^:/]*:[^@]*@.*@", url, re.DOTALL):
        raise CmspopError(f"{owner}'s password has an @: write it as %40, or keep the password out of the URL")
