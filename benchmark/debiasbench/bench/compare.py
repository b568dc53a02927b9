"""`compare`: the benchmark on a user's table, with no YAML."""

from typing import Any

from debiasbench.bench.board.leaderboard import Leaderboard
from debiasbench.bench.options import CompareOptions
from debiasbench.bench.run import run_benchmark
from debiasbench.bench.runner.config import read_config
from debiasbench.core.options import documented
from debiasbench.inputs.reader import Source
from debiasbench.questions.table import UserTable


@documented(CompareOptions)
def compare(data: Source, formula: str, **keywords: Any) -> Leaderboard:
    """Benchmark methods on a table.

    Example:
        compare("posts.csv", "offensive ~ age", labels={"offensive": "gpt4"}, experts=[200]).to_frame()
    """
    options = CompareOptions.read({"data": data, "formula": formula, **keywords})
    table = UserTable.of(data, options)
    settings: dict[str, Any] = {"name": table.title, "datasets": [table]}
    if options.experts:
        settings["experiments"] = [{"expert-share": {"experts": list(options.experts)}}]
    return run_benchmark(read_config(settings, **options.overrides), options)
