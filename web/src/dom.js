// Makes elements. Strings only ever become text nodes and attribute values, never markup.

/** @typedef {Node | string | null | undefined | false} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined>} Attributes */

/** @template {Element} E @param {E} element @param {Attributes} attributes @param {(Child | Child[])[]} children */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== null && value !== undefined) element.setAttribute(name, String(value));
  }
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag @param {Attributes} attributes @param {...(Child | Child[])} children
 */
export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} T
 * @param {T} tag @param {Attributes} attributes @param {...(Child | Child[])} children
 */
export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** The names that apply, as a class attribute. @param {...(string | false | null | undefined)} names */
export function classes(...names) {
  return names.filter(Boolean).join(" ");
}

/** @param {string} text @param {() => void} action @param {Attributes} attributes */
export function button(text, action, attributes = {}) {
  const element = html("button", { type: "button", ...attributes }, text);
  element.addEventListener("click", action);
  return element;
}

/** @param {string} label @param {string[]} options @param {(index: number) => void} choose */
export function menu(label, options, choose) {
  const element = html(
    "select",
    { "aria-label": label },
    options.map((text) => html("option", {}, text)),
  );
  element.addEventListener("change", () => choose(element.selectedIndex));
  return element;
}

/**
 * Buttons of which one is pressed, at first the first.
 * @template T
 * @param {string} label @param {{text: string, title?: string, value: T}[]} options @param {(value: T) => void} choose
 */
export function switcher(label, options, choose) {
  const buttons = options.map(({ text, title, value }, index) => {
    const press = () => {
      buttons.forEach((own, other) => own.setAttribute("aria-pressed", String(other === index)));
      choose(value);
    };
    return button(text, press, { title, "aria-pressed": index === 0 });
  });
  return html("div", { class: "switcher", role: "group", "aria-label": label }, buttons);
}

/** @param {string} id @param {string} title @param {Child[]} tools @param {...(Child | Child[])} body */
export function card(id, title, tools, ...body) {
  const head = html("header", {}, html("h2", {}, title), tools);
  return html("section", { id, class: "card", "aria-label": title }, head, ...body);
}

/** @param {[mark: string, text: string][]} entries */
export function legend(entries) {
  const entry = (/** @type {string[]} */ [mark, text]) => html("span", {}, html("i", { class: `key ${mark}` }), text);
  return html("div", { class: "legend" }, entries.map(entry));
}

/** Text over a bar. @param {string} text @param {number} fraction */
export function meter(text, fraction) {
  return html("span", { class: "meter", style: `--fill: ${(Math.min(fraction, 1) * 100).toFixed(1)}%` }, text);
}

/** A short table. A heading that starts with `>` has its column set to the right. @param {string[]} headings @param {Child[][]} rows */
export function plainTable(headings, rows) {
  const look = (/** @type {number} */ column) => ({ class: headings[column].startsWith(">") ? "number" : null });
  const head = html(
    "tr",
    {},
    headings.map((text, column) => html("th", look(column), text.replace(/^>/, ""))),
  );
  const body = rows.map((row) =>
    html(
      "tr",
      {},
      row.map((cell, column) => html("td", look(column), cell)),
    ),
  );
  return html("div", { class: "scroll" }, html("table", {}, html("thead", {}, head), html("tbody", {}, body)));
}
