"""The Usage page, and people and sites on a dataset's page, against a count of the raw records."""

import random

import pytest
from playwright.sync_api import expect

from cmspop.settings import Settings
from tests.usage.facts import DAYS, STREAMS, csv_rows, publish_random_archive, random_questions
from tests.usage.privacy import assert_private

pytestmark = pytest.mark.services
PERIOD = f"first={DAYS[0]}&last={DAYS[-1]}"


@pytest.fixture(scope="module")
def archive(spark, tmp_path_factory):
    root = tmp_path_factory.mktemp("usage")
    return root, publish_random_archive(root, 3)


@pytest.fixture
def settings(archive):
    return Settings(root=str(archive[0]))


def cells(row, streams=STREAMS):
    """As the page words them."""
    people = {stream: row[f"{stream}_users"] for stream in streams}
    words = {stream: "1 person" if count == 1 else f"{count} people" for stream, count in people.items()}
    return [f"{row[stream]} {words[stream]}" if row[stream] else "0" for stream in streams]


def shown(frame, section):
    rows = frame.locator(f"{section} tbody tr")
    rows.first.wait_for()
    return [[" ".join(text.split()) for text in row.locator("td").all_inner_texts()] for row in rows.all()]


def test_downloads(archive, client):
    root, facts = archive
    answers = client.get(f"cmspop/usage?{PERIOD}").text
    for question in random_questions(random.Random(3), DAYS, 16):
        query = {"first": question["days"][0], "last": question["days"][-1], "tier": question["tiers"]}
        query |= {name: question[name] for name in ("by", "site", "limit", "per_month") if question[name]}
        answers += (text := client.get("cmspop/usage.csv", params=query).raise_for_status().text)
        assert csv_rows(text) == facts.ranking(**question), question
    assert_private(root / "cms", answers)


def test_choosing_a_ranking_and_following_a_name(archive, open_page):
    _, facts = archive
    frame = open_page(f"usage?{PERIOD}")
    ranked = facts.ranking(DAYS, "dataset")
    assert [row[:5] for row in shown(frame, "#list")] == [[row["dataset"], *cells(row)] for row in ranked]
    months = facts.ranking(DAYS, "dataset", limit=1, per_month=True)
    largest = max(STREAMS, key=ranked[0].get)
    bars = frame.locator("#list tbody tr").first.locator("rect title").all_text_contents()
    assert [bar.split()[:2] for bar in bars] == [[f"{month['month']}:", str(month[largest])] for month in months]

    frame.get_by_label("Rank").select_option("site")
    frame.get_by_label("AOD", exact=True).check()
    frame.get_by_label("GEN-SIM").check()
    frame.get_by_role("button", name="Show").click()
    expect(frame.locator("#list h2")).to_contain_text("4 sites, AOD, GEN-SIM only")
    sites = facts.ranking(DAYS, "site", ["AOD", "GEN-SIM"])
    assert [row[:4] for row in shown(frame, "#list")] == [[row["site"], *cells(row, STREAMS[:3])] for row in sites]
    expect(frame.locator("#list thead")).not_to_contain_text("EOS")

    frame.get_by_role("link", name="T2_DE_DESY").click()
    name = facts.ranking(DAYS, "dataset", ["AOD", "GEN-SIM"], "T2_DE_DESY")[0]["dataset"]
    expect(frame.locator("#list tbody a").first).to_have_text(name)
    frame.get_by_role("link", name=name).click()
    its_own = type(facts)([read for read in facts.reads if read.dataset == name], [])
    assert shown(frame, "#readers") == [
        ["Everywhere", *cells(its_own.ranking(DAYS, "dataset")[0])],
        *([row["site"], *cells(row, STREAMS[:3]), ""] for row in its_own.ranking(DAYS, "site")),
    ]


@pytest.mark.parametrize(
    ("query", "status", "words"),
    [
        ("first=2017-02-30", 400, "is not a day"),
        ("first=2017-02-02&last=2017-02-01", 400, "ends before it starts"),
        ("by=user", 400, "by: Input should be"),
        ("site=<b>", 404, "no stream reports a read at &#39;&lt;b&gt;&#39;"),
        ("last=2010-01-01", 404, "has no day from"),
        ("tier=<b>", 200, "Nothing was read"),
    ],
)
def test_bad_choices(client, query, status, words):
    answer = client.get(f"cmspop/usage?{query}")
    assert (answer.status_code, words in answer.text, "<b>" in answer.text) == (status, True, False)
