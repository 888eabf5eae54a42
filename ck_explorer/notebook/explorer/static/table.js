// One page of instances, with sorting, selecting, paging and the choice of columns.

import {
  button,
  counted,
  formatNumber,
  h,
  hasChanged,
  linkButton,
  menu,
  refill,
  setEnabled,
  setOptions,
  shortClassName,
  verdictBadge,
} from "./dom.js";

const PAGE_SIZES = [10, 25, 50, 100].map((size) => [size, `${size} rows`]);
const KEY_HELP =
  "Arrows move, Space ticks, Shift extends, E edits, Page Up and Page Down turn the page";

function tableCell({ column, numeric }, text) {
  const properties = { "data-column": column };
  if (numeric) return h("td.number", properties, text);
  if (column === "status") return h("td", properties, verdictBadge(text));
  // A long text may be cut short, so the tooltip has all of it.
  return h(
    "td",
    { ...properties, title: text },
    column === "template" ? shortClassName(text) : text,
  );
}

/** Clicks on a heading sort in the more useful direction, then in the other, and then not at all. */
function tableHeading(kernel, { column, title, hint, numeric }, sort) {
  const [ascending, descending] = [column, `-${column}`];
  const cycle = numeric ? [descending, ascending] : [ascending, descending];
  const nextSort = cycle[cycle.indexOf(sort) + 1] ?? "";
  const order = { [ascending]: "ascending", [descending]: "descending" }[sort] ?? "none";
  const onclick = () => kernel.act("change", { sort: nextSort });
  return h(
    numeric ? "th.number" : "th",
    { scope: "col", "aria-sort": order },
    button(title, onclick, { title: hint, "data-key": `sort ${column}` }),
  );
}

function columnMenu(kernel) {
  const list = h("div.choices");
  const restore = button("Default columns", () => kernel.act("change", { columns: [] }));
  const element = menu("Columns", list, restore);
  let latestPage;

  function choice({ column, title, hint }, checked) {
    const onchange = ({ target }) => kernel.act("show_column", { column, on: target.checked });
    const box = h("input", { type: "checkbox", checked, onchange, "data-key": column });
    return h("label.option", { title: hint }, box, title);
  }

  async function fill() {
    if (!element.open) return;
    const choices = await kernel.query("columns");
    const shown = latestPage.columns.map(({ column }) => column);
    if (choices && hasChanged(list, [choices, shown])) {
      refill(
        list,
        choices.map((heading) => choice(heading, shown.includes(heading.column))),
      );
    }
  }

  function update(page) {
    latestPage = page;
    fill();
  }
  element.addEventListener("toggle", fill);
  return { element, update };
}

function emptyResult(kernel, remedies) {
  const remedy = ({ keys, text, count }) =>
    button(`Drop ${text} (${counted(count, "instance")})`, () => kernel.act("drop", { keys }));
  return [h("p", {}, "No instance passes."), ...remedies.map(remedy)];
}

function selectionControls(kernel, { selected, selected_hidden: hidden }) {
  if (!selected) return [];
  const outside = hidden ? ` (${formatNumber(hidden)} filtered out)` : "";
  return [
    `${formatNumber(selected)} selected${outside}`,
    linkButton("Keep only these", () => kernel.act("keep_selected")),
    linkButton("Clear", () => kernel.act("select", { ids: [], mode: "only" })),
  ];
}

export function instanceTable(kernel) {
  const head = h("thead");
  const body = h("tbody");
  const empty = h("div.empty");
  const roles = { role: "grid", "aria-multiselectable": true, "aria-description": KEY_HELP };
  const grid = h("table", { tabIndex: 0, "aria-label": "Instances", ...roles }, head, body);

  /** The page as the kernel last sent it. */
  let page;
  /** The row that has the keyboard, and the row from which Shift extends the selection. */
  let cursor = 0;
  let anchor = 0;
  /** Until a row of this page has been chosen, an arrow takes the one under the cursor. */
  let isUntouched = true;
  let pendingMoves = Promise.resolve();

  /** Each move waits for the page that an earlier move has asked for. */
  function enqueue(move) {
    pendingMoves = pendingMoves.then(move).catch(console.error);
  }

  async function turn(to, size = page.page_size) {
    const exists = to >= 0 && (to < page.pages || size !== page.page_size);
    return exists && kernel.act("turn", { page: to, page_size: size });
  }

  function moveCursor(index) {
    cursor = Math.max(0, Math.min(index, page.ids.length - 1));
    for (const row of body.rows) row.classList.toggle("ckx-cursor", row.sectionRowIndex === cursor);
  }

  function choose(index, { extend, toggle }) {
    if (!page.ids.length) return;
    moveCursor(index);
    isUntouched = false;
    let mode = "add";
    if (!extend) {
      anchor = cursor;
      mode = toggle ? "toggle" : "only";
    }
    const ids = page.ids.slice(Math.min(anchor, cursor), Math.max(anchor, cursor) + 1);
    kernel.act("select", { ids, mode });
  }

  function edit() {
    if (page.ids.length) kernel.act("edit", { instance_id: page.ids[cursor] });
  }

  async function step(by, event) {
    const onlyMoves = event.ctrlKey || event.metaKey;
    const takesCursorRow = isUntouched && !onlyMoves && (by > 0 || page.page === 0);
    let to = takesCursorRow ? cursor : cursor + by;
    if (page.ids[to] === undefined) {
      const hasTurned = await turn(page.page + by);
      if (!hasTurned) return;
      to = by > 0 ? 0 : page.ids.length - 1;
      anchor = to;
    }
    if (onlyMoves) {
      moveCursor(to);
    } else {
      choose(to, { extend: event.shiftKey });
    }
    body.rows[cursor].cells[0].scrollIntoView({ block: "nearest" });
  }

  body.onmousedown = (event) => {
    if (event.shiftKey) event.preventDefault(); // The browser would select text.
  };
  body.onclick = ({ target, shiftKey, ctrlKey, metaKey }) => {
    const row = target.closest("tr");
    if (!row) return;
    grid.focus({ preventScroll: true });
    const toggle = ctrlKey || metaKey || Boolean(target.closest(".ckx-tick"));
    choose(row.sectionRowIndex, { extend: shiftKey, toggle });
  };
  grid.onkeydown = (event) => {
    const move = {
      ArrowDown: () => step(1, event),
      ArrowUp: () => step(-1, event),
      PageDown: () => turn(page.page + 1),
      PageUp: () => turn(page.page - 1),
      Home: () => turn(0),
      End: () => turn(page.pages - 1),
      Enter: () => choose(cursor, {}),
      " ": () => choose(cursor, { toggle: true }),
      Escape: () => kernel.act("select", { ids: [], mode: "only" }),
      e: edit,
    }[event.key];
    if (!move || event.target !== grid) return;
    event.preventDefault();
    enqueue(move);
  };

  const pageButton = (text, by, name) =>
    button(text, () => enqueue(() => turn(page.page + by)), { "aria-label": name });
  const previous = pageButton("‹", -1, "Previous page");
  const next = pageButton("›", 1, "Next page");
  const place = h("span.place");
  const chosen = h("span.chosen");
  const sizeSelect = h("select", { "aria-label": "Rows a page" });
  sizeSelect.onchange = () => {
    const size = Number(sizeSelect.value);
    turn(Math.floor((page.page * page.page_size) / size), size);
  };
  const columns = columnMenu(kernel);
  const element = h(
    "div.table",
    {},
    h("div.scroller", {}, grid, empty),
    h("div.pager", {}, previous, place, next, sizeSelect, chosen, columns.element),
  );

  function tableRow(id, index) {
    const box = h("input", { type: "checkbox", tabIndex: -1, "aria-label": `Select ${id}` });
    const cells = page.cells[index].map((text, column) => tableCell(page.columns[column], text));
    return h("tr", { "data-id": id }, h("td.tick", {}, box), cells);
  }

  function markRows(previewedId) {
    // A selection that the table itself made may still be on its way, behind the cursor.
    if (hasChanged(grid, page.ids) || document.activeElement !== grid) {
      isUntouched = !page.selected.includes(true);
      if (!page.selected[cursor]) cursor = Math.max(0, page.selected.indexOf(true));
      anchor = cursor;
    }
    [...body.rows].forEach((row, index) => {
      row.cells[0].dataset.letter = page.letters[index];
      row.setAttribute("aria-selected", page.selected[index]);
      row.setAttribute("aria-current", page.ids[index] === previewedId);
      row.querySelector("input").checked = page.selected[index];
    });
    moveCursor(cursor);
  }

  function updatePager() {
    const first = page.page * page.page_size;
    const shown = `${formatNumber(first + 1)}–${formatNumber(first + page.ids.length)}`;
    place.textContent = page.total ? shown : "0";
    setEnabled(previous, page.page > 0);
    setEnabled(next, page.page < page.pages - 1);
    setOptions(sizeSelect, PAGE_SIZES, page.page_size);
  }

  function update(screen) {
    page = screen.table;
    if (hasChanged(head, [page.columns, page.sort])) {
      const headings = page.columns.map((column) => tableHeading(kernel, column, page.sort));
      refill(head, h("tr", {}, h("th.tick", { "aria-label": "Selected" }), headings));
    }
    if (hasChanged(body, [page.ids, page.cells])) refill(body, page.ids.map(tableRow));
    markRows(screen.previewed);
    refill(empty, page.total ? [] : emptyResult(kernel, page.remedies));
    updatePager();
    refill(chosen, selectionControls(kernel, screen), h("span.muted", {}, screen.order_note));
    columns.update(page);
  }
  return { element, update, focus: () => grid.focus({ preventScroll: true }) };
}
