// The side bar: each facet's values with their counts, and the ranges.
//
// A facet is one Tab stop, at its heading. The Up and Down arrows move through its controls.

import { trackBox } from "./boxes.js";
import { formatNumber, h, hasChanged, refill, shortClassName, wrappable } from "./dom.js";

/** A facet whose values are all shorter than this lists them in two columns. */
const NARROW_LETTERS = 5;

function moveFocus(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  event.currentTarget.open = true;
  const stops = [...event.currentTarget.querySelectorAll("summary, input")];
  stops[stops.indexOf(event.target) + step]?.focus();
}

function facetSection(title, hint, open, body) {
  const badge = h("span.badge");
  const summary = h("summary", { title: hint }, title, badge);
  return { badge, element: h("details.facet", { open, onkeydown: moveFocus }, summary, body) };
}

function facetOption(kernel, column, value, text) {
  const box = h("input", { type: "checkbox", tabIndex: -1, "data-key": `${column}=${text}` });
  box.onchange = () => kernel.act("tick", { column, value, on: box.checked });
  const tally = h("span.tally");
  const name = h("span.name", {}, column === "template" ? wrappable(shortClassName(text)) : text);
  return { box, tally, element: h("label.option", {}, box, name, tally) };
}

/** A facet keeps its rows from one filter to the next, so that only their counts are repainted. */
function valueFacet(kernel, { column, title, hint, open }) {
  const list = h("div.options", { role: "group", "aria-label": title, tabIndex: -1 });
  const { element, badge } = facetSection(title, hint, open, list);
  const rowOfValue = new Map();
  let latestOptions = [];

  function update(options) {
    latestOptions = options;
    badge.textContent = options.filter(([, , , isChosen]) => isChosen).length || "";
    if (!element.open) return;
    for (const [value, text, count, isChosen] of options) {
      if (!rowOfValue.has(value)) rowOfValue.set(value, facetOption(kernel, column, value, text));
      const row = rowOfValue.get(value);
      row.box.checked = isChosen;
      if (hasChanged(row.tally, count)) row.tally.textContent = formatNumber(count);
      row.element.classList.toggle("ckx-muted", count === 0);
    }
    const values = options.map(([value]) => value);
    if (hasChanged(list, values)) {
      list.classList.toggle(
        "ckx-pairs",
        options.every(([, text]) => text.length < NARROW_LETTERS),
      );
      refill(
        list,
        values.map((value) => rowOfValue.get(value).element),
      );
    }
  }
  element.ontoggle = () => update(latestOptions);
  return { element, update };
}

function rangeFacet(kernel, { column, title, hint }) {
  const endBox = (words) =>
    h("input", {
      type: "text",
      inputMode: "numeric",
      tabIndex: -1,
      "aria-label": `${title} ${words}`,
    });
  const lowBox = endBox("at least");
  const highBox = endBox("at most");
  const submit = () => kernel.act("limit", { column, low: lowBox.value, high: highBox.value });
  const low = trackBox(kernel, lowBox, submit);
  const high = trackBox(kernel, highBox, submit);
  lowBox.onchange = low.commitIfTyped;
  highBox.onchange = high.commitIfTyped;

  function update(limits) {
    low.update(limits.low ?? "");
    high.update(limits.high ?? "");
    lowBox.placeholder = limits.least ?? "";
    highBox.placeholder = limits.most ?? "";
  }
  const element = h("div.range", { title: hint }, h("span", {}, title), lowBox, "–", highBox);
  return { element, update };
}

export function facets(kernel) {
  const list = h("div.facetlist", { tabIndex: -1 });
  const rangeList = h("div");
  const ranges = facetSection("Ranges", "Both ends are included. 32K is 32,768.", true, rangeList);
  const facetOfColumn = new Map();

  function facetFor(create, heading) {
    if (!facetOfColumn.has(heading.column))
      facetOfColumn.set(heading.column, create(kernel, heading));
    return facetOfColumn.get(heading.column);
  }

  function update(screen) {
    for (const facet of screen.facets) facetFor(valueFacet, facet).update(facet.options);
    for (const range of screen.ranges) facetFor(rangeFacet, range).update(range);
    const bounded = screen.ranges.filter(({ low, high }) => low !== null || high !== null);
    ranges.badge.textContent = bounded.length || "";

    const [valueColumns, rangeColumns] = [screen.facets, screen.ranges].map((headings) =>
      headings.map(({ column }) => column),
    );
    if (!hasChanged(list, [valueColumns, rangeColumns])) return;
    const elementOf = (column) => facetOfColumn.get(column).element;
    refill(rangeList, rangeColumns.map(elementOf));
    refill(
      list,
      valueColumns.map(elementOf).toSpliced(valueColumns.indexOf("tile") + 1, 0, ranges.element),
    );
    list.scrollTo(0, 0);
  }
  return { element: h("aside.facets", { "aria-label": "Filters" }, list), update };
}
