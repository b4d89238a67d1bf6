"""Dataset popularity for the CMS experiment: everything that computes, and the `cmspop` command."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cmspop.history.loading import load

__all__ = ["load"]


def __getattr__(name: str) -> Any:
    """`load` needs Polars, which sensors and DAG files must not import."""
    if name != "load":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from cmspop.history.loading import load

    return load
