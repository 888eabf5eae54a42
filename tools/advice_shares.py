"""How often lint's advice on speed fires on winners, and how often a foretold spill comes true.

python tools/advice_shares.py
"""

import ck_explorer as ckx
from ck_explorer.catalog.resources import resources_on
from ck_explorer.rules.lint.tuning import TUNING_RULES

SOURCE = "MIOpen system database, ROCm 7.2"


def main() -> None:
    catalog = ckx.load_catalog("rocm-7.2")
    timings = ckx.load_timings()
    timed = ckx.join(timings[timings["source"] == SOURCE], catalog)
    winners = timed.sort_values("time_ms").drop_duplicates("problem")["id"].dropna()
    findings = ckx.lint(catalog.filter(id=winners.unique()), "MI300X")
    print(f"{winners.nunique():,} instances win {len(winners):,} problems on MI300X.")
    for rule in TUNING_RULES:
        advised = findings.loc[findings["rule"] == rule.name, "id"].unique()
        of_instances, of_wins = len(advised) / winners.nunique(), winners.isin(advised).mean()
        print(f"  {rule.name}: {of_instances:.1%} of the instances, {of_wins:.1%} of the wins")

    for arch in ("gfx90a", "gfx1100", "gfx1201"):
        spills = resources_on(catalog, arch)["vgpr_spills"].dropna() > 0
        findings = ckx.lint(catalog.filter(id=spills.index), arch)
        print(f"On {arch}, {spills.sum():,} of {len(spills):,} compiled instances spill.")
        for rule in ("must_spill", "spill_risk"):
            advised = spills[findings.loc[findings["rule"] == rule, "id"]]
            print(f"  {rule}: {advised.sum():,} of {len(advised):,}")


if __name__ == "__main__":
    main()
