"""Numbered output datasets: files go into a series of Rucio datasets or folders, none of which exceeds a limit."""

from cmspop.outputs.api import finish, list_datasets, put
from cmspop.outputs.model import Dataset, StoredFile

__all__ = ["Dataset", "StoredFile", "finish", "list_datasets", "put"]
