"""Local encoders: a classifier, a zero-shot classifier, and embeddings. Each reads as much of a text as fits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from debiasbench.annotation.answers import Reply, bare
from debiasbench.annotation.asking import Receiver
from debiasbench.annotation.local.checkpoint import Checkpoint, LocalModel, break_control_tokens, context_length
from debiasbench.core.errors import InputError, listing
from debiasbench.core.records.arrays import Floats


class Classifier(LocalModel):
    """A model that was trained for its own classes."""

    def ask(self, prompts: Sequence[str], receive: Receiver) -> None:
        classify = _load_pipeline(self.checkpoint, "text-classification")
        classes = list(classify.model.config.id2label.values())
        if not set(map(bare, self.instructions.labels)) <= set(map(bare, classes)):
            raise InputError(f"The classes of {self.checkpoint.name} are {listing(classes)}. Give those as --labels.")

        origin = self.checkpoint.origin()
        for batch in self.checkpoint.batches(prompts):
            texts = [break_control_tokens(prompt, classify.tokenizer) for prompt in batch]
            results = classify(texts, batch_size=len(texts), truncation=True)
            for prompt, result in zip(batch, results, strict=True):
                receive(prompt, Reply(result["label"], result["score"], origin))


@dataclass(frozen=True)
class ZeroShot(LocalModel):
    """An entailment model that weighs one hypothesis for each label."""

    hypothesis: str

    def __post_init__(self) -> None:
        if "{label}" not in self.hypothesis:
            raise InputError("--hypothesis must hold {label}, as in 'This text is about {label}.'")

    @property
    def settings(self) -> Mapping[str, object]:
        return {**super().settings, "hypothesis": self.hypothesis}

    def ask(self, prompts: Sequence[str], receive: Receiver) -> None:
        classify = _load_pipeline(self.checkpoint, "zero-shot-classification")
        if classify.entailment_id < 0:
            raise InputError(
                f"{self.checkpoint.name} has no entailment class. Name a model trained on natural language "
                "inference, such as facebook/bart-large-mnli, or use --annotator classifier."
            )
        label_of = {self.hypothesis.replace("{label}", label): label for label in self.instructions.labels}

        origin = self.checkpoint.origin()
        for batch in self.checkpoint.batches(prompts):
            texts = [break_control_tokens(prompt, classify.tokenizer) for prompt in batch]
            results = classify(texts, list(label_of), hypothesis_template="{}", batch_size=len(texts))
            for prompt, result in zip(batch, results, strict=True):
                # The pipeline's "labels" are the hypotheses, with the likeliest first.
                receive(prompt, Reply(label_of[result["labels"][0]], result["scores"][0], origin))


def _load_pipeline(checkpoint: Checkpoint, kind: str) -> Any:
    """Load a classification pipeline of transformers, which cuts texts to the network's real context."""
    with checkpoint.loading() as transformers:
        saved_as = transformers.AutoConfig.from_pretrained(checkpoint.name).architectures or []
        if not any(name.endswith("ForSequenceClassification") for name in saved_as):
            raise ValueError("it has no trained classification head.")
        pipeline = transformers.pipeline(kind, checkpoint.name, device=checkpoint.device, dtype=checkpoint.dtype)
    pipeline.tokenizer.model_max_length = context_length(pipeline.model, pipeline.tokenizer)
    return pipeline


def embed(texts: Sequence[str], checkpoint: Checkpoint) -> Floats:
    """Return each text's mean token vector in the encoder's last layer, with shape (texts, dimensions)."""
    with checkpoint.loading() as transformers:
        tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint.name)
        encoder = checkpoint.load_network(transformers.AutoModel)
    tokenizer.model_max_length = context_length(encoder, tokenizer)

    vectors: dict[str, Floats] = {}
    for batch in checkpoint.batches(texts):
        safe = [break_control_tokens(text, tokenizer) for text in batch]
        tokens = tokenizer(safe, padding=True, truncation=True, return_tensors="pt").to(checkpoint.device)
        mask = tokens["attention_mask"][..., None]  # (texts, tokens, 1), and zero on padding.
        means = (encoder(**tokens).last_hidden_state * mask).sum(dim=1) / mask.sum(dim=1)
        vectors.update(zip(batch, means.float().cpu().numpy(), strict=True))
    return np.array([vectors[text] for text in texts])
