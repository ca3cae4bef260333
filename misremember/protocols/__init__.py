"""Protocols. Each owns its factors, steps, measures, words, audit checks and data files.

Other packages reach a protocol only through this file.
"""

from misremember.core.errors import InputError
from misremember.core.trial import StudyRecord
from misremember.protocols.base import Protocol
from misremember.protocols.check_of_0_2 import OldCheck
from misremember.protocols.continuity import Continuity
from misremember.protocols.injection import Injection
from misremember.protocols.pilot import Pilot
from misremember.protocols.pilot.design import PilotDesign
from misremember.protocols.pilot.folder import PilotFolder

# Other packages need two of the pilot's classes: PilotDesign is played when no study is named, and
# PilotFolder opens the pilot's folders, which have no manifest.
__all__ = ["DESIGNS", "PROTOCOLS", "PilotDesign", "PilotFolder", "protocol_of"]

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
