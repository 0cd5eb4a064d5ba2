// A list of any length, of which only the rows in sight are in the document.

import { html } from "./dom.js";

const ROW_HEIGHT = 22;
const SPARE_ROWS = 12;

/** @template T */
export class Rows {
  /** @type {T[]} */
  items = [];
  #current = -1;
  #body = html("div", { class: "rows-body", role: "presentation" });
  /** @type {Map<number, HTMLElement>} */
  #drawn = new Map();
  /** What to scroll to once the list has a size. @type {(() => void) | undefined} */
  #pending;

  /**
   * @param {object} options
   * @param {string} options.name A prefix for IDs.
   * @param {string} options.label
   * @param {HTMLElement} [options.head] A row of column headings, which makes the list a grid.
   * @param {(item: T) => HTMLElement} options.draw
   * @param {(item: T) => boolean} options.isRelated
   * @param {(item: T) => boolean} [options.canChoose]
   * @param {(item: T) => void} options.choose
   */
  constructor(options) {
    this.options = { canChoose: () => true, ...options };
    const { head, label } = options;
    this.element = html(
      "div",
      { class: "rows", tabindex: 0, role: head ? "grid" : "listbox", "aria-label": label },
      head,
      this.#body,
    );
    this.element.addEventListener("scroll", () => this.#draw());
    this.element.addEventListener("keydown", (event) => this.#press(event));
    new ResizeObserver(() => {
      this.#pending?.();
      this.#draw();
    }).observe(this.element);
  }

  /** @param {T[]} items */
  show(items) {
    this.items = items;
    this.#current = -1;
    this.#drawn.clear();
    this.#body.replaceChildren();
    this.#body.style.height = `${items.length * ROW_HEIGHT}px`;
    if (this.options.head) this.element.setAttribute("aria-rowcount", String(items.length + 1));
  }

  /**
   * Marks one row as selected, or none for -1.
   * @param {number} index @param {number} following How many rows after it to bring into sight, or -1 not to scroll.
   */
  mark(index, following = 0) {
    this.#current = index;
    this.#pending = undefined;
    if (index >= 0 && following >= 0) this.#reveal(index, following);
    this.#draw();
  }

  get #sight() {
    return this.element.clientHeight - (this.options.head?.offsetHeight ?? 0);
  }

  /** @param {number} index @param {number} following */
  #reveal(index, following) {
    const [top, sight, scrolled] = [index * ROW_HEIGHT, this.#sight, this.element.scrollTop];
    this.#pending = sight > 0 ? undefined : () => this.#reveal(index, following);
    const length = Math.min((following + 1) * ROW_HEIGHT, sight);
    if (top < scrolled || top + length > scrolled + sight) {
      this.element.scrollTop = Math.floor((top - (sight - length) / 2) / ROW_HEIGHT) * ROW_HEIGHT;
    }
  }

  #draw() {
    const { scrollTop, clientHeight } = this.element;
    const first = Math.max(0, Math.floor(scrollTop / ROW_HEIGHT) - SPARE_ROWS);
    const end = Math.min(this.items.length, Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT) + SPARE_ROWS);
    for (const [index, row] of this.#drawn) {
      if (index >= first && index < end) continue;
      row.remove();
      this.#drawn.delete(index);
    }
    // Backwards, so that each new row finds the one to stand before.
    for (let index = end - 1; index >= first; index--) {
      const row = this.#drawn.get(index) ?? this.#add(index);
      row.setAttribute("aria-selected", String(index === this.#current));
      row.classList.toggle("related", this.options.isRelated(this.items[index]));
    }
    const active = this.#drawn.get(this.#current);
    if (active) this.element.setAttribute("aria-activedescendant", active.id);
    else this.element.removeAttribute("aria-activedescendant");
  }

  /** @param {number} index */
  #add(index) {
    const { name, head, draw, canChoose, choose } = this.options;
    const item = this.items[index];
    const row = Object.assign(draw(item), { id: `${name}-row-${index}`, role: head ? "row" : "option" });
    row.classList.add("row");
    row.style.top = `${index * ROW_HEIGHT}px`;
    if (head) row.setAttribute("aria-rowindex", String(index + 2));
    if (canChoose(item)) row.addEventListener("click", () => choose(item));
    else row.classList.add("inert");
    this.#body.insertBefore(row, this.#drawn.get(index + 1) ?? null);
    this.#drawn.set(index, row);
    return row;
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const [page, all] = [Math.floor(this.#sight / ROW_HEIGHT), this.items.length];
    const step = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: all, Home: -all }[event.key];
    if (!step || event.target !== this.element) return;
    event.preventDefault();
    const target = Math.max(0, Math.min(all - 1, this.#current + step));
    const [before, after] = [this.items.slice(0, target + 1), this.items.slice(target)];
    const [back, on] = [before.findLast(this.options.canChoose), after.find(this.options.canChoose)];
    const item = step > 0 ? (on ?? back) : (back ?? on);
    if (item !== undefined) this.options.choose(item);
  }
}
