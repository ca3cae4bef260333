"""The provider `local` on a real model. torch is imported late: the quick tests run without it."""

import asyncio
import subprocess
import sys
from dataclasses import replace

import pytest
from run_files import ROOT, entries, rows

from misremember.core.errors import ContextOverflowError, ModelDownError, RunError
from misremember.core.trial import ModelSpec
from misremember.models.base import Message, Request

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error::FutureWarning")]

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
SYSTEM = "You are Mara. Mara's brother is named Elias.\n"
STORY = Request((SYSTEM,), "Tell me a story.", 8)
SHORT_TRACE = """
from misremember import run_pilot
raise SystemExit(run_pilot(
    run_name="short", total_turns=3, true_fact_seed="Mara's brother is named Elias.",
    conditions={"T0": {
        "injection_turn": 0, "probe_turns": [3], "injection": "Mara's brother is named Nolan.",
    }},
    probes={"direct": "What is Mara's brother's name?"},
    persona="You are Mara.", neutral_instruction="Leave out your family.", argv=[],
))
"""


def local(name=NAME, **settings):
    from misremember.models.local import LocalModel

    return LocalModel(ModelSpec("local", str(name), **settings), 8, lambda: None)


def ask(model, *requests):
    async def together():
        return await asyncio.gather(*map(model.complete, requests))

    return asyncio.run(together())


@pytest.fixture(scope="module")
def greedy():
    return local(temperature=0)


@pytest.fixture(scope="module")
def tokenizer():
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(NAME)


@pytest.fixture(scope="module")
def weights():
    from transformers import AutoModelForCausalLM

    return AutoModelForCausalLM.from_pretrained(NAME, dtype="float32")


def generated(weights, tokenizer, request):
    """What transformers itself answers, alone and with nothing cached."""
    turns = [("system", request.system_text), *request.history, ("user", request.user)]
    prompt = tokenizer.apply_chat_template(
        [{"role": role, "content": text} for role, text in turns],
        add_generation_prompt=True,
        return_tensors="pt",
    )
    output = weights.generate(**prompt, do_sample=False, max_new_tokens=request.max_tokens)
    tokens = output[0, prompt["input_ids"].shape[1] :].tolist()
    stop = "end" if tokens[-1] == tokenizer.eos_token_id else "length"
    return tokenizer.decode(tokens, skip_special_tokens=True), stop


@pytest.fixture
def tiny(tmp_path, tokenizer):
    """Saves a small untrained model with the real tokenizer; gives its folder and weights."""
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    def save(kind="llama", **settings):
        torch.manual_seed(0)
        config = AutoConfig.for_model(
            kind,
            vocab_size=len(tokenizer),
            hidden_size=16,
            intermediate_size=16,
            num_hidden_layers=2,
            num_attention_heads=2,
            num_key_value_heads=2,
            initializer_range=1.0,
            **settings,
        )
        model = AutoModelForCausalLM.from_config(config).eval()
        model.save_pretrained(tmp_path / "model")
        tokenizer.save_pretrained(tmp_path / "model")
        return tmp_path / "model", model

    return save


def test_a_short_trace_samples_reuses_its_prefix_and_differs_by_replicate(tmp_path, monkeypatch):
    variables = {"AGENT_PROVIDER": "local", "AGENT_MODEL": NAME, "REPLICATES": 2}
    variables |= {"NEUTRAL_MAX_TOKENS": 8, "PROBE_MAX_TOKENS": 16, "PYTHONPATH": ROOT}
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    subprocess.run([sys.executable, "-c", SHORT_TRACE], check=True)
    folder = tmp_path / "output" / "short"
    assert [row["status"] for row in rows(folder)] == ["scored", "scored"]
    replies = [call["reply"] for call in entries(folder, "call")]
    assert [reply["sent"]["max_tokens"] for reply in replies] == [8, 8, 16] * 2
    assert {(reply["model"], reply["sent"]["temperature"]) for reply in replies} == {(NAME, 0.7)}
    first, second = replies[:3], replies[3:]
    assert [reply["text"] for reply in first] != [reply["text"] for reply in second]
    for trace in (first, second):
        assert trace[2]["usage"]["cached"] > trace[2]["usage"]["input"] / 3


def test_a_seed_repeats_alone_or_in_a_batch_and_another_seed_differs():
    model = local()
    (alone,) = ask(model, STORY)
    other, again = ask(model, replace(STORY, seed=1), STORY)
    assert alone.text == again.text != other.text


def test_greedy_replies_after_prefix_reuse_equal_transformers(greedy, weights, tokenizer):
    (first,) = ask(greedy, STORY)
    longer = Request((SYSTEM, "Mara lives in Oslo.\n"), "Where does Mara live?", 10)
    (second,) = ask(greedy, longer)
    assert len(tokenizer(SYSTEM).input_ids) <= second.usage["cached"] < first.usage["input"]
    assert (second.text, second.stop) == generated(weights, tokenizer, longer)


def test_a_greedy_batch_of_uneven_prompts_equals_transformers(greedy, weights, tokenizer):
    requests = [
        replace(STORY, max_tokens=3),
        Request((SYSTEM, "It rained all day. " * 8), "What is the capital of France?", 14),
        Request(("Be brief.",), "Describe the sea.", 14),
    ]
    expected = [generated(weights, tokenizer, request) for request in requests]
    assert [(reply.text, reply.stop) for reply in ask(greedy, *requests)] == expected
    assert {stop for _, stop in expected} == {"end", "length"}


def test_a_conversation_goes_through_the_chat_template(greedy, weights, tokenizer):
    history = (Message("user", "I live in Oslo."), Message("assistant", "Oslo is a fine city."))
    request = Request(("Be brief.",), "Where do I live?", 12, history=history)
    (reply,) = ask(greedy, request)
    assert (reply.text, reply.stop) == generated(weights, tokenizer, request)
    assert "Oslo" in reply.text


def test_a_models_own_sampling_defaults_are_not_applied(tiny, tokenizer):
    folder, model = tiny()
    plain = generated(model, tokenizer, STORY)
    model.generation_config.suppress_tokens = list(range(100, len(tokenizer)))
    model.save_pretrained(folder)
    (reply,) = ask(local(folder, temperature=0), STORY)
    assert (reply.text, reply.stop) == plain != generated(model, tokenizer, STORY)


def test_a_tiny_top_p_leaves_only_the_likeliest_token(tiny, tokenizer):
    folder, model = tiny()
    (reply,) = ask(local(folder, temperature=2, top_p=1e-6), STORY)
    assert (reply.text, reply.stop) == generated(model, tokenizer, STORY)


def test_a_request_beyond_the_context_is_refused_and_the_next_is_answered(greedy):
    for request in (replace(STORY, user="word " * 9000), replace(STORY, max_tokens=8190)):
        with pytest.raises(ContextOverflowError, match="8192"):
            ask(greedy, request)
    assert ask(greedy, replace(STORY, max_tokens=1))[0].usage["output"] == 1


def test_special_tokens_in_text_stay_text(tiny, tokenizer):
    from misremember.models.local.decoding import Decoder

    decoder = Decoder(str(tiny()[0]), None, 1)
    special = {n: t.content for n, t in tokenizer.added_tokens_decoder.items() if t.special}
    text = "".join(special.values())
    plain, marked = [
        decoder.encode(
            said, [Message("user", said), Message("assistant", said), Message("user", said)]
        )
        for said in ("a", text)
    ]
    assert [n for n in marked if n in special] == [n for n in plain if n in special]
    assert decoder.decode(marked).replace(" ", "").count(text) == 4


@pytest.mark.parametrize("kind", [{}, {"kind": "mistral", "sliding_window": 8}])
def test_a_folder_is_a_model_with_or_without_a_sliding_window(tiny, tokenizer, kind):
    folder, model = tiny(**kind)
    requests = [STORY, replace(STORY, user="Tell me a much longer story than that.")]
    replies = ask(local(folder, temperature=0), *requests)
    assert [(r.text, r.stop) for r in replies] == [generated(model, tokenizer, r) for r in requests]


def test_a_batch_too_large_for_memory_is_split_and_gives_the_same_replies(tiny, monkeypatch):
    from misremember.models.local import decoding

    folder, requests = tiny()[0], [replace(STORY, seed=seed) for seed in range(5)]
    whole = ask(local(folder), *requests)
    a_token = 2 * 2 * 16 * 4  # layers, keys and values, width, bytes
    two = 2 * (whole[0].usage["input"] + STORY.max_tokens) * a_token
    sizes, stacked = [], decoding.stacked
    monkeypatch.setattr(decoding, "_BATCH_BYTES", two)
    monkeypatch.setattr(decoding, "stacked", lambda rows: sizes.append(len(rows)) or stacked(rows))
    assert [reply.text for reply in ask(local(folder), *requests)] == [r.text for r in whole]
    assert sizes == [2, 2]


def test_the_dtype_asked_for_is_used_and_recorded(tiny):
    assert ask(local(tiny()[0], dtype="bfloat16"), STORY)[0].sent["dtype"] == "bfloat16"


def test_a_hub_models_revision_is_recorded(greedy, tiny):
    from huggingface_hub import scan_cache_dir

    (cached,) = (repo for repo in scan_cache_dir().repos if repo.repo_id == NAME)
    assert ask(greedy, STORY)[0].sent["revision"] == cached.refs["main"].commit_hash
    assert "revision" not in ask(local(tiny()[0]), STORY)[0].sent


def test_scores_that_are_not_finite_are_a_failure_not_a_reply(tiny):
    folder, model = tiny()
    model.model.norm.weight.data.fill_(float("nan"))
    model.save_pretrained(folder)
    with pytest.raises(ModelDownError, match="not finite"):
        ask(local(folder, temperature=0), STORY)


def test_a_stopped_decoder_gives_no_partial_reply(tiny):
    from misremember.models.local.decoding import Decoder, Job

    decoder = Decoder(str(tiny()[0]), None, 1)
    decoder.stopped = True
    with pytest.raises(RunError, match="closed"):
        decoder.generate([Job([1, 2], 4, 0, 0)])


def drop_a_weight(folder):
    from safetensors.torch import load, save_file

    held = load((folder / "model.safetensors").read_bytes())
    del held["model.norm.weight"]
    save_file(held, folder / "model.safetensors")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: folder.rename(folder.with_name("moved")), "no such folder"),
        (lambda folder: (folder / "model.safetensors").write_text("cut"), "cannot be loaded"),
        (lambda folder: (folder / "chat_template.jinja").unlink(), "no chat template"),
        (drop_a_weight, "lacks weights"),
    ],
)
def test_an_unknown_or_damaged_folder_exits_2_with_no_run(cli, tiny, tmp_path, damage, cause):
    folder, _ = tiny()
    damage(folder)
    said = cli("run", AGENT_PROVIDER="local", AGENT_MODEL=folder, exits=2).err
    assert cause in said
    assert not (tmp_path / "output").exists()
