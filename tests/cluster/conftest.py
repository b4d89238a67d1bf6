"""One Hadoop cluster for the whole session.

A process can start only one JVM, with one configuration, so the tests reach HDFS from child processes.
"""

import pytest

from tests.servers import hadoop, hadoop_yarn
from tests.servers.kerberos import kerberos


@pytest.fixture(scope="session")
def hdfs_servers():
    with kerberos() as realm, hadoop.hdfs(realm) as servers:
        yield servers


@pytest.fixture
def hdfs(hdfs_servers):
    """HDFS with both NameNodes running, whatever an earlier test did to them."""
    hdfs_servers.restore()
    return hdfs_servers


@pytest.fixture(scope="session")
def yarn(hdfs_servers):
    with hadoop_yarn.yarn(hdfs_servers) as servers:
        yield servers
