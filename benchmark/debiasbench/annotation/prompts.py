"""Prompts: a template over a row's columns, and the instructions that all of a run's prompts share."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import pandas as pd

from debiasbench.core.errors import InputError, find_name, listing
from debiasbench.core.notes import spell

Messages = list[dict[str, str]]  # A conversation, in which each message has a "role" and a "content".

# {{name}} is the literal text {name}. Braces around quotes or line breaks, as in JSON, are no placeholder.
_PLACEHOLDER = re.compile(r'\{(?P<literal>\{[^{}"\n]+\})\}|\{(?P<column>[^{}"\n]+)\}')


@dataclass(frozen=True)
class Template:
    """Text with {column} placeholders. It is filled in one pass, so braces in a cell stay text."""

    text: str

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for _, column in _PLACEHOLDER.findall(self.text) if column))

    def spelt_as(self, columns: Collection[str]) -> "Template":
        """Return this template, with every column's name in the case that the table has it in."""

        def respell(match: re.Match[str]) -> str:
            if match["literal"]:
                return match[0]
            return "{" + find_name("column in the prompt:", match["column"], columns) + "}"

        return Template(_PLACEHOLDER.sub(respell, self.text))

    def asking_for(self, labels: Sequence[str]) -> "Template":
        """Return this template, with a closing line that lists the labels unless it names them all itself."""
        wording = _PLACEHOLDER.sub(" ", self.text)
        if all(re.search(rf"(?<!\w){re.escape(label)}(?!\w)", wording, re.IGNORECASE) for label in labels):
            return self
        return Template(f"{self.text}\n\nAnswer with one of these and nothing else: {', '.join(labels)}")

    def fill(self, table: pd.DataFrame) -> list[str]:
        """Return each row's prompt. It is empty for a row whose cells are all empty."""
        if not self.columns:
            raise InputError(f"The prompt names no column. Put one in braces, from {listing(table.columns)}.")
        cells = table[self.columns].astype(object)
        rows = cells.where(cells.notna(), "").to_dict("records")
        prompts = [self._fill_row(row) for row in rows]
        if not any(prompts):
            raise InputError(f"No row has any text in {listing(self.columns)}. Check the table and --prompt.")
        return prompts

    def _fill_row(self, row: dict[str, object]) -> str:
        texts = {column: spell(cell) for column, cell in row.items()}
        if not any(text.strip() for text in texts.values()):
            return ""
        return _PLACEHOLDER.sub(lambda match: match["literal"] or texts[match["column"]], self.text)


@dataclass(frozen=True)
class Instructions:
    """What all of a run's prompts share. These fields, under these names, are a part of each reply's key in a cache."""

    labels: tuple[str, ...]
    examples: tuple[tuple[str, str], ...] = ()  # Each is a prompt and its label.

    def messages(self, prompt: str) -> Messages:
        """Return the conversation that goes through the examples and then asks this prompt."""
        messages = []
        for example, label in self.examples:
            messages.append({"role": "user", "content": example})
            messages.append({"role": "assistant", "content": label})
        return [*messages, {"role": "user", "content": prompt}]

    def plain(self, prompt: str) -> str:
        """Return the same conversation for a model that has no chat format."""
        examples = [f"{example}\n{label}" for example, label in self.examples]
        return "\n\n".join([*examples, prompt])


def text_bytes(messages: Messages) -> int:
    """Count the bytes of text in a conversation."""
    return sum(len(message["content"].encode()) for message in messages)
