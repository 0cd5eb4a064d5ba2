// What the plots share: a drawing that follows its box's width, and axes.

import { html, svg } from "./dom.js";
import { brief } from "./format.js";

/** @param {string} description @param {number} height @param {(width: number) => SVGElement[]} draw */
export function chart(description, height, draw) {
  const picture = svg("svg", { role: "img", "aria-label": description, height, width: "100%" });
  const box = html("div", { class: "chart" }, picture);
  new ResizeObserver(() => picture.replaceChildren(svg("g", {}, draw(picture.clientWidth)))).observe(box);
  return box;
}

/** About `count` round whole numbers from zero to at least `most`. @param {number} most @param {number} count */
export function ticks(most, count) {
  const rough = Math.max(most / count, 1);
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * ([1, 2, 5].find((factor) => factor * unit >= rough) ?? 10);
  return Array.from({ length: Math.max(1, Math.ceil(most / step)) + 1 }, (_, index) => index * step);
}

/** @param {number} x @param {number} y @param {string} text @param {string} anchor @param {string} look */
export function caption(x, y, text, anchor = "middle", look = "") {
  return svg("text", { x, y, "text-anchor": anchor, class: look }, text);
}

/** A plot's area, with cycles from zero up its side. @param {number} width @param {number} height @param {number} most @param {string} across */
export function frame(width, height, most, across) {
  const [left, right, top, bottom] = [56, width - 16, 24, height - 38];
  // The highest value needs room for a label above it.
  const highest = Math.max(most * 1.12, 1);
  const values = ticks(highest, 6).filter((value) => value <= highest);
  const y = (/** @type {number} */ value) => bottom - (value / highest) * (bottom - top);
  const grid = values.flatMap((value) => [
    svg("line", { x1: left, x2: right, y1: y(value), y2: y(value), class: "grid" }),
    caption(left - 8, y(value) + 4, brief(value), "end"),
  ]);
  const axes = [...grid, caption(left - 8, 10, "cycles", "end"), caption((left + right) / 2, height - 4, across)];
  return { left, right, bottom, y, axes };
}
