// The chart panels, which follow the filter, the selection, the theme and their own width.

import { button, h, hasChanged, linkButton, setOptions } from "./dom.js";
import { createPlot, loadPlotly } from "./plot.js";

const MOST_CHARTS = 8;
/** These charts are legible even in a third of the screen, where the others take a row. */
const COMPACT_CHARTS = ["rival_by_tile", "wins", "relative", "registers"];
const WIDE_CHARTS = ["parallel", "candidates", "funnel"];
/** Quick clicks on filters reach the kernel before it starts on charts that nobody would see. */
const SETTLE_MS = 200;

function chartPanel(kernel, { isFirst, onKind, onClose, onContest }) {
  const kind = h("select.kind", { "aria-label": "Chart", onchange: () => onKind(kind.value) });
  const contest = h("select", { "aria-label": "Problem to rank", hidden: true });
  contest.onchange = () => onContest(contest.value);
  const close = button("×", onClose, { "aria-label": "Close this chart" });
  const summary = h("summary");
  const explanation = h("p");
  const caption = h("details.caption.more", { hidden: true }, summary, explanation);
  const absence = h("p.absence", {}, "Drawing…");
  const plot = createPlot(kernel, isFirst);
  const element = h(
    "section.panel.chart",
    {},
    h("div.tabs", {}, kind, contest, close),
    h("div.canvas", {}, plot.element, absence),
    caption,
    plot.tooltip,
  );

  async function draw(chart, selection, plotly) {
    contest.hidden = !chart.contests;
    if (chart.contests) setOptions(contest, chart.contests, chart.contest);
    absence.textContent = chart.absence ?? "";
    caption.hidden = !chart.figure;
    summary.replaceChildren(h("span", {}, chart.summary));
    explanation.textContent = chart.caption ?? "";
    element.setAttribute("aria-label", chart.title);
    if (hasChanged(plot.element, chart.kind) || !chart.figure) plot.clear();
    if (chart.figure) await plot.draw(plotly, chart, selection);
    element.classList.remove("ckx-stale");
  }
  return { element, kind, draw, clear: plot.clear };
}

/** Where the charts draw nothing of the selection, offers the group of timings that has it. */
function selectionElsewhere({ groups, members, group }, selection, chooseGroup) {
  if (!selection.length || !groups.length) return [];
  const selected = new Set(selection);
  const labels = groups
    .filter((_, index) => members[index].some((id) => selected.has(id)))
    .map(([label]) => label);
  if (labels.includes(group)) return [];
  if (!labels.length) return ["The selection has no timing to mark."];
  const show = linkButton(labels[0], () => chooseGroup(labels[0]));
  return ["The selection is not among these timings. Draw ", show];
}

/** Puts the panels into `grid`, and returns the bar of controls that goes beneath them. */
export function chartPanels(kernel, grid) {
  const panels = [];
  /** The names of the charts on the screen, and the [name, title] of every chart on offer. */
  let names = [];
  let kinds = [];
  let selection = [];
  /** What the kernel last sent, or undefined while newer content is on its way. */
  let content;
  let plotly;
  let plotlyLoading;
  let painting = Promise.resolve();

  const arrange = (charts) => kernel.act("change", { charts });
  const chooseGroup = (label) => kernel.act("draw", { group: label, contest: "" });
  const group = h("select.group", {
    "aria-label": "Charts of",
    onchange: () => chooseGroup(group.value),
  });
  const add = button("Add a chart", () => {
    const [unused] = kinds.find(([name]) => !names.includes(name)) ?? kinds[0];
    arrange([...names, unused]);
  });
  const conclusion = h("span.conclusion");
  const note = h("span.muted");
  const elsewhere = h("span.away");
  const element = h("div.chartbar", {}, h("p", {}, conclusion, " ", note, " ", elsewhere), add);

  async function paintPanels() {
    if (content && hasChanged(elsewhere, [content.group, content.groups, selection])) {
      elsewhere.replaceChildren(...selectionElsewhere(content, selection, chooseGroup));
    }
    for (const [index, panel] of panels.entries()) {
      const chart = content?.charts[index];
      if (chart && chart.kind === names[index]) await panel.draw(chart, selection, plotly);
    }
  }

  /** Paints after any painting that is under way. */
  function paint() {
    const report = (error) => kernel.tell(`A chart could not be drawn: ${error.message}`, "error");
    painting = painting.then(paintPanels).catch(report);
    return painting;
  }

  const follow = kernel.follow("charts", SETTLE_MS, async (fresh) => {
    if (fresh.charts.length) plotly = await (plotlyLoading ??= loadPlotly(kernel));
    content = fresh;
    for (const chart of content.charts) chart.revision = Math.random();
    setOptions(group, content.groups.length ? content.groups : [["", "no timings"]], content.group);
    group.disabled = content.groups.length < 2;
    group.title = `All charts draw: ${group.selectedOptions[0].text}`;
    conclusion.textContent = content.conclusion;
    note.textContent = content.note;
    await paint();
  });

  function addPanel() {
    const index = panels.length;
    const panel = chartPanel(kernel, {
      isFirst: index === 0,
      onKind: (kind) => arrange(names.with(index, kind)),
      onClose: () => arrange(names.toSpliced(index, 1)),
      onContest: (contest) => kernel.act("draw", { group: group.value, contest }),
    });
    if (index === 0) panel.kind.after(group);
    panels.push(panel);
    grid.append(panel.element);
  }

  function update(screen) {
    if (screen.editing) return;
    names = screen.charts;
    kinds = screen.chart_kinds;
    while (panels.length < names.length) addPanel();
    for (const panel of panels.splice(names.length)) {
      panel.clear();
      panel.element.remove();
    }
    panels.forEach((panel, index) => {
      setOptions(panel.kind, kinds, names[index]);
      panel.element.classList.toggle("ckx-compact", COMPACT_CHARTS.includes(names[index]));
      panel.element.classList.toggle("ckx-wide", WIDE_CHARTS.includes(names[index]));
    });
    add.disabled = names.length >= MOST_CHARTS;
    if (names.length) plotlyLoading ??= loadPlotly(kernel);
    if (follow(screen.revisions)) {
      content = undefined;
      for (const panel of panels) panel.element.classList.add("ckx-stale");
    }
  }

  function mark(ids) {
    selection = ids;
    if (hasChanged(element, ids)) paint();
  }

  let resizeTimer;
  function paintAfterResize() {
    if (!grid.clientWidth || !hasChanged(grid, [grid.clientWidth, window.innerHeight])) return;
    clearTimeout(resizeTimer);
    resizeTimer = setTimeout(paint, 100);
  }
  window.addEventListener("resize", paintAfterResize);
  const sizes = new ResizeObserver(paintAfterResize);
  sizes.observe(grid);
  const themes = new MutationObserver(paint);
  themes.observe(document.body, { attributeFilter: ["data-jp-theme-name"] });

  function close() {
    window.removeEventListener("resize", paintAfterResize);
    sizes.disconnect();
    themes.disconnect();
    for (const panel of panels.splice(0)) panel.clear();
  }
  return { element, update, mark, paint, close };
}
