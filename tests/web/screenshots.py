"""Retake the pictures of docs/web-page.md: `python -m tests.web.screenshots`."""

import tempfile
from pathlib import Path

from cmspop.days import ONE_DAY, today
from cmspop.popularity.pipeline import POPULARITY
from tests.reports.outputs import Outputs
from tests.web.server import api_server, chromium
from tests.web.showcase import IN_USE, write_showcase

IMAGES = Path(__file__).parents[2] / "docs/images"
PICTURES = {
    "calendar": ("", "light"),
    "cold": ("cold", "light"),
    "dataset": (f"dataset?name={IN_USE[3]}", "dark"),
}


def main(root):
    outputs, yesterday = Outputs(root), today() - ONE_DAY
    write_showcase(outputs, yesterday, 100)
    outputs.arrive_late("eos", yesterday - 40 * ONE_DAY)
    outputs.lose_catalogue("aaa", yesterday - 23 * ONE_DAY)
    outputs.lose(POPULARITY, yesterday - 61 * ONE_DAY)
    with api_server(root, {"root": root, "reports": {"cold_days": 90}}) as server, chromium() as browser:
        tab = browser.new_page(viewport={"width": 1400, "height": 860})
        tab.set_default_timeout(120_000)
        tab.goto(server.url)
        server.log_in(tab)
        for name, (view, theme) in PICTURES.items():
            tab.emulate_media(color_scheme=theme)
            tab.goto(server.framed(view))
            tab.frame_locator("iframe").locator("main").wait_for()
            tab.frames[1].wait_for_load_state()
            tab.screenshot(path=IMAGES / f"{name}.png")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(folder)
