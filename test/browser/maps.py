"""The browser test of the HTML map. utils/browser-test makes its pages in the current folder."""
import os
import shutil
import sys
import time
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

OPENING_LIMIT = 2.0  # seconds
MARKUP = "</script><img src=x onerror=document.title='broken'>"


def start_browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in (
        "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
        "--disable-background-networking", "--disable-component-update", "--window-size=1280,1000",
        "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE localhost , EXCLUDE 127.0.0.1",
    ):
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    browser = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
    browser.set_network_conditions(offline=True, latency=0, throughput=0)
    return browser


class Page:
    def __init__(self, browser, path):
        self.browser = browser
        self.path = Path(path).resolve()
        browser.get("about:blank")
        start = time.monotonic()
        browser.get(self.path.as_uri())
        browser.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0]))")
        self.opening_time = time.monotonic() - start

    def all(self, selector):
        return self.browser.find_elements(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
        return self.browser.execute_script(script, selector)

    def trail(self):
        return self.texts("#trail button")

    def names(self):
        return self.texts(".row > .name:first-child")

    def search(self, text):
        self.all("#search")[0].send_keys(Keys.CONTROL, "a", Keys.NULL, Keys.BACKSPACE, text)

    def photograph(self, view):
        self.browser.save_screenshot(f"{self.path.stem}-{view}.png")


def check_sizes_add_up(page):
    assert page.browser.execute_script("""
        const addsUp = (node) => !childrenOf(node).length ||
            (totalSize(node.children) === node.size && node.children.every(addsUp));
        return sections.every((each) => totalSize(childrenOf(each)) === each.size && addsUp(each))
    """)


def check_zoom(page):
    largest = page.names()[0]
    page.all("#treemap > .cell > .label")[0].click()
    assert page.trail()[1:] == [largest], page.trail()
    file = page.names()[0]
    page.all("#treemap > .cell > .label")[0].click()
    assert page.trail()[1:] == [largest, file], page.trail()
    page.photograph("zoomed")
    page.all("body")[0].send_keys(Keys.ESCAPE)
    assert page.trail()[1:] == [largest], page.trail()
    page.all("#trail button")[0].click()
    assert len(page.trail()) == 1


def check_search(page):
    name, address, section = page.browser.execute_script("""
        const [node] = [...everyNode()].filter((each) => each.kind === "symbol" &&
            sectionOf(each).isLoaded).sort(bySize);
        return [node.name, hexadecimal(addressOf(node) + 1n), sectionOf(node).name]""")
    page.search(address)
    assert name in page.names(), page.names()
    page.search("no symbol has this name")
    assert page.texts("#caption") == ["0 matches"] and not page.names()
    page.search(name)
    assert page.names()[0] == name, page.names()
    page.all(".row")[0].click()
    assert page.trail()[1] == section, page.trail()
    assert page.all(".cell.chosen")[0].get_attribute("title").startswith(name)
    page.photograph("search")
    page.search("")


def check_any_map(browser, path):
    page = Page(browser, path)
    size = page.path.stat().st_size
    print(f"{page.path.name}: {size / 1e6:.2f} MB, opened in {page.opening_time:.2f} s")
    assert page.opening_time < OPENING_LIMIT
    page.photograph("opened")
    check_zoom(page)
    check_search(page)
    check_sizes_add_up(page)
    assert not browser.execute_script("return performance.getEntriesByType('resource').length")
    assert browser.get_log("browser") == []
    return page


def main():
    with start_browser() as browser:
        page = check_any_map(browser, "example.html")
        assert page.texts(".region b") == ["FLASH", "RAM"] and not page.all(".overflowed")
        assert ".stack" in page.texts("#run-space .name")
        assert page.texts("#load-space .name")[-1] == ".data"

        page = check_any_map(browser, "overflow.html")
        assert page.texts(".overflowed b") == ["RAM"]

        page = check_any_map(browser, "archive.html")
        page.search("board.o")
        page.all(".row")[0].click()
        assert page.texts("#trail .faint")[0].startswith("extracted because "), page.trail()

        page = check_any_map(browser, "markup.html")
        page.search("<")
        assert {MARKUP, "<!--<script>", "<b>markup.o", "<u>section"} <= set(page.names())
        page.search("already")
        assert page.names() == ["&lt;already&gt;"]
        assert browser.title == "<i>markup: link map"
        assert not page.all("img, b, i, u") and len(page.all("script")) == 2

        for path in sys.argv[1:]:
            check_any_map(browser, path)
    print("All pages passed.")


main()
