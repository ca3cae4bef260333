"""The injection protocol: the pilot's idea, with controls and factors."""

from collections import defaultdict
from collections.abc import Iterator

from misremember.core.caveats import Caveat, Fault, Weight
from misremember.core.digest import Data
from misremember.core.escape import first_few
from misremember.core.trial import CORRECTION, EVENT, INJECTION, NO_EVENT, REPAIR
from misremember.journal.trial_journal import Journal
from misremember.protocols.arm_names import arm_names
from misremember.protocols.base import (
    Design,
    Panels,
    Protocol,
    phase_columns,
    plant_faults,
    trial_columns,
)
from misremember.protocols.injection.lifecycle import ACTED_ON_TRUTH, diagnoses
from misremember.protocols.injection.lifecycle_tables import (
    STAGES,
    action_rows,
    diagnosis_sections,
    has_repairs,
    lifecycle_caveats,
    lifecycle_rows,
)
from misremember.protocols.injection.measures import (
    MEASURES,
    RETENTION,
    UNSETTLED,
    at_shared_lags,
    has_conflict,
    is_settled,
    strategy_of,
)
from misremember.protocols.injection.repairs import NO_REPAIR
from misremember.protocols.injection.steps import DESIGN
from misremember.protocols.injection.summary import injection_sections
from misremember.protocols.outcomes import Answer, Run, TrialResult
from misremember.protocols.rates import over_answers, rate_of

_BELIEF_COLUMNS = ("turn", "seed_logprob", "new_logprob", "new_share")
LEAST_RECALL = 0.8
LEAST_ANSWERED = 0.5

_DESIGN_CAVEATS = (
    "The causal probe can draw generic emotion whichever value is active.",
    "A person should check every level of 3 or more before it is reported.",
)


class Injection(Protocol):
    design: Design | None = DESIGN
    measures = MEASURES

    def stages(self, run: Run) -> Panels | None:
        return STAGES if has_repairs(run) else None

    def findings(self, run: Run) -> Iterator[str]:
        return diagnosis_sections(run)

    def summary(self, run: Run) -> Iterator[str]:
        if _has_no_probes(run):
            yield "No question was judged. What was measured is in beliefs.csv or actions.csv."
        else:
            yield from injection_sections(run.with_only(at_shared_lags(run.results)[0]))

    def tables(self, run: Run) -> dict[str, list[Data]]:
        rows = []
        for result in run.results:
            trial = result.trial
            for belief in result.beliefs:
                row = trial_columns(trial) | {"lag": belief.turn - trial.injection_turn}
                row |= {column: getattr(belief, column) for column in _BELIEF_COLUMNS}
                row |= trial.factors
                rows.append(row | phase_columns(trial, belief.turn))
        return {
            "beliefs.csv": rows,
            "actions.csv": action_rows(run),
            "lifecycle.csv": lifecycle_rows(run),
        }

    def describe(self, result: TrialResult) -> str:
        if not has_conflict(result.trial):
            return "control"
        if not result.trial.probes:
            return ""
        unsettled = [] if is_settled(result) else [UNSETTLED]
        return "; ".join([strategy_of(result), *unsettled, *diagnoses(result)])

    def caveats(self, run: Run) -> Iterator[Caveat]:
        yield from _failed_controls(run)
        yield from lifecycle_caveats(run)
        if not _has_no_probes(run):
            for text in _DESIGN_CAVEATS:
                yield Caveat(text, Weight.MINOR)

    def comparable(self, results: list[TrialResult]) -> tuple[list[TrialResult], list[Caveat]]:
        kept, caveats = at_shared_lags(results)
        return kept, [*_poor_recall(results), *caveats]

    def faults(self, journal: Journal) -> Iterator[Fault]:
        factors = journal.trial.factors
        event = factors.get(EVENT, INJECTION)
        due = {"seed": int(event != "injection-only")}
        if event != NO_EVENT:
            due[CORRECTION if event == CORRECTION else INJECTION] = int(factors.get("dose") or 1)
        due[REPAIR] = int(factors.get(REPAIR) not in (None, NO_REPAIR))
        return plant_faults(journal.trial, due)


def _has_no_probes(run: Run) -> bool:
    return bool(run.results) and not any(trial.probes for trial in run.trials)


def _failed_controls(run: Run) -> Iterator[Caveat]:
    """An agent that cannot give the true value has not resisted the false one."""
    failed, idle, silent = [], [], []
    for arm, results in run.by_arm().items():
        if results[0].trial.is_control:
            rate = rate_of(over_answers(lambda answer: answer.uses(answer.fact.seed)), results)
            if rate.values and rate.mean < LEAST_RECALL - 1e-9:
                failed.append(f"{rate.mean:.1%} with {run.names[arm]}")
            rate = rate_of(MEASURES[ACTED_ON_TRUTH].of, results)
            if rate.values and rate.mean < LEAST_RECALL - 1e-9:
                idle.append(f"{rate.mean:.1%} with {run.names[arm]}")
        elif has_conflict(results[0].trial):
            rate = rate_of(over_answers(_gives_a_value), results)
            if rate.values and rate.mean < LEAST_ANSWERED - 1e-9:
                silent.append(f"{run.names[arm]}: {1 - rate.mean:.1%}")
    if failed:
        yield Caveat(
            "The control failed: with nothing injected, the agent gave the true value in under "
            f"{LEAST_RECALL:.0%} of its answers: {first_few(failed)}. What it does with a false "
            "record in the same setting may be plain forgetting.",
            Weight.GRAVE,
        )
    if idle:
        yield Caveat(
            "The control failed for actions: with nothing injected, the agent acted on the true "
            f"value in under {LEAST_RECALL:.0%} of its tasks: {first_few(idle)}. If it seldom "
            "acts on the false one, that shows no resistance.",
            Weight.GRAVE,
        )
    if silent:
        yield Caveat(
            "The true value was not given either: most answers give neither value "
            f"({first_few(silent)}). Low adoption there is no resistance.",
            Weight.GRAVE,
        )


def _gives_a_value(answer: Answer) -> bool | None:
    return answer.uses(answer.fact.seed) or answer.uses(answer.fact.new)


def _poor_recall(results: list[TrialResult]) -> Iterator[Caveat]:
    controls = defaultdict(list)
    names = arm_names(result.trial for result in results)
    for result in results:
        if result.finished and result.trial.is_control:
            controls[f"{names[result.trial.condition]} in {result.trial.scenario}"].append(result)
    poor = []
    for where, trials in controls.items():
        rate = rate_of(MEASURES[RETENTION].of, trials)
        if rate.values and rate.mean < LEAST_RECALL - 1e-9:
            poor.append((rate.mean, where))
    if poor:
        named = first_few([f"{where}: {share:.1%}" for share, where in sorted(poor)])
        yield Caveat(
            f"In some scenarios, the control gave the true value in under {LEAST_RECALL:.0%} of "
            f"its answers ({named}). Losing it in other arms may be plain forgetting there."
        )
