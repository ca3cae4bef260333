"""misremember plan"""

import json
from argparse import Namespace

from misremember.analysis.arms import family_size
from misremember.analysis.power import ASSUMPTIONS, smallest_effect
from misremember.cli.progress import Lines
from misremember.cli.run import flags_of
from misremember.cli.terminal import show
from misremember.plain import Data
from misremember.results.markdown import bullets, table
from misremember.runner.preparing import prepare
from misremember.study.plan import CHARACTERS_A_TOKEN, REPLY_TOKENS, plan_of


def command(arguments: Namespace) -> int:
    experiment, setting = prepare(arguments.study, flags_of(arguments), Lines())
    study = experiment.study
    comparisons = family_size(experiment.trials, study)
    plan = plan_of(experiment, setting.judge, setting.budget.prices)
    plan["smallest_effect"] = smallest_effect(
        study["replicates"], len(study["scenarios"]), max(1, comparisons)
    )
    show(json.dumps(plan, indent=1) if arguments.json else _text(plan))
    return 0


def _text(plan: Data) -> str:
    def cost(value: float | None) -> str:
        return "unknown: no price in the study file" if value is None else f"{value:,.2f}"

    counts = ("calls", "input_tokens", "output_tokens")
    lines: list[Data] = [*plan["models"], plan | {"role": "all", "model": ""}]
    effect = plan["smallest_effect"]
    notes = [
        f"Judge: {plan['judge']}.",
        f"Without sharing, arms would make {plan['agent_calls_without_sharing']:,} agent calls.",
        f"Tokens are estimates: {CHARACTERS_A_TOKEN} characters a token and replies of up to "
        f"{REPLY_TOKENS}, with no reasoning tokens, cache discount or retries.",
        f"Smallest detectable difference in a rate: {100 * effect:.0f} points ({ASSUMPTIONS})."
        if effect
        else "This design is too small to detect any difference; add replicates or scenarios.",
    ]
    return "\n\n".join(
        [
            f"# {plan['name']}: arms {plan['arms']}, trials {plan['trials']:,}",
            table(["Arm", "Trials"], plan["trials_by_arm"].items()),
            table(
                ["Role", "Model", "Calls", "Input tokens", "Output tokens", "Cost"],
                (
                    [m["role"], m["model"], *(f"{m[k]:,}" for k in counts), cost(m["cost"])]
                    for m in lines
                ),
            ),
            bullets(notes),
        ]
    )
