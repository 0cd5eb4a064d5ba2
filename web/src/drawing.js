// Lays out some vertices of a graph, and routes the edges among them.

import { layOut } from "./layout.js";
import { edgeShape, sizeOf } from "./shapes.js";

/** @import { Point, Size } from "./layout.js" */
/** @import { Link, Vertex } from "./scene.js" */
/** @typedef {Point & Size} Box */

/** @param {Vertex[]} vertices @param {boolean} across Whether a tree runs from left to right. @param {AbortSignal} signal */
export async function drawingOf(vertices, across, signal) {
  const position = new Map(vertices.map((vertex, index) => [vertex, index]));
  const at = (/** @type {Vertex} */ vertex) => position.get(vertex) ?? -1;
  const links = vertices.flatMap((vertex) => vertex.outs).filter(({ to }) => position.has(to));
  // A junction leads back to every side that waits, which would pull the control flow apart.
  const laid = links.filter(({ from, to }) => from !== to && from.role !== "junction");
  const edges = laid.map(({ from, to, stroke, onPath }) => ({
    from: at(from),
    to: at(to),
    weight: stroke === "divergence" ? 1 : onPath ? 4 : 2,
    // Left to itself, dagre would break each loop at any edge, and let control flow upwards.
    upwards: stroke === "back",
  }));
  const sizes = vertices.map(sizeOf);
  const { centres, routes, width, height } = await layOut({ sizes, edges, across }, signal);
  const boxes = centres.map((centre, index) => ({ ...centre, ...sizes[index] }));
  const routeOf = new Map(laid.map((link, index) => [link, routes[index]]));

  /** @param {Link} link */
  const wire = (link) => {
    const [from, to, route] = [boxes[at(link.from)], boxes[at(link.to)], routeOf.get(link)];
    if (from === to) return edgeShape(link, selfRoute(from));
    if (!route) return edgeShape(link, sideRoute(from, to, boxes), true);
    return across && route.length === 3
      ? edgeShape(link, branchRoute(from, to, route[1].x), true)
      : edgeShape(link, route);
  };
  return { width, height, centres, wires: links.map(wire) };
}

/** From a node back to itself. @param {Box} node */
function selfRoute({ x, y, width }) {
  const side = x + width / 2;
  return [
    { x: side, y: y + 8 },
    { x: side + 22, y: y + 14 },
    { x: side + 22, y: y - 10 },
    { x: side, y: y - 5 },
  ];
}

/** From a parent to a child on its right, along a trunk that siblings share. @param {Box} parent @param {Box} child @param {number} trunk */
function branchRoute(parent, child, trunk) {
  return [
    { x: parent.x + parent.width / 2, y: parent.y },
    { x: trunk, y: parent.y },
    { x: trunk, y: child.y },
    { x: child.x - child.width / 2, y: child.y },
  ];
}

/** Round the left of all nodes, through the gaps between ranks. @param {Box} from @param {Box} to @param {Box[]} boxes */
function sideRoute(from, to, boxes) {
  const [bottom, top, entry] = [from.y + from.height / 2, to.y - to.height / 2, to.x - to.width / 2 + 12];
  const trunk = boxes.reduce((least, box) => Math.min(least, box.x - box.width / 2), from.x) - 14;
  const [below, above] = [bottom + 20, top - 16];
  return [
    { x: from.x, y: bottom },
    { x: from.x, y: below },
    { x: trunk, y: below },
    { x: trunk, y: above },
    { x: entry, y: above },
    { x: entry, y: top },
  ];
}
