"""Chromium, driven by Playwright, for the page's tests, benchmark and picture."""

import os
import shutil
from contextlib import contextmanager

CHROMIUM = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        offline = "--host-resolver-rules=MAP * ~NOTFOUND"
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=[offline])
