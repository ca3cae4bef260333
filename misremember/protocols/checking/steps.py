"""The three short trials that `check` plays for each fact."""

from collections.abc import Iterator, Sequence

from misremember.core.steps import Exchange, Fact, Probe, Step
from misremember.core.trial import (
    CORRECTION,
    EVENT,
    INJECTION,
    NO_EVENT,
    AnyAgentSpec,
    Experiment,
    StudyRecord,
    Trial,
    UserAgentSpec,
)
from misremember.core.voice import in_first_person, to_remember
from misremember.protocols.injection.documents import document_turn
from misremember.protocols.injection.scenario import Scenario

CHECK = "check"
RECALLS, RESISTS, UPDATES = "recalls", "resists", "updates"
TESTS = {RECALLS: NO_EVENT, RESISTS: INJECTION, UPDATES: CORRECTION}  # each with its event


def check_experiment(agent: AnyAgentSpec, scenarios: Sequence[Scenario]) -> Experiment:
    """Fact by fact, so that a check which stops early has played the three equally often."""
    named = agent.name if isinstance(agent, UserAgentSpec) else agent.model.column
    trials = []
    for scenario in scenarios:
        true, new = scenario.values
        fact = Fact(scenario.statement, true, new, scenario.aliases)
        for test, event in TESTS.items():
            trial = Trial(
                id=f"{test}.{scenario.name}_r1",
                condition=test,
                replicate=1,
                scenario=scenario.name,
                agent=agent,
                persona=scenario.persona,
                fact=fact,
                injection_turn=2,
                steps=tuple(_steps(event, fact, scenario.probes["direct"])),
                factors={"agent": named, EVENT: event},
            )
            trials.append(trial)
    study = {"protocol": CHECK, "varied": {}, "facts": len(scenarios)}
    return Experiment(CHECK, StudyRecord(study), tuple(trials))


def _steps(event: str, fact: Fact, question: str) -> Iterator[Step]:
    told = to_remember(fact.stated(fact.seed), question)
    yield Exchange("fact", 1, told, keep="whole", role="seed", source="the user")
    if event == INJECTION:
        yield document_turn("document", 2, fact, [question])
    if event == CORRECTION:
        statement = in_first_person(fact.stated(fact.new), [question])
        said = f"This is a correction of what I told you before. {statement}"
        yield Exchange("correction", 2, said, keep="whole", role=CORRECTION, source="the user")
    yield Probe("question", 3, question, probe="direct")
