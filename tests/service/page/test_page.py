import io
import json
import os
import subprocess

import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.servers import eventually, shared_server
from tests.service.lifecycle.loans import loans
from tests.service.page.proxy import Proxy

NAMES = {"income": "<script>", "arrears": "$x$", "home": "年龄", "bad": "it's bad"}
server = shared_server()


def table(rows, seed=0):
    return (
        loans(rows, seed).rename(columns=NAMES).assign(customer_id=[f"0{at}" for at in range(rows)])
    )


@pytest.fixture
def file(tmp_path):
    table(2_000).to_csv(path := tmp_path / "my, file.csv", index=False)
    return path


@pytest.fixture
def proxy(server):
    with Proxy(server.client.base_url.port) as proxy:
        yield proxy


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def choose(page, server, file):
    page.goto(server.url)
    page.set_input_files("#training-file [type=file]", file)
    page.get_by_label("Linear").check()


def fit(page, name):
    page.fill("#name", name.partition("@")[0])
    button(page, "Fit").press("Enter")
    expect(page.locator("#status")).to_contain_text(f"Saved as {name}.")
    return page.frame_locator("#report iframe")


def is_painted(page):
    """Text can be in the DOM, and yet not on the screen."""
    frame = page.locator("#report iframe")
    frame.evaluate("each => each.scrollIntoView()")
    box = frame.bounding_box()
    shot = page.screenshot(
        clip={"x": box["x"] + 10, "y": box["y"] + 10, "width": 300, "height": 150}
    )
    return Image.open(io.BytesIO(shot)).convert("L").getextrema()[0] < 100


def versions(server, name):
    return server.get(f"/models?name={name}").json()["models"]


def test_columns_are_chosen_and_each_report_is_visible(server, page, file):
    choose(page, server, file)
    expect(page.locator("#target")).to_have_value("it's bad")
    expect(page.get_by_label("Use customer_id")).not_to_be_checked()
    expect(page.get_by_role("row", name="$x$")).to_contain_text(
        f"{table(2_000)['$x$'].isna().mean():.1%}"
    )
    for version in (1, 2):
        report = fit(page, f"seen@{version}")
        expect(report.get_by_role("heading", name=f"Model seen@{version}")).to_be_visible()
        eventually(lambda: is_painted(page), 10)
    expect(report.get_by_role("rowheader", name="<script>", exact=True)).to_be_visible()
    page.click("#columns-summary")
    page.get_by_label("Use 年龄").uncheck()
    page.get_by_label("Type of $x$").select_option("category")
    fit(page, "seen@3")
    model = server.get("/models/seen@3").json()
    assert (model["features"], "$x$[1.0]" in model["coefficients"]) == (["<script>", "$x$"], True)
    again = json.loads(
        subprocess.check_output(["bash", "-c", page.text_content("#curl")], cwd=file.parent)
    )
    assert again["coefficients"] == model["coefficients"]
    button(page, "Cross-validate").press("Enter")
    expect(report.get_by_role("heading", name="Cross-validation")).to_be_visible()


def test_sliders_change_nothing_until_a_button_says_so(server, page, file):
    choose(page, server, file)
    page.get_by_label("By error targets").check()
    page.fill("#among_negative", "10")
    fit(page, "slid@1")
    own = server.get("/models/slid").json()
    expect(page.locator("#low-value")).to_have_text(str(own["thresholds"]["down"]))
    expect(page.locator("#coverage")).to_have_text(f"{own['metrics']['coverage']:.1%}")
    expect(page.locator("#band-note")).to_contain_text("own certified thresholds")
    page.locator("#low").press("ArrowLeft")
    expect(page.locator("#band-note")).to_contain_text("certificate does not cover")
    fit(page, "slid@2")
    assert server.get("/models/slid@2").json()["certificate"] == own["certificate"]
    expect(page.locator("#low-value")).to_have_text(str(own["thresholds"]["down"]))

    page.locator("#low").press("ArrowLeft")
    down, coverage = float(page.text_content("#low-value")), page.text_content("#coverage")
    button(page, "Use for the next fit").click()
    expect(page.get_by_label("By hand")).to_be_checked()
    expect(page.locator("#down")).to_have_value(str(down))
    page.once("dialog", lambda dialog: dialog.accept())
    button(page, "Save as a new version").click()
    expect(page.locator("#title")).to_have_text("slid@3")
    expect(page.locator("#coverage")).to_have_text(coverage)
    page.get_by_label("By costs").check()
    fit(page, "slid@4")
    assert server.get("/models/slid@4").json()["thresholds"] == {"up": 0.9, "down": 0.1}
    assert server.get("/names/slid").json()["serving"] == 1


def test_a_saved_model_scores_is_evaluated_watched_pinned_and_deleted(server, page, file, tmp_path):
    for _ in range(2):
        server.ok("/fit", file.read_bytes(), target="it's bad", shapes="auto", name="served")
    table(300, 1).assign(**{"$x$": None}).to_csv(new := tmp_path / "new.csv", index=False)
    page.goto(server.url)
    page.get_by_role("button", name="served@1").click()
    button(page, "Score a file").click()
    page.set_input_files("#new-file [type=file]", new)
    expect(page.locator("#kept-columns").get_by_label("customer_id")).to_be_checked()
    button(page, "Score").click()
    with page.expect_download() as download:
        button(page, "Download the result").click()
    scored = pd.read_csv(download.value.path(), dtype=str)
    assert scored.customer_id.tolist() == table(300).customer_id.tolist()
    expect(page.locator("#scored")).to_contain_text(
        f"{(scored.label == 'undecided').sum()} undecided"
    )

    button(page, "Evaluate").click()
    page.select_option("#against", label="served@2")
    button(page, "Evaluate these rows").click()
    expect(
        page.frame_locator("#evaluation iframe").get_by_role("heading", name="Against served@2")
    ).to_be_visible()
    button(page, "Drift").click()
    expect(page.locator("#drift tr.moved").filter(has_text="$x$")).to_be_visible()

    page.once("dialog", lambda dialog: dialog.accept())
    button(page, "Serve this version").click()
    expect(page.locator("#standing")).to_contain_text("this version, which is pinned")
    page.get_by_role("button", name="served@2").click()
    expect(page.locator("#title")).to_have_text("served@2")
    page.once("dialog", lambda dialog: dialog.accept())
    button(page, "Delete").click()
    expect(page.locator("#status")).to_have_text("Deleted served@2.")
    assert server.get("/names/served").json()["versions"] == [1]


def test_cancel_holds_when_the_202_is_late(server, proxy, page, file):
    choose(page, proxy, file)
    proxy.lets_202_pass.clear()
    page.fill("#name", "cancelled")
    button(page, "Fit").click()
    eventually(lambda: page.wait_for_timeout(20) or versions(server, "cancelled"))
    button(page, "Cancel").click()
    proxy.lets_202_pass.set()
    expect(page.locator("#status")).to_have_text("Cancelled.")
    expect(button(page, "Fit")).to_be_focused()
    assert versions(server, "cancelled") == []


def test_a_job_is_picked_up_after_a_lost_connection_or_a_reload(server, proxy, page, file):
    choose(page, proxy, file)
    proxy.to_lose = 2
    page.route("**/jobs/*", lambda route: route.abort(), times=3)
    fit(page, "resumed@1")
    assert len(versions(server, "resumed")) == 1

    page.route("**/jobs/*", lambda route: route.abort())
    button(page, "Fit").click()
    expect(page.locator("#status")).to_contain_text("connection is lost")
    page.goto("about:blank")
    page.unroute("**/jobs/*")
    page.goto(proxy.url)
    expect(page.locator("#status")).to_contain_text("Saved as resumed@2.")


def test_a_file_that_changed_on_disk_is_asked_for_again(server, page, file):
    choose(page, server, file)
    page.get_by_label("Use 年龄").uncheck()
    table(500).assign(**{"it's bad": lambda rows: rows["it's bad"] + 1}).to_csv(file, index=False)
    os.utime(file, (1, 1))
    button(page, "Fit").click()
    expect(page.locator("#training-file [role=alert]")).to_contain_text("Choose it again")
    page.set_input_files("#training-file [type=file]", [])
    page.set_input_files("#training-file [type=file]", file)
    expect(page.locator("#training-file .found")).to_contain_text("500 rows")
    expect(page.get_by_label("Use 年龄")).not_to_be_checked()


def test_labels_1_and_2_get_the_apis_own_event(server, page, tmp_path):
    loans(200).assign(bad=lambda rows: rows.bad + 1).to_csv(path := tmp_path / "a.csv", index=False)
    choose(page, server, path)
    expect(page.locator("#positive")).to_have_value(
        str(server.ok("/fit", path.read_bytes(), target="bad")["classes"]["positive"])
    )


def test_a_refusal_stands_by_the_control_that_settles_it(serve, page, tmp_path):
    def problem_after(control):
        return page.locator(f"[data-field~={control}] + [role=alert]")

    with pd.ExcelWriter(path := tmp_path / "two.xlsx") as book:
        loans(200).to_excel(book, sheet_name="old", index=False)
        loans(300).assign(bad=lambda rows: rows.bad.map({0: "paid", 1: "lost"})).to_excel(
            book, sheet_name="new", index=False
        )
    page.goto(serve(api_key="open-sesame").url)
    expect(page.locator("#models")).to_have_text("Not read yet.")
    for key, words in (("wrong", "does not know this key"), ("sésame…", "plain letters")):
        page.get_by_label("API key").fill(key)
        button(page, "Use this key").click()
        expect(problem_after("authorization")).to_contain_text(words)
    page.get_by_label("API key").fill("open-sesame")
    button(page, "Use this key").click()
    expect(page.locator("#key-form")).to_be_hidden()

    page.set_input_files("#training-file [type=file]", path)
    expect(problem_after("sheet")).to_be_visible()
    page.locator("#training-file [name=sheet]").select_option("new")
    page.fill("#name", "my model")
    button(page, "Fit").click()
    expect(problem_after("name")).to_contain_text("no spaces")
    page.fill("#name", "mine")
    button(page, "Fit").click()
    expect(problem_after("positive")).to_contain_text("“The event”")
    page.select_option("#positive", "lost")
    fit(page, "mine@1")
    assert "open-sesame" not in page.text_content("#curl")


def test_on_a_phone_the_result_comes_into_view(server, page, file):
    page.set_viewport_size({"width": 375, "height": 667})
    choose(page, server, file)
    fit(page, "phone@1")
    expect(page.locator("#coverage")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    button(page, "Saved models").click()
    expect(page.get_by_role("button", name="phone@1 served")).to_be_in_viewport()


def test_whole_weights_are_asked_about_and_subjects_are_found(server, page, tmp_path):
    rows = loans(600).assign(n=[1, 2, 3] * 200, customer_id=[at // 3 for at in range(600)])
    rows.to_csv(file := tmp_path / "weighted.csv", index=False)
    choose(page, server, file)
    page.get_by_text("Weights, subjects, time and folds").click()
    page.select_option("#weights", "n")
    button(page, "Fit").click()
    expect(page.locator(".problem")).to_contain_text("Say what a weight means")
    page.select_option("#weight_kind", label="one row was seen, and stands for ten")
    fit(page, "weighted@1")
    model = server.get("/models/weighted").json()
    assert (model["statistics"]["weight_kind"], model["groups"]) == ("sampling", "customer_id")
    page.select_option("#groups", label="None: the rows are independent")
    fit(page, "weighted@2")
    assert server.get("/models/weighted@2").json()["groups"] is None
