"""An SVG drawing in which hovering over a thread lights up its shapes in every picture.

All pictures are panels of one SVG, and all the shapes of one thread are in one group. So the CSS
rule `g:hover` follows a thread everywhere, with no script and no ids. That works alike in a
notebook's output, in the explorer and in an exported page.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from html import escape
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

WIDTH = 720
#: The style sheet has this many colours for waves, and as many for K0.
COLOURS = 8


class Mark(StrEnum):
    """How a thread's shape looks and behaves. The values are CSS classes."""

    #: It has its wave's colour, and hovering over it selects the thread.
    OWN = "own"
    #: It is clear until the thread is selected, and hovering over it selects the thread.
    SPOT = "spot"
    #: It is clear until the thread is selected from another shape.
    ECHO = "echo"
    #: It is an echo in the colour of reads.
    READ = "read"


@dataclass(frozen=True)
class Panel:
    """A rectangle of the drawing, with a grid of `columns` by `rows` cells on it."""

    left: float
    top: float
    width: float
    height: float
    columns: float = 1
    rows: float = 1

    def point(self, column: float, row: float) -> tuple[float, float]:
        return (
            self.left + column * self.width / self.columns,
            self.top + row * self.height / self.rows,
        )

    def rectangles(
        self, column: ArrayLike, row: ArrayLike, columns: ArrayLike, rows: ArrayLike
    ) -> list[str]:
        """Write rectangles of cells as pieces of a path. The arguments are broadcast together."""
        scale_x, scale_y = self.width / self.columns, self.height / self.rows
        pixels = np.broadcast_arrays(
            self.left + np.multiply(column, scale_x),
            self.top + np.multiply(row, scale_y),
            np.maximum(np.multiply(columns, scale_x), 0.2),
            np.maximum(np.multiply(rows, scale_y), 0.2),
        )
        corners = zip(*(_texts(values) for values in pixels), strict=True)
        return [f"M{x} {y}h{width}v{height}h-{width}z" for x, y, width, height in corners]


def _texts(pixels: NDArray[np.float64]) -> list[str]:
    """Write coordinates to a tenth of a pixel. Few of them differ, so each is formatted once."""
    distinct, positions = np.unique(np.round(pixels, 1).ravel(), return_inverse=True)
    texts = [f"{value:g}" for value in distinct.tolist()]
    return [texts[position] for position in positions.tolist()]


class Canvas:
    """Collects the pictures from top to bottom. `bottom` is where the next one starts."""

    def __init__(self, threads: int, wave_size: int) -> None:
        self.bottom = 0.0
        self._wave_size = wave_size
        self._base: list[str] = []
        self._labels: list[str] = []
        self._marks: list[dict[Mark, list[str]]] = [defaultdict(list) for _ in range(threads)]
        self._notes: list[list[str]] = [[] for _ in range(threads)]

    def text(self, x: float, y: float, text: str, style: str = "caption") -> None:
        self._labels.append(f'<text class="{style}" x="{x:.1f}" y="{y:.1f}">{escape(text)}</text>')

    def fill(self, style: str, rectangles: Iterable[str]) -> None:
        """Draw shapes that belong to no thread."""
        self._base.append(f'<path class="{style}" d="{"".join(rectangles)}"/>')

    def outline(self, style: str, rectangles: Iterable[str]) -> None:
        """Draw shapes over those of the threads."""
        self._labels.append(f'<path class="{style}" d="{"".join(rectangles)}"/>')

    def ground(self, panel: Panel) -> None:
        self.fill("ground", panel.rectangles(0, 0, panel.columns, panel.rows))

    def mark(self, mark: Mark, threads: ArrayLike, rectangles: list[str]) -> None:
        """Give each rectangle to the thread at the same position."""
        for thread, rectangle in zip(np.ravel(threads).tolist(), rectangles, strict=True):
            self._marks[thread][mark].append(rectangle)

    def note(self, notes: Iterable[str]) -> None:
        """Add a line to the tooltip of each thread, from the first thread on."""
        for lines, note in zip(self._notes, notes, strict=False):
            lines.append(note)

    def html(self, description: str) -> str:
        threads = "".join(map(self._thread, range(len(self._marks))))
        return (
            f'<style>{_style()}</style><svg class="ckx-layout" role="img" '
            f'aria-label="{escape(description)}" viewBox="-2 0 {WIDTH + 4} {self.bottom:.0f}">'
            f'<g class="base">{"".join(self._base)}</g><g class="threads">{threads}</g>'
            f'<g class="labels">{"".join(self._labels)}</g></svg>'
        )

    def _thread(self, thread: int) -> str:
        wave, lane = divmod(thread, self._wave_size)
        tooltip = "\n".join([f"Thread {thread}: wave {wave}, lane {lane}", *self._notes[thread]])
        paths = "".join(
            f'<path class="{mark}" d="{"".join(rectangles)}"/>'
            for mark, rectangles in self._marks[thread].items()
        )
        # Within a wave, the colour deepens from the first lane to the last.
        opacity = 0.4 + 0.6 * lane / (self._wave_size - 1)
        return (
            f'<g class="wave{wave % COLOURS}" fill-opacity="{opacity:.2f}">'
            f"<title>{escape(tooltip)}</title>{paths}</g>"
        )


@cache
def _style() -> str:
    return Path(__file__).with_suffix(".css").read_text(encoding="utf-8")
