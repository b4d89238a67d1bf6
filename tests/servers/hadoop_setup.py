"""What starting any of Hadoop's servers takes."""

import shutil
from xml.sax.saxutils import escape

from tests.servers.process import INSTALLED

JARS = INSTALLED / "hadoop/lib"
JAVA_OPTIONS = (
    "-Xmx384m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-Djava.net.preferIPv4Stack=true",
    "--add-opens=java.base/java.lang=ALL-UNNAMED",
)
_LOGGING = """log4j.rootLogger=INFO,console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.layout=org.apache.log4j.PatternLayout
log4j.appender.console.layout.ConversionPattern=%d %p %c{1}: %m%n
"""


def write_configuration(path, properties):
    lines = [f"<property><name>{k}</name><value>{escape(str(v))}</value></property>" for k, v in properties.items()]
    path.write_text("\n".join(["<configuration>", *lines, "</configuration>\n"]))


def server_command(folder, conf_dir, server, *arguments):
    """The command for a class below `org.apache.hadoop`, which keeps its own files in `folder`."""
    assert JARS.is_dir(), "run tests/servers/install_hadoop.sh"
    for name in ("tmp", "classes/webapps/hdfs", "classes/webapps/datanode", "classes/webapps/static"):
        (folder / name).mkdir(parents=True, exist_ok=True)  # HDFS insists on its web pages' folders, even empty.
    (folder / "classes/log4j.properties").write_text(_LOGGING)
    options = [*JAVA_OPTIONS, f"-Djava.io.tmpdir={folder}/tmp", "-cp", f"{folder}/classes:{conf_dir}:{JARS}/*"]
    return [shutil.which("java"), *options, f"org.apache.hadoop.{server}", *arguments]
