"""Starts a stock Firefox, which Playwright drives over WebDriver BiDi."""

import os
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

FIREFOX = os.environ.get("JITSCOPE_FIREFOX")
"""The program's path. With it, the browser tests use Firefox in place of Chromium."""


@contextmanager
def firefox():
    with sync_playwright() as playwright:
        browser = playwright.firefox.launch(
            channel="moz-firefox",
            executable_path=FIREFOX,
            firefox_user_prefs={"dom.events.testing.asyncClipboard": True},
        )
        try:
            yield browser
        finally:
            browser.close()
