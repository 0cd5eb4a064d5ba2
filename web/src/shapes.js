// How nodes and edges look.

import { classes, svg } from "./dom.js";
import { counted } from "./format.js";

/** @import { Point, Size } from "./layout.js" */
/** @import { Model } from "./model.js" */
/** @import { Link, Vertex } from "./scene.js" */

/** Labels are set in a font of fixed width, so no text needs measuring. */
const CHARACTER = { width: 6.9, height: 15 };
/** Longer edges are drawn thin and solid: browsers work out every dash, in sight or not. */
const LONG_EDGE = 3000;

/** @param {Vertex} vertex @returns {Size} */
export function sizeOf({ texts, isBox }) {
  const longest = Math.max(...texts.map((text) => text.length));
  return { width: longest * CHARACTER.width + 16, height: texts.length * CHARACTER.height + (isBox ? 12 : 8) };
}

/** @param {Model} model @param {Vertex} vertex @param {Point} centre @param {number} hidden Its edges to nodes that are not drawn. */
export function nodeShape(model, vertex, centre, hidden) {
  const { role, block, isBox, texts } = vertex;
  const { width, height } = sizeOf(vertex);
  const [x, y, own] = [-width / 2, -height / 2, isBox ? block : undefined];
  const look = classes("node", isBox ? "box" : role, own?.path && "on-path", own && !own.ran && "unrun");
  const lines = texts.map((text, index) =>
    svg(
      "text",
      { y: (index - (texts.length - 1) / 2) * CHARACTER.height + 4, class: index > 0 ? "detail" : null },
      text,
    ),
  );
  /** @param {string} kind @param {number} at @param {string} text @param {string} title */
  const pin = (kind, at, text, title) =>
    svg(
      "g",
      { class: `pin ${kind}`, transform: `translate(${-x - 2} ${at})` },
      svg("title", {}, title),
      svg("circle", { r: 7.5 }),
      text ? svg("text", { y: 4 }, text) : svg("path", { d: "M0 4V0L-3-3.5M0 0L3-3.5" }),
    );
  return svg(
    "g",
    {
      class: look,
      transform: `translate(${centre.x} ${centre.y})`,
      "data-pc": own?.pc,
      style: own ? `--heat: ${Math.round(model.heat(own) * 100)}%` : null,
    },
    svg("rect", { class: "halo", x: x - 4, y: y - 4, width: width + 8, height: height + 8, rx: isBox ? 9 : 15 }),
    svg("rect", { class: "body", x, y, width, height, rx: isBox ? 6 : 11 }),
    lines,
    own?.path?.splits && pin("splits", y + 1, "", "The worst path splits the warp here"),
    hidden > 0 && pin("more", -y - 1, "+", `${counted(hidden, "edge")} not drawn; select this node to follow them`),
  );
}

/** @param {Link} link @param {Point[]} route @param {boolean} [isSquare] Whether to leave its corners sharp. */
export function edgeShape({ stroke, onPath, title }, route, isSquare) {
  const at = (/** @type {Point} */ { x, y }) => `${x.toFixed(1)} ${y.toFixed(1)}`;
  const [end, before] = [route[route.length - 1], route[route.length - 2]];
  const bends = route.slice(1, -1).map((point, index) => {
    const next = route[index + 2];
    return `Q${at(point)} ${at({ x: (point.x + next.x) / 2, y: (point.y + next.y) / 2 })}`;
  });
  const start = { x: (route[0].x + route[1].x) / 2, y: (route[0].y + route[1].y) / 2 };
  const d = isSquare ? `M${route.map(at).join("L")}` : `M${at(route[0])}L${at(start)}${bends.join("")}L${at(end)}`;
  const angle = (Math.atan2(end.y - before.y, end.x - before.x) * 180) / Math.PI;
  return svg(
    "g",
    { class: classes("edge", stroke, onPath && "on-path", Math.abs(end.y - route[0].y) > LONG_EDGE && "long") },
    title && [svg("title", {}, title), svg("path", { class: "reach", d })],
    svg("path", { class: "wire", d }),
    svg("path", { class: "tip", d: "M1 0L-7 4V-4Z", transform: `translate(${at(end)}) rotate(${angle.toFixed(0)})` }),
  );
}
