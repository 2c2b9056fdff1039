"""The MLflow UI as a user meets it. Needs Debian's chromium. Screenshots stay in pytest's temporary folder."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import commands

pytestmark = pytest.mark.system


SWEEP = "-m", "algorithm=a2c,ppo", "environment=cartpole,acrobot", "algorithm.learning_rate=3e-4,1e-3", "seed=range(5)"


def test_the_report_and_the_printed_link_in_a_browser(tmp_path):
    output = commands.run(tmp_path, *SWEEP, "total_steps=6e4")
    sweep = commands.last_sweep(tmp_path)
    ui = commands.start(tmp_path, "ui")
    try:
        base = ui.stdout.readline().split()[-1].partition("/#")[0]
        commands.run(tmp_path, "total_steps=64", "seed=99")  # another sweep, which the link must leave out
        commands.run(tmp_path, "report", sweep.path)
        link = base + re.search(r"MLflow.*: http://[\d.:]+(\S+)", output)[1]
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page()
            allowed = "http://127.0.0.1", "blob:", "file:"
            page.route(lambda url: not url.startswith(allowed), lambda route: route.abort())
            expect.set_options(timeout=30_000)

            for name, width in ("narrow", 420), ("wide", 1200):
                page.set_viewport_size({"width": width, "height": 1000})
                page.goto((sweep.report_path / "index.html").as_uri())
                page.locator("summary").first.click()
                assert page.evaluate("document.documentElement.scrollWidth") <= width
                page.screenshot(path=tmp_path / f"report_{name}.png")
            page.set_viewport_size({"width": 1700, "height": 950})
            page.get_by_role("link", name="MLflow run").first.click()
            expect(page.get_by_role("tab", name="Artifacts")).to_be_visible()

            page.goto(link)
            expect(page.get_by_text("acrobot ppo learning_rate=0.001").first).to_be_attached()
            page.wait_for_timeout(1500)
            page.screenshot(path=tmp_path / "runs.png")
            expect(page.get_by_text("40 matching runs")).to_be_visible()
            page.locator("label:has(input[value=CHART])").click()
            lines = page.locator(".scatterlayer").first.locator(".js-line")
            expect(lines.nth(7)).to_be_attached()
            page.wait_for_timeout(1500)
            page.screenshot(path=tmp_path / "charts.png")

            report = commands.mlflow_runs(tmp_path, kind="report")[1][sweep.path.name].info
            page.goto(f"{base}/#/experiments/{report.experiment_id}/runs/{report.run_id}/artifacts/index.html")
            expect(page.frame_locator("iframe").get_by_alt_text("rewards")).to_be_attached()
            page.frame_locator("iframe").locator("summary").first.click()
            page.wait_for_timeout(1500)  # for the frame to be painted
            page.screenshot(path=tmp_path / "artifact.png")
    finally:
        ui.terminate()
        commands.finish(ui)
