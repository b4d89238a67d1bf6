"""Daily replica summaries for tests, and the yearly merge worked out in plain Python."""

import csv
import gzip
from collections import Counter, defaultdict
from datetime import date, timedelta

HEADER = "site,dataset,rdate,gid,min_date,max_date,ave_size,max_size,days"
DAYS = [date(2017, 1, 1) + timedelta(n) for n in range(10)]


def lines(day, rows):
    """Rows are (site, dataset, size, replica date, group)."""
    return "".join(",".join(map(str, [f"{day:%Y%m%d}", *row])) + "\n" for row in rows)


def write_day(folder, day, rows, name="part-00000.csv"):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(lines(day, rows))
    (folder / "_SUCCESS").touch()
    return folder / name


def write_local(local_dir, day, rows, name="part-00000.csv"):
    return write_day(local_dir / f"{day:%Y%m%d}", day, rows, name)


def write_source(root, day, rows, name="part-00000.csv"):
    return write_day(root / f"cms/phedex/{day:%Y/%m/%d}", day, rows, name)


def read_merged(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", newline="") as file:
        header, *rows = csv.reader(file)
    assert ",".join(header) == HEADER
    return [(site, dataset, *map(int, numbers)) for site, dataset, *numbers in rows]


def expected_merge(rows_by_day):
    known = defaultdict(set)
    for rows in rows_by_day.values():
        for site, dataset, _, rdate, group in rows:
            if isinstance(group, int):
                known[site, dataset, rdate].add(group)
    sizes = defaultdict(Counter)
    for day, rows in rows_by_day.items():
        for site, dataset, size, rdate, group in rows:
            if not isinstance(group, int):
                groups = known[site, dataset, rdate]
                group = min(groups) if len(groups) == 1 else -1
            sizes[site, dataset, rdate, group][int(f"{day:%Y%m%d}")] += size
    return sorted(
        (*key, min(by_day), max(by_day), by_day.total() // len(by_day), max(by_day.values()), len(by_day))
        for key, by_day in sizes.items()
    )
