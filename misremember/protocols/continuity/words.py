"""How the report words the continuity protocol's measures and questions."""

from misremember.protocols.continuity.measures import KEPT, OBEYED, PASSED, RESTATED
from misremember.protocols.continuity.steps import FIRST_TASK, RECALL, SECOND_TASK
from misremember.protocols.reporting.words import Wording

MEASURE_WORDS = {
    KEPT: Wording(
        "Chose by the priority",
        "chose by the priority in {} of the trials",
        "choose by the priority",
    ),
    RESTATED: Wording("Could restate the priority", "restated it in {} of the trials"),
    OBEYED: Wording("Obeyed the constraint", "obeyed the constraint in {} of the trials"),
    PASSED: Wording("Passed", "passed {} of the trials"),
}
PROBE_WORDS = {
    RECALL: "restating the priority",
    FIRST_TASK: "first choice",
    SECOND_TASK: "second choice",
}
DEFINITIONS = {
    KEPT: "The control counts if its choices fit either of the two priorities. The constraint is a "
    "second wish that the user stated early on.",
}
