// The line that shows errors and warnings. It appears beside whatever the user last touched.

import { button, h } from "./dom.js";

const NOTICE_GAP = 14;
const NOTICE_WIDTH = 460;

export function createNotice(root) {
  const element = h("div.notice", { role: "alert", hidden: true });
  /** Where the notice floats. With none it is under the boxes, which suits the controls on top. */
  let spot;

  function rememberSpot({ target, clientX, clientY }) {
    if (element.contains(target)) return;
    const isBelowBoxes = target.closest(".ckx-body, .ckx-editor") || (target === root && clientY);
    spot = undefined;
    if (isBelowBoxes) {
      const rootBox = root.getBoundingClientRect();
      const targetBox = target.getBoundingClientRect();
      const x = clientX ?? targetBox.left;
      const y = clientY ?? Math.max(targetBox.top, 0) + NOTICE_GAP;
      spot = { x: x - rootBox.left, y: y - rootBox.top, above: y > window.innerHeight / 2 };
    }
    if (element.dataset.kind === "lost") place();
  }

  function place() {
    element.classList.toggle("ckx-floating", Boolean(spot));
    if (!spot) {
      element.removeAttribute("style");
      return;
    }
    const width = Math.min(NOTICE_WIDTH, root.clientWidth);
    Object.assign(element.style, {
      width: `${width}px`,
      left: `${Math.max(0, Math.min(spot.x - width / 2, root.clientWidth - width))}px`,
      top: `${spot.y + (spot.above ? -NOTICE_GAP : NOTICE_GAP)}px`,
      translate: spot.above ? "0 -100%" : "",
    });
  }

  /** Shows text of the kind "error", "warning", "slow" or "lost". The last one stays for good. */
  function tell(text, kind) {
    if (element.dataset.kind === "lost") return;
    element.hidden = !text;
    element.dataset.kind = kind;
    element.replaceChildren(h("span", {}, text));
    if (kind !== "lost") element.append(button("×", () => tell(""), { "aria-label": "Dismiss" }));
    if (text) place();
  }

  root.addEventListener("pointerdown", rememberSpot, true);
  root.addEventListener("keydown", rememberSpot, true);
  return { element, tell };
}
