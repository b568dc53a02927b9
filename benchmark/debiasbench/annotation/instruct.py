"""A local instruction-tuned model, scored over the label set: it generates nothing."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from debiasbench.annotation.answers import FailedCall, Reply
from debiasbench.annotation.asking import Record
from debiasbench.annotation.local import LocalModel, as_text, context_length
from debiasbench.annotation.prompts import Messages, Task
from debiasbench.annotation.spellings import Spellings, Tokens
from debiasbench.core.records.arrays import Floats

_LEAST_PROBABILITY = 0.01
_UNLIKELY = (
    f"the labels hold under {_LEAST_PROBABILITY:.0%} of the model's probability, so it would answer something else; "
    "ask for the label alone in --prompt, give --examples, or use a model that answers without reasoning first"
)
_NO_THINKING = {"enable_thinking": False, "thinking": False}  # templates differ in the name of this switch
_ANSWER = "\N{REPLACEMENT CHARACTER}answer"


class Instruct(LocalModel):
    @property
    def settings(self) -> Mapping[str, object]:
        # Older caches hold scores of the typed spelling alone, under keys that lack this entry.
        return {**super().settings, "scoring": "all spellings"}

    def ask(self, prompts: Sequence[str], record: Record) -> None:
        reader = self._load()
        spellings = Spellings(self.task.labels, reader.tokenizer)
        limit, source = reader.room(spellings.longest), self.checkpoint.origin()
        # Only prompts of equal length share a batch. Without padding, no architecture can mistake it for text.
        by_length: dict[int, dict[str, Tokens]] = defaultdict(dict)
        for prompt in prompts:
            tokens = reader.encode(prompt)
            by_length[len(tokens)][prompt] = tokens
        for length, encoded in sorted(by_length.items()):
            if length > limit:
                for prompt in encoded:
                    record(prompt, FailedCall(f"the prompt is longer than the model's {limit:,} tokens"))
                continue
            for batch in self.checkpoint.batches(encoded):
                rows = spellings.probabilities([encoded[prompt] for prompt in batch], reader.predict)
                for prompt, row in zip(batch, rows, strict=True):
                    record(prompt, self._reply(row, source))

    def _reply(self, probabilities: Floats, source: str) -> Reply | FailedCall:
        if (total := probabilities.sum()) >= _LEAST_PROBABILITY:
            return Reply(self.task.labels[probabilities.argmax()], float(probabilities.max() / total), source)
        return FailedCall(_UNLIKELY)

    def _load(self) -> "_Reader":
        checkpoint = self.checkpoint
        with checkpoint.loading() as transformers:
            tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint.name)
            if transformers.AutoConfig.from_pretrained(checkpoint.name).is_encoder_decoder:
                reader: type[_Reader] = _EncoderDecoder
                loader = transformers.AutoModelForSeq2SeqLM
            elif tokenizer.chat_template:
                reader, loader = _Chat, transformers.AutoModelForCausalLM
            else:
                raise ValueError("it has no chat template, so it is not tuned to follow instructions.")
            network = loader.from_pretrained(checkpoint.name, dtype=checkpoint.dtype).to(checkpoint.device)
        return reader(network.requires_grad_(False), tokenizer, self.task)


class _Reader(ABC):
    """How one architecture reads prompts."""

    def __init__(self, network: Any, tokenizer: Any, task: Task) -> None:
        self.network, self.tokenizer = network, tokenizer
        self.task = Task(task.labels, tuple((as_text(asked, tokenizer), label) for asked, label in task.examples))

    @abstractmethod
    def encode(self, prompt: str) -> Tokens: ...

    @abstractmethod
    def _logits(self, prompts: list[Tokens], reply: Tokens) -> Any: ...

    def predict(self, prompts: list[Tokens], reply: Tokens) -> Floats:
        """(prompts, len(reply) + 1, vocabulary): for each token of the reply, and the one after it."""
        return self._logits(prompts, reply)[:, -len(reply) - 1 :].float().softmax(-1).cpu().numpy()

    def room(self, reply_length: int) -> int:
        """The most tokens that a prompt may have."""
        return context_length(self.network, self.tokenizer)

    def _tensor(self, rows: Sequence[Tokens]) -> Any:
        import torch

        return torch.tensor(rows, device=self.network.device)


class _EncoderDecoder(_Reader):
    def encode(self, prompt: str) -> Tokens:
        return tuple(self.tokenizer.encode(self.task.plain(as_text(prompt, self.tokenizer)), verbose=False))

    def _logits(self, prompts: list[Tokens], reply: Tokens) -> Any:
        begun = self._tensor([(self.network.config.decoder_start_token_id, *reply)] * len(prompts))
        return self.network(self._tensor(prompts), decoder_input_ids=begun, use_cache=False).logits


class _Chat(_Reader):
    def encode(self, prompt: str) -> Tokens:
        """The conversation up to the first token of the answer, past any place for reasoning."""
        messages = self.task.messages(as_text(prompt, self.tokenizer))
        text = self._render(messages, add_generation_prompt=True)
        # A finished turn shows what else goes before an answer, such as the final channel of gpt-oss.
        answered, found, _ = self._render([*messages, {"role": "assistant", "content": _ANSWER}]).rpartition(_ANSWER)
        if found and answered.startswith(text) and answered[len(text) :].strip():
            text = answered
        elif text.rstrip().endswith("<think>"):  # this template has no switch
            text += "\n</think>\n\n"
        return tuple(self.tokenizer.encode(text, add_special_tokens=False, verbose=False))

    def _render(self, messages: Messages, add_generation_prompt: bool = False) -> str:
        return self.tokenizer.apply_chat_template(
            messages, add_generation_prompt=add_generation_prompt, tokenize=False, **_NO_THINKING
        )

    def room(self, reply_length: int) -> int:
        return super().room(reply_length) - reply_length + 1  # the reply's last token is not read

    def _logits(self, prompts: list[Tokens], reply: Tokens) -> Any:
        rows = self._tensor([prompt + reply for prompt in prompts])
        return self.network(rows, use_cache=False, logits_to_keep=len(reply) + 1).logits
