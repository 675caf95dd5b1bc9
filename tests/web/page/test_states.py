"""Empty, slow and failed states, a phone's screen, and text that must stay text."""

import csv
import io

import openpyxl
import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.deployment

MARKUP = "<img src=x onerror=alert(1)>"
FORMULA = '=HYPERLINK("x")'


def test_empty_and_failed_states_say_what_to_do(user, db, ward):
    user.open("search", collection="ward", present="fever", where='["age", ">", "99"]')
    user.sees("Nothing matches")
    user.press("Remove this filter")
    user.sees_matches(ward.search(present="fever", k=3))

    user.page.context.set_offline(True)
    user.radio("cough", "Yes").click()
    user.sees("The server does not answer")
    expect(user.matches).to_have_count(0)
    user.page.context.set_offline(False)
    user.press("Try again")
    user.sees_matches(ward.search(present=["fever", "cough"], k=3))

    user.open("search", collection="wart")
    expect(user.page.get_by_role("alert")).to_contain_text('"ward"')
    user.open("search", collection="ward", where='["age", ">')
    user.sees("cut short")
    user.open("nowhere")
    user.sees("This link leads nowhere")
    db.create_collection("new")
    user.open("search", collection="new")
    user.sees("This collection is empty")


def test_a_slow_search_says_so_and_only_the_last_question_is_answered(user, ward, sql):
    user.open("search", collection="ward")
    user.sees("Describe a case")
    with sql.transaction():
        sql.execute("LOCK binsim._object")
        user.radio("fever", "Yes").click()
        user.sees("Searching…")
        user.radio("test-2", "Yes").click()
        user.radio("fever", "No").click()
    user.sees_matches(ward.search(present="test-2", k=3))
    expect(user.page.get_by_role("progressbar")).to_have_count(0)


def test_an_outdated_token_leads_through_sign_in_back_to_the_result(user, service, ward):
    user.open("search", collection="ward", present="fever")
    user.sees_matches(ward.search(present="fever", k=3))
    user.page.evaluate("localStorage.clear()")
    user.radio("cough", "Yes").click()
    user.enter("Or paste the token", service.token)
    user.sees_matches(ward.search(present=["fever", "cough"], k=3))


def test_hostile_names_stay_text_and_every_screen_fits_a_phone(visitor, db):
    name, attribute, keys = f"a/b?#{MARKUP}", f"<b>&amp;{'w' * 80}", ["..", FORMULA, MARKUP, "a/b %2F&k=1#?"]
    text = io.StringIO()
    rows = [[key, "y", "yn"[n % 2], f"{MARKUP}{n}"] for n, key in enumerate(keys)]
    csv.writer(text).writerows([["name", attribute, "__proto__", "diagnosis"], *rows])
    user = visitor(viewport={"width": 360, "height": 700}, is_mobile=True, has_touch=True)

    def check(shown):
        user.sees(shown)
        user.settle()
        assert user.main.locator("img, script").count() == 0
        assert user.page.evaluate("document.documentElement.scrollWidth") == 360

    user.open("load")
    user.give_file(f"{MARKUP}.csv", text.getvalue())
    user.enter("Name of the collection", name)
    check(attribute)
    user.press("Load it")
    check(f"Loaded into {name}")
    user.click_link("Find matches")
    user.radio(attribute, "Yes").tap()
    user.press("See 3 matches")
    expect(user.page.get_by_role("region", name="Vote")).to_be_in_viewport()
    user.sees_matches(db.collection(name).search(present=[attribute], k=3))
    check(f"{MARKUP}1")
    assert f"'{FORMULA}" in [row["key"] for row in user.download_rows()]
    with user.download("Download workbook").open("rb") as file:
        assert (FORMULA, "s") in [(cell.value, cell.data_type) for cell in openpyxl.load_workbook(file).active["B"]]

    for number, key in enumerate(keys):
        user.click_link("Objects")
        check("1 to 4 of 4")
        user.click_link(key)
        expect(user.page.get_by_role("heading", level=2)).to_have_text(key)
        check(f"{MARKUP}{number}")
    user.click_link("Compare with another")
    user.enter("The other", MARKUP)
    check(f"{keys[-1]} and {MARKUP} are 50% alike")
    for tab, shown in {"Duplicates": "2 groups", "Heat map": "Point at a square", "Attributes": "1 to 2 of 2"}.items():
        user.click_link(tab)
        check(shown)
    user.click_link(attribute)
    check("Together")
    user.click_link("Collections")
    check("Drop a file here")
    user.sees(name)
