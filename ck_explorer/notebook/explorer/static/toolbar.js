// The toolbar: the choice of catalogue, timings and GPU, and the Load, Code and Export menus.

import {
  button,
  closeMenu,
  copyText,
  h,
  hasChanged,
  labelled,
  menu,
  refill,
  setOptions,
} from "./dom.js";
import { filePicker } from "./picker.js";

function loadMenu(kernel) {
  const placeholder = "Timings, traces, logs, a saved catalogue, a CK checkout or /opt/rocm";
  const paths = h("textarea", { rows: 3, placeholder });
  const gpu = h("select");
  const picker = filePicker(kernel, paths);

  async function onsubmit(event) {
    event.preventDefault();
    closeMenu(element);
    picker.close();
    const wasLoaded = await kernel.act("load", { paths: paths.value, gpu: gpu.value });
    if (wasLoaded) {
      // The next files may be of another GPU.
      paths.value = "";
      gpu.value = "";
    }
  }

  const form = h(
    "form.form",
    { onsubmit },
    labelled("Paths on the kernel's machine, one a line", paths),
    picker.element,
    labelled("Measured on", gpu),
    h(
      "div.row",
      {},
      button("Browse…", picker.browse),
      h("button.primary", { type: "submit" }, "Load"),
    ),
  );
  const element = menu("Load", form);

  function update(screen) {
    const products = screen.gpus.map(([name]) => [name, name]);
    setOptions(gpu, [["", "the GPU that the files state"], ...products], gpu.value);
  }
  return { element, update };
}

function exportMenu(kernel) {
  const items = h("div.items");
  const element = menu("Export", items);

  async function download(fileName) {
    closeMenu(element);
    const bytes = await kernel.act("export", { file_name: fileName });
    if (!bytes) return;
    const href = URL.createObjectURL(new Blob([bytes]));
    h("a", { href, download: fileName }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  async function update() {
    if (!element.open) return;
    const offers = await kernel.query("exports");
    if (!offers || !hasChanged(items, offers)) return;
    refill(
      items,
      offers.map(([fileName, text]) => button(text, () => download(fileName))),
    );
  }
  element.addEventListener("toggle", update);
  return { element, update };
}

function codeMenu(kernel) {
  const code = h("textarea.code", { readOnly: true, rows: 12, "aria-label": "Python code" });
  const element = menu(
    "Code",
    h(
      "div.form",
      {},
      code,
      button("Copy", () => copyText(code)),
    ),
  );
  async function update() {
    if (element.open) code.value = (await kernel.query("code")) ?? "";
  }
  element.addEventListener("toggle", update);
  return { element, update };
}

export function toolbar(kernel) {
  const sourceSelect = (action) =>
    h("select", { onchange: ({ target }) => kernel.act(action, { number: target.selectedIndex }) });
  const catalog = sourceSelect("use_catalog");
  const timings = sourceSelect("use_timings");
  const gpu = h("select", { onchange: () => kernel.act("change", { gpu: gpu.value }) });
  const menus = [loadMenu(kernel), codeMenu(kernel), exportMenu(kernel)];
  const element = h(
    "div.toolbar",
    {},
    labelled("Catalogue", catalog),
    labelled("Timings", timings),
    labelled("GPU", gpu),
    h(
      "div.menus",
      {},
      menus.map((each) => each.element),
    ),
  );

  function update(screen) {
    setOptions(
      catalog,
      screen.catalogs.map((name, index) => [name, screen.catalog_titles[index]]),
    );
    catalog.selectedIndex = screen.catalog; // Two loads of one file have the same name.
    setOptions(timings, [...screen.timing_sets.entries()], screen.timings);
    setOptions(gpu, screen.gpus, screen.gpu);
    for (const each of menus) each.update(screen);
  }
  return { element, update };
}
