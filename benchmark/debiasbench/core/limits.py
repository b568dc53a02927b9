"""The sizes beyond which a model is refused before any memory is spent on it."""

from debiasbench.core.errors import InputError

MAX_COEFFICIENTS = 2_000
MAX_VALUES = 500_000_000  # numbers held for all rows together
MAX_CLASSES = 50
MAX_CLASS_COMBINATIONS = 100


def check_size(rows: int, per_row: int, reason: str) -> None:
    """Refuse `per_row` numbers for each row if they are too many. `reason` says what they are."""
    if rows * per_row > MAX_VALUES:
        raise InputError(
            f"{rows:,} rows with {reason} exceed the limit of {MAX_VALUES:,} values. "
            "Use fewer terms or classes, or a random sample of the rows."
        )
