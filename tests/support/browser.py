"""Debian's Chromium and Firefox, driven by Playwright. Firefox is the stock one, over WebDriver BiDi."""

from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support.outside import program

BROWSERS = ("chromium", "firefox-esr")
PHONE = {"width": 360, "height": 700}
REFRESH_MS = 5000

expect.set_options(timeout=30_000)


@contextmanager
def launched(name):
    path = program(name)
    with sync_playwright() as playwright:
        if name == "chromium":
            browser = playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])
        else:
            browser = playwright.firefox.launch(executable_path=path, channel="moz-firefox")
        yield browser
        browser.close()


@contextmanager
def opened(browser):
    """A page in Berlin that keeps its `errors` and `requests`. Its timers can be run ahead."""
    credentials = {"username": "", "password": "secret"}
    context = browser.new_context(http_credentials=credentials, timezone_id="Europe/Berlin", locale="en-GB")
    page = context.new_page()
    page.errors, page.requests = [], []
    page.on("console", lambda message: message.type == "error" and page.errors.append(message.text))
    page.on("pageerror", lambda error: page.errors.append(error))
    page.on("request", lambda request: request.url.startswith("data:") or page.requests.append(request.url))
    page.clock.install()
    yield page
    context.close()


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")
