"""Reports, opened in the Chromium and the Firefox on the PATH."""

import os
import shutil
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

import commands
from swt_audit.sandboxes import conda

_DISABLED = (
    "background-networking",
    "component-update",
    "sync",
    "quic",
    "gpu",
    "dev-shm-usage",
    "ipc-flooding-protection",
)
_PATIENCE = 60  # seconds; only a failing test waits that long
_WATCH = """
window.faults = [];
addEventListener("error", (event) => faults.push(event.message));
addEventListener("unhandledrejection", (event) => faults.push(String(event.reason)));
addEventListener("securitypolicyviolation", (event) => faults.push(event.blockedURI));
"""
# Each link of the page with a count, against the rows of the list that it opens.
_COUNTS = """
const done = arguments[0];
const links = [...document.querySelectorAll("a[data-count]")];
const wanted = new Map(links.map((one) => [`${one.dataset.count} ${one.hash}`, one.textContent]));
(async () => {
  const found = [];
  for (const [key, text] of wanted) {
    const [count, address] = key.split(" ");
    if (location.hash !== address) {
      const changed = new Promise((resolve) => (window.onhashchange = resolve));
      location.hash = address;
      await changed;
    }
    const more = document.getElementById("more");
    while (!more.hidden) more.click();
    const rows = document.querySelectorAll("#listing tbody tr");
    found.push([address, text, Number(count), rows.length]);
  }
  done(found);
})();
"""


def program(*names):
    if not (found := next(filter(None, map(shutil.which, names)), None)):
        assert not os.environ.get("SWT_AUDIT_TESTS_NEED_BROWSERS"), f"no {names[0]}"
        pytest.skip(f"no {names[0]} on the PATH")
    return found


def start(name, cache, downloads):
    """Each driver is named, so that Selenium downloads none."""
    if name == "chromium":
        options = webdriver.ChromeOptions()
        options.binary_location = program("chromium")
        flags = ["--headless", *(f"--disable-{one}" for one in _DISABLED)]
        for flag in flags + ["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
        driver = webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver")))
    else:
        options = webdriver.FirefoxOptions()
        options.binary_location = program("firefox-esr", "firefox")
        options.add_argument("-headless")
        options.set_preference("browser.download.folderList", 2)
        options.set_preference("browser.download.dir", str(downloads))
        gecko = conda.prefix(cache, "geckodriver") / "bin" / "geckodriver"
        driver = webdriver.Firefox(options, webdriver.FirefoxService(str(gecko)))
    driver.set_script_timeout(2 * _PATIENCE)
    driver.set_window_size(1280, 900)
    driver.downloads = downloads
    return driver


class Report:
    def __init__(self, driver, folder, *options):
        done = commands.invoke("report", folder, *options)
        assert done.code == 0, done.err
        self.driver, self.url = driver, (Path(folder) / "report.html").resolve().as_uri()
        driver.get("about:blank")
        driver.get(self.url)
        self.script("localStorage.clear(); sessionStorage.clear()")
        self.reload()

    def script(self, text, *arguments):
        return self.driver.execute_script(text, *arguments)

    def until(self, condition):
        return WebDriverWait(self.driver, _PATIENCE, 0.02).until(lambda _: condition())

    def settle(self):
        """Waits until the page shows what its address names."""
        view = "document.querySelector('.view:not([hidden])')"
        self.until(lambda: self.script(f"return {view}.dataset.address === location.hash"))

    def check(self):
        assert self.script("return [window.faults ?? [], document.images.length]") == [[], 0]

    def reload(self):
        self.check()
        self.driver.refresh()
        self.script(_WATCH)
        self.settle()

    def go(self, address):
        self.script("location.hash = arguments[0]", address)
        self.settle()

    def back(self):
        before = self.driver.current_url
        self.driver.back()
        self.until(lambda: self.driver.current_url != before)
        self.settle()

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, f".view:not([hidden]) :is({selector})")

    def texts(self, selector):
        found = "document.querySelectorAll(`.view:not([hidden]) :is(${arguments[0]})`)"
        return self.script(f"return [...{found}].map((one) => one.textContent.trim())", selector)

    def having(self, selector, text):
        (first, *_) = [one for one in self.all(selector) if text in one.text]
        return first

    @property
    def heading(self):
        return self.texts("h1")[0]

    @property
    def names(self):
        return self.texts("#listing tbody a")

    @property
    def focused(self):
        return self.driver.switch_to.active_element

    def facts(self, title):
        card = self.having("details.card", title)
        cells = [one.text for one in card.find_elements(By.CSS_SELECTOR, "dt, dd")]
        return dict(zip(cells[::2], cells[1::2], strict=True))

    def marked(self, title, mark):
        """The numbers and the text of the lines with this mark, in the first diff of that title."""
        figures = (one for one in self.all("#task figure") if one.text.startswith(title))
        lines = next(figures).find_elements(By.CSS_SELECTOR, f".{mark}")
        return [" ".join(line.text.replace(mark, "", 1).split()) for line in lines]

    def follow(self, text):
        self.having("a", text).click()
        self.settle()

    def press(self, *keys):
        for key in keys:
            webdriver.ActionChains(self.driver).send_keys(key).perform()
            self.settle()

    def choose(self, **values):
        for name, value in values.items():
            Select(self.all(f"select[name={name}]")[0]).select_by_visible_text(value)

    def wrong_counts(self, fewest):
        counts = self.driver.execute_async_script(_COUNTS)
        assert len(counts) >= fewest
        return [one for one in counts if one[2] != one[3] or f"{one[2]:,}" not in one[1]]

    def violations(self, axe):
        """The serious ones that axe-core finds in the present view."""
        found = self.driver.execute_async_script(
            f"{axe};const done = arguments[0]; (window.axe ?? this.axe).run().then(done, done)"
        )
        serious = (one for one in found["violations"] if one["impact"] in ("serious", "critical"))
        assert found["passes"]
        return [(one["id"], one["nodes"][0]["html"][:200]) for one in serious]
