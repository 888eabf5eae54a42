// The search box, the problem box, and the chips that name what is in force.

import { trackBox } from "./boxes.js";
import {
  button,
  formatNumber,
  h,
  hasChanged,
  labelled,
  linkButton,
  refill,
  setEnabled,
} from "./dom.js";

const TYPING_PAUSE_MS = 250;

/** Creates a box of one line. An input would drop a pasted line break, and so extend a comment. */
function pasteBox(placeholder, onEnter) {
  const box = h("textarea.box", { rows: 1, wrap: "off", spellcheck: false, placeholder });
  box.onkeydown = (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    onEnter();
  };
  box.onblur = () => box.scrollTo(0, 0);
  return box;
}

export function queryBoxes(kernel) {
  const searchBox = pasteBox("A kernel's name, a declaration, an id, or words", () =>
    search.commit(),
  );
  const search = trackBox(kernel, searchBox, () => kernel.act("search", { text: searchBox.value }));
  let typingTimer;
  searchBox.oninput = () => {
    clearTimeout(typingTimer);
    typingTimer = setTimeout(search.commitIfTyped, TYPING_PAUSE_MS);
  };

  const problemBox = pasteBox("A MIOpenDriver or ckProfiler command, or a log line", () =>
    problem.commit(),
  );
  const problem = trackBox(kernel, problemBox, () =>
    kernel.act("check", { problem: problemBox.value }),
  );
  problemBox.oninput = () => {
    if (!problemBox.value) problem.commit();
  };

  // An input of the type "number" would drop the letters of "32K" without a word.
  const splitBox = h("input.split", { type: "text", inputMode: "numeric" });
  const split = trackBox(kernel, splitBox, () => kernel.act("split", { text: splitBox.value }));
  splitBox.onchange = split.commitIfTyped;

  const problemNote = h("div.remark.answer");
  const searchNote = h("div.remark");
  const dataNotes = h("div.remark");
  const element = h(
    "div.query",
    {},
    h("div.row", {}, labelled("Search", searchBox)),
    h(
      "div.row.question",
      {},
      labelled("Problem", problemBox),
      labelled("Split-K", splitBox),
      button("Check", problem.commit),
    ),
    problemNote,
    searchNote,
    dataNotes,
  );

  function offer({ reason, title, number }) {
    const onclick = () => kernel.act("use_catalog", { number });
    return h("div.offer", {}, reason, button(`Switch to ${title}`, onclick));
  }

  function drawAnswer(answer) {
    if (!hasChanged(problemNote, answer)) return;
    if (!answer) {
      refill(problemNote);
      return;
    }
    const summary = h("summary", {}, h("b", {}, answer.conclusion), " ", answer.advice);
    const cautions = answer.cautions.map((text) => h("div.caution", {}, text));
    refill(problemNote, h("details.more", {}, summary, answer.remarks), cautions);
  }

  function drawNotes({ search_note: note, nearest, timing_note: timingNote, offers }) {
    if (!hasChanged(searchNote, [note, nearest, timingNote, offers])) return;
    const names = nearest.map((text) => linkButton(text, () => kernel.act("search", { text })));
    refill(searchNote, note, names.length > 0 && " The nearest names are:", names);
    refill(dataNotes, timingNote, offers.map(offer));
  }

  function update(screen) {
    search.update(screen.search);
    problem.update(screen.problem);
    split.update(screen.split_k);
    drawAnswer(screen.answer);
    drawNotes(screen);
  }
  return { element, update };
}

export function chips(kernel) {
  const count = h("span.count", { role: "status" });
  const list = h("span.chiplist");
  const undo = button("Undo", () => kernel.act("undo"));
  const reset = button("Reset", () => kernel.act("reset"));
  const element = h("div.chips", {}, count, list, h("span.buttons", {}, undo, reset));

  function chip(key, text, onDrop) {
    const drop = button("×", onDrop, { "aria-label": `Drop ${text}`, "data-key": key });
    return h("span.chip", {}, text, drop);
  }

  function update(screen) {
    refill(count, h("b", {}, formatNumber(screen.table.total)), ` ${screen.count_note}`);
    const elements = screen.chips.map(([key, text]) =>
      chip(key, text, () => kernel.act("drop", { keys: [key] })),
    );
    refill(list, elements);
    setEnabled(undo, screen.can_undo);
  }
  return { element, update };
}
