import pytest
from opensearchpy import OpenSearch

from cmspop.settings.tasks import TasksSettings
from tests.servers.opensearch import opensearch_server
from tests.servers.rucio import rucio
from tests.tasks import targets, world
from tests.tasks.ami_stand_in import ami_stand_in
from tests.tasks.job_archive import fill_archive
from tests.tasks.production_db import ProductionDb


@pytest.fixture(scope="session")
def opensearch():
    with opensearch_server() as url:
        with OpenSearch(url) as client:
            fill_archive(client, world.ARCHIVED_TASKS, world.ARCHIVED_JOBS)
        yield url


@pytest.fixture(scope="module")
def rucio_server():
    with rucio() as server:
        world.fill_rucio(server)
        yield server


@pytest.fixture
def ami():
    with ami_stand_in(world.AMI) as server:
        yield server


@pytest.fixture
def empty_db(tmp_path):
    return ProductionDb(f"sqlite:///{tmp_path}/source.db")


@pytest.fixture
def db(empty_db):
    world.fill_database(empty_db)
    return empty_db


@pytest.fixture
def file_target(tmp_path):
    return str(tmp_path / "tasks.jsonl")


@pytest.fixture
def index_target(opensearch):
    targets.empty(opensearch)
    return opensearch


@pytest.fixture(params=["file_target", pytest.param("index_target", marks=pytest.mark.services)])
def target(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def all_services(db, target, rucio_server, ami, opensearch):
    return TasksSettings(
        source=db.url, target=target, rucio_config=str(rucio_server.config), ami=ami.url, archive=opensearch
    )
