// A workload's ops, layers and advice. Choosing a layer sets the problem and selects its kernel.

import { button, formatNumber, h, linkButton, refill, setEnabled, tabList } from "./dom.js";

const ROWS_A_PAGE = 100;

/** Compares two cells, each a [text, value to sort by]. Missing values come last either way. */
function compareCells([, left], [, right], direction) {
  if (left === null || right === null) return Number(left === null) - Number(right === null);
  if (typeof left === "number") return direction * (left - right);
  return direction * left.localeCompare(right, "en", { numeric: true });
}

/** Creates a table that sorts and pages in the browser. A row with a `problem` can be chosen. */
function sortableTable(noun, onChoose) {
  const head = h("thead");
  const body = h("tbody");
  const scroller = h("div.layerlist", {}, h("table", {}, head, body));
  const place = h("span.place");
  const previous = button("‹", () => turn(page - 1), { "aria-label": `Previous ${noun}` });
  const next = button("›", () => turn(page + 1), { "aria-label": `Next ${noun}` });
  const pager = h("div.pager", {}, previous, place, next);
  let columns = [];
  let rows = [];
  let sort = { column: -1, direction: 0 };
  let page = 0;
  let chosenProblem = "";

  function sortBy(column) {
    const firstDirection = columns[column].numeric ? -1 : 1;
    sort = { column, direction: sort.column === column ? -sort.direction : firstDirection };
    rows.sort((a, b) => compareCells(a.cells[column], b.cells[column], sort.direction));
    turn(0);
  }

  function heading({ title, numeric }, column) {
    let order = "none";
    if (column === sort.column) order = sort.direction > 0 ? "ascending" : "descending";
    const control = button(title, () => sortBy(column), { "data-key": title });
    return h(numeric ? "th.number" : "th", { scope: "col", "aria-sort": order }, control);
  }

  function timeBar(parts) {
    const segment = ([role, title, share]) =>
      h("i", { "data-role": role, title, style: `width: ${100 * share}%` });
    return h("div.stack", {}, parts.map(segment));
  }

  function tableRow({ problem, cells, bar }) {
    const elements = cells.map(([text], column) => {
      if (columns[column].bar) return h("td", {}, timeBar(bar));
      if (column === 0 && problem) return h("td", {}, linkButton(text, null, { title: problem }));
      return h(columns[column].numeric ? "td.number" : "td", { title: text }, text);
    });
    if (!problem) return h("tr", {}, elements);
    return h("tr", { onclick: () => onChoose(problem), "data-problem": problem }, elements);
  }

  function turn(wantedPage) {
    const lastPage = Math.max(0, Math.ceil(rows.length / ROWS_A_PAGE) - 1);
    page = Math.max(0, Math.min(wantedPage, lastPage));
    const first = page * ROWS_A_PAGE;
    const shown = rows.slice(first, first + ROWS_A_PAGE);
    refill(head, h("tr", {}, columns.map(heading)));
    refill(body, shown.map(tableRow));
    scroller.scrollTop = 0;
    const [from, to, total] = [first + 1, first + shown.length, rows.length].map(formatNumber);
    place.textContent = `${from}–${to} of ${total}`;
    pager.hidden = lastPage === 0;
    setEnabled(previous, page > 0);
    setEnabled(next, page < lastPage);
    markChosen(chosenProblem);
  }

  function markChosen(problem) {
    chosenProblem = problem;
    for (const row of body.rows) row.setAttribute("aria-current", row.dataset.problem === problem);
  }

  function fill(table) {
    ({ columns, rows } = table);
    sort = { column: -1, direction: 0 };
    turn(0);
  }
  return { element: h("div", {}, scroller, pager), fill, markChosen };
}

export function workloadPanel(kernel) {
  const conclusion = h("span");
  const ops = sortableTable("ops");
  const layers = sortableTable("layers", (problem) => kernel.act("choose_layer", { problem }));
  const adviceList = h("ol.advicelist");
  const layerAdvice = h("p.advice");
  const pages = [ops.element, layers.element, adviceList];
  const tabs = tabList(pages);
  const close = button("×", () => kernel.act("close_workload"), {
    "aria-label": "Close the workload",
  });
  const element = h(
    "section.layers",
    { "aria-label": "Workload", hidden: true },
    h("div.conclusion", {}, conclusion, close),
    h("div.tabs", {}, tabs.element),
    pages,
    layerAdvice,
  );
  let shownWorkload;

  const follow = kernel.follow("workload", 0, (content) => {
    conclusion.textContent = content.conclusion;
    ops.fill(content.ops);
    layers.fill(content.layers);
    const advice = content.advice.map(([title, text]) => h("li", {}, h("b", {}, title), " ", text));
    refill(
      adviceList,
      advice,
      content.notes.map((note) => h("p.muted", {}, note)),
    );
    const counts = [content.ops.rows.length, content.layers.rows.length, advice.length];
    ["Ops", "Layers", "Advice"].forEach((title, index) => {
      tabs.tabs[index].textContent = `${title} (${formatNumber(counts[index])})`;
    });
    // A list of commands has no ops. Another GPU or catalogue leaves the open tab as it is.
    tabs.tabs[0].hidden = counts[0] === 0;
    if (shownWorkload !== content.key) tabs.open(counts[0] ? 0 : 1);
    shownWorkload = content.key;
  });

  function update({ workload, problem, revisions }) {
    element.hidden = !workload;
    if (!workload) return;
    follow(revisions);
    layers.markChosen(problem);
    layerAdvice.textContent = workload.layer_advice;
  }
  return { element, update };
}
