"""A local instruction-tuned model, scored over the label set. It generates nothing."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from debiasbench.annotation.answers import FailedCall, Reply
from debiasbench.annotation.asking import Receiver
from debiasbench.annotation.local.checkpoint import LocalModel, break_control_tokens, context_length
from debiasbench.annotation.local.spellings import LabelSpellings, TokenIds
from debiasbench.annotation.prompts import Instructions
from debiasbench.core.records.arrays import Floats

_LEAST_PROBABILITY = 0.01
_UNLIKELY = (
    f"the labels hold under {_LEAST_PROBABILITY:.0%} of the model's probability, so it would answer something else; "
    "ask for the label alone in --prompt, give --examples, or use a model that answers without reasoning first"
)
_NO_THINKING = {"enable_thinking": False, "thinking": False}  # Templates differ in the name of this switch.
_PLACEHOLDER_ANSWER = "\N{REPLACEMENT CHARACTER}answer"


class Instruct(LocalModel):
    """Answers with the label that its reply would most likely begin with."""

    @property
    def settings(self) -> Mapping[str, object]:
        # Older caches hold scores of the typed spelling alone, under keys that lack this entry.
        return {**super().settings, "scoring": "all spellings"}

    def ask(self, prompts: Sequence[str], receive: Receiver) -> None:
        scorer = self._load()
        spellings = LabelSpellings(self.instructions.labels, scorer.tokenizer)
        limit = scorer.longest_prompt(spellings.longest)
        origin = self.checkpoint.origin()

        # Only prompts of equal length share a batch. Without padding, no architecture can mistake it for text.
        by_length: dict[int, dict[str, TokenIds]] = defaultdict(dict)
        for prompt in prompts:
            tokens = scorer.encode(break_control_tokens(prompt, scorer.tokenizer))
            by_length[len(tokens)][prompt] = tokens

        for length, encoded in sorted(by_length.items()):
            if length > limit:
                for prompt in encoded:
                    receive(prompt, FailedCall(f"the prompt is longer than the model's {limit:,} tokens"))
                continue
            for batch in self.checkpoint.batches(encoded):
                rows = spellings.label_probabilities([encoded[prompt] for prompt in batch], scorer.predict)
                for prompt, probabilities in zip(batch, rows, strict=True):
                    receive(prompt, self._likeliest_label(probabilities, origin))

    def _likeliest_label(self, probabilities: Floats, origin: str) -> Reply | FailedCall:
        """The confidence is the label's share of the probability that all labels have together."""
        total = probabilities.sum()
        if not total >= _LEAST_PROBABILITY:  # It may also be NaN.
            return FailedCall(_UNLIKELY)
        return Reply(self.instructions.labels[probabilities.argmax()], float(probabilities.max() / total), origin)

    def _load(self) -> "_Architecture":
        checkpoint = self.checkpoint
        architecture: type[_Architecture]
        with checkpoint.loading() as transformers:
            tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint.name)
            if transformers.AutoConfig.from_pretrained(checkpoint.name).is_encoder_decoder:
                architecture = _EncoderDecoder
                network = checkpoint.load_network(transformers.AutoModelForSeq2SeqLM)
            elif tokenizer.chat_template:
                architecture = _ChatDecoder
                network = checkpoint.load_network(transformers.AutoModelForCausalLM)
            else:
                raise ValueError("it has no chat template, so it is not tuned to follow instructions.")
        examples = [(break_control_tokens(prompt, tokenizer), label) for prompt, label in self.instructions.examples]
        return architecture(network, tokenizer, Instructions(self.instructions.labels, tuple(examples)))


@dataclass(frozen=True)
class _Architecture(ABC):
    """How one kind of network reads a prompt and predicts its reply."""

    network: Any
    tokenizer: Any
    instructions: Instructions

    @abstractmethod
    def encode(self, prompt: str) -> TokenIds:
        """Return the tokens that the network reads before its answer: the examples and this prompt."""

    @abstractmethod
    def _logits(self, prompts: list[TokenIds], reply: TokenIds) -> Any:
        """Return a tensor of shape (prompts, positions, vocabulary), whose last positions are those of `predict`."""

    def predict(self, prompts: list[TokenIds], reply: TokenIds) -> Floats:
        """Return the next-token probabilities at each token of a begun reply, and at the one after it.

        The shape is (prompts, len(reply) + 1, vocabulary).
        """
        logits = self._logits(prompts, reply)[:, -len(reply) - 1 :]
        return logits.float().softmax(-1).cpu().numpy()

    def longest_prompt(self, reply_length: int) -> int:
        """Return the most tokens that a prompt may have."""
        return context_length(self.network, self.tokenizer)

    def _tensor(self, rows: Sequence[TokenIds]) -> Any:
        import torch

        return torch.tensor(rows, device=self.network.device)


class _EncoderDecoder(_Architecture):
    """A network such as T5, whose decoder holds the reply alone."""

    def encode(self, prompt: str) -> TokenIds:
        return tuple(self.tokenizer.encode(self.instructions.plain(prompt), verbose=False))

    def _logits(self, prompts: list[TokenIds], reply: TokenIds) -> Any:
        begun = (self.network.config.decoder_start_token_id, *reply)
        replies = self._tensor([begun] * len(prompts))
        return self.network(self._tensor(prompts), decoder_input_ids=replies, use_cache=False).logits


class _ChatDecoder(_Architecture):
    """A causal network, which reads the conversation in its chat template and then its own reply."""

    def encode(self, prompt: str) -> TokenIds:
        """Return the conversation up to the first token of the answer, past any place for reasoning."""
        render = partial(self.tokenizer.apply_chat_template, tokenize=False, **_NO_THINKING)
        messages = self.instructions.messages(prompt)
        text = render(messages, add_generation_prompt=True)

        # A finished turn shows what else goes before an answer, such as the final channel of gpt-oss.
        answer = {"role": "assistant", "content": _PLACEHOLDER_ANSWER}
        finished = render([*messages, answer], add_generation_prompt=False)
        before_answer, found, _ = finished.rpartition(_PLACEHOLDER_ANSWER)
        if found and before_answer.startswith(text) and before_answer[len(text) :].strip():
            text = before_answer
        elif text.rstrip().endswith("<think>"):  # This template has no switch, so the reasoning is closed at once.
            text += "\n</think>\n\n"
        return tuple(self.tokenizer.encode(text, add_special_tokens=False, verbose=False))

    def longest_prompt(self, reply_length: int) -> int:
        # The reply shares the context, but its last token is not read.
        return super().longest_prompt(reply_length) - reply_length + 1

    def _logits(self, prompts: list[TokenIds], reply: TokenIds) -> Any:
        rows = self._tensor([prompt + reply for prompt in prompts])
        return self.network(rows, use_cache=False, logits_to_keep=len(reply) + 1).logits
