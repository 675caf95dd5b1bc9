import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.deployment


def test_objects_are_paged_found_and_opened(user, db):
    keys = [f"case {n:02}" for n in range(60)]
    db.ingest("cases", {key: ["any", "odd" if n % 2 else "even"] for n, key in enumerate(keys)})
    user.open("objects", collection="cases")
    user.sees_rows(keys[:25])
    user.click_link("Next")
    user.sees_rows(keys[25:50])
    user.click_link("Next")
    user.sees("51 to 60 of 60")
    user.click_link("Previous")
    user.sees_rows(keys[25:50])
    user.box("Name contains").fill("E 1")
    user.sees_rows(keys[10:20])
    user.click_link("case 13")
    user.click_link("Start a new case from it")
    user.sees_matches(db.collection("cases").search(present=["any", "odd"]))


def test_attributes_lead_to_what_occurs_with_them(user, ward):
    user.open("attributes", collection="ward")
    user.sees_rows([each.name for each in ward.attributes()])
    user.box("Name contains").fill("test-1")
    user.sees_rows(["test-1"])
    expect(user.page.get_by_role("cell")).to_have_text(["2", "50%", "1"])
    user.click_link("test-1")
    user.sees_rows([each.attribute for each in ward.related("test-1") if each.q])
    user.click_link("See the objects that have it")
    user.sees_rows(["Jack", "Mary"])


def test_groups_are_pythons_and_lead_to_their_heat_map(user, dishes):
    user.open("groups", collection="dishes")
    user.sees("No near-duplicates")
    user.choose("Least likeness", "60%")
    members = dishes.cluster(min_similarity=0.6)
    largest = [each.key for each in members if each.cluster == 1]
    first = user.page.get_by_role("list", name="Groups").get_by_role("listitem").first
    expect(first.locator(".chip")).to_have_text(largest)
    assert [(row["key"], int(row["cluster"])) for row in user.download_rows()] == list(members.tuples())
    first.get_by_role("link", name="Heat map").click()
    expect(user.page.locator(".of-rows span")).to_have_count(len(largest))
    assert sorted(user.page.locator(".of-rows span").all_inner_texts()) == largest


def test_near_duplicates_are_shown_and_downloaded_with_their_fields(user, db, tmp_path):
    (tmp_path / "pets.csv").write_text("id,pet name,town,a,b\n1,Rex,Ely,y,n\n2,Rexx,Rye,y,n\n3,Tom,Ely,n,y\n")
    db.ingest("pets", tmp_path / "pets.csv", id="id", metadata=["pet name", "town"])
    user.open("groups", collection="pets")
    user.sees("2 Rexx town: Rye")
    assert [row["key_pet name"] for row in user.download_rows()] == ["Rex", "Rexx", "Tom"]
    user.click_link("Compare them")
    user.sees("1 Rex and 2 Rexx are 100% alike")


def test_the_heat_map_tells_of_each_pair(user, patients):
    user.open("heat-map", collection="patients")
    names = user.page.locator(".of-rows span")
    expect(names).to_have_text(["Jim", "Jack", "Mary"])
    squares = user.page.get_by_role("application")
    red = "(canvas, x) => canvas.getContext('2d').getImageData((x + 0.1) * canvas.width / 3, 1, 1, 1).data[0]"
    itself, near, far = (squares.evaluate(red, column) for column in range(3))
    assert itself < near < far
    squares.hover(position={"x": squares.bounding_box()["width"] - 5, "y": 5})
    user.sees("Jim and Mary: 25% alike")
    assert len(user.download_rows()) == 3
    squares.press("ArrowDown")
    user.sees("Jack and Mary: 67% alike")
    squares.press("Enter")
    user.sees("Jack and Mary are 67% alike")


def test_a_large_collection_has_a_heat_map_around_one_object(user, db):
    db.ingest("large", {f"n{n}": [f"a{n % 7}", f"b{n % 11}"] for n in range(501)})
    user.open("heat-map", collection="large")
    user.sees("Too many objects")
    user.enter("Only those closest to", "n7")
    user.sees("n7 and the 30 closest")
    expected = {"n7", *(match.key for match in db.collection("large").search("n7", k=30))}
    assert set(user.page.locator(".of-rows span").all_inner_texts()) == expected


def test_a_collection_is_deleted_only_after_a_yes(user, db, ward):
    user.open("objects", collection="ward")
    assert len(user.download_rows("Download the whole collection")) == 5
    user.page.once("dialog", lambda dialog: dialog.dismiss())
    user.press("Delete this collection")
    assert db.collections()
    user.page.once("dialog", lambda dialog: dialog.accept())
    user.press("Delete this collection")
    user.sees("Nothing has been loaded yet")
    assert not db.collections()
