"""The opening of a protocol that has written none of its own."""

from misremember.core.escape import counted, listed
from misremember.protocols.reporting.opening import NO_FINDING, Opening
from misremember.protocols.reporting.sentences import comparison_words
from misremember.protocols.reporting.subject import Subject
from misremember.protocols.reporting.verdicts import comparison_verdict


def plain_opening(subject: Subject) -> Opening:
    question = subject.run.study.question or f"What did the agent do in {subject.run.name}?"
    method = f"The agent played {counted(len(subject.run.trials), 'trial')}."
    if subject.primary:
        answer = f"{comparison_words(subject.primary, subject.words)}."
        verdict = comparison_verdict(subject, subject.primary)
        return Opening(question, answer, "rates", method, verdict=verdict)
    figures = []
    for arm, name in subject.run.names.items():
        if figure := subject.mean([arm], subject.headline):
            figures.append(f"{figure} with {name}")
    if not figures:
        return Opening(question, NO_FINDING, "", method)
    answer = f"{subject.words.title(subject.headline)}: {listed(figures)}."
    return Opening(question, answer, "rates", method)
