"""From raw records to rankings: the command, the loader and the page against a count in plain Python."""

import random
import re
from collections import Counter
from pathlib import Path

import polars as pl
import pytest

import cmspop
from cmspop.daily.depositing import deposit
from cmspop.popularity.pipeline import POPULARITY
from cmspop.settings import Settings, load_settings
from tests.support.archives import output, settings_file
from tests.support.commands import invoke
from tests.usage.facts import DAYS, ask_command, publish_random_archive, random_questions, without_mark
from tests.usage.privacy import assert_private

PERIOD = f"{DAYS[0]}-{DAYS[-1]}"


@pytest.fixture(scope="module", params=[1, 2])
def archive(request, spark, tmp_path_factory):
    root = tmp_path_factory.mktemp("usage")
    return root, publish_random_archive(root, request.param), random.Random(request.param)


def test_the_command(archive):
    root, facts, dice = archive
    for question in random_questions(dice, DAYS, 40):
        assert without_mark(ask_command(root, **question)["rows"]) == facts.ranking(**question), question


def test_the_loader(archive):
    root, facts, _ = archive

    def load(table):
        return cmspop.load(table, DAYS[0], str(DAYS[-1]), Settings(root=str(root)))

    reads = [read for read in facts.reads if read.stream != "jobs"]
    by_dataset = Counter((read.day, read.stream, read.dataset) for read in reads)
    assert {
        row[:3]: row[3] for row in load("reads").select("day", "stream", "dataset", "accesses").rows()
    } == by_dataset

    people = {}
    for read in reads:
        if read.site:
            people.setdefault((read.day, read.stream, read.site, read.dataset), []).append(read.person)
    placed = load("accesses").filter(pl.col("stream") != "eos").with_columns(pl.col("site_name").fill_null("UNKNOWN"))
    rows = placed.select("day", "stream", "site_name", "dataset_name", "nacc", "distinct_users").rows()
    assert {row[:4]: row[4:] for row in rows} == {
        key: (len(all), len(set(all) - {None})) for key, all in people.items()
    }

    replicas = load("replicas").select("day", pl.col("site").str.strip_suffix("_Disk"), "dataset", "size")
    assert sorted(replicas.rows()) == sorted(copy[:4] for copy in facts.copies)

    jobs = Counter((read.day, read.dataset) for read in facts.reads if read.stream == "jobs")
    events = load("jobs").select("day", "dataset", "sum_evts").rows()
    assert {row[:2]: row[2] for row in events} == {key: 2 * count for key, count in jobs.items()}


def test_the_examples_of_the_notebook_page(archive, tmp_path, monkeypatch):
    root, facts, _ = archive
    monkeypatch.setenv("CMSPOP_CONFIG", str(settings_file(tmp_path, root=root)))
    names = {}
    for code in re.findall(r"```python(.*?)```", (Path(__file__).parents[2] / "docs/notebooks.md").read_text(), re.S):
        exec(code.replace("date.today() - timedelta(2)", f"date.fromisoformat('{DAYS[-1]}')"), names)
    by_tier, by_site = facts.ranking(DAYS, "tier"), facts.ranking(DAYS, "site")
    assert dict(names["by_tier"].rows()) == {row["tier"]: row["eos"] for row in by_tier}
    assert dict(names["by_site"].rows()) == {row["site"]: row["cmssw"] for row in by_site if row["site"] != "UNKNOWN"}
    assert dict(names["on_disk"].rows())[DAYS[-1]] == sum(copy.bytes for copy in facts.copies if copy.day == DAYS[-1])
    assert dict(names["events"].rows()) == {row["tier"]: 2000 * row["jobs"] for row in by_tier}


def test_only_private_files_hold_a_hash_and_none_holds_a_name(archive):
    root, _, _ = archive
    printed = invoke("monit", "--root", root, "--hdir", output(root), "--amq", f"file://{root}/cms/sent.jsonl")
    for flags in (["--verbose"], ["--csv", "--by", "site"], ["--json", "--per", "month", "--site", "T2_IT_Pisa"]):
        printed += invoke("top", "--root", root, "--date", PERIOD, *flags)
    config = settings_file(root, root=root, outputs={"export_destination": f"file://{root}/cms/exported"})
    assert deposit(load_settings(str(config)), POPULARITY, DAYS[0]) is None
    printed += invoke("fetch-phedex", "--root", root, "--date", DAYS[-1], "--idir", root / "cms/fetched")
    places = {path.relative_to(root / "cms").parts[:2] for path in assert_private(root / "cms", printed)}
    assert places == {("cms-popularity", "agg"), ("phedex_yearly", ".history")}
    assert all(any((root / "cms" / name).rglob("*.csv")) for name in ("exported", "fetched"))
