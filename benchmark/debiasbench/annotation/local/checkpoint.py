"""What all local models share: where a model is, how it is loaded, and how texts are made fit for it."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from debiasbench.annotation.answers import make_origin
from debiasbench.annotation.asking import LanguageModel
from debiasbench.core.errors import InputError
from debiasbench.core.extras import require


@dataclass(frozen=True)
class Checkpoint:
    """A model on the Hugging Face hub or in a folder, and how to run it."""

    name: str
    batch_size: int = 16
    device: str = "cpu"

    @property
    def identity(self) -> object:
        """A hub model's name, or a folder's files with their sizes and times, so that retraining empties the cache."""
        files = sorted(path for path in Path(self.name).glob("*") if path.is_file())
        return [(path.name, path.stat().st_size, path.stat().st_mtime) for path in files] or self.name

    @property
    def dtype(self) -> str:
        return "float32" if self.device == "cpu" else "auto"  # Most CPUs are slow at half precision.

    def origin(self) -> str:
        """Return the origin of a loaded model's replies. A hub model's revision says which weights gave them."""
        from huggingface_hub import try_to_load_from_cache

        config = None if Path(self.name).is_dir() else try_to_load_from_cache(self.name, "config.json")
        revision = Path(config).parent.name if isinstance(config, str) else None
        return make_origin(revision=revision, device=self.device)

    @contextmanager
    def loading(self) -> Iterator[Any]:
        """Yield the transformers module, and turn its errors within the block into one message."""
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

    def load_network(self, auto_class: Any) -> Any:
        """Load the weights with one of transformers' Auto classes, for inference. Call it within `loading`."""
        network = auto_class.from_pretrained(self.name, dtype=self.dtype)
        return network.to(self.device).requires_grad_(False)

    def batches(self, texts: Iterable[str]) -> Iterator[list[str]]:
        """Yield the distinct texts in batches of similar length, so that little is padding."""
        ordered = sorted(dict.fromkeys(texts), key=len)
        for start in range(0, len(ordered), self.batch_size):
            yield ordered[start : start + self.batch_size]


@dataclass(frozen=True)
class LocalModel(LanguageModel):
    """A checkpoint as a language model. A subclass's name is a part of its replies' keys, so it must not change."""

    checkpoint: Checkpoint

    @property
    def settings(self) -> Mapping[str, object]:
        return {
            "annotator": type(self).__name__,
            "model": self.checkpoint.identity,
            "dtype": self.checkpoint.dtype,
            **asdict(self.instructions),
        }


def break_control_tokens(text: str, tokenizer: Any) -> str:
    """Put a space into control tokens such as </s>, so that a text that quotes one cannot end its prompt."""
    for token in tokenizer.added_tokens_decoder.values():
        if token.special:
            text = text.replace(token.content, f"{token.content[0]} {token.content[1:]}")
    return text


def context_length(network: Any, tokenizer: Any) -> int:
    """Return the most tokens that the network can read. Many tokenizers declare no maximum, or too large a one."""
    n_positions = getattr(network.config.get_text_config(), "max_position_embeddings", None) or 0
    embeddings = getattr(network.base_model, "embeddings", None)
    position_embeddings = getattr(embeddings, "position_embeddings", None)
    padding = getattr(position_embeddings, "padding_idx", None)
    if padding is not None:
        n_positions -= padding + 1  # RoBERTa and its kin number their positions from after the padding token.
    return min(n_positions, tokenizer.model_max_length) if n_positions > 0 else tokenizer.model_max_length
