"""A check's result as JUnit XML, with a case for each test. Only a pass leaves them all green."""

import re
from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from misremember.checking.result import CheckResult
from misremember.checking.verdicts import ERROR, FAIL, FAILED, PASSED, UNDECIDED
from misremember.core.digest import Data
from misremember.core.escape import for_terminal, well_formed


def junit(result: CheckResult) -> str:
    suite = Element("testsuite", name="misremember check")
    properties = SubElement(suite, "properties")
    facts = [("verdict", result.verdict), ("reason", result.reason)]
    for name, value in (*facts, *(("warning", warning) for warning in result.warnings)):
        SubElement(properties, "property", name=name, value=_for_xml(value))
    tests, whole = _cases_of(result), _for_xml(str(result))
    for name, test in tests.items():
        case = _case(suite, _for_xml(name), test["seconds"])
        kind, message = _problem(result, test)
        if kind == "skipped":
            SubElement(case, kind, message=message)
        elif kind:
            SubElement(case, kind, message=_for_xml(message), type=result.verdict).text = whole
        # Most CI systems show a case's output, and not its suite's.
        lines = [*result.warning_lines(), result.verdict_line]
        SubElement(case, "system-out").text = _for_xml("\n".join(lines))
    for name, why in result.skipped.items():
        SubElement(_case(suite, name, 0), "skipped", message=why)
    SubElement(suite, "system-out").text = whole
    kinds = Counter(child.tag for case in suite.iter("testcase") for child in case)
    suite.attrib |= {
        "tests": str(len(tests) + len(result.skipped)),
        "failures": str(kinds["failure"]),
        "errors": str(kinds["error"]),
        "skipped": str(kinds["skipped"]),
        "time": f"{sum(test['seconds'] for test in tests.values()):.3f}",
    }
    suites = Element("testsuites")
    suites.append(suite)
    indent(suites)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(suites, "unicode")}\n'


def _cases_of(result: CheckResult) -> dict[str, Data]:
    """By name: each test, each file, or else the whole hunt."""
    cases: dict[str, Data] = dict(result.outcome["tests"])
    for file in result.outcome.get("files", ()):
        why = f"{file['missed']} of {file['plays']} plays missed."
        cases[file["file"]] = {"state": file["state"], "seconds": 0, "why": why}
    state = PASSED if result else FAILED if result.verdict == FAIL else UNDECIDED
    return cases or {"hunt": {"state": state, "seconds": 0, "why": result.reason}}


def _case(suite: Element, name: str, seconds: float) -> Element:
    return SubElement(
        suite, "testcase", classname="misremember.check", name=name, time=f"{seconds:.3f}"
    )


def _problem(result: CheckResult, test: Data) -> tuple[str, str]:
    """Its element and its message, or nothing for a test that passed."""
    if test["state"] == FAILED:
        return "failure", test["why"]
    if test["state"] == PASSED and result.verdict != ERROR:
        return "", ""
    if result.verdict == FAIL:
        return "skipped", "The check had failed before this test was settled."
    return "error", result.reason


def _for_xml(text: str) -> str:
    return re.sub("[\ufffe\uffff]", "\ufffd", for_terminal(well_formed(text)))
