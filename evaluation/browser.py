"""The machine's own Chromium, headless."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

PROGRAM = shutil.which("chromium") or shutil.which("chromium-browser")


@contextmanager
def chromium():
    assert PROGRAM, "Chromium is not on PATH"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=PROGRAM, args=["--disable-quic"])
        yield browser
        browser.close()
