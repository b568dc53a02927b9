"""Which of an endpoint's replies are sound: reasoning, limits on tokens, shortened prompts and old caches."""

import hashlib
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from annotation_server import PROMPT, Response, completion, failure, label, serve, stored, token
from debiasbench import InputError
from debiasbench.annotation.answers import Reply
from debiasbench.annotation.endpoint.salvage import salvage
from debiasbench.annotation.prompts import Instructions


@pytest.mark.parametrize(
    "content",
    [
        "<think>\nPerhaps no.\n</think>\n\nYes",
        "The template opened this, so no.</think>yes",
        "[THINK]no[/THINK]yes",
        "<|channel|>analysis<|message|>no<|end|><|start|>assistant<|channel|>final<|message|>yes",
        [{"type": "thinking", "thinking": [{"type": "text", "text": "no"}]}, {"type": "text", "text": "yes"}],
    ],
)
def test_the_answer_is_what_follows_the_reasoning(content):
    with serve(lambda prompt: completion(content)) as server:
        assert list(label(server, 1)["m"]) == ["yes"]


@pytest.mark.parametrize("content", ["Yes</think>\nyes", "yes"])
def test_confidence_is_the_answers_even_if_the_reasoning_spells_it_first(content):
    tokens = [token("Yes", 0.2), token("</think>", 0.5), token("\nyes", 0.7, Yes=0.1), token("<|im_end|>", 0.9)]
    with serve(lambda prompt: completion(content, logprobs={"content": tokens})) as server:
        assert label(server, 1)["m_confidence"][0] == pytest.approx(0.8)


@pytest.fixture
def reasoner():
    """Refuses what OpenAI's reasoning models refuse, and needs 500 tokens to answer."""

    def script(prompt):
        request = server.requests[-1]
        if "max_tokens" in request:
            return failure(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        if refused := request.keys() & {"temperature", "logprobs"}:
            return failure(400, f"Unsupported value: '{min(refused)}'")
        return "yes" if request.get("max_completion_tokens", 500) >= 500 else completion("", finish_reason="length")

    with serve(script) as server:
        yield server


def test_a_reasoning_model_needs_no_flags(reasoner, capsys):
    assert list(label(reasoner, 3, concurrency=1, out="out.csv")["m"]) == ["yes"] * 3
    assert len(reasoner.requests) == 5
    assert "refuses a temperature" in capsys.readouterr().err
    assert json.loads(Path("out.csv.provenance.json").read_text())["answers"][0]["request"] == {}


@pytest.mark.parametrize("limit", ["max_tokens", "max_completion_tokens"])
def test_the_advice_on_a_limit_works_when_followed(reasoner, limit):
    with pytest.raises(InputError, match=f"raise {limit} in --request"):
        label(reasoner, 1, request={limit: 100})
    assert list(label(reasoner, 1, request={limit: 1000})["m"]) == ["yes"]


def test_a_temperature_that_the_user_chose_is_not_given_up(reasoner):
    with pytest.raises(InputError, match="Unsupported value: 'temperature'"):
        label(reasoner, 1, request={"temperature": 0})


def test_a_limit_that_just_fits_a_label_keeps_the_labels_that_cannot_go_on():
    with serve(lambda prompt: completion(prompt.split()[0], finish_reason="length")) as server:
        options = {"labels": ["1", "2", "10"], "request": {"max_tokens": 1}, "skip_failed": True}
        assert list(label(server, ["1", "2", "The"], "{text}", **options)["m"].fillna("")) == ["", "2", ""]


def label_counting(count, lengths, **options):
    """Which texts of these numbers of words get a label, from a server that reports `count` of its messages' words."""

    def script(prompt):
        words = [len(message["content"].split()) for message in server.requests[-1]["messages"]]
        return Response({**completion("yes").body, "usage": {"prompt_tokens": count(words)}})

    with serve(script) as server:
        texts = ["word " * (n - 3) for n in lengths]
        labelled = label(server, texts, concurrency=1, skip_failed=True, **options)
    return list(labelled["m"].notna()), len(server.requests)


@pytest.mark.parametrize(("context", "kept"), [(2048, 2048), (4096, 2050), (3000, 2999)])
def test_a_prompt_that_lost_even_one_token_is_a_failed_call(context, kept):
    lengths = [10, context - 2, context + 1, 1024, 9000]
    labelled, _ = label_counting(lambda words: sum(words) if sum(words) <= context else kept, lengths)
    assert labelled == [True, True, False, True, False]
    assert stored() == 3


def test_so_is_one_that_lost_its_examples():
    examples = pd.DataFrame({"text": ["A short example."], "answer": ["no"]})
    labelled, _ = label_counting(lambda words: sum(words[words[-1] > 890 :]), [800, 895], examples=examples)
    assert labelled == [True, False]


@pytest.mark.parametrize(("count", "extra_calls"), [(sum, 1), (lambda words: 0, 0), (lambda words: 10, 0)])
def test_whole_prompts_pass_at_little_cost(count, extra_calls):
    assert label_counting(count, range(900, 880, -1)) == ([True] * 20, 20 + extra_calls)


def write_released_cache(url, replies):
    """A cache as version 0.1 wrote it under its default request."""
    request = {"temperature": 0, "max_tokens": 32, "logprobs": True, "top_logprobs": 5}
    settings = {"endpoint": url, "model": "m", "request": request, "labels": ["yes", "no"], "examples": []}
    prefix = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).digest()
    with closing(sqlite3.connect("annotations.db", isolation_level=None)) as database:
        database.execute("CREATE TABLE replies (key BLOB PRIMARY KEY, text TEXT NOT NULL, confidence REAL)")
        database.execute("PRAGMA user_version = 1")
        for text, reply in replies.items():
            key = hashlib.sha256(prefix + PROMPT.format(text=text).encode()).digest()
            database.execute("INSERT INTO replies VALUES (?, ?, 0.75)", [key, reply])


def test_a_released_cache_serves_its_sound_answers_and_no_others():
    sound = {"a": "Yes.", "b": "<think>Hm.</think>yes", "c": "I cannot tell.", "d": "Neutral"}
    unsound = {
        "e": "<think>Let me see.",
        "f": "The answer is",
        "g": "ye",
        "h": "It is hard. " * 9,
        "long " * 900: "yes",
    }
    with serve(lambda prompt: "no") as server:
        write_released_cache(server.url, sound | unsound)
        before = Path("annotations.db").read_bytes()
        label(server, list(sound), dry_run=True)
        assert Path("annotations.db").read_bytes() == before
        for _ in range(2):
            labelled = label(server, [*sound, *unsound], out="out.csv")
    assert list(labelled["m"]) == ["yes", "yes", "unclassified", "unclassified", *["no"] * 5]
    assert list(labelled["m_confidence"].fillna(0)[:2]) == [0.75, 0]
    assert (len(server.requests), stored()) == (5, 14)
    assert {"prompts": 4, "date": None} in json.loads(Path("out.csv.provenance.json").read_text())["answers"]


def test_a_hosted_services_old_answer_to_a_long_prompt_stays_valid():
    reply = Reply("yes", 0.75)
    assert salvage("long " * 900, reply, Instructions(("yes", "no")), "https://example.org/v1", 32) == reply
