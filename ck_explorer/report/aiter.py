"""Sentences on aiter that more than one answer uses."""

from ck_explorer.analysis.aiter import BackendWins
from ck_explorer.io.wording import percent


def other_backends_text(wins: BackendWins | None) -> str:
    if wins is None:
        return ""
    where = f" on {wins.arch}" if wins.arch else ""
    counts = ", ".join(f"{name} {count:,}" for name, count in wins.others.items())
    return (
        f"Other back ends win {percent(wins.share)} of aiter's {wins.shapes:,} tuned "
        f"{wins.family.prefix} shapes{where} ({counts}), so the fastest kernel is probably not "
        "CK's."
    )
