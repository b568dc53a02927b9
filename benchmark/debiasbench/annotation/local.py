"""Hugging Face models that run on this machine: what they share, classifiers and embeddings."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from debiasbench.annotation.answers import Reply, bare, origin
from debiasbench.annotation.asking import LanguageModel, Record
from debiasbench.annotation.prompts import Task
from debiasbench.core.errors import InputError, listing
from debiasbench.core.extras import require
from debiasbench.core.records.arrays import Floats


@dataclass(frozen=True)
class Checkpoint:
    """A model on the Hugging Face hub or in a folder, and how to run it."""

    name: str
    batch_size: int = 16
    device: str = "cpu"

    @property
    def identity(self) -> object:
        """A folder is known by its files' sizes and times, so that a retrained model is asked afresh."""
        files = sorted(path for path in Path(self.name).glob("*") if path.is_file())
        return [(path.name, path.stat().st_size, path.stat().st_mtime) for path in files] or self.name

    @property
    def dtype(self) -> str:
        return "float32" if self.device == "cpu" else "auto"  # most CPUs are slow at half precision

    def origin(self) -> str:
        """The origin of a loaded model's replies. A hub model's revision says which weights gave them."""
        from huggingface_hub import try_to_load_from_cache

        config = None if Path(self.name).is_dir() else try_to_load_from_cache(self.name, "config.json")
        return origin(revision=Path(config).parent.name if isinstance(config, str) else None, device=self.device)

    @contextmanager
    def loading(self) -> Iterator[Any]:
        """The transformers module, with its errors turned into one message."""
        require("local")
        import transformers

        transformers.logging.disable_progress_bar()
        try:
            yield transformers
        except (OSError, ValueError, RuntimeError, AssertionError) as error:
            cause = str(error).strip().partition("\n")[0].rstrip(".")
            raise InputError(
                f"Cannot load the model {self.name!r} on {self.device!r}: {cause}. "
                "Check --model, --annotator and --device."
            ) from error

    def batches(self, texts: Iterable[str]) -> Iterator[list[str]]:
        """Texts of similar length go together, so that little is padding."""
        ordered = sorted(dict.fromkeys(texts), key=len)
        return (ordered[start : start + self.batch_size] for start in range(0, len(ordered), self.batch_size))


def as_text(text: str, tokenizer: Any) -> str:
    """Break up control tokens such as </s>, so that a text that quotes one cannot end its prompt."""
    for token in tokenizer.added_tokens_decoder.values():
        if token.special:
            text = text.replace(token.content, f"{token.content[0]} {token.content[1:]}")
    return text


def context_length(network: Any, tokenizer: Any) -> int:
    """The most tokens that the network can read. Many tokenizers declare no maximum, or too large a one."""
    positions = getattr(network.config.get_text_config(), "max_position_embeddings", None) or 0
    table = getattr(getattr(network.base_model, "embeddings", None), "position_embeddings", None)
    if (padding := getattr(table, "padding_idx", None)) is not None:
        positions -= padding + 1  # RoBERTa and its kin number their positions from after the padding token
    return min(positions, tokenizer.model_max_length) if positions > 0 else tokenizer.model_max_length


@dataclass(frozen=True)
class LocalModel(LanguageModel):
    checkpoint: Checkpoint
    task: Task

    @property
    def settings(self) -> Mapping[str, object]:
        model = {"model": self.checkpoint.identity, "dtype": self.checkpoint.dtype}
        return {"annotator": type(self).__name__, **model, **asdict(self.task)}

    def _pipeline(self, kind: str) -> Any:
        checkpoint = self.checkpoint
        with checkpoint.loading() as transformers:
            saved_as = transformers.AutoConfig.from_pretrained(checkpoint.name).architectures or []
            if not any(name.endswith("ForSequenceClassification") for name in saved_as):
                raise ValueError("it has no trained classification head.")
            pipeline = transformers.pipeline(kind, checkpoint.name, device=checkpoint.device, dtype=checkpoint.dtype)
        pipeline.tokenizer.model_max_length = context_length(pipeline.model, pipeline.tokenizer)
        return pipeline

    def _batches(self, prompts: Sequence[str], tokenizer: Any) -> Iterator[tuple[list[str], list[str]]]:
        """Batches of prompts, each with the texts that the model reads."""
        for batch in self.checkpoint.batches(prompts):
            yield batch, [as_text(prompt, tokenizer) for prompt in batch]


class Classifier(LocalModel):
    """A model with its own classes. It reads as much of a text as fits."""

    def ask(self, prompts: Sequence[str], record: Record) -> None:
        classify = self._pipeline("text-classification")
        classes = list(classify.model.config.id2label.values())
        if not set(map(bare, self.task.labels)) <= set(map(bare, classes)):
            raise InputError(f"The classes of {self.checkpoint.name} are {listing(classes)}. Give those as --labels.")
        source = self.checkpoint.origin()
        for batch, texts in self._batches(prompts, classify.tokenizer):
            for prompt, result in zip(batch, classify(texts, batch_size=len(texts), truncation=True), strict=True):
                record(prompt, Reply(result["label"], result["score"], source))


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

    def ask(self, prompts: Sequence[str], record: Record) -> None:
        classify = self._pipeline("zero-shot-classification")
        if classify.entailment_id < 0:
            raise InputError(
                f"{self.checkpoint.name} has no entailment class. Name a model trained on natural language "
                "inference, such as facebook/bart-large-mnli, or use --annotator classifier."
            )
        labels = {self.hypothesis.replace("{label}", label): label for label in self.task.labels}
        source = self.checkpoint.origin()
        for batch, texts in self._batches(prompts, classify.tokenizer):
            results = classify(texts, list(labels), hypothesis_template="{}", batch_size=len(texts))
            for prompt, result in zip(batch, results, strict=True):
                record(prompt, Reply(labels[result["labels"][0]], result["scores"][0], source))


def embed(texts: Sequence[str], checkpoint: Checkpoint) -> Floats:
    """Each text's mean token vector in the encoder's last layer."""
    with checkpoint.loading() as transformers:
        tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint.name)
        encoder = transformers.AutoModel.from_pretrained(checkpoint.name, dtype=checkpoint.dtype).to(checkpoint.device)
    encoder.requires_grad_(False)
    tokenizer.model_max_length = context_length(encoder, tokenizer)
    vectors: dict[str, Floats] = {}
    for batch in checkpoint.batches(texts):
        safe = [as_text(text, tokenizer) for text in batch]
        tokens = tokenizer(safe, padding=True, truncation=True, return_tensors="pt").to(checkpoint.device)
        mask = tokens["attention_mask"][..., None]
        means = (encoder(**tokens).last_hidden_state * mask).sum(dim=1) / mask.sum(dim=1)
        vectors.update(zip(batch, means.float().cpu().numpy(), strict=True))
    return np.array([vectors[text] for text in texts])
