// The panel of the selection: its tree or differences, its timings, and its tile layout.
// While nothing is selected, the panel describes the table's first row.

import {
  button,
  formatNumber,
  h,
  hasChanged,
  linkButton,
  refill,
  tabList,
  verdictBadge,
  wrappable,
} from "./dom.js";

const LAYOUT_TAB = 2;

function timingTable(kernel, { timings, timing_count: count }) {
  if (!count) return h("p.absence", {}, "The selection has no timing on this GPU.");
  function timingRow([rate, time, problem, remarks]) {
    const title = "Check every instance against this problem";
    const name = problem && linkButton(problem, () => kernel.act("change", { problem }), { title });
    const about = h("td", {}, name, h("div.muted", {}, remarks));
    return h("tr", {}, h("td.number", {}, rate), h("td.number", {}, time), about);
  }
  const titles = [h("th.number", {}, "TFLOP/s"), h("th.number", {}, "ms"), h("th", {}, "Problem")];
  const cut = `These are the ${timings.length} highest rates of ${formatNumber(count)}.`;
  return [
    h(
      "table.timings",
      {},
      h("thead", {}, h("tr", {}, titles)),
      h("tbody", {}, timings.map(timingRow)),
    ),
    count > timings.length && h("p.muted", {}, cut),
  ];
}

function differenceTable([titles, ...rows]) {
  function differenceRow([name, ...values]) {
    // Among three or more instances, the values that differ from the first stand out.
    const standsOut = (text) => values.length > 2 && text !== values[0];
    const cells = values.map((text) => h(standsOut(text) ? "td.other" : "td", {}, wrappable(text)));
    return h("tr", {}, h("th", { scope: "row" }, wrappable(name)), cells);
  }
  // A heading shows the row's letter in the table, and its tile. The other traits are rows below.
  const heading = (title) => h("th", { scope: "col", title }, title.split(/,| \(/)[0]);
  const head = h("thead", {}, h("tr", {}, titles.map(heading)));
  return h("table.differences", {}, head, h("tbody", {}, rows.map(differenceRow)));
}

export function verdictLine({ verdict, text }) {
  return h("p.verdictline", {}, verdictBadge(verdict), " ", text);
}

/** Creates the tree's element. Branches stay as the reader left them, from one row to the next. */
function descriptionTree() {
  const element = h("div.description");
  const isOpen = new Map();
  const nameOf = (branch) => branch.querySelector("summary").textContent.split(":")[0].trim();
  element.onclick = ({ target }) => {
    const branch = target.closest("summary")?.parentElement;
    if (branch) isOpen.set(nameOf(branch), !branch.open);
  };
  function draw(html) {
    if (!hasChanged(element, html)) return;
    element.innerHTML = html;
    for (const branch of element.querySelectorAll("details")) {
      branch.open = isOpen.get(nameOf(branch)) ?? branch.open;
    }
  }
  return { element, draw };
}

/** `onSelection` gets the selected ids, which the charts then mark. */
export function detailsPanel(kernel, grid, { onSelection, onResize }) {
  const remarks = h("div");
  const tree = descriptionTree();
  const timings = h("div");
  const pictures = h("div.pictures");
  const pages = [h("div", {}, remarks, tree.element), timings, pictures];
  const tabs = tabList(pages, drawPictures);
  tabs.tabs[LAYOUT_TAB].textContent = "Layout";
  let describedId;

  /** The pictures take a while to work out, so they are fetched only while their tab is open. */
  async function drawPictures() {
    if (pictures.hidden || !describedId) return;
    const instanceId = describedId;
    const html = await kernel.query("pictures", { instance_id: instanceId });
    if (html !== null && instanceId === describedId) pictures.innerHTML = html;
  }

  function hiddenNote(text) {
    const clear = () => kernel.act("select", { ids: [], mode: "only" });
    return h("p.caution", {}, text, " ", linkButton("Show the first row", clear));
  }

  function draw(content) {
    describedId = content.first_id;
    tabs.tabs[0].textContent = ["First row", "Description"][content.ids.length] ?? "Differences";
    tabs.tabs[1].textContent = `Timings (${formatNumber(content.timing_count)})`;
    refill(
      remarks,
      content.hidden_note && hiddenNote(content.hidden_note),
      content.verdict && verdictLine(content.verdict),
      content.summary && h("p.summary", {}, content.summary),
      content.note && h("p.muted", {}, content.note),
      content.differences && differenceTable(content.differences),
    );
    tree.draw(content.html);
    refill(timings, timingTable(kernel, content));
    drawPictures();
    onSelection(content.ids);
    const isEmpty = !describedId;
    if (element.hidden !== isEmpty) {
      element.hidden = isEmpty;
      onResize();
    }
  }

  const edit = button("Edit", () => kernel.act("edit", { instance_id: describedId }));
  const enlarge = button("Enlarge", () => {
    enlarge.textContent = grid.classList.toggle("ckx-enlarged") ? "Shrink" : "Enlarge";
    onResize();
  });
  const follow = kernel.follow("details", 30, draw);
  const element = h(
    "section.panel.details",
    { "aria-label": "Selection" },
    h("div.tabs", {}, tabs.element, edit, enlarge),
    h("div.pane", {}, h("div.page", { role: "tabpanel", tabIndex: 0 }, pages)),
  );
  return { element, update: (screen) => follow(screen.revisions) };
}
