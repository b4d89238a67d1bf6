"""Airflow's simple login, with permissions for each DAG as FAB's auth manager has them."""

from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity
from airflow.api_fastapi.auth.managers.simple.simple_auth_manager import SimpleAuthManager

# What each may read, as (DAG, part of it). Other users have the rights of their role.
GRANTS = {
    "physicist": {("cms_popularity", None), ("cms_phedex", None), ("cms_phedex", DagAccessEntity.RUN)},
    "neighbour": {("cms_phedex", None), ("cms_phedex", DagAccessEntity.RUN), ("cms_reports", None)},
}


class PerDagAuthManager(SimpleAuthManager):
    def is_authorized_dag(self, *, method, user, access_entity=None, details=None):
        if user.username not in GRANTS:
            return super().is_authorized_dag(method=method, user=user, access_entity=access_entity, details=details)
        if not (details and details.id):  # "Any DAG at all", which is asked before a list is filtered.
            return method == "GET"
        return method == "GET" and (details.id, access_entity) in GRANTS[user.username]
