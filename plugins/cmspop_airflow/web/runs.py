"""The Airflow runs of a day."""

from datetime import date
from typing import NamedTuple
from urllib.parse import quote

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity, DagDetails
from airflow.api_fastapi.core_api.security import GetUserDep
from airflow.models import DagModel, DagRun
from airflow.utils.session import create_session
from sqlalchemy import or_, select

from cmspop.days import ONE_DAY, day_of_run, midnight
from cmspop.history.pipelines import PIPELINES


class Run(NamedTuple):
    dag_id: str
    run_id: str
    state: str

    @property
    def path(self) -> str:
        return f"dags/{self.dag_id}/runs/{quote(self.run_id, safe='')}"


def visible_dags(user: GetUserDep) -> list[str]:
    """The daily DAGs whose runs this user may see."""
    return [
        pipeline.dag_id
        for pipeline in PIPELINES
        if get_auth_manager().is_authorized_dag(
            method="GET",
            access_entity=DagAccessEntity.RUN,
            details=DagDetails(id=pipeline.dag_id, team_name=DagModel.get_team_name(pipeline.dag_id)),
            user=user,
        )
    ]


def runs_of(day: date, dag_ids: list[str]) -> list[Run]:
    """Newest first."""
    typed_day = DagRun.conf["day"].as_string()
    candidates = (
        select(DagRun.dag_id, DagRun.run_id, DagRun.state, typed_day, DagRun.logical_date)
        .where(DagRun.dag_id.in_(dag_ids))
        .where(or_(typed_day.is_not(None), DagRun.logical_date.between(midnight(day), midnight(day + ONE_DAY))))
        .order_by(DagRun.id.desc())
    )
    with create_session() as session:
        rows = session.execute(candidates).all()
    return [Run(dag, run, state) for dag, run, state, typed, logical in rows if day_of_run(typed, logical) == day]
