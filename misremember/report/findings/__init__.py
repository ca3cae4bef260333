"""The first screen of a run's page: what was asked, what was done, and what was found."""

from collections.abc import Callable

from misremember.report.findings.base import Opening, Subject
from misremember.report.findings.check import check_opening
from misremember.report.findings.continuity import continuity_opening
from misremember.report.findings.injection import injection_opening
from misremember.report.findings.pilot import pilot_opening

_OPENINGS: dict[str, Callable[[Subject], Opening]] = {
    "check-0.2": check_opening,
    "continuity": continuity_opening,
    "pilot": pilot_opening,
}


def opening_of(subject: Subject) -> Opening:
    return _OPENINGS.get(subject.run.study.protocol, injection_opening)(subject)
