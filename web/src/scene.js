// What a graph shows of the worst path, and which part of a large graph is drawn.

import { brief, counted, hex, percent, shortened, whole } from "./format.js";

/** @import { Block, Loop, Model, Routine } from "./model.js" */
/** @import { GraphName, PageFile, Role, Stroke } from "./types.js" */

/**
 * @typedef {object} Vertex
 * @property {Role} role
 * @property {Block} [block] The block that it stands for or lies in.
 * @property {Loop} [loop]
 * @property {boolean} isBox Whether it shows its block's cost.
 * @property {number | null} [pc] Where times are measured from and to. Null is the end.
 * @property {string[]} texts
 * @property {Link[]} ins
 * @property {Link[]} outs
 * @typedef {{from: Vertex, to: Vertex, stroke: Stroke, onPath: boolean, title?: string}} Link
 */

/** @param {Model} model @param {Routine} routine @param {GraphName} graph @returns {Vertex[]} */
export function sceneOf(model, routine, graph) {
  const nodes = routine.data.graphs[graph];
  const vertices = nodes.map(([role, index, label]) => {
    const block = index === null ? undefined : routine.blocks[index];
    const isPoint = role === "block" || role === "ipoint";
    const pc = !isPoint ? undefined : !block ? null : role === "block" ? block.pc : Number(label);
    // The IPG has no blocks, so there the ipoint that starts a block stands for it.
    const isBox = role === "block" || (graph === "ipg" && block !== undefined && pc === block.pc);
    const texts =
      block && isBox
        ? boxTexts(block, routine.blocks[0].line?.file)
        : label.split("\n").map((text) => shortened(text, 32));
    /** @type {Vertex} */
    const vertex = {
      role,
      block,
      loop: role === "loop" ? block?.loop : undefined,
      isBox,
      pc,
      texts,
      ins: [],
      outs: [],
    };
    return vertex;
  });
  const links = nodes.flatMap(([, , , edges], index) =>
    edges.map(
      ([to, stroke]) => /** @type {Link} */ ({ from: vertices[index], to: vertices[to], stroke, onPath: false }),
    ),
  );
  for (const link of links) {
    link.from.outs.push(link);
    link.to.ins.push(link);
    if (link.stroke === "call") link.to.block ??= link.from.block;
  }
  if (graph === "cfg" || graph === "icfg" || graph === "ipg") {
    for (const link of links) Object.assign(link, { onPath: isOnPath(model, link), title: measurements(model, link) });
  }
  // A large graph is laid out in strips, which must follow the code.
  const place = (/** @type {Vertex} */ own) =>
    (own.block ?? own.ins.at(-1)?.from.block ?? own.outs.at(0)?.to.block)?.pc ?? 0;
  return vertices.sort((a, b) => place(a) - place(b));
}

/** Whether a graph is a tree too wide and flat to stand upright in a tall pane. @param {GraphName} graph @param {Vertex[]} vertices */
export function liesAcross(graph, vertices) {
  return graph === "lnt" || ((graph === "pre" || graph === "post") && vertices.some(({ outs }) => outs.length > 4));
}

/** @param {Block} block @param {PageFile} [home] The file that goes without saying. */
function boxTexts({ pc, path, line }, home) {
  const cost = path?.cycles
    ? ` · ${path.share >= 0.1 ? `${Math.round(path.share * 100)}%` : percent(path.share || 1e-9)}`
    : "";
  const details = [
    line && (line.file === home ? `line ${line.number}` : shortened(line.label, 20)),
    path && path.count > 1 && `×${brief(path.count)}`,
  ];
  return [hex(pc) + cost, details.filter(Boolean).join(" ")].filter(Boolean);
}

/** @param {Model} model @param {Link} link */
function isOnPath(model, { from, to, stroke }) {
  const { block } = from;
  if (!block?.path || stroke === "divergence") return false;
  if (stroke === "call" || (from.role === "ipoint" && to.role === "block")) return true;
  const leadsTo = (/** @type {Vertex} */ next) => model.pathEdges.has([block.pc, next.block?.pc].join());
  // The report lists no edge to the exit. The path takes it where it has no other way on.
  return to.block ? leadsTo(to) : !from.outs.some((other) => leadsTo(other.to));
}

/** @param {Model} model @param {Link} link */
function measurements(model, { from, to, stroke }) {
  if (from.pc === undefined || to.pc === undefined || (from.role === "ipoint" && to.role === "block")) return undefined;
  const edge = model.measured.get([from.pc, to.pc, stroke === "divergence"].join());
  return (
    edge &&
    `Taken ${counted(edge.count, "time")}, at most ${whole(edge.wcec)} by one warp. Cycles: least ${whole(edge.bcet)}, mean ${whole(edge.acet)}, most ${whole(edge.wcet)}.`
  );
}

/**
 * A connected part of a graph, in its order: `centre`, some of its neighbours however far off, and
 * then what lies nearest in the code. Going by edges alone, a block that many lead to would fill
 * the part with blocks from everywhere.
 * @param {Vertex[]} vertices @param {Vertex} centre @param {number} most
 */
export function around(vertices, centre, most) {
  if (vertices.length <= most) return vertices;
  const middle = vertices.indexOf(centre);
  const distances = new Map(vertices.map((vertex, index) => [vertex, Math.abs(index - middle)]));
  const byDistance = (/** @type {Vertex} */ a, /** @type {Vertex} */ b) =>
    (distances.get(a) ?? 0) - (distances.get(b) ?? 0);
  const neighbours = (/** @type {Vertex} */ { ins, outs }) => [
    ...ins.map((link) => link.from),
    ...outs.map((link) => link.to),
  ];
  const near = new Set([
    centre,
    ...neighbours(centre)
      .sort(byDistance)
      .slice(0, most / 10),
  ]);
  let rim = [...near].flatMap(neighbours);
  while (near.size < most) {
    const [next, ...rest] = rim.filter((vertex) => !near.has(vertex)).sort(byDistance);
    if (!next) break;
    near.add(next);
    rim = [...rest.slice(0, 4 * most), ...neighbours(next)];
  }
  return vertices.filter((vertex) => near.has(vertex));
}
