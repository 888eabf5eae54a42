"""Linting each bundled catalogue, and one edited instance with the search for its fixes.

python benchmarks/lint.py
"""

import time

from ck_explorer.api.lint import lint
from ck_explorer.catalog.catalog import load_catalog


def main() -> None:
    for name in ("2024-10", "2026-05"):
        catalog = load_catalog(name)
        for gpu in ("MI300X", "MI355X", "gfx1201"):
            start = time.process_time()
            found = lint(catalog, gpu)
            assert found.summary
            seconds = time.process_time() - start
            counts = ", ".join(
                f"{n:,} {kind}" for kind, n in found["severity"].value_counts().items()
            )
            print(f"{name}, {len(catalog):,} instances, {gpu}: {seconds:.2f} s of CPU ({counts})")
        gemms = catalog.filter(template="DeviceGemm_Xdl_CShuffleV3", tile="128x128x64")
        edited = next(iter(gemms)).replace(BlockSize=64)
        start = time.process_time()
        found = lint(edited, "MI300X")
        milliseconds = 1000 * (time.process_time() - start)
        print(f"{name}, one instance: {milliseconds:.0f} ms of CPU ({len(found)} findings)")


if __name__ == "__main__":
    main()
