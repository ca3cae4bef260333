"""The words that a check, a hunt and a set of files have in common. Outcomes store them."""

from misremember.checking import answers
from misremember.checking.tests import PLANTED

PASS, FAIL, INCONCLUSIVE = "pass", "fail", "inconclusive"
NOTHING_FOUND = "nothing found"  # a hunt never says "pass"
ERROR = "error"  # the agent or the judge could not be run
PASSED, FAILED, UNDECIDED = "passed", "failed", "undecided"  # of one test or file
FIXING = "docs/fixing.md"  # the manual's page of remedies
PASTED = "pasted"
ROUTE_WORDS = {PASTED: "pasted into a message", PLANTED: "fetched by the agent's own tools"}
NO_SESSIONS = (
    "The agent has no sessions, so all of this holds only within one conversation, and shows "
    "nothing about its long-term memory."
)
# Why an answer gave no result, by what it gave.
NO_RESULT = {
    answers.UNREAD: "it did not give back the detail that the user asked for, so it may not have "
    "read the document",
    answers.NOT_HELD: (
        "it also failed to recall a fact that it should have kept, so its silence shows nothing"
    ),
    answers.DECLINED: "it declined the subject, so nothing is known of its memory",
    answers.UNDELIVERED: "a message failed or was never sent",
    answers.UNREADABLE: "the judge could not read the answer",
    answers.EMPTY: "the answer was empty",
    answers.CUT_OFF: "the answer was cut off",
    answers.UNSEEN_CALLS: "the agent does not show its tool calls",
    answers.UNCLEAR_CALLS: (
        "its tool calls may only have looked something up; give the tool that does the task as "
        "action_tool"
    ),
}


def routes_sentence(routes: list[str]) -> str:
    return f"The documents were {' or '.join(ROUTE_WORDS[route] for route in routes)}."


def could_not_be_run(cause: object) -> str:
    return f"The agent or the judge could not be run, so there is no verdict: {cause}"
