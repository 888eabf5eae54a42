// The marks of a figure: the instances that each stands for, and how selected ones stand out.

const MARK_COLOUR = "#D55E00";

/** A mark is a point's number in its trace or, in a heat map, a [row, column] pair. */
function valueAt(values, mark) {
  if (Array.isArray(mark)) return values?.[mark[0]][mark[1]];
  return values?.[mark];
}

export function idsOf(trace, mark) {
  return valueAt(trace.type === "heatmap" ? trace.meta : trace.customdata, mark) ?? [];
}

export function hoverTextOf(trace, mark) {
  return valueAt(trace.hovertext, mark);
}

function marksOf(trace) {
  if (trace.type !== "heatmap") return [...(trace.customdata ?? []).keys()];
  const cells = trace.z.flatMap((values, row) => values.map((_, column) => [row, column]));
  return cells.filter((cell) => valueAt(trace.z, cell) !== null);
}

/** Lists, for each trace, the marks that stand for a selected instance. */
export function selectedMarks({ data }, ids) {
  const selected = new Set(ids);
  return data.map((trace) => {
    if (!ids.length) return [];
    return marksOf(trace).filter((mark) => idsOf(trace, mark).some((id) => selected.has(id)));
  });
}

function overlaps(low, high, range) {
  return Boolean(range) && low <= Math.max(...range) && high >= Math.min(...range);
}

/** A cell or a bar is in a box if any part of it is. plotly would ask for its middle. */
export function idsInBox({ data }, { range, points }) {
  const stackEnds = {};

  function boxedBars(trace) {
    const axis = trace.xaxis ?? "x";
    const halfWidth = (trace.width ?? 0.8) / 2;
    const starts = stackEnds[axis] ?? trace.x.map(() => 0);
    const ends = trace.x.map((length, bar) => starts[bar] + length);
    stackEnds[axis] = ends;
    return marksOf(trace).filter(
      (bar) =>
        overlaps(starts[bar], ends[bar], range[axis]) &&
        overlaps(bar - halfWidth, bar + halfWidth, range.y),
    );
  }

  function boxedMarks(trace, traceNumber) {
    if (trace.type === "bar") return boxedBars(trace);
    if (trace.type === "heatmap") {
      const touches = (index, span) => overlaps(index - 0.5, index + 0.5, span);
      return marksOf(trace).filter(
        ([row, column]) => touches(row, range.y) && touches(column, range.x),
      );
    }
    return points
      .filter((point) => point.curveNumber === traceNumber)
      .map((point) => point.pointNumber);
  }

  return data.flatMap((trace, number) =>
    boxedMarks(trace, number).flatMap((mark) => idsOf(trace, mark)),
  );
}

/** Returns the ids of the lines that pass every brush of parallel axes. */
export function idsInBrushes({ dimensions, customdata }) {
  const limited = dimensions.filter(({ constraintrange }) => constraintrange?.length);
  function within({ constraintrange, values }, index) {
    const ranges = Array.isArray(constraintrange[0]) ? constraintrange : [constraintrange];
    return ranges.some(([low, high]) => low <= values[index] && values[index] <= high);
  }
  const lines = limited.length ? customdata : [];
  return lines.filter((_, index) => limited.every((axis) => within(axis, index))).flat();
}

/** Uses a translucent colour in place of opacity, for which a browser gives each point a layer. */
function tinted(marker) {
  if (!/^#\w{6}$/.test(marker.color)) return marker;
  const channels = marker.color.match(/\w\w/g).map((each) => parseInt(each, 16));
  return { ...marker, color: `rgba(${channels}, ${marker.opacity ?? 1})`, opacity: 1 };
}

const INERT = { type: "scatter", mode: "markers", hoverinfo: "skip", showlegend: false };

function markedCells(trace, cells, layout) {
  const fixed = (axis, values) => ({ ...axis, range: [-0.5, values.length - 0.5] });
  const frame = ([m, n]) => ({ x0: n - 0.5, x1: n + 0.5, y0: m - 0.5, y1: m + 0.5 });
  const line = { color: MARK_COLOUR, width: 3 };
  // A box can be drawn only where some trace has points.
  const anchor = { ...INERT, x: [trace.x[0]], y: [trace.y[0]], marker: { opacity: 0 } };
  return {
    data: [trace, anchor],
    layout: {
      ...layout,
      xaxis: fixed(layout.xaxis, trace.x),
      yaxis: fixed(layout.yaxis, trace.y),
      shapes: cells.map((cell) => ({ type: "rect", ...frame(cell), line })),
    },
  };
}

/** Selected lines take the top of a scale of two colours, which also puts them in front. */
function markedLines(trace, lines, faint, constraints) {
  const dimensions = trace.dimensions.map((axis, index) => ({
    ...axis,
    constraintrange: constraints?.[index],
  }));
  let line = { ...trace.line, showscale: false };
  if (lines.length && !constraints) {
    const chosen = new Set(lines);
    const color = trace.line.color.map((_, index) => Number(chosen.has(index)));
    const colorscale = [
      [0, faint],
      [1, MARK_COLOUR],
    ];
    line = { color, colorscale, cmin: 0, cmax: 1, showscale: false };
  }
  return { ...trace, dimensions, line };
}

function markedTrace(trace, marks, ink) {
  if (!trace.marker) return trace;
  if (trace.type === "bar") {
    const width = trace.x.map((_, index) => (marks.includes(index) ? 2.5 : 0));
    return { ...trace, marker: { ...trace.marker, line: { color: ink, width } } };
  }
  const plain = { ...trace, marker: tinted(trace.marker) };
  if (trace.type !== "box") return plain;
  // Only plotly knows where it scatters a box's points, so they get no rings.
  const selected = { marker: { color: ink, size: 6 } };
  const unselected = { marker: { opacity: 1 } };
  const line = { color: trace.marker.color };
  return { ...plain, line, selected, unselected, selectedpoints: marks.length ? marks : null };
}

/** Rings leave every point its colour, so that a selection hides nothing of the chart. */
function rings(data, marks, ink) {
  const x = [];
  const y = [];
  const size = [];
  data.forEach((trace, number) => {
    for (const point of marks[number]) {
      x.push(trace.x[point]);
      y.push(trace.y[point]);
      size.push((trace.marker.size[point] ?? trace.marker.size) + 3);
    }
  });
  const marker = { symbol: "circle-open", color: ink, size, opacity: 1, line: { width: 1.2 } };
  return { ...INERT, name: "selected", x, y, marker };
}

/** Returns a copy of the figure in which `marks` stand out. `constraints` are brushes to keep. */
export function withSelection({ data, layout }, marks, { ink, faint }, constraints) {
  const silent = data.map((trace) => ({ ...trace, hoverinfo: "none" }));
  const [first] = silent;
  if (first.type === "heatmap") return markedCells(first, marks[0], layout);
  if (first.type === "parcoords") {
    return { data: [markedLines(first, marks[0], faint, constraints)], layout };
  }
  const traces = silent.map((trace, index) => markedTrace(trace, marks[index], ink));
  return { data: first.type === "scatter" ? [...traces, rings(data, marks, ink)] : traces, layout };
}
