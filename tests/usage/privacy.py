"""A search of everything that cmspop wrote for the key, and for users' names and hashes."""

import base64
import hashlib
import json

import polars as pl

LOGINS = [f"/DC=ch/CN=login{n}" for n in range(60)]


def assert_private(folder, printed="", logins=LOGINS):
    """Returns the files that hold the key or hashes, all of which only their owner can read."""
    [key_file] = folder.rglob(".people-key/key.json")
    secret = json.loads(key_file.read_text())["secret"]
    digests = [hashlib.blake2b(name.encode(), key=base64.b64decode(secret), digest_size=8).digest() for name in logins]
    secrets = [secret, *(str(int.from_bytes(digest, signed=True)) for digest in digests)]
    holders = []
    for file in filter(lambda path: path.is_file(), folder.rglob("*")):
        text = str(pl.read_parquet(file).rows()) if file.suffix == ".parquet" else file.read_text(errors="replace")
        assert not any(name in text for name in logins), file
        if any(each in text for each in secrets):
            assert file.stat().st_mode & 0o077 == 0, file
            holders.append(file)
    assert not any(each in printed for each in (*logins, *secrets))
    assert len(holders) > 1  # Else the search is blind.
    return holders
