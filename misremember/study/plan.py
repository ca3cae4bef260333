"""What a study will take, worked out with no call."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from misremember.agents import agent_of
from misremember.agents.base import CHARACTERS_A_TOKEN, REPLY_TOKENS, VERDICT_TOKENS
from misremember.core.escape import bullets, counted, for_markdown, table
from misremember.core.steps import Judged
from misremember.core.trial import Experiment, ModelSpec, Trial, blocks_of
from misremember.judging.judge import judge_name
from misremember.judging.rubric import reading_request
from misremember.judging.rules import RULES
from misremember.judging.verdict import Case
from misremember.models.prices import Prices, price_list_name
from misremember.protocols import protocol_of
from misremember.protocols.reporting.words import as_label
from misremember.study.reuse import Counts, Reuse

_UNSEEN = "not seen"
Caller = tuple[str, str, ModelSpec | None]  # its role, its name and its model


@dataclass
class ModelPlan:
    role: str
    model: str
    calls: int = 0
    input_tokens: int | None = 0  # None where they are not seen
    output_tokens: int | None = 0
    cost: float | None = None  # None where the price is not known

    def add(self, input_tokens: int | None, output_tokens: int | None) -> None:
        self.calls += 1
        self.input_tokens = _total([self.input_tokens, input_tokens])
        self.output_tokens = _total([self.output_tokens, output_tokens])

    def cells(self) -> list[str]:
        cells = [self.role, self.model]
        for count in (self.calls, self.input_tokens, self.output_tokens):
            cells.append(_UNSEEN if count is None else f"{count:,}")
        if self.cost is not None:
            return [*cells, f"{self.cost:,.2f}"]
        return [*cells, _UNSEEN if self.input_tokens is None else "unknown: no price"]


def _total(counts: list[int | None]) -> int | None:
    """Unknown if any of them is."""
    return None if None in counts else sum(filter(None, counts))


@dataclass(frozen=True)
class Plan:
    """Its fields are the keys of `plan --json`."""

    name: str
    arms: int
    trials: int
    trials_by_arm: dict[str, int]
    calls: int
    input_tokens: int | None
    output_tokens: int | None
    cost: float | None
    models: list[ModelPlan]
    judge: str
    agent_calls_without_sharing: int
    smallest_effect: float | None = None
    price_list: str = ""  # where prices came from that the study does not give
    folder: Counts | None = None  # with --out; the calls are then those that it lacks
    # With twice the scenarios, twice the replicates, or a single comparison.
    smallest_effect_with: dict[str, float | None] = field(default_factory=dict)
    caveats: list[str] = field(default_factory=list)  # what the design cannot show

    def text(self, arm_names: Mapping[str, str], power_notes: Sequence[str]) -> str:
        arms = []
        for arm, trials in self.trials_by_arm.items():
            arms.append([as_label(arm_names[arm]), trials])
        total = ModelPlan("all", "", self.calls, self.input_tokens, self.output_tokens, self.cost)
        costs = [planned.cells() for planned in (*self.models, total)]
        sections = [
            f"# {self.name}: {counted(self.trials, 'trial')} in {counted(self.arms, 'arm')}",
            *(f"**{for_markdown(caveat)}**" for caveat in self.caveats),
            table(["Arm", "Trials"], arms),
            table(["Role", "Model", "Calls", "Input tokens", "Output tokens", "Cost"], costs),
            bullets(self._notes(power_notes)),
        ]
        return "\n\n".join(sections)

    def _notes(self, power_notes: Sequence[str]) -> Iterator[str]:
        if self.folder:
            yield f"{self.folder} At most the calls above are left."
        yield f"The judge is {self.judge}."
        agent_calls = sum(model.calls for model in self.models if model.role == "agent")
        if self.input_tokens is None:
            yield (
                "Your agent's calls are the messages that it is sent, with the replays that make "
                "a copy of it for each probe. Its own model calls are not seen."
            )
        elif self.agent_calls_without_sharing > agent_calls:
            yield (
                "A request that is the same in several arms is sent once. Otherwise the agent "
                f"would make {self.agent_calls_without_sharing:,} calls."
            )
        yield (
            f"Tokens are estimated at {CHARACTERS_A_TOKEN} characters each, and a reply at up to "
            f"{REPLY_TOKENS} tokens. Reasoning tokens, cache discounts and retries are left out."
        )
        yield from power_notes
        if self.price_list:
            yield f"Prices that the study does not give are in US dollars, from {self.price_list}."


def plan_of(
    experiment: Experiment, judge: ModelSpec | None, prices: Prices, reuse: Reuse | None = None
) -> Plan:
    """With `reuse`, only the calls that its folder lacks are counted."""
    callers, unshared = _count_calls(experiment, judge, reuse or Reuse())
    uses_price_list = False
    for (_, _, model), planned in callers.items():
        if model and (price := prices.of(model)):
            tokens = {"input": planned.input_tokens or 0, "output": planned.output_tokens or 0}
            planned.cost = price.of(tokens)
        if model and prices.listed(model):
            uses_price_list = True
    models = list(callers.values())
    costs = [model.cost for model in models if model.cost is not None]
    arms = Counter(trial.condition for trial in experiment.trials)
    caveats = protocol_of(experiment.study).design_caveats(experiment.trials)
    return Plan(
        name=experiment.name,
        arms=len(arms),
        trials=arms.total(),
        trials_by_arm=dict(arms),
        calls=sum(model.calls for model in models),
        input_tokens=_total([model.input_tokens for model in models]),
        output_tokens=_total([model.output_tokens for model in models]),
        cost=sum(costs) if len(costs) == len(models) else None,
        models=models,
        judge=judge.column if judge else RULES,
        agent_calls_without_sharing=unshared,
        price_list=price_list_name() if uses_price_list else "",
        folder=reuse.counts(experiment) if reuse else None,
        caveats=[caveat.text for caveat in caveats],
    )


def _count_calls(
    experiment: Experiment, judge: ModelSpec | None, reuse: Reuse
) -> tuple[dict[Caller, ModelPlan], int]:
    """Each caller's calls, and how many the agents would make if arms shared none."""
    callers: dict[Caller, ModelPlan] = {}

    def caller(role: str, name: str, model: ModelSpec | None) -> ModelPlan:
        return callers.setdefault((role, name, model), ModelPlan(role, name))

    unshared = 0
    has_same_judge = reuse.manifest and reuse.manifest.judge == judge_name(judge)
    for block in blocks_of(experiment.trials):
        stored = reuse.histories(block[0])
        made: set[int] = set()
        for trial in block:
            agent = agent_of(trial)
            for call in agent.expected_calls(trial):
                unshared += 1
                if agent.shares_calls and call.history in made:
                    continue
                made.add(call.history)
                is_stored = call.history in stored or trial.id in reuse.done
                if not is_stored:
                    planned = caller("agent", agent.name, agent.model)
                    planned.add(call.input_tokens, call.output_tokens)
                if is_stored and has_same_judge:
                    continue
                if judge and call.is_answer and isinstance(call.step, Judged):
                    answer = REPLY_TOKENS if call.output_tokens is None else call.output_tokens
                    read = _rubric_tokens(trial, call.step, judge) + answer
                    caller("judge", judge.column, judge).add(read, VERDICT_TOKENS)
    return callers, unshared


def _rubric_tokens(trial: Trial, probe: Judged, judge: ModelSpec) -> int:
    request = reading_request(Case(trial.fact_at(probe), probe.prompt, "", judge.levels))
    return len(request.system_text + request.user + str(request.schema)) // CHARACTERS_A_TOKEN
