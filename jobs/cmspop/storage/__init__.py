"""Files on local disk or on Hadoop; publishing, locks and versioned records on top of them."""

from cmspop.storage.entry import Entry
from cmspop.storage.files import LOCAL, Storage, is_local
from cmspop.storage.local import local_path

__all__ = ["LOCAL", "Entry", "Storage", "is_local", "local_path"]
