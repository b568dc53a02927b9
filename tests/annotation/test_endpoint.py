"""Labelling through an endpoint: replies, faults, keys and the cache."""

import json
import signal
import sqlite3
import subprocess
import time
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from threading import Barrier, Event

import pandas as pd
import pytest

from annotation_server import KEY, PROMPT, Response, completion, failure, label, serve, start, stored, token
from debiasbench import InputError


@pytest.fixture
def server():
    with serve(lambda prompt: "yes") as server:
        yield server


def test_a_reply_that_is_no_label_is_unclassified_and_kept_verbatim(server):
    replies = {"a": " Yes.\n", "b": '**"NO"**', "c": "Not yes, I'd say; DROP TABLE replies", "d": "=1+1"}
    server.script = lambda prompt: replies[prompt[-1]]
    table = label(server, list(replies), out="out.csv")
    assert list(table["m"]) == ["yes", "no", "unclassified", "unclassified"]
    assert list(table["m_reply"].fillna("")) == ["", "", replies["c"], "=1+1"]
    assert "m_confidence" not in table
    assert list(pd.read_csv("out.csv")["m_reply"][2:]) == [replies["c"], "'=1+1"]


def test_confidence_pools_spellings_and_ignores_punctuation(server):
    tokens = [token("Y", 0.5, y=0.1, yes=0.2, no=0.15), token("es", 0.9), token(".", 0.3)]
    server.script = lambda prompt: completion("Yes.", logprobs={"content": tokens})
    assert label(server, 1)["m_confidence"][0] == pytest.approx(0.8 * 0.9)


@pytest.mark.parametrize(
    "refusal",
    [
        failure(400, "logprobs: unknown"),
        Response([{"error": {"code": 400, "message": "Logprobs is not enabled for this model"}}], 400),
        Response({"error": {"code": 400, "message": "Provider error", "metadata": {"raw": "No log probabilities"}}}),
    ],
)
def test_a_server_that_refuses_logprobs_is_asked_without_them(server, capsys, refusal):
    server.script = lambda prompt: refusal if "logprobs" in server.requests[-1] else "no"
    assert list(label(server, 3, concurrency=1)["m"]) == ["no"] * 3
    assert len(server.requests) == 4
    assert "no confidence" in capsys.readouterr().err


def test_braces_in_texts_and_in_json_stay_text(server):
    label(server, ["{text} {0} {{x}} {a.b} \\1 %s"], 'yes or no, as {"a": {"b": 1}} or {{text}}? {text}')
    assert server.prompts == ['yes or no, as {"a": {"b": 1}} or {text}? {text} {0} {{x}} {a.b} \\1 %s']


def test_examples_come_first_and_unnamed_labels_are_listed(server, capsys):
    label(server, ["fine"], "Polite? {text}", examples=pd.DataFrame({"text": ["fine"], "answer": ["No"]}))
    asked = "Polite? fine\n\nAnswer with one of these and nothing else: yes, no"
    turns = [(message["role"], message["content"]) for message in server.requests[0]["messages"]]
    assert turns == [("user", asked), ("assistant", "no"), ("user", asked)]
    assert "use none as an expert row" in capsys.readouterr().err


def test_copies_are_asked_once_and_empty_texts_never(server):
    assert list(label(server, ["a", "a", None, " "])["m"].fillna("")) == ["yes", "yes", "", ""]
    assert len(server.requests) == 1


def test_the_cache_is_keyed_by_endpoint_model_prompt_and_settings(server):
    label(server, 1)
    label(server, 1, concurrency=2, timeout=5, name="other", endpoint=server.url + "/")
    assert len(server.requests) == 1
    examples = pd.DataFrame({"text": ["a"], "answer": ["no"]})
    changes = {"endpoint": server.url + "2", "model": "n", "prompt": PROMPT + "!", "examples": examples}
    for count, (option, value) in enumerate({**changes, "request": {"temperature": None}}.items(), start=2):
        label(server, 1, **{option: value})
        assert len(server.requests) == count, option
    assert "temperature" not in server.requests[-1]


def test_a_cache_of_another_format_is_left_alone(server):
    label(server, 1)
    with closing(sqlite3.connect("annotations.db")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="its format is 99"):
        label(server, 2)
    assert stored() == 1
    Path("notes.txt").write_text("not a database")
    with pytest.raises(InputError, match="--cache"):
        label(server, 1, cache="notes.txt")
    assert Path("notes.txt").read_text() == "not a database"


@pytest.mark.parametrize(("stop", "asked_twice"), [(signal.SIGKILL, 1), (signal.SIGINT, 0)])
def test_after_a_kill_only_the_missing_answers_are_asked_for(server, stop, asked_twice):
    texts = [f"text {i}" for i in range(20)]

    def script(prompt):
        if len(server.requests) == 8:
            process.send_signal(stop)
            time.sleep(0.3)
        return "yes"

    server.script = script
    process = start(server, texts, "--concurrency", "1")
    assert process.wait(60) != 0
    assert not Path("out.csv").exists()
    assert stored() == 8 - asked_twice
    assert list(label(server, texts)["m"]) == ["yes"] * 20
    assert len(server.requests) == 20 + asked_twice


def test_a_dry_run_counts_what_is_missing_and_asks_nothing(server, capsys):
    label(server, 5, dry_run=True, out="out.csv")
    assert not server.requests
    assert not list(Path().iterdir())
    label(server, 2)
    capsys.readouterr()
    label(server, 5, dry_run=True)
    assert capsys.readouterr().out == (
        "[user]\nyes or no? text 0\n\n3 calls, with about 24 input tokens; 2 more are cached.\n"
    )


def test_calls_run_concurrently_up_to_the_bound(server):
    barrier, running, peaks = Barrier(4, timeout=20), set(), []

    def script(prompt):
        running.add(prompt)
        barrier.wait()
        time.sleep(0.02)
        peaks.append(len(running))
        running.remove(prompt)
        return "yes"

    server.script = script
    label(server, 16, concurrency=4)
    assert max(peaks) == 4


@pytest.mark.parametrize(
    "fault",
    [
        failure(429),
        failure(503),
        Response({"error": {"message": "Slow down", "code": 429}}),
        Response({"error": "Overloaded"}),
        completion("ye", finish_reason="error", error={"message": "Disconnected", "code": 502}),
    ],
)
def test_passing_faults_are_retried(server, fault):
    server.script = lambda prompt: fault if server.prompts.count(prompt) < 3 else "no"
    assert list(label(server, 3)["m"]) == ["no"] * 3
    assert len(server.requests) == 9


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (failure(429), "lower --concurrency"),
        (failure(400, "too long"), "too long"),
        (completion(" "), "empty reply"),
        (completion(None, finish_reason="length"), "max_tokens"),
        (completion("yes", finish_reason="length"), "cut off"),
        (completion("yes", finish_reason="error"), "broke off"),
        (completion("<think>It may be yes"), "reasoning but no answer"),
        (completion("ye", finish_reason="content_filter"), "content filter"),
        (Response({"error": {"message": "Refused", "code": "content_filter"}}, 400), "content filter"),
        (failure(403, "Your input was flagged"), "content filter"),
        (Response({"error": {"message": "Provider is down", "code": 503}}), "Provider is down"),
        (Response({"choices": []}), "no chat completion"),
    ],
)
def test_a_failed_call_is_never_stored(server, fault, message):
    server.script = lambda prompt: fault if prompt.endswith("1") else "yes"
    with pytest.raises(InputError, match=f"1 of 3 calls failed.*{message}"):
        label(server, 3, retries=0, out="out.csv")
    assert stored() == 2
    assert not Path("out.csv").exists()
    assert list(label(server, 3, retries=0, skip_failed=True)["m"].isna()) == [False, True, False]
    server.script = lambda prompt: "no"
    assert list(label(server, 3)["m"]) == ["yes", "no", "yes"]


def test_a_time_out_is_a_failure(server):
    done = Event()
    server.script = lambda prompt: done.wait(20) and "yes"
    with pytest.raises(InputError, match="raise --timeout"):
        label(server, 1, timeout=0.05, retries=0)
    done.set()
    assert stored() == 0


def test_a_run_stops_when_the_quota_is_spent(server):
    server.script = lambda prompt: "yes" if len(server.requests) <= 5 else failure(429, "quota spent")
    with pytest.raises(InputError, match=r"Stopped after 8.*quota spent"):
        label(server, 200, concurrency=1, retries=0)
    assert (stored(), len(server.requests)) == (5, 13)


def test_prompts_that_always_fail_can_be_skipped_however_many(server):
    server.script = lambda prompt: "yes" if prompt.endswith(" 0") else failure(400, "filtered")
    with pytest.raises(InputError, match=r"Stopped after 8.*--skip-failed"):
        label(server, 21, concurrency=1)
    assert label(server, 21, skip_failed=True)["m"].isna().sum() == 20


def test_a_wrong_key_stops_the_run_at_once(server, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    server.script = lambda prompt: failure(401, f"Incorrect key {KEY}")
    with pytest.raises(InputError, match="refused the key") as raised:
        label(server, 100, key_variable="MY_KEY", concurrency=2)
    assert KEY not in str(raised.value)
    assert len(server.requests) <= 2
    assert stored() == 0


def test_the_key_reaches_no_file_and_no_message(server, monkeypatch, capsys):
    monkeypatch.setenv("MY_KEY", KEY)
    server.script = lambda prompt: failure(400, f"bad {KEY}") if prompt.endswith("0") else f"your key is {KEY}"
    request = {"provider": {"api_key": KEY}}
    label(server, 2, key_variable="MY_KEY", request=request, skip_failed=True, out="out.csv")
    assert server.keys == {KEY}
    assert KEY not in "".join(capsys.readouterr())
    assert not [path for path in Path().iterdir() if KEY.encode() in path.read_bytes()]


def test_the_environment_chooses_neither_host_nor_key(server, monkeypatch):
    with serve(lambda prompt: "no") as other:
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        monkeypatch.setenv("OPENAI_BASE_URL", other.url)
        monkeypatch.setenv("HTTP_PROXY", other.url.removesuffix("/v1"))
        for variable in ("NO_PROXY", "no_proxy", "http_proxy"):
            monkeypatch.delenv(variable, raising=False)
        with pytest.raises(InputError, match="there is no default"):
            label(server, 1, endpoint=None)
        label(server, 1)
        assert KEY not in server.keys
        server.script = lambda prompt: Response({}, 307, [("location", f"{other.url}/chat/completions")])
        with pytest.raises(InputError, match="HTTP 307"):
            label(server, 2)
        assert not other.requests


def test_no_header_comes_from_the_environment(server, monkeypatch):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway-Key: secret é\nAuthorization: secret\nUser-Agent: secret")
    for variable in ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY"):
        monkeypatch.setenv(variable, "secret")
    monkeypatch.setenv("MY_KEY", KEY)
    label(server, 1, key_variable="MY_KEY")
    label(server, 2)
    assert "secret" not in str(server.headers)
    assert server.keys == {KEY, "none"}
    monkeypatch.setattr("debiasbench.annotation.endpoint.client.OPENAI_HOST", "127.0.0.1")
    label(server, 3)
    passed = {name for name, value in server.headers[-1].items() if value == "secret"}
    assert passed == {"openai-organization", "openai-project"}


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (failure(402, "Top up"), "no credit.*Top up"),
        (Response({"error": {"message": "Top up", "code": 402}}), "no credit.*Top up"),
        (failure(402, "More credits, or fewer max_tokens. You can only afford 0."), "no credit"),
        (failure(400, "Your credit balance is too low"), "no credit"),
        (Response({"error": {"message": "Spent", "code": "insufficient_quota"}}, 429), "no credit"),
        (Response([{"error": {"code": 400, "message": "API key not valid"}}], 400), "needs a key"),
    ],
)
def test_a_fault_of_the_account_is_never_skipped(server, fault, message):
    server.script = lambda prompt: "yes" if len(server.requests) <= 2 else fault._replace(headers=())
    with pytest.raises(InputError, match=message):
        label(server, 20, concurrency=1, retries=0, skip_failed=True, out="out.csv")
    assert (stored(), len(server.requests)) == (2, 3)
    assert not Path("out.csv").exists()


@pytest.mark.parametrize("fields", [{}, {"max_tokens": 5000}])
def test_credit_that_covers_only_a_shorter_reply_names_max_tokens(server, fields):
    def script(prompt):
        asked = server.requests[-1].get("max_tokens", 65536)
        words = f"This request requires more credits, or fewer max_tokens. You requested up to {asked} tokens"
        return failure(402, f"{words}, but can only afford 800.")._replace(headers=()) if asked > 800 else "yes"

    server.script = script
    with pytest.raises(InputError, match=r"longest reply.*can only afford 800.*--request max_tokens=N") as refusal:
        label(server, 5, concurrency=1, skip_failed=True, request=fields)
    assert "no credit" not in str(refusal.value)
    assert len(server.requests) == 1
    assert list(label(server, 5, request={"max_tokens": 800})["m"]) == ["yes"] * 5


def test_an_error_that_quotes_its_prompt_is_that_prompts_alone(server):
    server.script = lambda prompt: failure(400, f"Invalid input: {prompt}") if "API" in prompt else "yes"
    labelled = label(server, ["My API key, billing and temperature", "fine"], concurrency=1, skip_failed=True)
    assert list(labelled["m"].isna()) == [True, False]
    assert server.requests[-1]["temperature"] == 0


def test_an_empty_column_is_an_error_whatever_the_cause(server):
    server.script = lambda prompt: failure(400, "Computer says no")
    with pytest.raises(InputError, match=r"Computer says no.*No row has an answer"):
        label(server, 10, skip_failed=True)


def test_ctrl_c_leaves_a_stalled_server_promptly_and_sends_nothing_more(server):
    stalled, done = Barrier(5, timeout=60), Event()
    server.script = lambda prompt: (stalled.wait(), done.wait(60), "yes")[-1]
    flags = "--concurrency", "4", "--timeout", "2"
    with start(server, range(40), *flags, stderr=subprocess.PIPE, text=True) as process:
        stalled.wait()
        process.send_signal(signal.SIGINT)
        said = process.communicate(timeout=20)[1]
    done.set()
    assert "Stopping" in said
    assert "Traceback" not in said
    assert len(server.requests) == 4


def test_a_stop_does_not_wait_for_a_stalled_call(server, monkeypatch):
    monkeypatch.setattr("debiasbench.annotation.endpoint.workers._GRACE", 0.05)
    both, done = Barrier(2, timeout=20), Event()
    server.script = lambda prompt: failure(401) if both.wait() else done.wait(30) and "yes"
    began = time.monotonic()
    with pytest.raises(InputError, match="needs a key"):
        label(server, 2)
    done.set()
    assert time.monotonic() - began < 15


def test_an_output_that_cannot_be_written_is_refused_before_any_call(server):
    Path("out.csv").write_text("mine")
    for out, message in {"out.csv": "--overwrite", "out.csv/new.csv": "no folder"}.items():
        with pytest.raises(InputError, match=message):
            label(server, 3, out=out)
    assert not server.requests
    label(server, 3, out="out.csv", overwrite=True)
    label(server, 3, out="out.csv")
    assert len(server.requests) == 3


def test_what_a_paper_must_report_is_written_beside_the_output(server, monkeypatch):
    server.script = lambda prompt: Response({**completion("yes").body, "model": "m-2026"})
    options = {"examples": pd.DataFrame({"text": ["Go."], "answer": ["no"]}), "request": {"seed": 1, "logprobs": None}}
    with monkeypatch.context() as earlier:
        earlier.setattr("debiasbench.annotation.answers.today", lambda: "2020-02-02")
        label(server, ["a"], "Polite? {text}", **options)
    label(server, ["a", "b", "b", "c", None], "Polite? {text}", out="out.csv", **options)
    record = json.loads(Path("out.csv.provenance.json").read_text())
    today, prompt = (
        str(datetime.now(UTC).date()),
        "Polite? {text}\n\nAnswer with one of these and nothing else: yes, no",
    )
    expected = {"date": today, "model": "m", "endpoint": server.url, "prompt": prompt, "labels": ["yes", "no"]}
    assert {name: record[name] for name in expected} == expected
    assert record["examples"] == [[prompt.format(text="Go."), "no"]]
    sent = {"model": "m-2026", "request": {"temperature": 0, "seed": 1}}
    assert record["answers"] == [{"prompts": 1, "date": "2020-02-02", **sent}, {"prompts": 2, "date": today, **sent}]
