"""Tasks that store any DAG's files in numbered output datasets. Both are safe to retry.

The ledger and all logins come from the settings file, so no secret reaches a rendered template or an XCom.
"""

from collections.abc import Sequence
from typing import Any

from airflow.sdk import BaseOperator, Context

from cmspop.errors import DataError
from cmspop.settings import load_settings
from cmspop_airflow.retries import without_futile_retries


def _number(value: int | str, role: str) -> int:
    """A template renders as text."""
    try:
        return int(str(value))
    except ValueError:
        raise DataError(f"the {role} must be a whole number, not {value!r}") from None


class PutOutputsOperator(BaseOperator):
    """`cmspop outputs put` as a task. Returns the names of the datasets that hold the files."""

    template_fields = ("folder", "workflow", "stage", "patterns", "config")

    def __init__(
        self,
        *,
        folder: str,
        workflow: int | str,
        stage: int | str,
        patterns: Sequence[str],
        max_files: int | None = None,
        config: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.folder = folder
        self.workflow = workflow
        self.stage = stage
        self.patterns = patterns
        self.max_files = max_files
        self.config = config

    def execute(self, context: Context) -> list[str]:
        from cmspop.outputs import put

        with without_futile_retries():
            stored = put(
                load_settings(self.config),
                self.folder,
                workflow=_number(self.workflow, "workflow"),
                stage=_number(self.stage, "stage"),
                patterns=self.patterns,
                max_files=self.max_files,
            )
        self.log.info("Stored %d of %d files; the rest were there", sum(file.is_new for file in stored), len(stored))
        return list(dict.fromkeys(file.dataset for file in stored))


class FinishOutputsOperator(BaseOperator):
    """`cmspop outputs finish` as a task. Returns the datasets, as `cmspop outputs list --json` gives them."""

    template_fields = ("workflow", "stage", "config")

    def __init__(
        self, *, workflow: int | str, stage: int | str | None = None, config: str | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.workflow = workflow
        self.stage = stage
        self.config = config

    def execute(self, context: Context) -> list[dict[str, object]]:
        from cmspop.outputs import finish

        with without_futile_retries():
            stage = None if self.stage is None else _number(self.stage, "stage")
            datasets = finish(load_settings(self.config), workflow=_number(self.workflow, "workflow"), stage=stage)
        return [dataset.as_dict() for dataset in datasets]
