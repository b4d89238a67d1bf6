"""Hadoop's exceptions as `OSError`s in plain words. A failure of the cluster as a whole is a `ConnectionError`."""

import errno
import os
import re
from typing import Any

_CONFIGURE = "set HADOOP_CONF_DIR to the folder that holds the cluster's core-site.xml and hdfs-site.xml"


class NameNodeError(ConnectionError):
    """No NameNode has answered, though the client has waited and tried again."""


# Hadoop uses one class for several causes, and names a server's exception only in text. The first match wins.
_KNOWN: tuple[tuple[str, type[OSError], int, str], ...] = (
    (
        r"Incomplete HDFS URI|SIMPLE authentication is not enabled",
        ConnectionError,
        errno.ENOTCONN,
        f"Hadoop is not configured for this cluster: {_CONFIGURE}. For an archive on local disk, give `--root`",
    ),
    (
        r"SecretManager\$InvalidToken",
        ConnectionError,
        errno.ENOTCONN,
        "HDFS refuses the delegation token, which has expired or was cancelled: run the job again",
    ),
    (
        r"(?s)GSSException.*java\.net\.|Cannot locate (KDC|default realm)|Can't get Kerberos realm",
        ConnectionError,
        errno.ENOTCONN,
        "Kerberos's server (the KDC) cannot be reached: check /etc/krb5.conf and the network",
    ),
    (
        r"Client cannot authenticate|GSSException|KerberosAuthException",
        ConnectionError,
        errno.ENOTCONN,
        "there is no valid Kerberos ticket in {ticket_cache}: run `kinit`, or for Airflow `airflow kerberos`. "
        "KRB5CCNAME must name a file, because Java reads no other kind of ticket cache",
    ),
    (
        r"java\.net\.UnknownHostException",
        ConnectionError,
        errno.EHOSTUNREACH,
        f"the cluster's name is unknown ({{cause}}): check its spelling, and {_CONFIGURE}",
    ),
    (r"SafeModeException", OSError, errno.EROFS, "HDFS is in safe mode and refuses changes: try again later"),
    (r"QuotaExceededException", OSError, errno.EDQUOT, "the quota is used up: free some space, or ask for more"),
    (
        r"BlockMissingException",
        OSError,
        errno.EIO,
        "no DataNode serves a block of this file: check it with `hdfs fsck`",
    ),
    (
        r"java\.net\.(Connect|Socket|NoRouteToHost)\w*Exception|ConnectTimeoutException|StandbyException"
        r"|End of File Exception between|Failed on local exception",
        NameNodeError,
        errno.ETIMEDOUT,
        "no active NameNode answers, so HDFS is down, frozen or out of reach: try again later, "
        "or check the cluster with `hdfs haadmin -getAllServiceState`",
    ),
    (r"is not a directory|ParentNotDirectoryException", NotADirectoryError, errno.ENOTDIR, "Not a directory"),
    (r"Path is not a file", IsADirectoryError, errno.EISDIR, "Is a directory"),
    (r"Permission denied|AccessDeniedException", PermissionError, errno.EACCES, "Permission denied"),
    (r"FileNotFoundException", FileNotFoundError, errno.ENOENT, "No such file or directory"),
    (r"FileAlreadyExistsException", FileExistsError, errno.EEXIST, "File exists"),
)


def ticket_cache() -> str:
    """The file in which Java looks for a Kerberos ticket."""
    return os.environ.get("KRB5CCNAME", f"/tmp/krb5cc_{os.getuid()}").removeprefix("FILE:")


def as_os_error(thrown: Any, path: str) -> OSError:
    causes = []
    while thrown is not None:
        causes.append(str(thrown.toString()).partition("\n")[0])  # The other lines are the server's stack.
        thrown = thrown.getCause()
    for sign, kind, number, words in _KNOWN:
        if re.search(sign, "\n".join(causes)):
            cause = causes[-1].partition(": ")[2]
            return kind(number, words.format(ticket_cache=ticket_cache(), cause=cause), path)
    return OSError(errno.EIO, causes[0], path)
