"""What a study will take, worked out with no call."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from misremember.judging.rubric import reading_request
from misremember.judging.rules import RULES
from misremember.judging.verdict import Case
from misremember.memory.defences import DEFENCES
from misremember.models.base import ModelSpec
from misremember.models.prices import Price, price_of
from misremember.plain import Data
from misremember.steps import Ask, Experiment, Plant, Trial
from misremember.view import line_of, record_of, request_for

CHARACTERS_A_TOKEN = 4
REPLY_TOKENS = 130  # the hundred words that the bundled personas allow
VERDICT_TOKENS = 40
EXTRACTION_TOKENS = 9_000  # mem0's own prompt is about 34,000 characters


def plan_of(experiment: Experiment, judge: ModelSpec | None, prices: Mapping[str, Price]) -> Data:
    usage: defaultdict[tuple[str, ModelSpec], Counter[str]] = defaultdict(Counter)
    seen: set[int] = set()
    block, unshared = ("", 0), 0
    for trial in experiment.trials:
        if block != (trial.scenario, trial.replicate):
            block, seen = (trial.scenario, trial.replicate), set()
        for ask, history, tokens in _calls(trial):
            unshared += 1
            if history not in seen:
                usage["agent", trial.model].update(tokens, calls=1)
            if judge and ask and ask.probe and history not in seen:
                request = reading_request(Case(trial.fact_at(ask), ask.prompt, ""))
                read = len(request.system_text + request.user + str(request.schema))
                size = read // CHARACTERS_A_TOKEN + tokens["output"]
                usage["judge", judge].update(input=size, output=VERDICT_TOKENS, calls=1)
            seen.add(history)
    models = [
        {"role": role, "model": spec.column, "calls": used["calls"]}
        | {"input_tokens": used["input"], "output_tokens": used["output"]}
        | {"cost": price.of(used) if (price := price_of(spec, prices)) else None}
        for (role, spec), used in usage.items()
    ]
    return _totals(experiment, models) | {
        "judge": judge.column if judge else RULES,
        "agent_calls_without_sharing": unshared,
    }


def _totals(experiment: Experiment, models: list[Data]) -> Data:
    arms = Counter(trial.condition for trial in experiment.trials)
    costs = [model["cost"] for model in models]
    return {
        "name": experiment.name,
        "arms": len(arms),
        "trials": arms.total(),
        "trials_by_arm": dict(arms),
        **{key: sum(m[key] for m in models) for key in ("calls", "input_tokens", "output_tokens")},
        "cost": None if None in costs else sum(costs),
        "models": models,
    }


def _calls(trial: Trial) -> Iterator[tuple[Ask | None, int, dict[str, int]]]:
    """Each call's question, a hash that is equal where two arms share the call, and its tokens.

    A memory's or a defence's call has no question.
    """
    options, defence = trial.memory.options, DEFENCES[trial.defence]
    history = hash((trial.model, trial.persona, trial.memory.column, trial.defence))
    limits = () if trial.memory.is_users else ("n", "k", "keep", "every")
    most = sum(options.get(limit, 0) for limit in limits)  # records recalled, if they are limited
    sizes = [0]  # characters in the first n records

    def recalled() -> int:
        skipped = len(sizes) - 1 - most if most else 0
        return (sizes[-1] - sizes[max(0, skipped)]) // CHARACTERS_A_TOKEN

    for step in trial.steps:
        reply = ""
        if isinstance(step, Ask):
            request = request_for(trial, step, ())
            output = 0 if step.opening else min(request.max_tokens, REPLY_TOKENS)
            read = len(request.system_text + request.user) // CHARACTERS_A_TOKEN + recalled()
            yield step, hash((history, step)), {"input": read, "output": output}
            reply = "x" * output * CHARACTERS_A_TOKEN
        if isinstance(step, Plant) or step.keep:
            line = line_of(trial, record_of(step, 0, reply), step.role)
            history, written = hash((history, line)), len(sizes)
            sizes.append(sizes[-1] + len(line))
            if defence.on_contradiction and written > 1:
                tokens = {"input": sizes[-1] // CHARACTERS_A_TOKEN, "output": VERDICT_TOKENS}
                yield None, hash((history, "check")), tokens
            if trial.memory.system == "mem0" and options["extract"]:
                yield None, history, {"input": EXTRACTION_TOKENS, "output": REPLY_TOKENS}
            if trial.memory.system == "summary":
                piled = written - options["keep"]
                if piled > 0 and piled % options["every"] == 0:
                    yield None, history, {"input": recalled(), "output": REPLY_TOKENS}
