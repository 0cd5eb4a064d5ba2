// Places a graph's nodes with dagre, off the main thread unless the graph is small.

/**
 * @typedef {{x: number, y: number}} Point
 * @typedef {{width: number, height: number}} Size
 * @typedef {{sizes: Size[], edges: {from: number, to: number, weight: number, upwards: boolean}[], across: boolean}} Problem
 * @typedef {Size & {centres: Point[], routes: Point[][]}} Placement
 */

/** Up to this many nodes and edges are placed sooner than a worker starts. */
const SMALL_GRAPH = 80;
/** A width that the graph pane holds on any screen. */
const NARROW = 420;

// A worker gets the next two functions as text, so they may use nothing but each other and dagre.

/** @param {Problem} problem @param {string} [align] @returns {Placement} */
function placeStrip({ sizes, edges, across }, align) {
  const graph = new dagre.graphlib.Graph({ multigraph: true });
  graph.setGraph({
    rankdir: across ? "LR" : "TB",
    align,
    nodesep: across ? 12 : 18,
    ranksep: across ? 44 : 32,
    edgesep: 9,
    marginx: 24,
    marginy: 36,
  });
  sizes.forEach((size, index) => graph.setNode(String(index), { ...size }));
  const named = edges.map(({ from, to, upwards }, index) => ({
    v: String(upwards ? to : from),
    w: String(upwards ? from : to),
    name: String(index),
  }));
  named.forEach((edge, index) => graph.setEdge(edge, { weight: edges[index].weight }));
  dagre.layout(graph);
  const { width, height } = graph.graph();
  const centres = sizes.map((_, index) => graph.node(String(index))).map(({ x, y }) => ({ x, y }));
  const routes = named
    .map((edge) => graph.edge(edge).points)
    .map((points, index) => (edges[index].upwards ? points.reverse() : points));
  return { width, height, centres, routes };
}

/**
 * Places the nodes in strips, one under another, with straight edges between strips. Dagre recurses
 * once for each rank, and so cannot take a long kernel whole.
 * @param {Problem} problem @returns {Placement}
 */
function place({ sizes, edges, across }) {
  const stripNodes = 240;
  const stripOf = (/** @type {number} */ node) => Math.floor(node / stripNodes);
  /** @type {Placement} */
  const all = { width: 0, height: 0, centres: [], routes: [] };
  for (let first = 0; first < sizes.length; first += stripNodes) {
    const inside = [...edges.keys()].filter((at) =>
      [edges[at].from, edges[at].to].every((node) => stripOf(node) === stripOf(first)),
    );
    const own = inside.map((at) => ({ ...edges[at], from: edges[at].from - first, to: edges[at].to - first }));
    const strip = placeStrip({ sizes: sizes.slice(first, first + stripNodes), edges: own, across });
    const lowered = (/** @type {Point} */ { x, y }) => ({ x, y: y + all.height });
    all.centres.push(...strip.centres.map(lowered));
    inside.forEach((at, index) => (all.routes[at] = strip.routes[index].map(lowered)));
    all.width = Math.max(all.width, strip.width);
    all.height += strip.height;
  }
  /** @param {number} node @param {number} other */
  const facing = (node, other) => ({
    x: all.centres[node].x,
    y: all.centres[node].y + (Math.sign(other - node) * sizes[node].height) / 2,
  });
  edges.forEach(({ from, to }, at) => (all.routes[at] ??= [facing(from, to), facing(to, from)]));
  return all;
}

/** Dagre's balanced layout looks best, but one of its four others can be far narrower. @param {Problem} problem */
function placeSmall(problem) {
  const balanced = placeStrip(problem);
  if (balanced.width <= NARROW) return balanced;
  const others = ["UL", "UR", "DL", "DR"].map((align) => placeStrip(problem, align));
  return [balanced, ...others].reduce((best, other) => (other.width < best.width ? other : best));
}

/** @type {string | undefined} */
let workerAddress;

/** A layout that is aborted never settles. @param {Problem} problem @param {AbortSignal} signal @returns {Promise<Placement>} */
export async function layOut(problem, signal) {
  if (problem.sizes.length + problem.edges.length <= SMALL_GRAPH) return placeSmall(problem);
  const parts = [
    document.getElementById("dagre-source")?.textContent ?? "",
    `\n${placeStrip}\n${place}\nonmessage = ({ data }) => postMessage(place(data));`,
  ];
  workerAddress ??= URL.createObjectURL(new Blob(parts, { type: "text/javascript" }));
  const worker = new Worker(workerAddress);
  signal.addEventListener("abort", () => worker.terminate());
  /** @type {Promise<Placement>} */
  const placed = new Promise((resolve, reject) => {
    worker.onmessage = ({ data }) => resolve(data);
    worker.onerror = (event) => {
      event.preventDefault();
      reject(new Error(event.message));
    };
  });
  worker.postMessage(problem);
  return placed.finally(() => worker.terminate());
}
