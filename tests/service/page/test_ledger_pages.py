from playwright.sync_api import expect

from tests.ledger.cases import Named, cases
from tests.service.lifecycle.loans import csv


def test_a_reviewer_answers_skips_and_undoes_on_a_phone_with_a_review_key(page, serve, tmp_path):
    (keys := tmp_path / "keys").write_text(f"desk review {'r' * 16}\nteam admin {'a' * 16}\n")
    server = serve(keys_file=keys)
    server.client.headers["authorization"] = f"Bearer {'a' * 16}"
    own, note = Named(server), "<img src=x onerror=alert(1)>" + "x" * 200
    own.predict([{"case": case, "x": 0, "note": note} for case in ("a/1", "b", "c")], keep=["note"])
    page.set_viewport_size({"width": 360, "height": 640})
    page.goto(f"{server.url}/review?name={own.name}")
    page.get_by_label("Your key").fill("r" * 16)
    page.keyboard.press("Enter")

    def press(key, then):
        page.keyboard.press(key)
        expect(page.locator("#case-id:visible, #none:visible")).to_contain_text(then)

    expect(page.locator("#values")).to_contain_text(note)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    press("y", "case b")
    assert own.get("decisions/a%2F1")["outcome"] == "yes"
    press("ArrowLeft", "case a/1")
    assert own.totals() == (3, 0, 3)
    page.get_by_role("button", name="no n").dblclick(delay=100)
    expect(page.locator("#case-id")).to_have_text("case b")
    press("ArrowRight", "case c")
    press("n", "No case is waiting")
    assert [each["outcome"] for each in own.get("decisions")["decisions"]] == ["no", None, "no"]


def test_the_models_page_starts_a_ledger_shows_its_rate_and_renews(page, serve):
    own = Named(server := serve())
    server.delete(f"{own.path}/ledger")
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(server.url)
    page.get_by_role("button", name=own.name).click()
    page.get_by_role("button", name="Ledger", exact=True).click()
    page.get_by_label("The column that names a case").fill("case")
    page.fill("#negative-amount", "50")
    page.get_by_role("button", name="Turn the ledger on").click()
    expect(page.locator("#ledger-decisions")).to_have_text("0")
    own.serve(cases(4_000, 1))
    own.serve(cases(6_000, 2, shift=2))
    claim = "At most 10% of the rows labelled negative have bad = yes: broken"
    expect(page.locator("#ledger-rates h3")).to_have_text(claim)
    assert page.locator(".course circle").count() > 5
    page.get_by_role("button", name="Renew the certificate").click()
    expect(page.locator("#status")).to_contain_text(f"Saved as {own.name}@2. It is not served")
    assert server.ok("/predict", csv(cases(1, 3)), model_id=own.name)["version"] == 1
