"""Real Hugging Face models. These need the `local` extra, and download the models on first use."""

import json
import shutil
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from debiasbench import InputError, annotate
from debiasbench.annotation.local.checkpoint import break_control_tokens
from debiasbench.annotation.prompts import Instructions

pytestmark = pytest.mark.skipif(not find_spec("torch"), reason='needs torch: pip install ".[local]"')

CLASSIFIER = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
CHAT = "HuggingFaceTB/SmolLM2-135M-Instruct"
ENCODER_DECODER = "google/flan-t5-small"
TABLE = pd.DataFrame({"text": ["A wonderful, moving film that I loved.", "Awful.", "A dull and boring mess."]})
PROMPT = "Is this review positive or negative?\n{text}"


@pytest.mark.parametrize(
    ("annotator", "model", "prompt"), [("classifier", CLASSIFIER, "{text}"), ("instruct", ENCODER_DECODER, PROMPT)]
)
def test_a_real_model_labels_clear_cases(annotator, model, prompt):
    labelled = annotate(TABLE, prompt, annotator=annotator, model=model, labels=["positive", "negative"], name="llm")
    assert list(labelled["llm"]) == ["positive", "negative", "negative"]
    assert labelled["llm_confidence"].between(0.5, 1).all()


def test_a_labels_probability_is_the_sum_over_its_spellings():
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    labels = ("positive", "positively dreadful", "negative")
    examples = pd.DataFrame({"text": ["Great."], "answer": ["positive"]})
    prompt = "positive, positively dreadful or negative? {text}"
    labelled = annotate(TABLE, prompt, annotator="instruct", model=CHAT, labels=labels, examples=examples, name="llm")

    tokenizer = AutoTokenizer.from_pretrained(CHAT)
    network = AutoModelForCausalLM.from_pretrained(CHAT, dtype="float32").requires_grad_(False)
    task = Instructions(labels, ((prompt.format(text="Great."), "positive"),))
    messages = task.messages(prompt.format(text=TABLE["text"][1]))
    asked = tokenizer.encode(tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False))

    def probability(spelling):
        reply = tokenizer.encode(spelling)
        logits = network(torch.tensor([asked + reply])).logits[0, len(asked) - 1 : -1]
        return logits.softmax(-1)[range(len(reply)), reply].prod().item()

    spellings = [{label, label.capitalize(), label.title(), label.upper(), f" {label}"} for label in labels]
    expected = np.array([sum(map(probability, alike)) for alike in spellings])
    assert labelled["llm"][1] == labels[expected.argmax()]
    assert labelled["llm_confidence"][1] == pytest.approx(expected.max() / expected.sum(), abs=2e-3)
    assert tokenizer.eos_token_id not in tokenizer.encode(break_control_tokens(f"a {tokenizer.eos_token} b", tokenizer))


def test_the_case_of_the_labels_changes_nothing():
    lower, upper = (
        annotate(TABLE, "Is this praise? Answer yes or no. {text}", annotator="instruct", model=CHAT, **options)
        for options in (
            {"labels": ["yes", "no"], "name": "m", "out": "out.csv"},
            {"labels": ["YES", "NO"], "name": "m"},
        )
    )
    pd.testing.assert_frame_equal(lower, upper.assign(m=upper["m"].str.lower()))
    assert len(json.loads(Path("out.csv.provenance.json").read_text())["answers"][0]["revision"]) == 40


@pytest.mark.parametrize("skip_failed", [False, True])
def test_labels_that_the_model_would_never_give_stop_the_run(skip_failed):
    options = {"annotator": "instruct", "model": ENCODER_DECODER, "skip_failed": skip_failed}
    with pytest.raises(InputError, match="labels hold under 1%"):
        annotate(TABLE, "Neither cats nor dogs. Translate to German: {text}", labels=["cats", "dogs"], **options)


def test_zero_shot_picks_the_most_entailed_hypothesis():
    """With its positive class renamed, the sentiment model "entails" the more positive hypothesis."""
    from transformers import pipeline

    classes = {"contradiction": 0, "entailment": 1}
    renamed = pipeline("text-classification", CLASSIFIER)
    renamed.model.config.update({"label2id": classes, "id2label": dict(enumerate(classes))})
    renamed.save_pretrained("renamed")
    options = {"annotator": "zero-shot", "labels": ["horrible", "delightful"], "hypothesis": "It is {label} {0}."}
    labelled = annotate(pd.DataFrame({"text": ["A film."]}), "{text}", model="renamed", **options)
    shutil.rmtree("renamed")
    assert list(labelled["renamed"]) == ["delightful"]
    with pytest.raises(InputError, match="no entailment class"):
        annotate(TABLE, "{text}", model=CLASSIFIER, **options)


def test_a_linear_head_on_embeddings_learns_from_other_rows():
    words = ["superb", "awful", "lovely", "dreadful", "wonderful", "boring", "great", "terrible"]
    table = pd.DataFrame({"text": [f"a {word} film" for word in words], "gold": [1, 0] * 4})
    predicted = annotate(table, "{text}", annotator="bert", model=CLASSIFIER, gold="gold")["bert"]
    assert list(predicted) == ["1", "0"] * 4


@pytest.mark.parametrize(
    ("annotator", "model", "message"),
    [("classifier", CLASSIFIER, "'NEGATIVE', 'POSITIVE'"), ("classifier", CHAT, "no trained classification head")],
)
def test_a_model_that_cannot_give_the_labels_is_refused(annotator, model, message):
    with pytest.raises(InputError, match=message):
        annotate(TABLE, "{text}", annotator=annotator, model=model, labels=["polite", "rude"])
