import random
from collections import Counter, defaultdict
from pathlib import Path

import pytest
import sqlalchemy

from cmspop.errors import CmspopError
from cmspop.outputs.ledger import open_ledger, parse_url
from cmspop.outputs.model import LocalFile, Series
from tests.servers.process import free_port

SERIES = Series("file:///data", "", 1, 1, 1)


def files(*names, content="same"):
    return [LocalFile(Path(str(name)), 0, 0, content) for name in names]


def opening_error(url):
    with pytest.raises(CmspopError) as refusal, open_ledger(parse_url(url)):
        pass
    return str(refusal.value)


def test_any_mix_of_puts_keeps_each_place_and_each_limit(ledger):
    chance = random.Random(1)
    numbers, limits = {}, defaultdict(list)
    with open_ledger(parse_url(ledger)) as book:
        for _ in range(150):
            limit = chance.randint(1, 9)
            places = book.reserve(SERIES, files(*chance.sample(range(500), chance.randint(1, 12))), limit).places
            for place in places:
                if place.file.name not in numbers:
                    limits[place.number].append(limit)
                assert numbers.setdefault(place.file.name, place.number) == place.number
            if chance.random() < 0.5:
                book.confirm(SERIES, places)
    counts = Counter(numbers.values())
    assert sorted(counts) == list(range(1, len(counts) + 1))
    assert all(count <= min(limits[number]) for number, count in counts.items())


def test_a_refused_batch_takes_no_place(ledger):
    with open_ledger(parse_url(ledger)) as book:
        book.reserve(SERIES, files("a"), 2)
        with pytest.raises(CmspopError, match="a is reserved in file:///data/1/1/1/1 for other content"):
            book.reserve(SERIES, files("b", "a", content="other"), 2)
        assert [place.number for place in book.reserve(SERIES, files("c", "b"), 2).places] == [1, 2]


def test_a_refused_finish_seals_no_series(ledger):
    with open_ledger(parse_url(ledger)) as book:
        book.confirm(SERIES, book.reserve(SERIES, files("a"), 5).places)
        book.reserve(Series("file:///data", "", 1, 1, 2), files(*"gfedcb"), 5)
        with pytest.raises(CmspopError, match="1/1/2 still waits for 6 of its files, such as b, c, d, e, f:"):
            book.seal(1, None, force=False)
        assert book.reserve(SERIES, files("z"), 5).places[0].number == 1


def test_a_newer_ledger_is_refused(ledger):
    with open_ledger(parse_url(ledger)):
        pass
    with sqlalchemy.create_engine(parse_url(ledger), poolclass=sqlalchemy.NullPool).begin() as connection:
        connection.exec_driver_sql("UPDATE cmspop_outputs_ledger SET format_version = 2")
    assert "has format 2" in opening_error(ledger)


@pytest.mark.parametrize("url", ["ledger.db", "sqlite://", "sqlite:///:memory:", "mysql://me:hunter2@127.0.0.1/db"])
def test_only_a_lasting_ledger_of_a_known_kind_is_taken(url):
    assert opening_error(url) == "the ledger must be sqlite:///FILE or postgresql://USER@HOST/DATABASE"


def test_another_kind_of_file_is_left_alone(tmp_path):
    (path := tmp_path / "notes.txt").write_text("not a database, " * 20)
    assert "file is not a database" in opening_error(f"sqlite:///{path}")
    assert path.read_text() == "not a database, " * 20


def test_a_server_that_is_down_is_named_without_the_password():
    message = opening_error(f"postgresql://me:hunter2@127.0.0.1:{free_port()}/db")
    assert "cannot use the ledger postgresql+psycopg://me:***@127.0.0.1" in message
    assert "Connection refused" in message
    assert "hunter2" not in message


@pytest.mark.services
def test_a_wrong_password_is_reported_and_not_shown(cluster):
    message = opening_error(cluster.set(password="hunter2").render_as_string(hide_password=False))
    assert "password authentication failed" in message
    assert "hunter2" not in message


def test_a_place_is_released_only_by_the_one_put_that_had_it(ledger):
    with open_ledger(parse_url(ledger)) as book:
        places = book.reserve(SERIES, files("alone", "shared", "stored"), 5).places
        book.reserve(SERIES, files("shared"), 5)
        book.confirm(SERIES, places[2:])
        book.release(SERIES, places)
        assert book.reserve(SERIES, files("alone", content="new"), 5).places[0].number == 1
        for name, message in {"alone": "is reserved", "shared": "is reserved", "stored": "is taken"}.items():
            with pytest.raises(CmspopError, match=message):
                book.reserve(SERIES, files(name, content="newer"), 5)
