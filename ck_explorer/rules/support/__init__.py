"""Whether an instance can run a problem, as CK's own checks would answer, and why not.

`verdicts` judges many pairs at once, and `verdict_table` explains one problem in full. `usability`
adds what CK's checks leave out. The hand-written rules are in `families`, in the terms of `checks`.
For a CK that no rule knows, `source` and `host` run that CK's own checks.
"""

from ck_explorer.rules.support.usability import builds
from ck_explorer.rules.support.verdicts import candidate_rows, judge, judge_columns, runnable_rows

__all__ = ["builds", "candidate_rows", "judge", "judge_columns", "runnable_rows"]
