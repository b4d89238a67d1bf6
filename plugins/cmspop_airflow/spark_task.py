"""The task that runs one step of a pipeline with spark-submit."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.sdk import Asset, Connection, Context
from airflow.sdk.exceptions import (
    AirflowException,
    AirflowFailException,
    AirflowNotFoundException,
    AirflowSkipException,
)

import cmspop
from cmspop.daily.pipeline import Pipeline
from cmspop.daily.published import PublishedDay
from cmspop.errors import CmspopError, NeedsResendError
from cmspop.settings import Settings
from cmspop.sources.streams import ACCESS_STREAMS, streams_on
from cmspop.spark.launch import plan_launch
from cmspop_airflow.daily import run_day
from cmspop_airflow.retries import without_futile_retries


def asset(pipeline: Pipeline) -> Asset:
    """Its events carry `day`, `folder`, `rows` and each stream's counts."""
    return Asset(name=pipeline.dag_id, group="dataset")


class SparkTask(SparkSubmitOperator):
    """Runs `cmspop step STEP` for the run's day. With `publishes`, it announces that pipeline's asset."""

    def __init__(self, *, settings: Settings, step: str, publishes: Pipeline | None = None, **kwargs: Any) -> None:
        super().__init__(
            application=str(Path(cmspop.__file__).with_name("__main__.py")),
            conn_id=settings.airflow.spark_connection,
            deploy_mode="client",  # The driver reads the settings and credentials on the worker.
            max_active_tis_per_dag=settings.airflow.spark_jobs_per_task,
            pool=settings.airflow.spark_pool,
            outlets=[asset(publishes)] if publishes else [],
            **kwargs,
        )
        self._settings, self._step, self._publishes = settings, step, publishes

    def execute(self, context: Context) -> None:
        day = run_day(context)
        if (stream := ACCESS_STREAMS.get(self._step)) and stream not in streams_on(self._settings, day):
            raise AirflowSkipException(f"The settings say that {day} does not need {self._step}")
        flags = [f"--{name}" for name in ("force", "resend") if context["params"].get(name)]
        self.name = f"cmspop {self._step} {day}"
        self._submit(["step", self._step, f"--date={day}", f"--run-id={context['run_id']}", *flags])
        if self._publishes and (summary := PublishedDay.of(self._settings, self._publishes, day).summary()):
            folder = self._publishes.folder(self._settings, day)
            counts = msgspec.to_builtins(summary.streams)
            event = context["outlet_events"][asset(self._publishes)]
            event.extra = {"day": str(day), "folder": folder, "rows": summary.rows, "streams": counts}

    def _submit(self, arguments: list[str]) -> None:
        """A failure is raised as the job's own message, in place of spark-submit's command line and exit code."""
        with (
            plan_launch(self._settings, self._master(), verbose=False) as launch,
            TemporaryDirectory(prefix="cmspop-") as scratch,
            without_futile_retries(),
        ):
            failure_file = Path(scratch, "failure.json")
            self.application_args = [*arguments, f"--failure-file={failure_file}"]
            self.conf, self._spark_binary = launch.properties, str(launch.spark_submit)
            self._hook = self._get_hook()
            try:
                # Not through `env_vars`, which the provider also gives to YARN's containers.
                self._hook.submit(self.application, env=launch.environment)
            except AirflowException:
                if not failure_file.exists():
                    raise
                failure = CmspopError.from_data(msgspec.json.decode(failure_file.read_bytes()))
                raise AirflowSkipException(str(failure)) if isinstance(failure, NeedsResendError) else failure from None

    def _master(self) -> str:
        """The provider would quietly submit to YARN when the connection is missing or malformed."""
        name = self._settings.airflow.spark_connection
        advice = "create it with the type Spark and the master as its host: yarn, spark://HOST:7077 or local[*]"
        try:
            master = Connection.get(name).host
        except AirflowNotFoundException:
            raise AirflowFailException(f"The Spark connection `{name}` is missing or malformed: {advice}") from None
        if not master:
            raise AirflowFailException(f"The Spark connection `{name}` has no host: {advice}")
        return str(master)
