"""Tiny random networks of each kind, which need the `local` extra and no download."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from debiasbench import InputError, annotate
from debiasbench.annotation.answers import Reply
from debiasbench.annotation.cache import open_cache
from debiasbench.annotation.local.checkpoint import Checkpoint

pytestmark = pytest.mark.skipif(not find_spec("torch"), reason='needs torch: pip install ".[local]"')

WORDS = ["<s>", "<pad>", "</s>", "<unk>", "yes", "Yes", "no", "NO", "way", "a", "b", "c", "user", "assistant"]
WORDS += ["<think>", "</think>", "final"]
TURNS = "{% for m in messages %}{{ m.role }} {{ m.content }} {% endfor %}"
TEMPLATE = TURNS + "{% if add_generation_prompt %}assistant {% endif %}"
SMALL = {"vocab_size": len(WORDS), "hidden_size": 16, "num_hidden_layers": 2, "initializer_range": 0.2}
SMALL |= {"bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2}
ATTENTION = SMALL | {"intermediate_size": 32, "num_attention_heads": 2, "num_key_value_heads": 2, "head_dim": 8}
WINDOW = ATTENTION | {"sliding_window": 6}
NETWORKS = {
    "llama": ATTENTION,
    "mistral": WINDOW,
    "gemma2": WINDOW,
    "gemma3_text": WINDOW,
    "gpt_oss": WINDOW | {"num_local_experts": 2, "num_experts_per_tok": 1},
    "qwen3_5_text": ATTENTION | {"layer_types": ["linear_attention", "full_attention"], "linear_num_value_heads": 16},
    "lfm2": ATTENTION | {"layer_types": ["conv", "full_attention"]},
    "mamba": SMALL,
}
TEXTS = ["a", "b", "c a", "b b", "a b c a b c a b c", "c c b a a b c c a", "b a c c"]


def save(kind, config, head="CausalLM", template=TEMPLATE):
    """Save a network in the folder "model", with a tokenizer that declares no maximum."""
    import torch
    import transformers
    from tokenizers import Tokenizer, models, pre_tokenizers

    words = Tokenizer(models.WordLevel({word: i for i, word in enumerate(WORDS)}, unk_token="<unk>"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    special = {"unk_token": "<unk>", "pad_token": "<pad>", "eos_token": "</s>"}
    transformers.PreTrainedTokenizerFast(tokenizer_object=words, chat_template=template, **special).save_pretrained(
        "model"
    )
    torch.manual_seed(0)
    settings = transformers.AutoConfig.for_model(kind, **config)
    network = getattr(transformers, f"AutoModelFor{head}").from_config(settings)
    network.save_pretrained("model")
    return network.eval().requires_grad_(False)


def probability(network, asked, reply):
    """From one plain pass over this conversation alone."""
    import torch

    tokens = [WORDS.index(word) for word in f"{asked} {reply}".split()]
    steps = network(torch.tensor([tokens]), use_cache=False).logits[0].softmax(-1)
    return np.prod([steps[i - 1, tokens[i]].item() for i in range(len(asked.split()), len(tokens))])


def instruct(texts, labels=("yes", "no"), **options):
    prompt = f"{' '.join(labels)} {{text}}"
    table = pd.DataFrame({"text": texts})
    return annotate(table, prompt, annotator="instruct", model="model", labels=labels, **options)


def assert_scored_as(labelled, labels, expected):
    expected = np.array(expected)
    assert list(labelled["model"]) == [labels[i] for i in expected.argmax(axis=1)]
    np.testing.assert_allclose(labelled["model_confidence"], expected.max(axis=1) / expected.sum(axis=1), atol=1e-4)


def yes_and_no(network, asked):
    return [sum(probability(network, asked, word) for word in alike) for alike in (["yes", "Yes"], ["no", "NO"])]


@pytest.mark.parametrize("kind", NETWORKS)
def test_batches_score_as_single_passes_do(kind):
    network = save(kind, NETWORKS[kind])
    expected = [yes_and_no(network, f"user yes no {text} assistant") for text in TEXTS]
    assert_scored_as(instruct(TEXTS), ["yes", "no"], expected)


def test_a_reply_counts_for_the_longest_label_that_it_begins_with():
    network, labels = save("llama", ATTENTION), ["no", "no way"]
    expected = []
    for text in TEXTS:
        no, upper, longer = (
            probability(network, f"user no no way {text} assistant", r) for r in ["no", "NO", "no way"]
        )
        expected.append([no + upper - longer, longer])
    assert_scored_as(instruct(TEXTS, labels), labels, expected)


@pytest.mark.parametrize(
    ("template", "opening"),
    [
        (TEMPLATE + "{% if add_generation_prompt and enable_thinking is false %}final{% endif %}", "final"),
        (TEMPLATE + "{% if add_generation_prompt %}<think>\n{% endif %}", "<think> </think>"),
        (TEMPLATE.replace("{{ m.content }}", "{{ 'final ' if m.role == 'assistant' }}{{ m.content }}"), "final"),
    ],
    ids=["a switch", "always thinks", "a channel for answers"],
)
def test_the_labels_are_scored_where_the_answer_begins(template, opening):
    network = save("llama", ATTENTION, template=template)
    assert_scored_as(instruct(["a"]), ["yes", "no"], [yes_and_no(network, f"user yes no a assistant {opening}")])


def test_a_label_that_the_vocabulary_lacks_is_refused():
    save("llama", ATTENTION)
    with pytest.raises(InputError, match="cannot spell"):
        instruct(["a"], ["yes", "perhaps"])


def test_a_released_caches_scores_of_one_spelling_are_not_served():
    save("llama", ATTENTION)
    released = {"annotator": "Instruct", "model": Checkpoint("model").identity, "dtype": "float32"}
    with open_cache(Path("annotations.db"), {**released, "labels": ["yes", "no"], "examples": []}) as cache:
        cache.store("yes no a", Reply("yes", 1.0))
    assert instruct(["a"])["model_confidence"][0] < 1


def test_a_prompt_beyond_the_last_position_is_a_failed_call():
    save("gpt2", SMALL | {"num_attention_heads": 2, "max_position_embeddings": 12})
    assert list(instruct(["a " * 8, "a " * 9], skip_failed=True)["model"].isna()) == [False, True]


@pytest.mark.parametrize(("kind", "fits"), [("bert", 12), ("roberta", 10)])
def test_a_long_text_is_cut_to_the_positions_that_the_network_has(kind, fits):
    classes = {"id2label": {0: "contradiction", 1: "entailment"}, "label2id": {"contradiction": 0, "entailment": 1}}
    save(kind, ATTENTION | classes | {"max_position_embeddings": 12}, "SequenceClassification")
    table = pd.DataFrame({"text": [" ".join(("abc" * 20)[:n]) for n in (60, fits, fits - 1, 50)], "gold": [0, 1, 0, 1]})

    def run(annotator, **options):
        return annotate(table, "{text}", annotator=annotator, model="model", name="m", **options)

    long, cut, shorter, _ = run("classifier", labels=list(classes["label2id"]))["m_confidence"]
    assert long == pytest.approx(cut, abs=2e-6)
    assert long != pytest.approx(shorter, abs=2e-6)
    assert run("zero-shot", labels=["yes", "no"], hypothesis="{label}")["m"].notna().all()
    assert run("bert", gold="gold")["m"].notna().all()
