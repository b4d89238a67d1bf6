"""The commands of each guide work as they are written, on the demo's archive."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from cmspop.demo.installation import set_up
from cmspop.demo.running import count_days
from tests.support.commands import BIN, cmspop

DOCS = Path(__file__).parents[2] / "docs"
NOT_ACTIVATED = {"PATH": ":".join(folder for folder in os.get_exec_path() if Path(folder) != BIN)}
# For each guide, what its commands must print, in order.
PRINTED = {
    "first-day.md": [r"OK +Java", r"rows in \S+/cms/traces/", r"cms_traces +\S+ +done", r"/SingleMuon/", r"\d+ to run"],
    "free-a-site.md": ["/RAW", "Cold", "dataset,bytes,cumulative_bytes", "rucio rule update", r"\.txt", "recall"],
    "failed-day.md": ["The day has failed", r"failed .*\n.* is truncated", r"cms_popularity +\S+ +done"],
    "from-cmsspark.md": ["confirmed all", '"nacc_share"', "/RAW"],
}


@pytest.fixture(scope="module")
def exports(spark, tmp_path_factory):
    """The lines that a finished demo tells its user to run."""
    made = set_up(tmp_path_factory.mktemp("guides") / "demo", present=True)
    count_days(made.settings, made.days)
    settings = json.loads(made.airflow.settings_file.read_text())
    del settings["airflow"]["username"]  # No Airflow runs here, and a dry run then goes by the files alone.
    made.airflow.settings_file.write_text(json.dumps(settings))
    made.mark_finished()
    return re.findall(r"^ +(export .*)", cmspop("demo", "--root", made.folder, env=NOT_ACTIVATED).stdout, re.M)


def test_every_guide_is_tried():
    assert sorted(path.name for path in (DOCS / "guides").iterdir()) == sorted(PRINTED)


@pytest.mark.services  # They take minutes, and `make test` is to stay quick.
@pytest.mark.parametrize("guide", PRINTED)
def test_a_guide(exports, tmp_path, guide):
    blocks = re.findall(r"^```sh\n(.*?)^```", (DOCS / "guides" / guide).read_text(), re.S | re.M)
    script, environment = "\n".join([*exports, *blocks]), os.environ | NOT_ACTIVATED
    done = subprocess.run(["bash", "-e", "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    rest = done.stdout
    for pattern in PRINTED[guide]:
        found = re.search(pattern, rest)
        assert found, f"{pattern} is not in {rest}"
        rest = rest[found.end() :]


def test_every_link_leads_to_a_page_and_a_heading():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}

    for page in [*DOCS.rglob("*.md"), *DOCS.parent.glob("*.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            assert not anchor or anchor in anchors(target), f"{page.name}: {path}#{anchor}"
