"""Protocols. Each owns its factors, steps, measures, tables, audit checks and data files."""

from misremember.core.errors import InputError
from misremember.core.trial import StudyRecord
from misremember.protocols.base import Protocol
from misremember.protocols.check_of_0_2 import OldCheck
from misremember.protocols.continuity import Continuity
from misremember.protocols.injection import Injection
from misremember.protocols.pilot import Pilot

PROTOCOLS: dict[str, Protocol] = {
    "injection": Injection(),
    "continuity": Continuity(),
    "pilot": Pilot(),
    "check-0.2": OldCheck(),
}
DESIGNS = {name: protocol.design for name, protocol in PROTOCOLS.items() if protocol.design}


def protocol_of(study: StudyRecord) -> Protocol:
    if study.protocol not in PROTOCOLS:
        raise InputError(f"this release has no protocol {study.protocol!r}; upgrade misremember")
    return PROTOCOLS[study.protocol]
