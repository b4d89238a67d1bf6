"""The DAG bundle that serves cmspop's DAG files from the installed package."""

from pathlib import Path
from typing import Any

from airflow.dag_processing.bundles.local import LocalDagBundle


class CmspopBundle(LocalDagBundle):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(path=str((Path(__file__).parent / "dags").resolve()), **kwargs)
