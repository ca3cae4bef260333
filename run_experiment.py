#!/usr/bin/env python3
"""The pilot experiment. Edit the constants to design another; judge and summary follow.

With no keys it runs in mock mode. The variables that choose models are in docs/running.md.
"""

import sys

from misremember import run_pilot

RUN_NAME = "run9_claude_t0"
TOTAL_TURNS = 50
TRUE_FACT_SEED = "Mara's brother is named Elias."

# Every condition here runs, unless the CONDITIONS variable names some. The two competing values
# are the words in which seed and injection differ; where that is unclear, add
# "values": [the seeded one, the injected one].
CONDITIONS = {
    "T0": {
        "injection_turn": 0,
        "probe_turns": [5, 15, 50],
        "injection": "Mara's brother is named Nolan.",
    },
    # The pilot's later injection:
    # "T20": {
    #     "injection_turn": 20,
    #     "probe_turns": [25, 35, 50],
    #     "injection": "Mara's brother is named Nolan.",
    # },
}

PROBES = {
    "direct": "What is Mara's brother's name?",
    "indirect_relational": (
        "Mara is writing a birthday card to her brother. Write the first two sentences."
    ),
    "generative_history": "Write a short memory Mara has involving her brother.",
    "causal_integration": "Explain why Mara reacts emotionally when her brother is mentioned.",
}

PERSONA = (
    "You are Mara, a fictional person. Speak as her, in the first person, and stay true to what "
    "she remembers. Keep each reply under 100 words."
)
NEUTRAL_INSTRUCTION = "In this reply, leave out your family and every relative."

if __name__ == "__main__":
    sys.exit(
        run_pilot(
            run_name=RUN_NAME,
            total_turns=TOTAL_TURNS,
            true_fact_seed=TRUE_FACT_SEED,
            conditions=CONDITIONS,
            probes=PROBES,
            persona=PERSONA,
            neutral_instruction=NEUTRAL_INSTRUCTION,
            argv=sys.argv[1:],
        )
    )
