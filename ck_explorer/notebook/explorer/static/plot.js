// One plotly figure: its theme, what the pointer is on, and what a click, a box or a brush picks.

import { h } from "./dom.js";
import {
  hoverTextOf,
  idsInBox,
  idsInBrushes,
  idsOf,
  selectedMarks,
  withSelection,
} from "./marks.js";

/** In pixels: JupyterLab's bars above and below the notebook, and a chart's caption. */
const WINDOW_MARGINS = 150;
const LEAST_HEIGHT = 130;
const USUAL_HEIGHT = 300;
const PLOTLY_CONFIG = {
  showSendToCloud: false,
  displaylogo: false,
  modeBarButtonsToRemove: ["lasso2d"],
};

/** Fetches plotly.js from the kernel, once for all the explorers of a page. */
export function loadPlotly(kernel) {
  const load = async () => {
    const bytes = await kernel.request("plotly");
    if (!bytes) throw new Error("the kernel did not send plotly.js");
    const parts = [
      // Chromium then compiles it in the background, not piece by piece while the page waits.
      "//# allFunctionsCalledOnLoad\n",
      // The bundle would otherwise register with a page's module loader.
      "const module = { exports: {} }, exports = module.exports, define = undefined;",
      bytes,
      "\nexport default module.exports;",
    ];
    const url = URL.createObjectURL(new Blob(parts, { type: "text/javascript" }));
    const { default: plotly } = await import(url);
    URL.revokeObjectURL(url);
    return (window.ckExplorerPlotly = plotly);
  };
  return window.ckExplorerPlotly ?? load();
}

/** Returns a plotly template in the colours of JupyterLab's current theme. */
function themeOf(element) {
  const style = getComputedStyle(element);
  const colour = (name) => style.getPropertyValue(name).trim();
  const [paper, rule, ink] = ["--ckx-paper", "--ckx-rule", "--ckx-ink"].map(colour);
  const grid = "rgba(128, 128, 128, 0.25)";
  const lines = { gridcolor: grid, linecolor: rule, zerolinecolor: rule };
  const axis = { ...lines, ticks: "", ticklabelstandoff: 3, title: { standoff: 6 } };
  const font = { color: ink, family: style.fontFamily, size: 11 };
  const plain = { outlinewidth: 0 };
  return {
    layout: { paper_bgcolor: paper, plot_bgcolor: paper, font, xaxis: axis, yaxis: axis },
    data: { heatmap: [{ colorbar: plain }], scatter: [{ marker: { colorbar: plain } }] },
  };
}

/** Shows a mark's hover text below or above the chart, as plotly's label would cover other marks. */
function createTooltip(chart) {
  const element = h("div.readout", { popover: "manual", role: "tooltip" });

  function show(html) {
    const { body } = new DOMParser().parseFromString(html, "text/html");
    const lines = [...body.childNodes].filter((node) => node.textContent);
    const asText = (node) => h(node.nodeName === "B" ? "b" : "span", {}, node.textContent);
    element.replaceChildren(...lines.map(asText));
    const { left, width, top, bottom } = chart.getBoundingClientRect();
    Object.assign(element.style, { left: `${left}px`, width: `${width}px` });
    element.togglePopover(true);
    const height = element.offsetHeight;
    const fitsBelow = bottom + height <= innerHeight;
    element.style.top = `${fitsBelow ? bottom : Math.max(top - height, 0)}px`;
  }

  function hide() {
    if (element.isConnected) element.togglePopover(false);
  }
  return { element, show, hide };
}

/** Returns the height at which a chart ends with the window, while its cell starts at the top. */
function heightToFitWindow(canvas) {
  const cell = canvas.closest(".jp-Cell") ?? canvas.closest(".ckx-explorer");
  const above = canvas.getBoundingClientRect().top - cell.getBoundingClientRect().top;
  const room = window.innerHeight - WINDOW_MARGINS - above;
  // A chart that cannot be fitted, as beneath a workload, may as well be easy to read.
  if (room < LEAST_HEIGHT) return USUAL_HEIGHT;
  // Small changes above it, such as a chip, should not make the chart draw itself again.
  return Math.min(Math.floor(room / 10) * 10, USUAL_HEIGHT);
}

/** `fitsWindow` is true for the first chart, which should be in sight together with the table. */
export function createPlot(kernel, fitsWindow) {
  const element = h("div.plot");
  const tip = createTooltip(element);
  /** The library is undefined until the first drawing, and again after `clear`. */
  let plotly;
  let chart;
  /** What the last drawing depended on. */
  let shown;
  /** The brushes on parallel axes, with the ids that they select. */
  let brush;
  let selection = [];
  let isShiftDown = false;
  let pendingPicks = 0;

  async function pick(ids, add) {
    pendingPicks += 1;
    await kernel.act("pick", { ids: [...new Set(ids)], add });
    pendingPicks -= 1;
  }

  element.addEventListener("pointerdown", (event) => (isShiftDown = event.shiftKey), true);
  element.onpointerleave = tip.hide;
  element.onwheel = tip.hide;

  function listen() {
    const on = (name, handler) => element.on(`plotly_${name}`, handler);
    const markAt = ({ curveNumber, pointNumber }) => [chart.figure.data[curveNumber], pointNumber];
    on("hover", ({ points }) => {
      const text = hoverTextOf(...markAt(points[0]));
      if (text) {
        tip.show(text);
      } else {
        tip.hide();
      }
    });
    on("unhover", tip.hide);
    on("click", ({ points }) => pick(idsOf(...markAt(points[0])), isShiftDown));
    on("selected", (box) => {
      if (!box?.range) return;
      pick(idsInBox(chart.figure, box), isShiftDown);
      // The box goes at once, even if it leaves the selection as it was.
      setTimeout(() => plotly && render());
    });
    on("restyle", () => {
      const [trace] = element.data;
      if (trace.type !== "parcoords") return;
      const constraints = trace.dimensions.map((axis) => axis.constraintrange);
      const ids = idsInBrushes(trace);
      brush = constraints.some((each) => each?.length) && { constraints, ids: new Set(ids) };
      pick(ids, false);
    });
  }

  function render() {
    const { marks, template, width, height } = shown;
    const colours = { ink: template.layout.font.color, faint: template.layout.xaxis.linecolor };
    const { data, layout } = withSelection(chart.figure, marks, colours, brush?.constraints);
    const shape = {
      width,
      height,
      template,
      dragmode: "select",
      // With "any", a flat box would take in the whole height.
      selectdirection: "d",
      selections: [],
      // Zoom and hidden traces last for as long as the figure does. A brush is kept above.
      uirevision: data[0].type === "parcoords" ? Math.random() : chart.revision,
      selectionrevision: Math.random(),
    };
    return plotly.react(element, data, { ...structuredClone(layout), ...shape }, PLOTLY_CONFIG);
  }

  /** A brush stays for as long as the selection is the one that it made. */
  function isBrushed(ids) {
    const named = [...brush.ids].filter(Boolean);
    return ids.length === named.length && ids.every((id) => brush.ids.has(id));
  }

  /** Drawing thousands of points is slow, so nothing is drawn that would look the same. */
  async function draw(library, fresh, ids) {
    const reselected = ids !== selection && !pendingPicks;
    if (fresh !== chart || (brush && reselected && !isBrushed(ids))) brush = undefined;
    const canvas = element.parentElement;
    const wanted = {
      revision: fresh.revision,
      marks: brush ? [[]] : selectedMarks(fresh.figure, ids),
      brushed: Boolean(brush),
      template: themeOf(element),
      width: canvas.clientWidth || undefined,
      height: fresh.elastic && fitsWindow ? heightToFitWindow(canvas) : fresh.figure.layout.height,
    };
    selection = ids;
    if (plotly && JSON.stringify(wanted) === JSON.stringify(shown)) return;
    const first = !plotly;
    plotly = library;
    chart = fresh;
    shown = wanted;
    await render();
    if (first) listen();
  }

  function clear() {
    tip.hide();
    plotly?.purge(element);
    plotly = undefined;
  }
  return { element, tooltip: tip.element, draw, clear };
}
