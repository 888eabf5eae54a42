// Lists the files on the kernel's machine. Each ticked file is a line of the Load form's box.

import { button, h, linkButton, refill } from "./dom.js";

export function filePicker(kernel, box) {
  const place = h("span.folder");
  const list = h("div.entries", { role: "group", "aria-label": "Files" });
  const up = button("↑ Up", () => open(folder.parent));
  const element = h("div.picker", { hidden: true }, h("div.row", {}, place, up), list);
  let folder = { path: "" };
  const chosenPaths = () => box.value.split("\n").filter((line) => line.trim());

  function entry([name, path, isFolder]) {
    function onchange({ target }) {
      const paths = chosenPaths().filter((line) => line !== path);
      if (target.checked) paths.push(path);
      box.value = paths.join("\n");
    }
    const checked = chosenPaths().includes(path);
    const tick = h("input", { type: "checkbox", checked, onchange, "aria-label": name });
    if (isFolder)
      return h(
        "div.option",
        {},
        tick,
        linkButton(`${name}/`, () => open(path)),
      );
    return h("label.option", {}, tick, h("span.name", {}, name));
  }

  async function open(path) {
    const listing = await kernel.query("folder", { path });
    if (!listing) return;
    folder = listing;
    place.textContent = folder.path;
    refill(list, folder.entries.map(entry), folder.note && h("p.muted", {}, folder.note));
    list.scrollTo(0, 0);
    element.hidden = false;
    up.focus({ preventScroll: true });
  }

  /** Opens the folder of the box's last path, or else the folder that was open before. */
  function browse() {
    const last = chosenPaths().at(-1);
    return open(last ? `${last.trim()}/..` : folder.path);
  }

  function close() {
    element.hidden = true;
  }
  return { element, browse, close };
}
