// Puts the screen together from its parts. Each part has an `element`, and an `update` function that
// takes the screen as the kernel last described it.

import { chartPanels } from "./charts.js";
import { detailsPanel } from "./details.js";
import { h } from "./dom.js";
import { instanceEditor } from "./editor.js";
import { facets } from "./facets.js";
import { connect } from "./kernel.js";
import { chips, queryBoxes } from "./query.js";
import { instanceTable } from "./table.js";
import { toolbar } from "./toolbar.js";
import { workloadPanel } from "./workload.js";

/** JupyterLab would read "d d" as "delete the cell". It keeps only Ctrl+S and Ctrl+B. */
function keepKeyFromJupyterLab(event) {
  const isJupyterLabs = (event.ctrlKey || event.metaKey) && ["s", "b"].includes(event.key);
  if (!isJupyterLabs) event.stopPropagation();
}

/** Draws an explorer in `container`, and returns the function that takes it down. */
export function mount(channel, container) {
  const root = h("div.explorer", { tabIndex: -1, onkeydown: keepKeyFromJupyterLab });
  const kernel = connect(channel, root, update);
  const grid = h("div.panels");
  const charts = chartPanels(kernel, grid);
  const details = detailsPanel(kernel, grid, { onSelection: charts.mark, onResize: charts.paint });
  const bar = toolbar(kernel);
  const workload = workloadPanel(kernel);
  const boxes = queryBoxes(kernel);
  const sideBar = facets(kernel);
  const activeChips = chips(kernel);
  const table = instanceTable(kernel);
  const editor = instanceEditor(kernel);
  const parts = [table, activeChips, sideBar, bar, workload, boxes, editor, details, charts];

  grid.append(details.element);
  const main = h("div.main", {}, activeChips.element, table.element, grid, charts.element);
  const body = h("div.body", {}, sideBar.element, main);
  root.append(bar.element, workload.element, boxes.element, kernel.notice, body, editor.element);
  container.append(root);

  function update() {
    const screen = JSON.parse(channel.get("screen"));
    const hadFocus = root.contains(document.activeElement);
    body.hidden = screen.editing;
    for (const part of parts) part.update(screen);
    // A control that has gone would hand the keyboard to the notebook, where a letter is a command.
    const focused = document.activeElement;
    const isUsable = root.contains(focused) && !focused.disabled && !focused.closest("[hidden]");
    if (hadFocus && !isUsable) (screen.editing ? editor : table).focus();
  }

  channel.on("change:screen", update);
  update();
  return () => {
    channel.off("change:screen", update);
    charts.close();
    kernel.close();
  };
}
