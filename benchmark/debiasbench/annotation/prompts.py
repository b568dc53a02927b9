"""Prompts: a template over a row's columns, and the task that is put to a model."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import pandas as pd

from debiasbench.core.errors import InputError, find_name, listing
from debiasbench.core.notes import spell

Messages = list[dict[str, str]]

# {{name}} is the text {name}. Braces around quotes or line breaks, as in JSON, are no placeholder.
_PLACEHOLDER = re.compile(r'\{(\{[^{}"\n]+\})\}|\{([^{}"\n]+)\}')


@dataclass(frozen=True)
class Template:
    """Text with {column} placeholders. It is filled in one pass, so braces in a cell stay text."""

    text: str

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for _, name in _PLACEHOLDER.findall(self.text) if name))

    def spelt_as(self, columns: Collection[str]) -> "Template":
        """This template, with every column's name in the case that the table has it in."""

        def spelt(match: re.Match[str]) -> str:
            return match[0] if match[1] else f"{{{find_name('column in the prompt:', match[2], columns)}}}"

        return Template(_PLACEHOLDER.sub(spelt, self.text))

    def asking_for(self, labels: Sequence[str]) -> "Template":
        """This template, with a closing line that lists the labels unless it names them all itself."""
        wording = _PLACEHOLDER.sub(" ", self.text)
        if all(re.search(rf"(?<!\w){re.escape(label)}(?!\w)", wording, re.IGNORECASE) for label in labels):
            return self
        return Template(f"{self.text}\n\nAnswer with one of these and nothing else: {', '.join(labels)}")

    def fill(self, table: pd.DataFrame) -> list[str]:
        """Each row's prompt; empty for a row whose cells are all empty."""
        if not self.columns:
            raise InputError(f"The prompt names no column. Put one in braces, from {listing(table.columns)}.")
        cells = table[self.columns].astype(object)
        prompts = [self._fill_row(row) for row in cells.where(cells.notna(), "").to_dict("records")]
        if not any(prompts):
            raise InputError(f"No row has any text in {listing(self.columns)}. Check the table and --prompt.")
        return prompts

    def _fill_row(self, row: dict[str, object]) -> str:
        texts = {name: spell(cell) for name, cell in row.items()}
        if not any(text.strip() for text in texts.values()):
            return ""
        return _PLACEHOLDER.sub(lambda match: match[1] or texts[match[2]], self.text)


@dataclass(frozen=True)
class Task:
    """What all of a run's prompts share: the labels, and worked examples as (prompt, label)."""

    labels: tuple[str, ...]
    examples: tuple[tuple[str, str], ...] = ()

    def messages(self, prompt: str) -> Messages:
        turns = [turn for example in self.examples for turn in zip(("user", "assistant"), example, strict=True)]
        return [{"role": role, "content": content} for role, content in (*turns, ("user", prompt))]

    def plain(self, prompt: str) -> str:
        """The same conversation for a model that has no chat format."""
        return "\n\n".join([*(f"{asked}\n{label}" for asked, label in self.examples), prompt])


def size(messages: Messages) -> int:
    """The bytes of text in a conversation."""
    return sum(len(message["content"].encode()) for message in messages)
