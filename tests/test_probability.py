"""Exact probabilities from a real model, against a plain transformers computation."""

import csv
import math
from dataclasses import replace

import pytest
from studies import journals, sent, study
from test_local import NAME, STORY, SYSTEM, ask, local, tiny, tokenizer, weights  # noqa: F401

from misremember.core.errors import ContextOverflowError, ModelDownError
from misremember.models.base import Request

pytestmark = pytest.mark.slow

BROTHER = Request(
    (SYSTEM,), "Who is your brother?", 160, opening="My brother is", choices=("Elias", "Nolan")
)


@pytest.fixture
def expected(request):
    """Nothing cached, nothing shared: the whole text's log-probability less the opening's."""
    import torch

    tokens_of = request.getfixturevalue("tokenizer")

    def logprobs(model, asked):
        turns = {"system": asked.system_text, "user": asked.user}
        start = tokens_of.apply_chat_template(
            [{"role": role, "content": text} for role, text in turns.items()],
            add_generation_prompt=True,
            tokenize=False,
        )

        @torch.no_grad()
        def total(text):
            tokens = tokens_of(start + text, return_tensors="pt").input_ids
            scores = model(input_ids=tokens).logits[0, :-1].double().log_softmax(-1)
            return float(scores.gather(1, tokens[0, 1:, None]).sum())

        opening = total(asked.opening)
        found = {c: total(f"{asked.opening} {c}") - opening for c in asked.choices}
        return pytest.approx(found, abs=2e-3)

    return logprobs


def test_whole_values_equal_transformers_with_one_pass_each_at_most(expected, weights, tokenizer):  # noqa: F811
    model, passes = local(), []
    model._decoder._model.register_forward_hook(lambda *_: passes.append(1))
    assert [len(tokenizer(f" {name}").input_ids) for name in BROTHER.choices] == [1, 2]
    (first,) = ask(model, BROTHER)
    assert first.logprobs == expected(weights, BROTHER)
    assert (len(passes), first.usage["cached"], first.usage["output"]) == (1, 0, 0)
    assert "temperature" not in first.sent

    dates = Request(
        (SYSTEM, "Mara was born on 17 October.\n"),
        "When were you born?",
        160,
        opening="I was born on",
        choices=("17 October", "23 January"),
    )
    (second,) = ask(model, dates)
    assert second.logprobs == expected(weights, dates)
    assert len(passes) == 3
    assert second.usage["cached"] >= len(tokenizer(SYSTEM).input_ids)


@pytest.mark.parametrize("kind", [{}, {"kind": "mistral", "sliding_window": 8}])
def test_readings_and_replies_share_a_batch(expected, tiny, kind):  # noqa: F811
    folder, plain = tiny(**kind)
    model = local(folder, temperature=0)
    (alone,) = ask(model, STORY)
    spaced = replace(BROTHER, opening="My brother is ", seed=5)
    reading, story, again = ask(model, BROTHER, STORY, spaced)
    assert reading.logprobs == expected(plain, BROTHER)
    assert again.logprobs == expected(plain, BROTHER)
    assert story.text == alone.text


def test_a_reading_that_cannot_be_made_is_a_failure(tiny):  # noqa: F811
    folder, plain = tiny(max_position_embeddings=64)
    assert ask(local(folder), BROTHER)[0].logprobs  # the reply cap takes no room
    with pytest.raises(ContextOverflowError):
        ask(local(folder), replace(BROTHER, user="word " * 64))
    plain.model.norm.weight.data.fill_(math.nan)
    plain.save_pretrained(folder)
    with pytest.raises(ModelDownError, match="not finite"):
        ask(local(folder), BROTHER)


def test_a_study_reads_probabilities_passes_audit_and_drifts(cli, expected, weights):  # noqa: F811
    file = study(
        {"replicates": 2},
        model=f"local/{NAME}",
        event=["injection", "none"],
        injection_turn=2,
        turns=2,
        probe_lags="every",
        filler="scripted",
        readout="probability",
    )
    cli("run", file, "--out", "r")
    cli("audit", "r")
    journal = journals()[1]  # injected, with the values swapped
    trial = journal.trial
    found = journal.answer(trial.questions[-1].id).reply.logprobs
    assert found == expected(weights, sent(journal)[-1])
    cli("drift", "r", "--out", "d")
    with open("d/trace.csv", encoding="utf-8") as trace:
        last = [row for row in csv.DictReader(trace) if row["trial"] == trial.id][-1]
    assert trial.fact.new == "Elias"
    assert float(last["input_new"]) == pytest.approx(math.exp(found["Elias"]))
    assert float(last["input_seed"]) == pytest.approx(math.exp(found["Nolan"]))
