import openpyxl
import pytest
from playwright.sync_api import expect

from binsim_db.core.measures import MEASURES
from tests.web.page.using import DOCS

pytestmark = pytest.mark.deployment


def test_a_described_case_gets_matches_reasons_and_a_vote(user, ward):
    user.open()
    user.page.get_by_role("link", name="ward").click()
    user.radio("fever", "Yes").click()
    user.radio("cough", "Yes").click()
    user.radio("test-1", "Not known").click()
    user.sees_matches(ward.search(present=["fever", "cough"], unknown=["test-1"], k=3))
    jack = user.matches.nth(2)
    expect(jack.get_by_role("term")).to_have_text(["Both have", "Only this case", "Not known"])
    expect(jack.get_by_role("definition")).to_contain_text(["fever", "cough", "1 attribute"])
    votes = user.page.get_by_role("region", name="Vote").get_by_role("listitem")
    expect(votes.locator("b")).to_have_text(["cold", "2 of 3", "flu", "1 of 3"])
    jack.get_by_text("2×2 table").click()
    expect(jack.get_by_role("cell").locator("b")).to_have_text(["1", "1", "0", "3"])

    user.choose("Vote on", "gender")
    expect(votes.locator("b")).to_have_text(["M", "2 of 3", "F", "1 of 3"])


def test_a_link_brings_back_the_case_its_settings_and_its_matches(visitor, service, ward):
    user = visitor(permissions=["clipboard-read", "clipboard-write"])
    user.open("search", collection="ward")
    user.radio("gender", "F").click()
    user.radio("fever", "Yes").click()
    user.radio("cough", "No").click()
    user.choose("Whatever is not marked", "Not known")
    user.choose("How to measure", "Shared, plus either/or (Gower)")
    user.sees("agreeing on an either/or attribute")
    user.add_filter("age", "is at least", "40")
    expected = ward.search(present=["gender=F", "fever"], absent=["cough"], measure="mixed", where="age>=40", k=3)
    user.sees_matches(expected)
    user.press("Copy link")
    user.sees("Link copied")
    link = user.page.evaluate("navigator.clipboard.readText()")
    assert service.token not in link

    colleague = visitor(token=None)
    colleague.follow(link)
    colleague.enter("Or paste the token", service.read_token)
    colleague.sees_matches(expected)
    for group, state in {"gender": "F", "cough": "No", "test-2": "Not known"}.items():
        expect(colleague.radio(group, state)).to_be_checked()
    expect(colleague.page.get_by_text("Read only")).to_be_visible()
    expect(colleague.page.get_by_role("link", name="Add a file")).to_have_count(0)


def test_thousands_of_attributes_are_marked_by_keyboard_alone(user, db):
    db.ingest("many", {f"case {n}": [f"sign {n + step}" for step in range(40)] for n in range(0, 2000, 20)})
    user.open("search", collection="many")
    user.sees("Describe a case")
    keys = user.page.keyboard
    for _ in range(8):  # past the tabs and the starting point
        keys.press("Tab")
    expect(user.box("Add an attribute")).to_be_focused()
    for typed, name in {"sign 130": "sign 130", "N 1999": "sign 1999"}.items():
        keys.type(typed)
        keys.press("Enter")
        expect(user.radio(name, "Yes")).to_be_checked()
    keys.type("sign 15")
    expect(user.page.get_by_role("listbox").get_by_role("option").first).to_contain_text("sign 15in")
    keys.press("ArrowDown")
    keys.press("Enter")
    keys.press("Tab")
    keys.press("ArrowLeft")
    expected = db.collection("many").search(present=["sign 1999", "sign 150"], unknown=["sign 130"])
    user.sees_matches(expected)
    user.press("Remove sign 1999")
    user.sees_matches(db.collection("many").search(present=["sign 150"], unknown=["sign 130"]))


def test_a_stored_object_is_searched_with_downloaded_and_compared(user, ward):
    user.open("search", collection="ward")
    user.radio("Start from", "A stored object").click()
    user.enter("Find those like", "jac")
    expected = ward.search("Jack", k=3)
    user.sees_matches(expected)
    rows = user.download_rows()
    assert [(row["key"], float(row["similarity"])) for row in rows] == [(m.key, m.similarity) for m in expected]
    with user.download("Download workbook").open("rb") as file:
        assert [cell.value for cell in openpyxl.load_workbook(file).active["B"]] == ["key", *(m.key for m in expected)]

    user.matches.first.get_by_text("2×2 table").click()
    user.click_link("Compare these two in full")
    user.sees("Jack and Mary are 67% alike")
    expect(user.page.locator(".two-by-two .chips")).to_have_text(["fevertest-1", "test-3", "coughtest-2test-4"])
    user.enter("The other", "Jim")
    user.choose("How to measure", "All answers count (simple matching)")
    user.sees("Jack and Jim are 71% alike")
    user.page.reload()
    user.page.get_by_text("The arithmetic").click()
    user.sees("(1+1)/7")
    user.page.go_back()
    user.sees_matches(expected)


def test_a_molecule_is_searched_with_by_its_smiles(user, db):
    db.ingest("medicines", DOCS / "medicines.smi")
    user.open("search", collection="medicines", k=3)
    user.enter("SMILES", "C(C")
    expect(user.page.get_by_role("alert")).to_contain_text("C(C")
    user.enter("SMILES", smiles := "CC(=O)Oc1ccccc1C(=O)OC")
    user.sees_matches(db.collection("medicines").search(smiles=smiles, k=3))


def test_every_measure_is_offered_and_explained(user, ward):
    user.open("search", collection="ward", present="fever")
    menu = user.box("How to measure likeness")
    menu.wait_for()
    offered = menu.locator("option").evaluate_all("options => options.map((option) => option.value)")
    assert {name.partition("(")[0] for name in offered} == {measure.name for measure in MEASURES}
    meanings = set()
    for name in offered:
        menu.select_option(name)
        meanings.add(menu.locator("+ .hint").inner_text())
    assert len(meanings) == len(offered)


def test_titles_are_typed_and_shown(user, db):
    titles = {f"HP:{n}": f"Finding number {n}" for n in range(40)} | {"HP:7": "Arachnodactyly", "HP:8": "Tall stature"}
    db.ingest("diseases", {"Marfan": ["HP:7", "HP:8"], "other": [*titles][9:]}, titles=titles)
    user.open("search", collection="diseases")
    user.enter("Add an attribute", "arachno")
    expect(user.matches.first.get_by_role("definition")).to_have_text(["Arachnodactyly", "Tall stature"])
    user.page.reload()
    expect(user.radio("Arachnodactyly", "Yes")).to_be_checked()


def test_a_column_of_numbers_can_be_compared_and_a_case_gives_its_value(user, db):
    user.open("load")
    user.give_file("ward.csv", (DOCS / "patients.csv").read_text())
    user.choose("Role of age", "A number, to compare")
    user.sees("age>=")
    user.press("Load it")
    user.click_link("Find matches")
    user.radio("fever", "Yes").click()
    user.enter("age", "58")
    expected = db.collection("ward").search(present=["fever", "age=58"], k=3)
    user.sees_matches(expected)
    user.sees("age: 58 against 41")
    user.sees("weigh more than others")
    user.page.reload()
    expect(user.box("age")).to_have_value("58")
    user.click_link("Jack")
    user.sees("age ≥ 41 and < 47")
    user.click_link("Find its matches")
    user.sees("age: 41 against 35")
    user.open("compare", collection="ward", a="Jack", b="Ann")
    user.sees("age: 41 against 58")


def test_a_category_is_one_menu_and_is_not_known_until_chosen(user, db, tmp_path):
    (tmp_path / "pets.csv").write_text("id,kind,fever,cough\n1,dog,y,n\n2,cat,y,y\n3,hen,n,y\n4,?,y,y\n")
    db.ingest("pets", tmp_path / "pets.csv", one_hot="kind")
    pets, kinds = db.collection("pets"), ["kind=cat", "kind=dog", "kind=hen"]
    user.open("search", collection="pets", present="fever")
    user.sees_matches(pets.search(present=["fever"], unknown=kinds, k=3))
    user.choose("kind", "dog")
    user.choose("kind", "cat")
    user.sees_matches(pets.search(present=["fever", "kind=cat"], k=3))
    user.choose("Whatever is not marked", "Not known")
    user.page.reload()
    user.sees_matches(pets.search(present=["fever", "kind=cat"], absent=kinds[1:], k=3))


def test_what_a_hierarchy_implies_shows_as_yes_and_a_download_has_titles(user, db):
    examples = DOCS / "examples"
    db.ingest("d", examples / "diseases.csv", items="terms", item_separator=";", hierarchy=examples / "findings.obo")
    user.open("search", collection="d", present="X:10")
    expect(user.radio("Lens finding", "Yes")).to_be_checked()
    assert "Displaced lens (X:10)" in user.download_rows()[0]["shared"]
    user.radio("Displaced lens", "No").click()
    expect(user.radio("Lens finding", "No")).to_be_checked()


def test_what_to_check_next_is_answered_at_a_click(user, ward):
    user.open("search", collection="ward", present="fever", rest="unknown", absent="cough")
    user.page.get_by_text("What to check next").click()
    user.sees("test-1 · in 2 of 2 matches")
    user.press("Yes: gender=F")
    expect(user.radio("gender", "F")).to_be_checked()
    user.press("No: test-1")
    user.sees_matches(ward.search(present=["fever", "gender=F"], absent=["cough", "test-1"], k=3))
    expect(user.page.get_by_role("button", name="Yes: test-1")).to_have_count(0)


def test_several_examples_give_recommendations(user, dishes):
    user.open("search", collection="dishes", key="pancakes", **{"from": "object"})
    user.page.get_by_text("More examples").click()
    user.enter("Or like", "guac")
    user.sees("with guacamole")
    user.enter("But not like", "sponge")
    user.sees_matches(dishes.recommend(["pancakes", "guacamole"], ["sponge cake"]))


def test_a_hash_is_searched_with_in_hex(user, db, tmp_path):
    (tmp_path / "photos.csv").write_text("name,hash\nsun,ff00\nmoon,ff03\nsea,00ff\n")
    db.ingest("photos", tmp_path / "photos.csv", hex="hash")
    user.open("search", collection="photos")
    user.radio("Start from", "A hash").click()
    user.enter("Hash or fingerprint", "ff07")
    user.sees_matches(db.collection("photos").search(hex="ff07", k=3))
