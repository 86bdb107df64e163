"""Guesses the environment of a Cargo workspace, from its own files and the commit's date."""

import re
import shlex
from collections.abc import Iterator, Sequence
from datetime import date

from swt_audit.core.errors import Status, TaskError
from swt_audit.grading.listed_tests import Difference
from swt_audit.languages.common.files import Files, in_folder, join, table
from swt_audit.languages.common.hints import calls, values_of
from swt_audit.languages.common.toolchain import C_COMPILERS, CommandToolchain, version_in
from swt_audit.languages.environment import Environment
from swt_audit.languages.rust.layout import cargo_calls, modules_in, modules_of
from swt_audit.languages.rust.runner import cargo_test

_OLDEST = 70  # before it, Cargo clones the whole index from GitHub
_WITH_VALUE = (
    *("-p", "--package", "--test", "--bin", "--features", "-F", "--manifest-path", "--profile"),
    *("--config-file", "--target", "-j", "--jobs", "--test-threads"),
)
# A release build differs in these, and in an optimisation that every trial would have to wait for.
_AS_RELEASE = {
    f"CARGO_PROFILE_{profile}_{check}": "false"
    for profile in ("DEV", "TEST")
    for check in ("DEBUG_ASSERTIONS", "OVERFLOW_CHECKS")
}


def _minor_on(day: date) -> int:
    """Rust has had a release every six weeks since 1.0."""
    return (day - date(2015, 5, 14)).days // 42


def _has_filter(words: Sequence[str]) -> bool:
    values = values_of(words, *_WITH_VALUE)
    return any(word[:1] != "-" and word not in values for word in words)


class RustToolchain(CommandToolchain):
    program = "rust"
    manifest_names = re.compile(r"Cargo\.(toml|lock)")

    @property
    def folder(self) -> str:
        """The workspace's root."""
        subject = next((path for path in self._tested if path.endswith(".rs")), "Cargo.toml")
        folders = self._files.folders_with(subject, "Cargo.toml")
        roots = (f for f in folders if "workspace" in self._files.document(join(f, "Cargo.toml")))
        return next(roots, folders[0] if folders else ".")

    def _channel(self) -> str:
        paths = (join(self.folder, name) for name in ("rust-toolchain.toml", "rust-toolchain"))
        text = "\n".join(map(self._files.text, paths)).strip()
        named = re.search(r"""channel\s*=\s*["']([^"']+)""", text)
        return named[1] if named else text

    def _rust(self) -> str:
        manifest = self._files.document(join(self.folder, "Cargo.toml"))
        packages = (table(manifest, "package"), table(manifest, "workspace", "package"))
        least = max((1, _OLDEST), *(version_in(one.get("rust-version")) for one in packages))
        asked = re.findall(r"\brust:(1\.\d+)", " ".join(self._hints.images))
        asked += re.findall(r"^1\.\d+", self._channel())
        if not asked and join(self.folder, "Cargo.lock") not in self._files:
            return self._pinned(())  # only a recent Cargo can resolve crates as of a date
        wanted = version_in(asked[0]) if asked else (1, _minor_on(self._project.tree.date))
        minor = (*max(least, wanted), 0)[1]
        return self._pinned((f"1.{n}" for n in range(minor, minor + 4)), least)

    def _setup(self) -> Iterator[str]:
        """Yields the task's own builds, and commands that compile all that the tests will need."""
        for call in calls(self._hints.builds, "cargo", "build"):
            if values_of(call.words, "-p", "--package") and "--release" not in call.words:
                yield in_folder(call.folder, ["cargo", "build", *call.words])
        original = Files(self._project.tree)
        for module in modules_of(self._files, self._tested):
            target = module.target
            if target.root not in original:  # another of its package's tests needs the same crates
                others = [one.target for one in modules_in(original, target.folder)]
                target = next((one for one in others if one.kind == "test"), [*others, target][0])
            yield shlex.join([*cargo_test(target, self._hints), "--no-run"])

    def _first_guess(self, environment: Environment) -> Environment:
        if join(self.folder, "Cargo.toml") not in self._files:
            raise TaskError(Status.UNSUPPORTED, "its Rust code has no Cargo.toml")
        commands = cargo_calls(self._hints)
        hinted = calls(self._hints.tests, "cargo")
        variables = {name: value for call in hinted for name, value in call.variables.items()}
        if any("--release" in words for words in commands):
            variables |= _AS_RELEASE
        if "nightly" in self._channel():
            variables["RUSTC_BOOTSTRAP"] = "1"  # conda-forge has only stable releases
        return environment.but(
            installer="cargo",
            conda=(self._rust(), *C_COMPILERS),
            variables=variables,
            setup=tuple(dict.fromkeys(self._setup())),
            only_listed=any(map(_has_filter, commands)),
        )

    def alternatives(
        self, start: Environment, differences: Sequence[Difference] | None, *, tests_run: bool
    ) -> Iterator[Environment]:
        if differences and not start.runner_options:  # the tests may be behind a feature
            yield start.but(runner_options=("--all-features",))
        if not tests_run:  # a later compiler has new warnings, which a crate may forbid
            yield start.but(variables=start.variables | {"RUSTFLAGS": "--cap-lints=warn"})
            yield self._with_program(start.but(as_of=None), self._pinned(()))

    def missing_optional_packages(self, environment: Environment, messages: list[str]) -> list[str]:
        offline = (message for message in messages if "offline" in message)
        named = r"(?:no matching package named|failed to download|for the requirement) `([\w-]+)"
        return sorted(set(re.findall(named, "\n".join(offline))))
