"""The MLflow UI as a user meets it. Needs Debian's chromium. Screenshots stay in pytest's temporary folder."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import commands

pytestmark = pytest.mark.system


def toggle_grouping(page):
    page.get_by_role("button", name="Group by").click()
    page.get_by_role("menuitemcheckbox", name="configuration", exact=True).click()
    page.keyboard.press("Escape")


def test_the_printed_link_leads_to_charts_groups_and_the_report(tmp_path):
    commands.run(tmp_path, "-m", "algorithm.learning_rate=1e-4,1e-3", "seed=0,1", "total_steps=2e4")
    ui = commands.start(tmp_path, "ui")
    try:
        link = ui.stdout.readline().split()[-1]
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 2000, "height": 1000})
            page.route(lambda url: not url.startswith(("http://127.0.0.1", "blob:")), lambda route: route.abort())
            expect.set_options(timeout=60_000)

            page.goto(link)
            expect(page.get_by_text("learning_rate=0.001 seed=1 cartpole ppo")).to_be_visible()
            page.screenshot(path=tmp_path / "runs.png")

            page.locator("label:has(input[value=CHART])").click()
            page.get_by_placeholder("Search metric charts").fill("train/episode_return")
            lines = page.locator(".scatterlayer").first.locator(".js-line")
            expect(lines.nth(3)).to_be_attached()
            page.screenshot(path=tmp_path / "charts.png")

            toggle_grouping(page)
            expect(page.get_by_text("Group: ppo learning_rate=0.0001").first).to_be_visible()
            page.screenshot(path=tmp_path / "groups.png")

            toggle_grouping(page)
            page.get_by_role("link", name="report ").click()
            page.get_by_role("tab", name="Artifacts").click()
            page.get_by_text("index.html").click()
            expect(page.frame_locator("iframe").get_by_alt_text("rewards")).to_be_visible()
            page.wait_for_timeout(2000)  # for the frame to be painted
            page.screenshot(path=tmp_path / "report.png")
    finally:
        ui.terminate()
        commands.finish(ui)
