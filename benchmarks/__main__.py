"""Run asp-explain beside its peers, check that the values agree, and print a table."""

import argparse
import platform
from importlib import import_module
from pathlib import Path

import psutil

from benchmarks.harness import Bench

TOPICS = [
    "tree_shap",
    "counterfactuals",
    "plans",
    "circuits",
    "lineages",
    "queries",
    "replay",
    "windows",
    "compare",
    "growth",
    "repairs",
    "cleaning",
    "command",
]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("topics", nargs="*", help=f"some of: {', '.join(TOPICS)}")
    parser.add_argument("--smoke", action="store_true", help="a tiny case of each, without peers")
    parser.add_argument("--data", type=Path, help="the folder with lineages/, dirty/ and network/")
    parser.add_argument("--tpch-queries", type=Path, help="the folder with q01.sql … q22.sql")
    parser.add_argument("--tpcds-queries", type=Path, help="the folder with q01.sql … q99.sql")
    parser.add_argument("--tpcds-data", type=Path, help="the folder with a Parquet file per table")
    arguments = parser.parse_args()
    if unknown := set(arguments.topics) - set(TOPICS):
        parser.error(f"no topic is called {', '.join(unknown)}")
    bench = Bench(
        arguments.smoke,
        arguments.data,
        arguments.tpch_queries,
        arguments.tpcds_queries,
        arguments.tpcds_data,
    )
    memory = psutil.virtual_memory().total / 2**30
    print(f"{psutil.cpu_count()} cores, {memory:.0f} GB, Python {platform.python_version()}")
    for topic in arguments.topics or TOPICS:
        print(f"\n## {topic}\n\n| Work | Measured | Target | |\n|---|---|---|---|", flush=True)
        import_module(f"benchmarks.{topic}").run(bench)


if __name__ == "__main__":
    main()
