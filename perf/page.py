"""How long the report of a large audit takes to write, and to open and filter in Chromium."""

import json
import os
import shutil
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

from perf.common import Figure
from swt_audit import Task, audit
from swt_audit.auditing.task_auditor import gold_log_path
from swt_audit.engine.results.folder import TEXTS
from swt_audit.reports.writing import write_reports

_TASKS = 5000
_ROUNDS = 3
_FLAGS = ("--headless", "--disable-background-networking", "--disable-component-update")
# It ends when the frame after the change has been drawn.
_FILTER = """
const [selector, value, type, done] = arguments;
const control = document.querySelector(selector);
control.value = value;
control.dispatchEvent(new Event(type));
requestAnimationFrame(() => setTimeout(done));
"""


def _write_copies(audited: Path, out: Path) -> None:
    """Writes a large audit's folder, by copying real rows, patches and logs under new ids."""
    shutil.copytree(audited, out)
    rows, texts = (
        {row["instance_id"]: row for row in map(json.loads, (out / name).read_text().splitlines())}
        for name in ("results.jsonl", TEXTS)
    )
    originals = {f"copy-{number}": name for number, name in zip(range(_TASKS), cycle(rows))}
    for file, own in (("results.jsonl", rows), (TEXTS, texts)):
        copies = (own[name] | {"instance_id": copy} for copy, name in originals.items())
        (out / file).write_text("".join(json.dumps(row) + "\n" for row in copies))
    for copy, name in originals.items():
        for suffix in (".log", ".marks"):
            os.link(*(gold_log_path(out, one).with_suffix(suffix) for one in (name, copy)))


def _chromium() -> webdriver.Chrome:
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or ""
    for flag in (*_FLAGS, *["--no-sandbox"] * (os.geteuid() == 0)):
        options.add_argument(flag)
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))


def _timed(
    name: str, target: float, prepare: Callable[[], object], act: Callable[[], object]
) -> Figure:
    times = []
    for _ in range(_ROUNDS):
        prepare()
        started = time.perf_counter()
        act()
        times.append(time.perf_counter() - started)
    seconds = statistics.median(times)
    return Figure(name, f"{seconds:.2f} s", f"under {target} s", seconds < target)


def measure_audited(audited: Path, folder: Path) -> Iterator[Figure]:
    _write_copies(audited, folder / "page")
    started = time.perf_counter()
    _, (file, *_) = write_reports(folder / "page")
    written = f"{time.perf_counter() - started:.0f} s, {file.stat().st_size / 1e6:.0f} MB"
    yield Figure(f"Writing the report of {_TASKS:,} audited tasks", written)
    with _chromium() as browser:

        def opening(view: str, shown: str) -> Callable[[], object]:
            def act() -> None:
                browser.get(f"{file.absolute().as_uri()}#{view}")
                WebDriverWait(browser, 60, 0.01).until(
                    lambda _: browser.find_elements("css selector", shown)
                )

            return act

        def filtering(*change: str) -> Callable[[], object]:
            return lambda: browser.execute_async_script(_FILTER, *change)

        views = {"list": "#listing tbody a", f"task?id=copy-{_TASKS - 1}": "#task h1"}
        for view, shown in reversed(views.items()):
            yield _timed(
                f"Opening it at #{view}",
                2,
                lambda: browser.get("about:blank"),
                opening(view, shown),
            )
        for name, (selector, value, none, event) in {
            "Filtering by a kind": ("select[name=Findings]", "weak", "all", "change"),
            "Searching the findings": ("#search", "accepted gold", "", "input"),
        }.items():
            yield _timed(
                name, 0.2, filtering(selector, none, event), filtering(selector, value, event)
            )


def measure(tasks: Sequence[Task], folder: Path) -> Iterator[Figure]:
    return measure_audited(audit(tasks, out=folder / "audited").folder, folder)
