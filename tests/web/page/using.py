"""What a user does on the page. Things are found by their roles and words, as a screen reader finds them."""

import csv
from pathlib import Path
from urllib.parse import urlencode

from playwright.sync_api import expect

DOCS = Path(__file__).parents[3] / "docs"


def percent(share):
    return f"{int(share * 100 + 0.5)}%"


class Visitor:
    def __init__(self, page, url, token):
        self.page, self._url, self._token = page, url, token
        self.main = page.get_by_role("main")
        self.matches = page.get_by_role("list", name="Matches").get_by_role("listitem")

    def open(self, screen="", **params):
        self.follow(f"{self._url}/#{screen}?{urlencode(params, doseq=True)}")

    def follow(self, link):
        """The first link signs the browser in, if it has a token."""
        self.page.goto(link.replace("#", f"?token={self._token}#", 1) if self._token else link)
        self._token = None

    def settle(self):
        self.page.locator("main:focus, main :focus, main .answer *").first.wait_for(state="attached")
        expect(self.page.locator("[aria-busy=true]")).to_have_count(0)

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def click_link(self, name):
        self.page.get_by_role("link", name=name, exact=True).first.click()

    def box(self, label):
        return self.page.get_by_label(label, exact=True).locator("visible=true")

    def choose(self, label, words):
        self.page.get_by_role("combobox", name=label).select_option(label=words)

    def enter(self, label, text):
        self.box(label).last.fill(text)
        self.box(label).last.press("Enter")

    def radio(self, group, state):
        return self.page.get_by_role("radiogroup", name=group, exact=True).get_by_label(state, exact=True)

    def add_filter(self, field, sign, value):
        self.press("Add a filter")
        self.enter("Field or attribute", field)
        expect(self.box("Field or attribute").last).to_have_attribute("aria-expanded", "false")
        self.box("Comparison").last.select_option(label=sign)
        self.enter("Value", value)

    def give_file(self, name, text):
        file = {"name": name, "mimeType": "text/plain", "buffer": text.encode()}
        self.page.locator("input[type=file]").set_input_files(file)

    def download(self, name):
        with self.page.expect_download() as arriving:
            self.press(name)
        return Path(arriving.value.path())

    def download_rows(self, name="Download CSV"):
        with self.download(name).open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    def sees(self, text):
        expect(self.main).to_contain_text(text, use_inner_text=True)

    def sees_matches(self, matches):
        """The same objects as Python found, in the same order and with the same scores."""
        assert matches
        expect(self.matches.get_by_role("heading").get_by_role("link")).to_have_text([each.key for each in matches])
        expect(self.matches.locator(".score")).to_have_text([f"{percent(each.similarity)} alike" for each in matches])

    def sees_rows(self, names):
        expect(self.page.get_by_role("rowheader")).to_have_text(names)
