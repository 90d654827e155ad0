"""The report in headless Chromium."""

import shutil
import subprocess

import pytest
from playwright.sync_api import sync_playwright

from tests.support.report_files import get_output_directory, parse_page, require_dependency, require_program
from tests.support.report_studies import ROOT

pytestmark = pytest.mark.e2e
STUDIES = ["example", "binary", "continuous"]
AXE_PATH = ROOT / "node_modules/axe-core/axe.min.js"


@pytest.fixture(scope="module")
def browser():
    path = require_dependency(shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def open_report(browser):
    # The page's content security policy would hide a request by blocking it.
    context = browser.new_context(bypass_csp=True, offline=True)

    def open_report(name, width=1280, is_expanded=False):
        page, requests = context.new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        page.set_viewport_size({"width": width, "height": 800})
        page.goto((get_output_directory(name) / "report.html").as_uri())
        if is_expanded:
            page.evaluate("document.querySelectorAll('details').forEach(element => element.open = true)")
        return page, [url for url in requests if not url.startswith("data:")]

    yield open_report
    context.close()


@pytest.mark.parametrize("width", [400, 1280])
@pytest.mark.parametrize("name", [*STUDIES, "hostile"])
def test_page_is_self_contained_and_fits_the_viewport(open_report, name, width):
    page, requests = open_report(name, width, is_expanded=True)
    assert requests == [page.url]
    assert page.evaluate("document.scripts.length") == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.evaluate("[...document.links].every(link => document.querySelector(link.hash))")
    if name in STUDIES:
        overflowing = "[...document.querySelectorAll('.scroll')].filter(e => e.scrollWidth > e.clientWidth)"
        assert page.evaluate(f"{overflowing}.map(element => element.parentNode.id)") == []


@pytest.mark.parametrize(("name", "width"), [*((name, 1280) for name in STUDIES), ("binary", 400)])
def test_page_has_no_serious_accessibility_violation(open_report, name, width):
    require_dependency(AXE_PATH.is_file(), "axe-core (npm install)")
    page, _ = open_report(name, width, is_expanded=True)
    page.add_script_tag(path=AXE_PATH)
    audit = page.evaluate("axe.run({resultTypes: ['violations']})")
    assert audit["passes"]
    violations = [each for each in audit["violations"] if each["impact"] in ("serious", "critical")]
    assert [(violation["id"], violation["nodes"][0]["html"]) for violation in violations] == []


def test_summary_fits_the_first_screen_with_its_curve(open_report):
    summary = open_report("example")[0].locator("#summary")
    box = summary.bounding_box()
    assert box["y"] + box["height"] <= 800
    assert summary.locator("img").is_visible()
    phrases = ("686", "slope", "Observed risk", "AUC", "censor", "95% CI", "Warnings")
    assert [phrase for phrase in phrases if phrase not in summary.inner_text()] == []


def test_supplement_is_collapsed_until_a_link_opens_it(open_report):
    page, _ = open_report("example")
    assert not page.locator("#provenance").is_visible()
    page.click("nav a[href='#provenance']")
    assert page.locator("#provenance").is_visible()


def test_print_has_a_short_main_part_and_the_full_supplement(open_report):
    page, _ = open_report("example", 658)  # the width of A4 within its margins
    command = [require_program("pdftotext"), "-", "-"]
    text = subprocess.run(
        command, input=page.pdf(format="A4"), capture_output=True, check=True
    ).stdout.decode()
    assert 1 <= [page_text.startswith("Supplement") for page_text in text.split("\f")].index(True) <= 6
    labels = parse_page("example").xpath("//details//figcaption/strong/text()")
    assert len(labels) > 10
    assert [label for label in labels if label not in text] == []
    page.emulate_media(media="print")
    assert page.evaluate("document.documentElement.scrollWidth") <= 658
