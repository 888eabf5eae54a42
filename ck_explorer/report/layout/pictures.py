"""The pictures of a tile layout: loads, LDS, bank conflicts, the instruction's lanes and C.

A is drawn on the left and B on the right. A picture of a large tile shows only its start, so that
the drawing has a bounded number of shapes.
"""

from math import ceil

import numpy as np

from ck_explorer.description.layout import banks
from ck_explorer.description.layout.block_copy import K0, K1, ROW, Indexes
from ck_explorer.description.layout.tile import OperandTile, Shuffle, WaveGrid, WorkgroupLayout
from ck_explorer.io.wording import counted
from ck_explorer.report.layout.canvas import COLOURS, WIDTH, Canvas, Mark, Panel

_COLUMN_WIDTH = 352
_LEFTS = (0, WIDTH - _COLUMN_WIDTH)
_LINE = 15
_GAP = 8
#: The lines of LDS are drawn side by side in this many strips.
_STRIPS = 4
#: No picture has more shapes of one kind than this.
_MOST_SHAPES = 2048
_MOST_LDS_LINES = 256


def draw(layout: WorkgroupLayout) -> str:
    """Draw every picture that the layout allows, as one SVG with its style sheet."""
    canvas = Canvas(layout.block_size, layout.wave_size)
    _legend(canvas, layout)
    _draw_loads(canvas, layout)
    _draw_lds(canvas, layout)
    _draw_conflicts(canvas, layout)
    if layout.waves is None:
        _heading(canvas, "Matrix instruction and output")
        _captions(canvas, "The lanes' reads and accumulators are unknown for this kernel.")
    else:
        _draw_instruction(canvas, layout, layout.waves)
        _draw_output(canvas, layout, layout.waves)
    canvas.bottom += _GAP
    return canvas.html("How the threads of one workgroup move A, B and C")


def _heading(canvas: Canvas, text: str) -> None:
    canvas.bottom += _LINE + _GAP
    canvas.text(0, canvas.bottom, text, "heading")


def _captions(canvas: Canvas, *texts: str) -> None:
    """Write one line, with a text for each column."""
    canvas.bottom += _LINE
    for left, text in zip(_LEFTS, texts, strict=False):
        canvas.text(left, canvas.bottom, text)


def _reserve(canvas: Canvas, height: float) -> float:
    """Make room for a row of panels, and return its top."""
    top = canvas.bottom + 5
    canvas.bottom = top + height
    return top


def _swatches(canvas: Canvas, title: str, style: str, count: int) -> None:
    """Write a colour key at the right end of the current line."""
    shown = min(count, COLOURS)
    left = WIDTH - 24 * shown
    canvas.text(left - 6, canvas.bottom, title, "key")
    for index in range(shown):
        swatch = Panel(left + 24 * index, canvas.bottom - 9, 10, 10)
        canvas.outline(f"{style}{index}", swatch.rectangles(0, 0, 1, 1))
        canvas.text(swatch.left + 13, canvas.bottom, str(index))


def _legend(canvas: Canvas, layout: WorkgroupLayout) -> None:
    _captions(canvas, "Hover over a thread to follow it. Later lanes have stronger colours.")
    _swatches(canvas, "Wave", "wave", ceil(layout.block_size / layout.wave_size))


def _span(first: int, count: int) -> str:
    return str(first) if count == 1 else f"{first}-{first + count - 1}"


# Loads


def _draw_loads(canvas: Canvas, layout: WorkgroupLayout) -> None:
    tiles = layout.operands
    _heading(canvas, "Loads from global memory, in one K step")
    _captions(canvas, *map(_tile_caption, tiles))
    top = _reserve(canvas, 72)
    for left, tile in zip(_LEFTS, tiles, strict=True):
        k0, rows, k1 = tile.copy.lengths
        _draw_load_map(canvas, Panel(left, top, _COLUMN_WIDTH, 72, rows, k0 * k1), tile)
    _captions(canvas, *map(_load_caption, tiles))


def _tile_caption(tile: OperandTile) -> str:
    k0, rows, k1 = tile.copy.lengths
    return f"{tile.name}: {rows} of {tile.axis} across, {k0 * k1} of K down"


def _load_caption(tile: OperandTile) -> str:
    copy = tile.copy
    k0, rows, k1 = copy.thread_slice
    along = tile.axis if copy.vector_axis == ROW else "K"
    return (
        f"Each of {counted(copy.loaders, 'thread')} loads {rows} x {k0 * k1}, "
        f"in vectors of {copy.vector} along {along}."
    )


def _draw_load_map(canvas: Canvas, panel: Panel, tile: OperandTile) -> None:
    copy = tile.copy
    slice_k0, slice_rows, slice_k1 = copy.thread_slice
    # A slice of whole K1 vectors is one run along K. Any other has a run in each of its K0.
    runs, run_length = slice_k0, slice_k1
    if slice_k1 == tile.k1:
        runs, run_length = 1, slice_k0 * slice_k1
    runs = min(runs, max(_MOST_SHAPES // copy.loaders, 1))
    origins = copy.origins
    k = (origins[:, K0, None] + np.arange(runs)) * tile.k1 + origins[:, K1, None]
    canvas.ground(panel)
    rectangles = panel.rectangles(origins[:, ROW, None], k, slice_rows, run_length)
    canvas.mark(Mark.OWN, np.repeat(np.arange(copy.loaders), runs), rectangles)
    canvas.note(
        f"Loads {tile.name}: {tile.axis} {_span(row, slice_rows)}, "
        f"K0 {_span(k0, slice_k0)}, K1 {_span(k1, slice_k1)}"
        for k0, row, k1 in origins.tolist()
    )


# LDS


class _LdsMap:
    """The start of one tile in LDS, as lines of all the banks that are wrapped into strips."""

    def __init__(self, tile: OperandTile, left: float, top: float, height: float) -> None:
        self.line_bytes = banks.bank_count(tile.arch) * banks.BANK_BYTES
        self.run_bytes = max(tile.copy.thread_slice[K1] * tile.lds_bits // 8, 1)
        self.all_lines = ceil((tile.offsets.max() + tile.k1) * tile.lds_bits / 8 / self.line_bytes)
        affordable = max(_MOST_SHAPES * self.run_bytes // self.line_bytes, 1)
        self.lines = min(self.all_lines, _MOST_LDS_LINES, affordable)
        self.strip_lines = ceil(self.lines / _STRIPS)
        # A tenth of a line parts one strip from the next.
        self._pitch = 1.1 * self.line_bytes
        across = (_STRIPS - 1) * self._pitch + self.line_bytes
        self._panel = Panel(left, top, _COLUMN_WIDTH, height, across, self.strip_lines)

    def grounds(self) -> list[str]:
        first_lines = np.arange(0, self.lines, self.strip_lines)
        lines = np.minimum(self.lines - first_lines, self.strip_lines)
        columns = first_lines // self.strip_lines * self._pitch
        return self._panel.rectangles(columns, 0, self.line_bytes, lines)

    def runs(self, addresses: Indexes, owners: Indexes, length: int) -> tuple[Indexes, list[str]]:
        """Draw runs of bytes, and return the owner of each rectangle. A run may span two lines."""
        addresses, owners = (each.ravel() for each in np.broadcast_arrays(addresses, owners))
        heads = np.minimum(length, self.line_bytes - addresses % self.line_bytes)
        starts = np.concatenate([addresses, addresses + heads])
        lengths = np.concatenate([heads, np.minimum(length - heads, self.line_bytes)])
        shown = (lengths > 0) & (starts < self.lines * self.line_bytes)
        owners, starts, lengths = self._joined(
            np.tile(owners, 2)[shown], starts[shown], lengths[shown]
        )
        line, byte = np.divmod(starts, self.line_bytes)
        strip, row = np.divmod(line, self.strip_lines)
        return owners, self._panel.rectangles(strip * self._pitch + byte, row, lengths, 1)

    def _joined(
        self, owners: Indexes, starts: Indexes, lengths: Indexes
    ) -> tuple[Indexes, Indexes, Indexes]:
        """Join the runs of one owner that follow each other within a line."""
        order = np.lexsort((starts, owners))
        owners, starts, lengths = owners[order], starts[order], lengths[order]
        begins = starts % self.line_bytes == 0
        begins[:1] = True
        begins[1:] |= (owners[1:] != owners[:-1]) | (starts[1:] != starts[:-1] + lengths[:-1])
        firsts = np.flatnonzero(begins)
        return owners[firsts], starts[firsts], np.add.reduceat(lengths, firsts)


def _draw_lds(canvas: Canvas, layout: WorkgroupLayout) -> None:
    tiles = layout.operands
    _heading(canvas, "Place in LDS")
    k0 = max(tile.copy.lengths[K0] for tile in tiles)
    _swatches(canvas, "K0" if k0 <= COLOURS else f"K0 mod {COLOURS}", "k", k0)
    _captions(canvas, *(_lds_caption(tile) for tile in tiles))
    top = _reserve(canvas, 120)
    maps = [_LdsMap(tile, left, top, 120) for left, tile in zip(_LEFTS, tiles, strict=True)]
    for lds_map, tile in zip(maps, tiles, strict=True):
        _draw_lds_map(canvas, lds_map, tile)
    _captions(canvas, *map(_lines_caption, maps))
    hovered = "A hovered thread's writes are filled, and its first reads are outlined."
    _captions(canvas, f"Each line spans all {banks.bank_count(tiles[0].arch)} banks. {hovered}")


def _lds_caption(tile: OperandTile) -> str:
    vectors = f"{tile.name}: vectors of {tile.k1} {tile.lds_type}"
    if tile.is_swizzled:
        return f"{vectors}, XOR-swizzled"
    if tile.padding > 0:
        return f"{vectors}, with gaps for padding"
    return f"{vectors}, with no padding"


def _lines_caption(lds_map: _LdsMap) -> str:
    lines = counted(lds_map.lines, "line")
    if lds_map.lines < lds_map.all_lines:
        lines = f"The first {lds_map.lines} of {lds_map.all_lines:,} lines"
    return f"{lines} of {lds_map.line_bytes} bytes, in strips of {lds_map.strip_lines}"


def _draw_lds_map(canvas: Canvas, lds_map: _LdsMap, tile: OperandTile) -> None:
    canvas.fill("ground", lds_map.grounds())
    vector_bytes = max(tile.k1 * tile.lds_bits // 8, 1)
    for colour in range(min(len(tile.offsets), COLOURS)):
        addresses = tile.offsets[colour::COLOURS] * tile.lds_bits // 8
        canvas.fill(f"k{colour}", lds_map.runs(addresses, np.array(0), vector_bytes)[1])

    written = tile.written(tile.copy.thread_slice[K1])
    canvas.mark(Mark.SPOT, *lds_map.runs(written, np.arange(tile.copy.loaders), lds_map.run_bytes))
    canvas.note(_access_notes(f"First write of {tile.name}", written[0], lds_map))

    read = tile.read(tile.read_vector)
    if read is not None and tile.reads is not None:
        threads, repeats = tile.reads.rows.shape
        first = read[: min(repeats, _MOST_SHAPES // threads)]
        read_bytes = max(tile.read_vector * tile.lds_bits // 8, 1)
        canvas.mark(Mark.READ, *lds_map.runs(first, np.arange(threads), read_bytes))
        canvas.note(_access_notes(f"First read of {tile.name}", read[0], lds_map))


def _access_notes(action: str, addresses: Indexes, lds_map: _LdsMap) -> list[str]:
    return [
        f"{action}: byte {address}, bank {address % lds_map.line_bytes // banks.BANK_BYTES}"
        for address in addresses.tolist()
    ]


# Bank conflicts


def _draw_conflicts(canvas: Canvas, layout: WorkgroupLayout) -> None:
    accesses = []
    for left, tile in zip(_LEFTS, layout.operands, strict=True):
        accesses.append((left, f"{tile.name} writes", tile.write_conflicts))
        accesses.append((left + 180, f"{tile.name} reads", tile.read_conflicts))
    _heading(canvas, "Bank conflicts")
    unknown = "Lane groups are published only for aligned 16-byte accesses on CDNA 1 to 3."
    if all(conflicts is None for *_, conflicts in accesses):
        _captions(canvas, f"The conflicts are unknown. {unknown}")
        return
    canvas.bottom += _LINE
    baseline, top = canvas.bottom, _reserve(canvas, 72)
    for left, title, conflicts in accesses:
        if conflicts is None:
            canvas.text(left, baseline, f"{title}: unknown")
            continue
        verdict = "no conflict" if conflicts.ways == 1 else f"{conflicts.ways}-way conflict"
        canvas.text(left, baseline, f"{title}: {verdict}")
        panel = Panel(left, top, 168, 72, banks.SLOTS, len(conflicts.phases))
        _draw_phases(canvas, panel, conflicts, layout.block_size)
    _captions(
        canvas,
        "Each grid is the worst access of a wave, with the 32 banks across in fours, and its 8 "
        "phases of 8 lanes down.",
    )
    if any(conflicts is None for *_, conflicts in accesses):
        _captions(canvas, unknown)


def _draw_phases(canvas: Canvas, panel: Panel, conflicts: banks.Conflicts, threads: int) -> None:
    access, worst_wave = conflicts.worst
    counts = conflicts.counts[access, worst_wave]
    canvas.ground(panel)
    for style, cells in (("free", counts == 1), ("conflict", counts > 1)):
        phases, slots = np.nonzero(cells)
        canvas.fill(style, panel.rectangles(slots, phases, 1, 1))
    every_phase, every_slot = np.indices(counts.shape)
    canvas.outline("grid", panel.rectangles(every_slot, every_phase, 1, 1))
    for phase, slot in np.argwhere(counts > 1).tolist():
        canvas.text(*panel.point(slot + 0.5, phase + 0.85), str(counts[phase, slot]), "count")

    addresses = conflicts.addresses[access].ravel()[:threads]
    active = np.flatnonzero(addresses != banks.IDLE)
    wave, lane = np.divmod(active, conflicts.phases.size)
    phase_of_lane = np.argsort(conflicts.phases.ravel()) // conflicts.phases.shape[1]
    slot_of_thread = addresses[active] // banks.ACCESS_BYTES % banks.SLOTS
    for mark, chosen in ((Mark.SPOT, wave == worst_wave), (Mark.ECHO, wave != worst_wave)):
        rectangles = panel.rectangles(slot_of_thread[chosen], phase_of_lane[lane[chosen]], 1, 1)
        canvas.mark(mark, active[chosen], rectangles)


# The matrix instruction


def _draw_instruction(canvas: Canvas, layout: WorkgroupLayout, waves: WaveGrid) -> None:
    instruction = waves.instruction
    if not layout.knows_instruction:
        _heading(canvas, "Lanes of the matrix instruction")
        _captions(
            canvas,
            "The lanes are not drawn. CK may take one of this GPU's longer instructions, which "
            "AMD's calculator does not describe.",
        )
        return
    size = instruction.size
    _heading(canvas, f"Lanes of one {instruction.name}")
    first, second = layout.tiles
    _captions(
        canvas,
        f"A and B: {size} of M or N across, {instruction.k} of K down",
        f"C: {size} of {second.axis} across, {size} of {first.axis} down",
    )
    top = _reserve(canvas, 96)
    inputs = Panel(_LEFTS[0], top, _COLUMN_WIDTH, 96, size, instruction.k)
    output = Panel(_LEFTS[1], top, _COLUMN_WIDTH, 96, size, size)
    _draw_lanes(canvas, inputs, waves, instruction.input_k, instruction.repeats_inputs)
    _draw_lanes(canvas, output, waves, instruction.output_rows, is_shared=False)
    if instruction.repeats_inputs:
        _captions(canvas, "Lanes 16 to 31 hold the same A and B as lanes 0 to 15.")


def _runs(positions: Indexes) -> tuple[Indexes, int]:
    """Split each lane's positions into runs of adjacent ones. Return their starts and length."""
    breaks = np.flatnonzero(np.diff(positions[0]) != 1)
    length = int(breaks[0]) + 1 if len(breaks) else positions.shape[1]
    return positions[:, ::length], length


def _draw_lanes(
    canvas: Canvas, panel: Panel, waves: WaveGrid, positions: Indexes, is_shared: bool
) -> None:
    """Draw the lanes of the first wave. The threads of the other waves echo them."""
    size, wave_size = waves.instruction.size, waves.instruction.wave_size
    starts, length = _runs(positions)
    drawn = size if is_shared else wave_size
    lanes = np.arange(wave_size)
    by_lane = np.reshape(panel.rectangles(lanes[:, None] % size, starts, 1, length), starts.shape)
    paths = ["".join(rectangles) for rectangles in by_lane.tolist()]
    canvas.mark(Mark.OWN, lanes[:drawn], paths[:drawn])
    others = waves.threads[drawn:]
    canvas.mark(Mark.ECHO, others, [paths[lane] for lane in (others % wave_size).tolist()])
    # A lane's number stands in its first run, since the later ones repeat the pattern.
    for lane, start in enumerate(starts[:drawn, 0].tolist()):
        x, y = panel.point(lane % size + 0.5, start + length / 2)
        canvas.text(x, y + 2.7, str(lane), "lane")


# The output


def _draw_output(canvas: Canvas, layout: WorkgroupLayout, waves: WaveGrid) -> None:
    rows, columns = (tile.copy.lengths[ROW] for tile in layout.tiles)
    down, across = (tile.axis for tile in layout.tiles)
    shuffle = layout.shuffle
    _heading(canvas, "Output tile")
    captions = [f"Accumulators: {columns} of {across} across, {rows} of {down} down"]
    if shuffle is not None:
        captions.append(
            f"Stores of one pass: {shuffle.lengths[1]} across, {shuffle.lengths[0]} down"
        )
    _captions(canvas, *captions)
    top = _reserve(canvas, 128)
    whole = Panel(_LEFTS[0], top, _COLUMN_WIDTH, 128, columns, rows)
    _draw_accumulators(canvas, whole, waves)
    repeats = f"Each wave holds {waves.m.repeats} x {waves.n.repeats} blocks."
    if shuffle is None:
        _captions(canvas, repeats, "The way from there to global memory is unknown.")
        return
    canvas.outline("pass", whole.rectangles(0, 0, shuffle.lengths[1], shuffle.lengths[0]))
    one_pass = Panel(_LEFTS[1], top, _COLUMN_WIDTH, 128, shuffle.lengths[1], shuffle.lengths[0])
    _draw_stores(canvas, one_pass, shuffle, down, across)
    passes = rows * columns // (shuffle.lengths[0] * shuffle.lengths[1])
    slice_rows, slice_columns = shuffle.thread_slice
    _captions(
        canvas,
        f"{repeats} Pass 1 of {passes} is framed.",
        f"After LDS, each thread stores {slice_rows} x {slice_columns}, "
        f"in vectors of {shuffle.vector}.",
    )


def _draw_accumulators(canvas: Canvas, panel: Panel, waves: WaveGrid) -> None:
    """Colour each block by its wave. A thread's own elements show in its first block."""
    instruction = waves.instruction
    size, wave_size = instruction.size, instruction.wave_size
    block_rows, block_columns = waves.block_starts(True), waves.block_starts(False)
    wave_count = len(waves.threads) // wave_size
    most_repeats = int((_MOST_SHAPES // wave_count) ** 0.5)
    canvas.ground(panel)
    for wave in range(wave_count):
        rows = block_rows[wave * wave_size, :most_repeats, None]
        columns = block_columns[wave * wave_size, :most_repeats]
        canvas.fill(f"wave{wave % COLOURS}", panel.rectangles(columns, rows, size, size))
    starts, length = _runs(instruction.tile_rows(instruction.output_rows))
    rows = block_rows[:, :1] + starts[waves.lanes]
    columns = block_columns[:, :1] + waves.lanes[:, None] % size
    threads = np.repeat(waves.threads, starts.shape[1])
    canvas.mark(Mark.SPOT, threads, panel.rectangles(columns, rows, 1, length))


def _draw_stores(canvas: Canvas, panel: Panel, shuffle: Shuffle, down: str, across: str) -> None:
    origins = shuffle.origins
    rows, columns = shuffle.thread_slice
    canvas.ground(panel)
    rectangles = panel.rectangles(origins[:, 1], origins[:, 0], columns, rows)
    canvas.mark(Mark.OWN, np.arange(len(origins)), rectangles)
    canvas.note(
        f"Stores C: {down} {_span(row, rows)}, {across} {_span(column, columns)}"
        for row, column in origins.tolist()
    )
