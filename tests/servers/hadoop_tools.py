"""Hadoop's command-line tools in one lasting JVM, because starting one for each command takes seconds.

Each line of input is a JSON list: a method of `Account`, the account's ticket cache, and the method's arguments.
Each line of output is a JSON list: whether it worked, and the result or the error.
"""

import json
import os
import sys
from functools import cache

import jpype

from tests.servers.hadoop_setup import JARS, JAVA_OPTIONS


def hadoop(name):
    return jpype.JClass(f"org.apache.hadoop.{name}")


class Account:
    def __init__(self, ticket_cache):
        self.user = hadoop("security.UserGroupInformation").getBestUGI(ticket_cache, None)
        self._conf = hadoop("hdfs.HdfsConfiguration")()
        self._open_files = {}

    def tool(self, name, *arguments):
        printed, system = jpype.java.io.ByteArrayOutputStream(), jpype.java.lang.System
        system.setOut(stream := jpype.java.io.PrintStream(printed))
        system.setErr(stream)
        status = hadoop("util.ToolRunner").run(self._conf, hadoop(name)(), list(arguments))
        assert status == 0, printed.toString()
        return printed.toString()

    def start_writing(self, uri, text):
        stream = self._open_files[uri] = self._files().create(hadoop("fs.Path")(uri))
        stream.write(text.encode())
        stream.hflush()

    def finish_writing(self, uri, text):
        with self._open_files.pop(uri) as stream:
            stream.write(text.encode())

    def save_token(self, path):
        credentials = hadoop("security.Credentials")()
        self._files().addDelegationTokens("yarn", credentials)
        credentials.writeTokenStorageFile(hadoop("fs.Path")(f"file://{path}"), self._conf)

    def _files(self):
        return hadoop("fs.FileSystem").get(self._conf)


def answer(account, method, arguments):
    answers = []

    def run():
        try:
            answers.append([True, getattr(account, method)(*arguments)])
        except Exception as error:
            answers.append([False, str(error)])

    account.user.doAs(jpype.JProxy("java.security.PrivilegedAction", dict={"run": run}))
    return answers[0]


if __name__ == "__main__":
    jpype.startJVM(*JAVA_OPTIONS, classpath=[os.environ["HADOOP_CONF_DIR"], f"{JARS}/*"], convertStrings=True)
    accounts = cache(Account)
    for line in sys.stdin:
        method, ticket_cache, *arguments = json.loads(line)
        print(json.dumps(answer(accounts(ticket_cache), method, arguments)), flush=True)
    os._exit(0)
