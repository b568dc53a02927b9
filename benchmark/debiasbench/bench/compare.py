"""`compare`: the benchmark on a user's table, with no YAML."""

from collections.abc import Sequence
from typing import Any

from debiasbench.bench.board.leaderboard import Leaderboard
from debiasbench.bench.run import run
from debiasbench.core.keywords import QUESTION, passing_on
from debiasbench.inputs.reader import Source
from debiasbench.questions.table import UserTable


@passing_on(UserTable, run, described=QUESTION)
def compare(data: Source, formula: str, *, experts: Sequence[int] = (), **options: Any) -> Leaderboard:
    """Benchmark methods on a table. The keywords from `methods` on are those of `run`.

    Example:
        compare("posts.csv", "offensive ~ age", labels={"offensive": "gpt4"}, experts=[200]).to_frame()

    Args:
        data: A DataFrame, a file or a Hugging Face data set, with one row for each text.
        formula: The regression, written with the experts' columns.
        experts: Run only these numbers of expert labels, at the table's full size.
    """
    settings = {key: options.pop(key) for key in run.__kwdefaults__ or () if key in options}
    table = UserTable.configure({"path": data, "formula": formula, **options}, "the question")
    config: dict[str, Any] = {"name": table.title, "datasets": [table]}
    if experts:
        config["experiments"] = [{"expert-share": {"experts": list(experts)}}]
    leaderboard = run(config, **settings)
    assert isinstance(leaderboard, Leaderboard)
    return leaderboard
