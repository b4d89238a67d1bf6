"""What a dataset's name says."""

_PERSONAL = ("user", "group")


def bare_name(dataset: str) -> str:
    """The name without its scope, and without the slash that marks a container."""
    return dataset.strip().rpartition(":")[2].rstrip("/")


def scope_of(dataset: str) -> str:
    if scope := dataset.strip().rpartition(":")[0]:
        return scope
    parts = bare_name(dataset).split(".")
    return ".".join(parts[: 2 if parts[0] in _PERSONAL else 1])


def container_of(dataset: str) -> str:
    return bare_name(dataset).partition("_tid")[0]


def data_format(dataset: str) -> list[str]:
    """The format and its family, such as `["DAOD_SUSY5", "DAOD"]`. Empty where the name does not tell."""
    parts = bare_name(dataset).split(".")
    position = 6 if parts[0] in _PERSONAL else 4
    if len(parts) < position + 2:
        return []
    return list(dict.fromkeys([parts[position], parts[position].partition("_")[0]]))
