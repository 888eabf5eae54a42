"""What `ck-explorer scan` says of a scan."""

import pandas as pd

from ck_explorer.io.wording import counted, file_and_line


def skipped_lines(skipped: pd.DataFrame) -> list[str]:
    """Write a line for each row of `Catalog.skipped`, as a compiler would."""
    rows = skipped[["file", "line", "reason"]].to_numpy()
    return [f"{file_and_line(file, line)}: skipped: {reason}" for file, line, reason in rows]


def target_lines(targets: pd.DataFrame) -> list[str]:
    """Write a sentence for each row of `catalog.resources.target_counts`."""
    lines = []
    for target, with_code, spilling, unknown in targets.to_numpy():
        line = f"{target} has code for {counted(with_code, 'instance')}, {spilling:,} with spills."
        if unknown:
            line += f" The figures of {counted(unknown, 'instance')} are unknown."
        lines.append(line)
    return lines


def saved_line(path: str, has_source: bool, with_source: bool) -> str:
    """Say whether a saved file holds the text of the scanned headers."""
    if not has_source:
        return f"Saved {path}."
    if with_source:
        return f"Saved {path}, which holds the text of CK's headers."
    return (
        f"Saved {path} without source text. Add --with-source if it must give the same verdicts on "
        "another machine."
    )
