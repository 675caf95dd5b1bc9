"""Real Chromium in front of a real service. Any error in the page, or request to another host, fails the test."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.web.page.using import DOCS, Visitor

QUIET = [f"--disable-{part}" for part in ("gpu", "quic", "background-networking", "component-update", "sync")]


# Playwright keeps an event loop running, which must end before tests outside this folder start theirs.
@pytest.fixture(scope="package")
def browser():
    program = shutil.which("chromium") or pytest.fail("These tests need the program chromium on PATH.")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def visitor(browser, service):
    """Gives a function that opens a new browser window, which shares nothing with the others."""
    windows, faults = [], []

    def visitor(token=service.token, **options):
        windows.append(browser.new_context(**options))
        page = windows[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        page.on("request", lambda request: service.url in request.url or faults.append(request.url))
        return Visitor(page, service.url, token)

    yield visitor
    for window in windows:
        window.close()
    assert not faults


@pytest.fixture
def user(visitor):
    return visitor()


@pytest.fixture
def ward(db):
    db.ingest("ward", DOCS / "patients.csv")
    return db.collection("ward")


@pytest.fixture
def dishes(db):
    db.ingest("dishes", DOCS / "dishes.csv", items="ingredients", item_separator=";")
    return db.collection("dishes")
