"""A policy package that makes the test Rucio behave like CMS's. It runs in the server's environment."""


def _path_is_the_name(scope, name, *_):
    return name.lstrip("/")


def get_algorithms():
    """As at CMS, only the server knows how a file's name becomes its path."""
    return {"lfn2pfn": {"cmstfc": _path_is_the_name}}
