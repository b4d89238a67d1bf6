"""PySpark's worker daemon, with the libraries that every task needs imported once, before it forks the workers."""

import gc
import importlib

from cmspop.spark.installed_pyspark import prefer_installed_pyspark

if __name__ == "__main__":
    prefer_installed_pyspark()
    for module in ("pyspark.worker", "cmspop.sources.accesses", "cmspop.sources.replicas", "cmspop.spark.output"):
        importlib.import_module(module)
    gc.freeze()  # PySpark collects garbage after every task, and need not walk these modules each time.
    importlib.import_module("pyspark.daemon").manager()
