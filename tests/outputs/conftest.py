import uuid

import pytest
import sqlalchemy

from tests.servers.postgres import postgres


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    """The default ledger and MetaCat's token library lie in the home folder."""
    (home := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.delenv("CMSPOP_CONFIG", raising=False)
    return home


@pytest.fixture(scope="module")
def cluster():
    with postgres() as url:
        yield sqlalchemy.make_url(url)


@pytest.fixture
def postgres_ledger(cluster):
    name = f"ledger_{uuid.uuid4().hex}"
    engine = sqlalchemy.create_engine(cluster, isolation_level="AUTOCOMMIT", poolclass=sqlalchemy.NullPool)
    with engine.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
    return cluster.set(drivername="postgresql", database=name).render_as_string(hide_password=False)


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.services)])
def ledger(request, tmp_path):
    if request.param == "postgres":
        return request.getfixturevalue("postgres_ledger")
    return f"sqlite:///{tmp_path}/ledger.db"
