"""A plan carried out on a real Rucio server, with Rucio's own client and its own daemon."""

import os
import subprocess
import uuid
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy

from cmspop.demo.part_files import write_avro
from tests.free.worlds import DAY, DESY, PISA, TAPE, name_of, read_table, updated_rules
from tests.servers.process import INSTALLED
from tests.servers.rucio import ACCOUNT, rucio
from tests.support.commands import BIN

pytestmark = pytest.mark.services
TABLES = ("replicas", "rses", "rules", "locks", "dataset_locks", "subscriptions", "rse_usage")


def dump_table(database, table, folder):
    """As Sqoop dumps it from Oracle: ids as bytes, dates as milliseconds, and numbers and flags as text."""

    def convert(value):
        if isinstance(value, uuid.UUID):
            return value.bytes
        if isinstance(value, datetime):
            return int(value.replace(tzinfo=UTC).timestamp() * 1000)
        return None if value is None else str(int(value) if isinstance(value, bool) else value)

    columns = sqlalchemy.inspect(database).get_columns(table)
    kinds = {"UUID": "bytes", "TIMESTAMP": "long"}
    types = {column["name"].upper(): kinds.get(type(column["type"]).__name__, "string") for column in columns}
    names = ", ".join(f'"{column["name"]}"' for column in columns)
    rows = database.exec_driver_sql(f"SELECT {names} FROM {table}")
    write_avro(folder / table, types, [list(map(convert, row)) for row in rows])


def locked_files(database):
    query = "SELECT rse, name, bytes FROM replicas JOIN rses ON rses.id = rse_id WHERE lock_cnt > 0"
    return set(map(tuple, database.exec_driver_sql(query)))


def test_exactly_the_planned_bytes_are_unlocked_and_tape_keeps_every_file(world):
    with (
        rucio(like_cms=True) as server,
        sqlalchemy.create_engine(server.database, isolation_level="AUTOCOMMIT").connect() as database,
    ):
        client = server.client()
        client.add_scope(ACCOUNT, "cms")
        for node in (PISA, DESY, TAPE):
            server.add_storage(node)
        client.update_rse(TAPE, {"rse_type": "TAPE"})

        def did(name):
            return {"scope": "cms", "name": name}

        def rule(name, nodes=PISA, **options):
            return client.add_replication_rule([did(name)], nodes.count("|") + 1, nodes, **options)[0]

        def dataset(word, size, nodes=(PISA,), is_closed=True):
            blocks = world.dataset(word, size, tape=None)
            client.add_container("cms", name_of(word))
            for block in blocks:
                files = [did(name) | {"type": "FILE", "bytes": size, "adler32": "00000001"} for name in block.files]
                for node in (*nodes, TAPE):
                    client.add_replicas(node, files)
                client.add_dataset("cms", block.name, files=files)
                if is_closed:
                    client.close("cms", block.name)
            client.attach_dids("cms", name_of(word), [did(block.name) for block in blocks])
            rule(name_of(word), TAPE)
            return blocks

        several = dataset("Several", 1)
        ending = [rule(name_of("Several")), rule(several[0].name), rule(several[1].files[0])]
        dataset("TwoSites", 10, (PISA, DESY))
        ending.append(rule(name_of("TwoSites"), f"{PISA}|{DESY}"))
        ending.append(rule(dataset("OneBlock", 100)[0].name))
        dataset("Ungrouped", 1000, is_closed=False)
        ending += [rule(name_of("Ungrouped"), grouping="NONE"), rule(world.blocks[-1].name)]
        dataset("Locked", 7)
        rule(name_of("Locked"), locked=True)
        dataset("AlsoOnTape", 7)
        rule(name_of("AlsoOnTape"), f"{PISA}|{TAPE}")
        dataset("Used", 7), dataset("WithUsed", 7)
        client.add_container("cms", both := "/Both/ann-v1/USER")
        client.attach_dids("cms", both, [did(block.name) for block in world.blocks[-4:]])
        rule(both)
        world.read("Used", DAY)
        dataset("Shortened", 10_000)
        ending.append(shortened := rule(name_of("Shortened")))

        for table in ("replicas", "rules"):
            database.exec_driver_sql(f"UPDATE {table} SET created_at = '2024-01-01'")
        for table in TABLES:
            dump_table(database, table, world.writer.sqoop_folder(f"rucio/{DAY}"))
        world.writer.dbs(world.blocks, DAY + timedelta(1))
        world.run()
        _, folder = world.free()
        plan = {row["dataset"]: int(row["bytes"]) for row in read_table(folder / "plan.csv")}
        sizes = {"Several": 4, "TwoSites": 40, "OneBlock": 200, "Ungrouped": 4000, "Shortened": 40_000}
        assert plan == {name_of(word): size for word, size in sizes.items()}
        assert sorted(updated_rules(folder)) == sorted(ending)

        client.update_replication_rule(shortened, {"lifetime": 86400})
        before, environment = locked_files(database), {"RUCIO_CONFIG": str(server.config)}
        environment = os.environ | environment | {"PATH": f"{BIN}:{os.environ['PATH']}"}
        subprocess.run(["sh", folder / "rules.sh"], env=environment, check=True, stdin=subprocess.DEVNULL)
        expiring = database.exec_driver_sql("SELECT id, expires_at FROM rules WHERE expires_at IS NOT NULL")
        days_left = {
            id.hex: round((end.replace(tzinfo=UTC) - datetime.now(UTC)) / timedelta(1)) for id, end in expiring
        }
        assert days_left == dict.fromkeys(ending, 14) | {shortened: 1}

        database.exec_driver_sql("UPDATE rules SET expires_at = expires_at - interval '15 days'")
        cleaner = [INSTALLED / "rucio/bin/rucio-judge-cleaner", "--run-once"]
        subprocess.run(cleaner, env=server.environment, check=True)
        after, unlocked = locked_files(database), Counter()

    for node, name, size in before - after:
        unlocked[node, name_of(name.split("/")[2])] += size
    assert unlocked == {(PISA, name): size for name, size in plan.items()} | {(DESY, name_of("TwoSites")): 40}
    assert {name for node, name, _ in after if node == TAPE} == {name for block in world.blocks for name in block.files}
