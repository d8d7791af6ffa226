import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

QUIET = ["gpu", "quic", "background-networking", "component-update", "sync"]


@contextmanager
def chromium(width=1400):
    """A page in the Chromium on PATH."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "install Chromium"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=[f"--disable-{name}" for name in QUIET])
        yield browser.new_page(viewport={"width": width, "height": 1000})
        browser.close()
