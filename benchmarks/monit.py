"""Time `cmspop monit` to a topic of Debian's ActiveMQ on loopback, whole process.

python -m benchmarks.monit WORKDIR [--rows 300000]
"""

from benchmarks.timing import command_line, timed
from cmspop.commands.common import print_table
from tests.servers.activemq import ActiveMq
from tests.support.commands import BIN
from tests.support.days import write_day


def main(work, rows):
    broker, results = ActiveMq(work / "broker"), []
    tls = {"host_and_ports": f"localhost:{broker.tls_port}", "ca": broker.base / "ca.pem"}
    with broker.running():
        for name, count, login in [("plain", rows // 10, {}), ("plain", rows, {}), ("TLS", rows, tls)]:
            day, credentials = write_day(work / f"{name}{count}", count), broker.credentials("/topic/cms.test", **login)
            cost = timed(BIN / "cmspop", "monit", "--root", work, "--hdir", day, "--amq", credentials)
            results.append((name, count, round(cost.seconds, 1), round(cost.peak_mb), round(count / cost.seconds)))
    print_table(["connection", "documents", "seconds", "peak MB", "confirmed a second (target 10,000)"], results)


if __name__ == "__main__":
    with command_line(__doc__, rows=300_000) as (folder, options):
        main(folder, **options)
