// Helpers that build and update elements. A child that is a string becomes text, never markup.

/**
 * Creates an element. `selector` is a tag with classes, such as "div.row", and each class gets the
 * prefix "ckx-". Children may be nested in arrays, and those that are false or empty are left out.
 */
export function h(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.className = classes.map((name) => `ckx-${name}`).join(" ");
  for (const [key, value] of Object.entries(properties)) {
    if (key in element && key !== "role" && key !== "list") {
      element[key] = value;
    } else {
      element.setAttribute(key, value);
    }
  }
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

export function button(text, onclick, properties = {}) {
  return h("button", { type: "button", onclick, ...properties }, text);
}

/** Creates a button that looks like a link. */
export function linkButton(text, onclick, properties = {}) {
  return h("button.link", { type: "button", onclick, ...properties }, text);
}

/** Greys a button out. Unlike `disabled`, this keeps the focus, so its action must be harmless. */
export function setEnabled(control, isEnabled) {
  control.setAttribute("aria-disabled", !isEnabled);
}

export function labelled(text, control) {
  return h("label.field", {}, h("span", {}, text), control);
}

export function formatNumber(value) {
  return value.toLocaleString("en-US");
}

export function counted(count, noun) {
  return `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** Splits a C++ name into parts between which the line may break. */
export function wrappable(name) {
  return name.split(/(?=_)|(?<=[a-z]{2})(?=[A-Z][a-z])/).flatMap((part) => [h("wbr"), part]);
}

export function shortClassName(name) {
  return name.replace(/^Device/, "");
}

/** Creates the coloured word of a verdict, or of a lint finding's severity. */
export function verdictBadge(word) {
  return h("span.verdict", { "data-verdict": word }, word);
}

/** Replaces the children, and moves the focus to the new control that has the same data-key. */
export function refill(parent, ...children) {
  const focusedKey = parent.contains(document.activeElement) && document.activeElement.dataset.key;
  parent.replaceChildren(...children.flat().filter(Boolean));
  if (focusedKey) {
    parent.querySelector(`[data-key="${CSS.escape(focusedKey)}"]`)?.focus({ preventScroll: true });
  }
}

const lastContent = new WeakMap();

/** Tells whether `content` differs from that of the previous call for the same element. */
export function hasChanged(element, content) {
  const text = JSON.stringify(content);
  const differs = lastContent.get(element) !== text;
  lastContent.set(element, text);
  return differs;
}

/** Fills a select from [value, text] pairs. An unchanged list is left alone, as it may be open. */
export function setOptions(select, options, selectedValue) {
  if (hasChanged(select, options)) {
    select.replaceChildren(...options.map(([value, text]) => h("option", { value }, text)));
  }
  select.value = selectedValue;
}

/** Creates a button that opens a popup, which Escape or a click elsewhere closes. */
export function menu(text, ...content) {
  const summary = h("summary", {}, text);
  const element = h("details.menu", {}, summary, h("div.popup", { tabIndex: -1 }, ...content));
  function closeIfOutside(event) {
    if (!event.composedPath().includes(element)) element.open = false;
  }
  element.ontoggle = () => {
    if (element.open) {
      document.addEventListener("click", closeIfOutside, true);
    } else {
      document.removeEventListener("click", closeIfOutside, true);
    }
  };
  element.onkeydown = (event) => {
    if (event.key === "Escape") closeMenu(element);
  };
  return element;
}

export function closeMenu(element) {
  element.open = false;
  element.firstChild.focus();
}

/** Creates a tab for each page, and shows the first page. `onOpen` gets a page's number. */
export function tabList(pages, onOpen = () => {}) {
  const tabs = pages.map((_, index) => button("", () => open(index), { role: "tab" }));
  function show(chosen) {
    pages.forEach((page, index) => {
      page.hidden = index !== chosen;
      tabs[index].setAttribute("aria-selected", index === chosen);
    });
  }
  function open(chosen) {
    show(chosen);
    onOpen(chosen);
  }
  show(0);
  return { element: h("div", { role: "tablist" }, tabs), tabs, open };
}

export function copyText(textarea) {
  textarea.select();
  // The newer clipboard interface is missing on a server that is reached over plain HTTP.
  document.execCommand("copy");
}
