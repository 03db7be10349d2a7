"""Makes a finding fail the test that caused it. docs/pytest.md describes it."""

from __future__ import annotations

import ctypes
import json
import os
import re
import warnings
from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any

import pytest

from ptxemu_hooks.packages import CORE_LIBRARY

MARKER = "ptxemu_expect"


class FindingWarning(UserWarning):
    """A finding that fails no test."""


@dataclass(frozen=True)
class Finding:
    id: int
    kind: str
    is_error: bool
    text: str


class Card:
    """The calls of runtime/api/testing."""

    def __init__(self) -> None:
        self._core = ctypes.CDLL(CORE_LIBRARY)
        self._core.ptxemu_test_wait.restype = self._core.ptxemu_test_recover.restype = ctypes.c_bool
        self._core.ptxemu_test_take_findings.restype = ctypes.c_char_p
        self._core.ptxemu_test_attach()
        os.environ["PTXEMU_INTERNAL_TEST_RUNNER"] = str(os.getpid())

    def wait(self, to_the_end: bool) -> bool:
        return bool(self._core.ptxemu_test_wait(to_the_end))

    def recover(self) -> bool:
        return bool(self._core.ptxemu_test_recover())

    def take_findings(self) -> list[Finding]:
        return [
            Finding(
                record["id"],
                record["kind"],
                record["severity"] == "error",
                record.get("text", record["message"]).rstrip(),
            )
            for record in json.loads(self._core.ptxemu_test_take_findings())
            if "suppression" not in record
        ]

    def excuse(self, findings: list[Finding]) -> None:
        for finding in findings:
            self._core.ptxemu_test_expect(finding.id)


@dataclass
class Expectation:
    """Takes the marker's arguments."""

    kind: str | None = None
    match: str = ""
    is_met: bool = field(default=False, init=False)

    def __post_init__(self) -> None:
        self._pattern = re.compile(self.match)

    def accept(self, finding: Finding) -> bool:
        # With no kind named, a passing remark about something else is not to satisfy it.
        is_of_kind = finding.kind == self.kind if self.kind else finding.is_error
        is_accepted = is_of_kind and bool(self._pattern.search(finding.text))
        self.is_met |= is_accepted
        return is_accepted

    def complaint(self) -> str:
        wanted = f"a finding of kind {self.kind!r}" if self.kind else "an error"
        matching = f" that matches {self.match!r}" if self.match else ""
        return f"ptxemu: the test expects {wanted}{matching}, and there was none"


def has_failed(call: pytest.CallInfo[None]) -> bool:
    return call.excinfo is not None and not call.excinfo.errisinstance(pytest.skip.Exception)


def is_effect_of_fault(call: pytest.CallInfo[None]) -> bool:
    """Each package has its own exception for a CUDA error, but none is a failed assertion."""
    error = call.excinfo and call.excinfo.value
    return isinstance(error, Exception) and not isinstance(error, AssertionError)


def add_to_failure(report: Any, text: str) -> None:
    """The finding is the cause, so it also takes the exception's place in the short summary."""
    if not hasattr(report.longrepr, "addsection"):
        report.longrepr = f"{report.longrepr}\n\n{text}"
        return
    report.longrepr.addsection("ptxemu", text)
    if report.longrepr.reprcrash:
        report.longrepr.reprcrash.message = f"{text}\n{report.longrepr.reprcrash.message}"


def drop_from_captured_output(report: Any, findings: list[Finding]) -> None:
    """Or the report would show each twice."""
    for finding in findings:
        report.sections = [(title, text.replace(finding.text + "\n", "")) for title, text in report.sections]
    report.sections = [(title, text) for title, text in report.sections if text]


class Judge:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._card = Card()
        self._expectations: list[Expectation] = []
        # Of the phase that is being reported: those that are not expected, and whether it failed by itself.
        self._errors: list[Finding] = []
        self._had_failed = False
        # A fixture may leave a kernel running that waits for the host, and a wait for it would never end.
        self._fixture_is_running = False

    def _warn(self, finding: Finding, when: str, node: str = "") -> None:
        """Past the filters, so that -W error does not raise in the middle of a report."""
        message = warnings.WarningMessage(FindingWarning(finding.text), FindingWarning, "ptxemu", 0)
        arguments = {"warning_message": message, "when": when, "nodeid": node, "location": None}
        self._config.hook.pytest_warning_recorded.call_historic(kwargs=arguments)

    def pytest_collection_finish(self) -> None:
        """An error at import belongs to no test, but still fails the run."""
        self._card.wait(to_the_end=False)
        self._card.recover()
        for finding in self._card.take_findings():
            self._warn(finding, "collect")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        self._expectations = []
        try:
            self._expectations = [
                Expectation(*mark.args, **mark.kwargs) for mark in item.iter_markers(MARKER)
            ]
        except (TypeError, re.error) as error:
            raise pytest.UsageError(f"{MARKER} takes a kind and match=PATTERN: {error}") from None

    def _wait(self, phase: str) -> None:
        is_last_chance = phase == "teardown" or (phase == "call" and bool(self._expectations))
        is_idle = self._card.wait(to_the_end=is_last_chance and not self._fixture_is_running)
        if is_idle or phase == "setup":
            self._fixture_is_running = not is_idle

    def _take_errors(self, item: pytest.Item) -> list[Finding]:
        """Deals with the findings that are expected, and with warnings."""
        errors = []
        for finding in self._card.take_findings():
            if [expectation for expectation in self._expectations if expectation.accept(finding)]:
                self._card.excuse([finding])
            elif finding.is_error:
                errors.append(finding)
            else:
                self._warn(finding, "runtest", item.nodeid)
        return errors

    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> None:
        """Runs once a unittest's exception is in `call`, and before the report is made and xfail applied."""
        self._wait(call.when)
        had_faulted = self._card.recover()
        self._errors = self._take_errors(item)
        unmet = [each for each in self._expectations if not each.is_met]
        if self._expectations and not unmet and not self._errors and had_faulted and is_effect_of_fault(call):
            call.excinfo = None
        complaints = [finding.text for finding in self._errors]
        if call.when == "call" and call.excinfo is None:
            complaints += [each.complaint() for each in unmet]
        self._had_failed = has_failed(call)
        if complaints and not self._had_failed:
            text = "\n".join(complaints)
            call.excinfo = call.from_call(lambda: pytest.fail(text, pytrace=False), call.when).excinfo

    def complete(self, report: Any) -> None:
        if report.skipped and hasattr(report, "wasxfail"):
            self._card.excuse(self._errors)
        elif report.failed and self._errors:
            drop_from_captured_output(report, self._errors)
            if self._had_failed:
                add_to_failure(report, "\n".join(finding.text for finding in self._errors))


@dataclass(eq=False)
class ReportWrapper:
    """A plugin to itself, in the old style, so that pytest 6 can load it too."""

    judge: Judge

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, None]:
        self.judge.complete((yield).get_result())


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", f"{MARKER}(kind=None, match=''): the test passes only if ptxemu makes such a finding"
    )
    judge = Judge(config)
    config.pluginmanager.register(judge)
    config.pluginmanager.register(ReportWrapper(judge))
