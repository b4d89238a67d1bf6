"""The few calls of Airflow's REST API that a backfill needs."""

from datetime import UTC, date, datetime
from typing import Any
from urllib.parse import quote

import httpx
import msgspec

from cmspop.clients.http import http_client, read_login
from cmspop.days import day_of_run
from cmspop.errors import CmspopError
from cmspop.settings import AirflowSettings
from cmspop.settings.access import Access


class Run(msgspec.Struct):
    dag_id: str
    dag_run_id: str
    state: str
    run_type: str
    logical_date: datetime | None
    conf: dict[str, Any] | None

    @property
    def day(self) -> date | None:
        return day_of_run((self.conf or {}).get("day"), self.logical_date)

    @property
    def is_active(self) -> bool:
        return self.state in ("queued", "running")

    @property
    def path(self) -> str:
        return f"/api/v2/dags/{self.dag_id}/dagRuns/{quote(self.dag_run_id, safe='')}"


class AirflowApi:
    def __init__(self, settings: AirflowSettings) -> None:
        if not settings.username or not settings.password_file:
            raise CmspopError("Airflow's REST API needs the settings `airflow.username` and `airflow.password_file`")
        self._url = settings.url.rstrip("/")
        access = Access(settings.username, settings.password_file)
        self._login = dict(zip(("username", "password"), read_login(access, "airflow") or (), strict=True))
        self._http = http_client(access, "airflow", timeout_seconds=60)
        self._log_in()

    def close(self) -> None:
        self._http.close()

    def check_scheduler(self) -> None:
        if self._call("GET", "/api/v2/monitor/health")["scheduler"]["status"] != "healthy":
            raise CmspopError(f"the scheduler of {self._url} is not running, so no run would start")

    def is_paused(self, dag_id: str) -> bool:
        return bool(self._call("GET", f"/api/v2/dags/{dag_id}")["is_paused"])

    def runs(self, dag_id: str) -> list[Run]:
        """Oldest first. All of them, because a run's day may be in its parameters, by which the API cannot filter."""
        runs: list[Run] = []
        while True:
            page = self._call("GET", f"/api/v2/dags/{dag_id}/dagRuns", params={"offset": len(runs), "limit": 100})
            runs += msgspec.convert(page["dag_runs"], list[Run])
            if not page["dag_runs"] or len(runs) >= page["total_entries"]:
                return runs

    def refresh(self, run: Run) -> Run:
        return msgspec.convert(self._call("GET", run.path), Run)

    def trigger(self, dag_id: str, day: date) -> Run:
        # With no logical date, the run neither displaces the day's scheduled run nor needs a day after the first.
        run_id = f"cmspop__{day}__{datetime.now(UTC):%Y%m%dT%H%M%S}"
        body = {"dag_run_id": run_id, "logical_date": None, "conf": {"day": str(day)}}
        return msgspec.convert(self._call("POST", f"/api/v2/dags/{dag_id}/dagRuns", json=body), Run)

    def clear(self, run: Run, only_failed: bool) -> Run:
        body = {"dry_run": False, "only_failed": only_failed, "run_on_latest_version": True}
        return msgspec.convert(self._call("POST", f"{run.path}/clear", json=body), Run)

    def _log_in(self) -> None:
        answer = self._request("POST", "/auth/token", json=self._login)
        if answer.status_code in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
            raise CmspopError(
                f"{self._url} refused the login of {self._login['username']}: check `airflow.password_file`"
            )
        if not answer.is_success or "json" not in answer.headers.get("content-type", ""):
            raise CmspopError(f"{self._url} answered the login with {answer.status_code}: is `airflow.url` Airflow 3?")
        self._http.headers["Authorization"] = f"Bearer {answer.json()['access_token']}"

    def _call(self, method: str, path: str, **options: Any) -> Any:
        answer = self._request(method, path, **options)
        if answer.status_code in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
            self._log_in()  # A long backfill outlives its token.
            answer = self._request(method, path, **options)
        if not answer.is_success:
            raise CmspopError(f"Airflow answered {method} {path} with {answer.status_code}: {answer.text[:300]}")
        return answer.json()

    def _request(self, method: str, path: str, **options: Any) -> httpx.Response:
        try:
            return self._http.request(method, self._url + path, **options)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise CmspopError(f"cannot reach Airflow at {self._url} (the setting `airflow.url`): {error}") from None
