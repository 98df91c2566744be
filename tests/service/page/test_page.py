import json
import shutil
import subprocess

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.reference import voters
from tests.servers import ENDLESS, need

NAMES = {"age": "<script>", "income": "$x$", "selfLR": "年龄", "vote": "it's voted"}
expect.set_options(timeout=30_000)


@pytest.fixture
def page():
    program = need(shutil.which("chromium"), "Chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        page, faults = browser.new_page(), []
        page.on("pageerror", faults.append)
        page.on(
            "request",
            lambda each: each.url.startswith("http://127.0.0.1:") or faults.append(each.url),
        )
        yield page
        browser.close()
        assert faults == []


@pytest.fixture
def file(tmp_path):
    voters()[list(NAMES)].rename(columns=NAMES).to_csv(tmp_path / "my, file.csv", index=False)
    return tmp_path / "my, file.csv"


def press(page, button):
    page.get_by_role("button", name=button, exact=True).press("Enter")


def test_from_a_file_to_a_report_and_thresholds_by_keyboard(serve, page, file):
    server = serve()
    page.goto(server.url)
    page.set_input_files("#file", file)
    expect(page.locator("#target")).to_have_value("it's voted")
    press(page, "Fit")
    report = page.frame_locator("#report")
    for name in ("<script>", "$x$", "年龄"):
        expect(report.get_by_role("rowheader", name=name, exact=True)).to_be_visible()
        expect(report.locator("svg").get_by_text(name, exact=True)).to_be_visible()
    expect(page.locator("#status")).to_have_text("Done.")

    for _ in range(10):
        page.locator("#up").press("ArrowLeft")
    expect(page.locator("#up-value")).to_have_text("0.8")
    command = page.locator("#curl").inner_text()
    model = json.loads(subprocess.check_output(["bash", "-c", command], cwd=file.parent))
    assert model["thresholds"] == {"up": 0.8, "down": 0.1}
    expect(page.locator("#coverage")).to_have_text(f"{model['metrics']['coverage']:.1%}")
    expect(page.locator("#wrong-positive")).to_contain_text(
        f"({model['metrics']['confusion']['negative']['positive']} of"
    )

    press(page, "Cross-validate")
    expect(report.get_by_role("heading", name="Cross-validation")).to_be_visible()
    page.locator("#models button").first.press("Enter")
    expect(report.get_by_role("heading", name="Coefficients")).to_be_visible()


def test_the_key_errors_progress_and_cancelling(serve, page, file):
    page.goto(serve(api_key="open-sesame").url)
    page.get_by_label("API key").fill("open-sesame")
    press(page, "Use this key")
    expect(page.locator("#key-form")).to_be_hidden()
    dropped = page.evaluate_handle(
        "csv => { const t = new DataTransfer(); t.items.add(new File([csv], 'a.csv')); return t }",
        file.read_text(),
    )
    page.dispatch_event("#drop", "drop", {"dataTransfer": dropped})
    page.select_option("#target", "<script>")
    press(page, "Fit")
    expect(page.get_by_role("alert")).to_contain_text("needs two classes")

    page.select_option("#target", "it's voted")
    page.fill("#fields", json.dumps({"solver": ENDLESS["solver"]}))
    press(page, "Fit")
    expect(page.locator("#status")).to_have_text("Working…")
    expect(page.locator("#progress")).to_be_visible()
    assert "open-sesame" not in page.locator("#curl").inner_text()
    press(page, "Cancel")
    expect(page.locator("#status")).to_have_text("Cancelled.")
