import gc
import os
import shutil
import sqlite3
import subprocess
import warnings
from contextlib import closing
from dataclasses import replace

import pytest
from platformdirs import user_cache_path

import commands
import helpers
import tiers
from swt_audit import SandboxError
from swt_audit.auditing.check import all_checks
from swt_audit.core.cache import Cache
from swt_audit.engine.environments import search
from swt_audit.engine.store import Store
from swt_audit.languages.backends.base_image import default_base
from swt_audit.languages.backends.docker import DockerBackend
from swt_audit.sandboxes.bubblewrap import Bubblewrap
from swt_audit.sandboxes.docker.engine import Engine
from swt_audit.source.trees import Trees

_DOCKER_HOST = os.environ.get("DOCKER_HOST", "")


_FULL_FIXTURES = {"docker", "browser", "machines", "shared"}
tiers.watch()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Puts each test in one tier. The longest starts first, so that no core is idle at the end."""
    for item in items:
        given = getattr(item, "callspec", None)
        is_on_docker = given and given.params.get("backend") == "docker"
        if is_on_docker or _FULL_FIXTURES.intersection(item.fixturenames):
            item.add_marker("full")
        elif "sandbox" in item.fixturenames:
            item.add_marker("sandbox")
        elif not (item.get_closest_marker("sandbox") or item.get_closest_marker("full")):
            item.add_marker("unit")
    items.sort(key=lambda item: item.path.name != "test_release_tasks.py")


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks all that the tests import


@pytest.fixture(autouse=True)
def kept_to_its_tier(request, tmp_path_factory, monkeypatch):
    trace = tmp_path_factory.getbasetemp() / "started-a-sandbox"
    trace.unlink(missing_ok=True)
    monkeypatch.setenv(tiers.TRACE, str(trace))
    yield
    if trace.exists() and request.node.get_closest_marker("unit"):
        pytest.fail("it starts a sandbox or downloads a package: mark it @pytest.mark.sandbox")


@pytest.fixture(autouse=True)
def reused_paths(request, tmp_path_factory):
    """See `helpers.spare_paths`. The mark `new_repository` gives paths that no lock is for."""
    folder = tmp_path_factory.getbasetemp() / "repositories"
    shutil.rmtree(folder, ignore_errors=True)
    if not request.node.get_closest_marker("new_repository"):
        helpers.spare_paths += [folder / str(number) / "calc" for number in range(8, 0, -1)]
    yield
    helpers.spare_paths.clear()


@pytest.fixture
def empty_store(cache):
    """A function for tests of determinism, in which a stored outcome would hide a difference."""

    def empty():
        Store.of(cache)
        with closing(sqlite3.connect(cache.root / "store.sqlite")) as store, store:
            for table in ("outcomes", "results", "progress", "locks", "durations"):
                store.execute(f"DELETE FROM {table}")

    return empty


@pytest.fixture
def no_mutants(monkeypatch):
    """Leaves only the supplied fixes to the weak check."""
    monkeypatch.setitem(all_checks(), "weak", replace(all_checks()["weak"], run=lambda _: iter(())))


@pytest.fixture
def short_search(monkeypatch):
    """For tasks whose gold fails on purpose, where a whole search would try a dozen Pythons."""
    monkeypatch.setattr(search, "_MOST_ATTEMPTS", 2)


@pytest.fixture
def machines(tmp_path, cache):
    from cluster import Machines  # Dask is slow to import

    started = Machines(tmp_path, cache)
    yield started
    started.stop()


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    """Fresh for each test run, but for the downloads from conda-forge."""
    cache = Cache.open(tmp_path_factory.mktemp("cache"))
    for name in ("packages", "index"):
        downloads = user_cache_path("swt-audit-tests") / name
        downloads.mkdir(parents=True, exist_ok=True)
        (cache.folder("conda") / name).symlink_to(downloads)
    return cache


@pytest.fixture(autouse=True)
def isolated(cache, tmp_path, monkeypatch):
    monkeypatch.setenv("SWT_AUDIT_CACHE", str(cache.root))
    monkeypatch.delenv("SWT_AUDIT_DATA", raising=False)
    monkeypatch.delenv("SWT_AUDIT_MIRRORS", raising=False)
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/no-engine")
    monkeypatch.chdir(tmp_path)


def _why_no_docker():
    if not _DOCKER_HOST:
        return "DOCKER_HOST names no engine"
    try:
        return None if Engine().inspect(default_base()) else f"it lacks {default_base()}"
    except SandboxError as error:
        return str(error)


@pytest.fixture
def docker(isolated, cache, monkeypatch):
    """The Docker backend. Tests pull nothing, so the engine must have the base image."""
    monkeypatch.setenv("DOCKER_HOST", _DOCKER_HOST)
    if reason := _why_no_docker():
        assert not os.environ.get("SWT_AUDIT_TESTS_NEED_DOCKER"), reason
        warnings.warn("THE DOCKER BACKEND WAS NOT TESTED; .ci/with-docker does that", stacklevel=1)
        pytest.skip(f"no Docker: {reason}")
    return DockerBackend(cache, Trees(cache), default_base())


@pytest.fixture(params=["local", "docker"])
def backend(request):
    if request.param == "docker":
        request.getfixturevalue("docker")
    return request.param


@pytest.fixture(scope="session")
def sandbox(cache):
    return Bubblewrap(cache)


@pytest.fixture
def cli():
    return commands.invoke


@pytest.fixture(scope="session")
def shared():
    folder = helpers.ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("../shared is absent, so the real tasks cannot be made")
    return folder


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request, cache, tmp_path_factory):
    import browsers

    with browsers.start(request.param, cache, tmp_path_factory.mktemp("downloads")) as driver:
        yield driver


@pytest.fixture
def opened(browser):
    """A function that writes and opens a folder's report, which may throw and load nothing."""
    import browsers

    pages = []

    def open_report(folder, *options):
        for page in pages[-1:]:
            page.check()
        pages.append(browsers.Report(browser, folder, *options))
        return pages[-1]

    yield open_report
    for page in pages[-1:]:
        page.check()


@pytest.fixture(scope="session")
def axe(tmp_path_factory):
    """axe-core's script, from npm."""
    import browsers

    folder = tmp_path_factory.mktemp("axe")
    install = ["install", "--silent", "--no-audit", "--ignore-scripts", "--prefix", folder]
    subprocess.run([browsers.program("npm"), *install, "axe-core@4"], check=True)
    return (folder / "node_modules" / "axe-core" / "axe.min.js").read_text()
