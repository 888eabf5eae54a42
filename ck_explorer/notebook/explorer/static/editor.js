// The editor of one instance: its parameters, and what lint, support and the tile layout say of it.

import { trackBox } from "./boxes.js";
import { verdictLine } from "./details.js";
import {
  button,
  copyText,
  h,
  hasChanged,
  refill,
  setEnabled,
  setOptions,
  verdictBadge,
  wrappable,
} from "./dom.js";

function parameterField(kernel, { name, choices }) {
  const properties = { "aria-label": name, spellcheck: false };
  const control = choices ? h("select", properties) : h("input", { type: "text", ...properties });
  const submit = () => kernel.act("set_parameter", { name, text: control.value });
  const box = choices ? undefined : trackBox(kernel, control, submit);
  control.onchange = box?.commitIfTyped ?? submit;
  const label = h("span");
  const before = h("span.before");
  const element = h("label.parameter", {}, label, before, control);

  function update(parameter) {
    if (box) {
      box.update(parameter.value);
    } else {
      setOptions(
        control,
        parameter.choices.map((choice) => [choice, choice]),
        parameter.value,
      );
    }
    if (hasChanged(label, parameter.label)) refill(label, wrappable(parameter.label));
    const isEdited = parameter.value !== parameter.original;
    before.textContent = isEdited ? parameter.original : "";
    element.classList.toggle("ckx-edited", isEdited);
    element.title = parameter.hint;
  }
  return { element, update };
}

function findingLine(kernel, { severity, reason, fix }, number) {
  const apply = () => kernel.act("apply_fix", { number });
  const fixButton = fix && button(`Apply fix: ${fix}`, apply, { "data-key": `fix ${number}` });
  return h("li", {}, verdictBadge(severity), " ", reason, " ", fixButton);
}

function metricTable(rows) {
  if (!rows.length) return undefined;
  function metricRow([label, original, edited]) {
    const editedCell = h(original === edited ? "td.number" : "td.number.other", {}, edited);
    return h("tr", {}, h("th", { scope: "row" }, label), h("td.number", {}, original), editedCell);
  }
  const titles = [
    h("th", {}, "Derived metric"),
    h("th.number", {}, "Original"),
    h("th.number", {}, "Edited"),
  ];
  return h(
    "table.metrics",
    {},
    h("thead", {}, h("tr", {}, titles)),
    h("tbody", {}, rows.map(metricRow)),
  );
}

export function instanceEditor(kernel) {
  const title = h("b.title");
  const parameters = h("div.parameters");
  const judgement = h("div.judgement", { role: "group", "aria-label": "Lint" });
  const metrics = h("div.metrictables");
  const pictures = h("div.pictures");
  const cpp = h("textarea.code", { readOnly: true, rows: 8, wrap: "off", "aria-label": "C++" });
  const fieldOfName = new Map();

  const undo = button("Undo", () => kernel.act("undo"));
  const revert = button("Revert", () => kernel.act("revert_edit"));
  const copy = button("Copy C++", () => {
    copyText(cpp);
    copy.focus({ preventScroll: true });
    copy.textContent = "Copied";
  });
  const back = button("Back to the table", () => kernel.act("close_editor"));
  const element = h(
    "section.editor",
    { "aria-label": "Editor", hidden: true },
    h("div.editorbar", {}, title, undo, revert, copy, back),
    h("div.workbench", {}, parameters, h("div.results", {}, judgement, metrics, pictures, cpp)),
  );

  function drawParameters(groups) {
    const shown = groups.flatMap((group) => group.parameters);
    for (const parameter of shown) {
      if (!fieldOfName.has(parameter.name))
        fieldOfName.set(parameter.name, parameterField(kernel, parameter));
      fieldOfName.get(parameter.name).update(parameter);
    }
    if (
      !hasChanged(
        parameters,
        shown.map(({ name }) => name),
      )
    )
      return;
    const groupElement = (group) =>
      h(
        "details",
        { open: true },
        h("summary", {}, group.title),
        group.parameters.map(({ name }) => fieldOfName.get(name).element),
      );
    refill(parameters, groups.map(groupElement));
  }

  function draw(content) {
    title.textContent = content.title;
    drawParameters(content.groups);
    const findings = content.findings.map((finding, number) =>
      findingLine(kernel, finding, number),
    );
    refill(
      judgement,
      h("p", {}, h("b", {}, content.lint_summary)),
      h("ul", {}, findings),
      content.verdict && verdictLine(content.verdict),
    );
    const half = Math.ceil(content.metrics.length / 2);
    refill(metrics, [content.metrics.slice(0, half), content.metrics.slice(half)].map(metricTable));
    if (hasChanged(pictures, content.pictures)) pictures.innerHTML = content.pictures;
    cpp.value = content.cpp;
    copy.textContent = "Copy C++";
    setEnabled(revert, content.is_edited);
    element.classList.remove("ckx-stale");
  }

  const follow = kernel.follow("editor", 0, draw);
  function update(screen) {
    element.hidden = !screen.editing;
    setEnabled(undo, screen.can_undo);
    if (!screen.editing) {
      element.classList.remove("ckx-stale");
    } else if (follow(screen.revisions)) {
      element.classList.add("ckx-stale");
    }
  }
  return { element, update, focus: () => back.focus({ preventScroll: true }) };
}
