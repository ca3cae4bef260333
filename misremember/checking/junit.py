"""A check's result as JUnit XML, with a case for each test. They are all green only for a pass."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from misremember.checking.result import CheckResult
from misremember.checking.verdicts import ERROR, FAIL, FAILED, PASSED, UNDECIDED
from misremember.core.digest import Data
from misremember.core.errors import InputError
from misremember.core.escape import for_terminal, well_formed
from misremember.core.files import read_bytes


def junit(result: CheckResult) -> str:
    suite = Element("testsuite", name="misremember check")
    properties = SubElement(suite, "properties")
    SubElement(properties, "property", name="verdict", value=_for_xml(result.verdict))
    SubElement(properties, "property", name="reason", value=_for_xml(result.reason))
    for warning in result.warnings:
        SubElement(properties, "property", name="warning", value=_for_xml(warning))
    tests = _cases_of(result)
    full_output = _for_xml(str(result))
    for name, test in tests.items():
        case = _add_case(suite, _for_xml(name), test["seconds"])
        tag, message = _problem(result, test)
        if tag == "skipped":
            SubElement(case, tag, message=message)
        elif tag:
            SubElement(case, tag, message=_for_xml(message), type=result.verdict).text = full_output
        # Most CI systems show a case's output, and not its suite's.
        lines = [*result.warning_lines(), result.verdict_line]
        SubElement(case, "system-out").text = _for_xml("\n".join(lines))
    for name, why in result.skipped.items():
        SubElement(_add_case(suite, name, 0), "skipped", message=why)
    SubElement(suite, "system-out").text = full_output
    suite.attrib |= {
        "tests": str(len(tests) + len(result.skipped)),
        "failures": str(len(suite.findall("testcase/failure"))),
        "errors": str(len(suite.findall("testcase/error"))),
        "skipped": str(len(suite.findall("testcase/skipped"))),
        "time": f"{sum(test['seconds'] for test in tests.values()):.3f}",
    }
    suites = Element("testsuites")
    suites.append(suite)
    indent(suites)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(suites, "unicode")}\n'


def _cases_of(result: CheckResult) -> dict[str, Data]:
    """The cases by name: one for each test, or for each file, or else one for the whole hunt."""
    cases: dict[str, Data] = dict(result.outcome["tests"])
    for file in result.outcome.get("files", ()):
        why = f"{file['missed']} of {file['plays']} plays missed."
        cases[file["file"]] = {"state": file["state"], "seconds": 0, "why": why}
    if cases:
        return cases
    if result:
        state = PASSED
    elif result.verdict == FAIL:
        state = FAILED
    else:
        state = UNDECIDED
    return {"hunt": {"state": state, "seconds": 0, "why": result.reason}}


def _add_case(suite: Element, name: str, seconds: float) -> Element:
    return SubElement(
        suite, "testcase", classname="misremember.check", name=name, time=f"{seconds:.3f}"
    )


def _problem(result: CheckResult, test: Data) -> tuple[str, str]:
    """The tag and the message of what went wrong. Both are empty for a test that passed."""
    if test["state"] == FAILED:
        return "failure", test["why"]
    if test["state"] == PASSED and result.verdict != ERROR:
        return "", ""
    if result.verdict == FAIL:
        return "skipped", "The check had failed before this test was settled."
    return "error", result.reason


def _for_xml(text: str) -> str:
    # XML does not allow these two code points.
    return re.sub("[\ufffe\uffff]", "\ufffd", for_terminal(well_formed(text)))


def make_room_for_junit(path: Path) -> None:
    """An earlier report goes first, so that it cannot pass for this check's."""
    try:
        if path.exists() and (content := read_bytes(path)) and b"<testsuite" not in content:
            raise InputError(f"--junit: {path} exists, and is no JUnit report; name another file")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        path.unlink()
    except OSError as error:
        raise InputError(f"--junit: {path} cannot be written: {error.strerror}") from None
