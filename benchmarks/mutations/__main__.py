"""Prints the rates as a Markdown table: `python -m benchmarks.mutations [--seed N] [--misses] [WORD ...]`."""

from __future__ import annotations

import argparse
import collections
import multiprocessing
import os

from benchmarks.mutations.mutants import mutants


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="keep only the notebooks or mistakes with one of these in their name")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--misses", action="store_true", help="list every mutant that was not fixed")
    options = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    from benchmarks.mutations.scoring import VERDICTS, score

    words = options.words or [""]
    chosen = [m for m in mutants(options.seed) if any(word in f"{m.notebook} {m.mistake}" for word in words)]
    with multiprocessing.Pool(options.jobs) as pool:
        scores = [result for result in pool.imap(score, chosen, chunksize=8) if result.verdict]
    for result in scores if options.misses else ():
        if result.verdict != "fixed":
            mutant = result.mutant
            print(f"{result.verdict.upper()} [{mutant.notebook}; {mutant.mistake}] {mutant.line}\n    {result.detail}")

    groups = collections.defaultdict(list)
    for result in scores:
        groups[result.mutant.mistake].append(result)
    print(f"| Mistake | Raise | Explained | {' | '.join(verdict.capitalize() for verdict in VERDICTS)} |")
    print("| --- " * (len(VERDICTS) + 3) + "|")
    for name, group in [*sorted(groups.items()), ("**All**", scores)]:
        counts = [sum(result.explained for result in group)]
        counts += [sum(result.verdict == verdict for result in group) for verdict in VERDICTS]
        shown = [f"{count} ({count / len(group):.1%})" if group is scores else str(count) for count in counts]
        print(f"| {name} | {len(group)} | {' | '.join(shown)} |")


if __name__ == "__main__":
    main()
