"""The system's Chromium, driven by Playwright. Import both fixtures: `browser` and `page`."""

import shutil
from urllib.parse import urlsplit

import pytest

LAPTOP, PHONE = {"width": 1366, "height": 860}, {"width": 390, "height": 800}
PATIENCE_MS = 120_000
_OFFLINE = (
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
)


@pytest.fixture(scope="module")
def browser():
    """For one module, since Playwright's event loop must not outlast the tests that use it."""
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not installed")
    playwright.expect.set_options(timeout=PATIENCE_MS)
    with playwright.sync_playwright() as driver:
        chromium = driver.chromium.launch(executable_path=program, args=_OFFLINE)
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    """Fails its test on a console error, a dialog or a request beyond loopback: `page.faults` lists them."""
    context = browser.new_context(viewport=LAPTOP)
    context.set_default_timeout(PATIENCE_MS)
    page = context.new_page()
    page.faults = faults = []
    page.on("console", lambda said: said.type == "error" and faults.append(f"{said.text} {said.location}"))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("dialog", lambda dialog: (faults.append(f"dialog: {dialog.message}"), dialog.dismiss()))
    page.on("request", lambda request: _is_local(request.url) or faults.append(f"request: {request.url}"))
    yield page
    seen = list(faults)
    context.close()
    assert not seen, seen


def fits_its_window(page):
    return page.evaluate("() => document.documentElement.scrollWidth <= window.innerWidth")


def _is_local(url):
    parts = urlsplit(url)
    return parts.scheme in ("file", "data", "blob", "about") or parts.hostname in ("127.0.0.1", "localhost")
