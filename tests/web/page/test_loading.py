import openpyxl
import pytest
from playwright.sync_api import expect

from tests.web.page.using import DOCS

pytestmark = pytest.mark.deployment

PATIENTS = (DOCS / "patients.csv").read_text()
KEPT_WAITING = "SELECT FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid))"
DROP = """([name, text]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], name));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


def test_a_dropped_file_is_shown_corrected_and_loaded(user, db):
    user.open()
    user.sees("Nothing has been loaded yet")
    user.page.evaluate(DROP, ["ward.csv", PATIENTS])
    user.sees("5 new")
    roles = {"name": "id", "age": "metadata", "gender": "symmetric", "fever": "asymmetric"}
    for column, role in roles.items():
        expect(user.box(f"Role of {column}")).to_have_value(role)
    user.choose("Role of test-4", "Leave out")
    user.choose("Role of gender", "Keep, but do not compare")
    user.sees("3 fields: age, gender, diagnosis")
    assert not db.collections()

    user.press("Load it")
    user.sees("Loaded into ward")
    ward = db.collection("ward")
    assert [each.name for each in ward.attributes()] == ["fever", "cough", "test-1", "test-2", "test-3"]
    assert ward.show("Ann").metadata == {"age": 58, "gender": "F", "diagnosis": "cold"}
    user.click_link("Find matches")
    user.sees("Describe a case")


def test_a_refused_file_offers_a_reading_that_works(user, db):
    user.open("load")
    user.give_file("dishes.csv", (DOCS / "dishes.csv").read_text())
    user.sees("Nothing was stored")
    user.page.get_by_role("button", name="Read it that way").first.click()
    user.press("Load it")
    user.sees("Loaded into dishes")
    assert "flour" in db.collection("dishes").show("pancakes").present


def test_a_typo_is_named_in_the_pages_words_and_can_be_given_a_meaning(user, db):
    user.open("load")
    user.give_file("typo.csv", "name,fever,cough\n" + "".join(f"p{n},y,n\n" for n in range(30)) + "last,yse,y\n")
    user.sees('"yse" is not a yes/no value. Mend it, or give it to “Other words for yes”')
    user.enter("Other words for yes", "yse")
    user.press("Load it")
    user.sees("Loaded into typo")
    assert db.collection("typo").show("last").present == ["fever", "cough"]


def test_a_repeated_name_is_mended_by_naming_the_rows_otherwise(user, tmp_path):
    book = openpyxl.Workbook()
    for row in (["name", "visit", "fever", "cough"], ["Rex", 7, "y", "n"], ["Rex", 8, "n", "y"]):
        book.active.append(row)
    book.create_sheet("Legend").append(["y means yes"])
    book.save(tmp_path / "visits.xlsx")
    user.open("load")
    user.page.locator("input[type=file]").set_input_files(tmp_path / "visits.xlsx")
    user.sees("Give a choice for “If a name comes again”.")
    user.box("Column").fill("visit")
    user.press("Give it this role")
    user.sees('named by column "visit"')
    user.sees("“Sheet of the workbook” reads another: Legend")


def test_a_doubt_is_settled_beside_its_message(user, db):
    user.open("load")
    user.give_file("visits.csv", "name,seen,fever,cough\nA,01/02/2024,y,n\nB,03/04/2024,n,y\nC,05/06/2024,y,y\n")
    user.sees("Nothing was stored")
    user.box("Dates start with").select_option(label="The day")
    user.press("Load it")
    user.sees("Loaded into visits")
    assert db.collection("visits").show("A").metadata == {"seen": "2024-02-01"}


def test_a_file_joins_a_collection_only_if_the_user_says_so(user, ward):
    user.open("load")
    user.give_file("ward.csv", PATIENTS.replace("Jack", "Zoe"))
    expect(user.box("Name of the collection")).to_have_value("ward 2")
    user.enter("Name of the collection", "ward")
    user.sees("1 new, 4 already there")
    user.press("Add it to ward")
    user.sees("Loaded into ward")
    assert ward.info().objects == 6


def test_a_slow_load_shows_its_progress_and_can_be_stopped(user, ward, sql):
    user.open("load", collection="ward")
    user.give_file("more.csv", PATIENTS.replace("Jack", "Zoe"))
    user.sees("1 new")
    with sql.transaction():
        sql.execute("LOCK binsim._object IN SHARE MODE")  # The service's own reading goes on.
        user.press("Add it to ward")
        user.sees("Storing 5 objects")
        expect(user.page.get_by_role("progressbar")).to_be_visible()
        user.press("Stop")
        user.sees("Stopped")
        for _ in range(600):
            if not sql.execute(KEPT_WAITING).rowcount:
                break
            user.page.wait_for_timeout(50)
        else:
            pytest.fail("The load still waits in the database.")
    assert ward.info().objects == 5
    user.press("Start again")
    user.sees("Loaded into ward")
    assert ward.info().objects == 6
