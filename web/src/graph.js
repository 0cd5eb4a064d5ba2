// The graph pane: one of six graphs of one function, drawn around the selection.

import { Camera } from "./camera.js";
import { button, card, html, legend, menu, svg, switcher } from "./dom.js";
import { drawingOf } from "./drawing.js";
import { whole } from "./format.js";
import { around, liesAcross, sceneOf } from "./scene.js";
import { nodeShape } from "./shapes.js";

/** @import { Point } from "./layout.js" */
/** @import { Model } from "./model.js" */
/** @import { Vertex } from "./scene.js" */
/** @import { Selected } from "./selection.js" */
/** @import { GraphName } from "./types.js" */

/** @type {{value: GraphName, text: string, title: string}[]} */
const GRAPHS = [
  { value: "ipg", text: "IPG", title: "Instrumentation-point graph: the steps that a warp can take" },
  { value: "cfg", text: "CFG", title: "Control-flow graph" },
  { value: "icfg", text: "ICFG", title: "Control-flow graph with its ipoints" },
  { value: "pre", text: "Dom", title: "Dominator tree" },
  { value: "post", text: "Post-dom", title: "Post-dominator tree" },
  { value: "lnt", text: "Nests", title: "Loop-nest tree" },
];
/** How many nodes are drawn unless all are asked for. More take long to place, and cannot be read at once. */
const WINDOW_NODES = 120;
const GRAPH_KEYS = "Arrows select, Shift+arrows pan, + − and Ctrl+wheel zoom";

export class GraphView {
  /** @type {GraphName} */
  #graph = GRAPHS[0].value;
  /** @type {Vertex[]} */
  #scene = [];
  /** @type {Map<Vertex, {element: SVGElement, centre: Point, hidden: number}>} */
  #drawn = new Map();
  /** The vertex that the keyboard moves on from. @type {Vertex | undefined} */
  #cursor;
  #showsAll = false;
  #layout = new AbortController();
  #world = svg("g");
  #port = svg("svg", { tabindex: 0, role: "application", "aria-label": `Graph. ${GRAPH_KEYS}` }, this.#world);
  #camera = new Camera(this.#port, this.#world);
  #message = html("div", { class: "message", role: "status" });
  #spoken = html("span", { class: "spoken", "aria-live": "polite" });

  /** @param {Model} model @param {Selected} selected */
  constructor(model, selected) {
    this.model = model;
    this.selected = selected;
    this.routine = selected.now.block.routine;
    const { routines } = model;
    this.functions = menu(
      "Function",
      routines.map(({ data }) => data.title),
      (index) => selected.block(routines[index].blocks[0]),
    );
    const graphs = switcher("Graph to show", GRAPHS, (graph) => {
      this.#graph = graph;
      this.#open();
    });
    const enlarge = button(
      "Wide",
      () => {
        enlarge.ariaPressed = String(this.element.classList.toggle("wide"));
        this.#camera.open();
      },
      { "aria-pressed": false, title: "Give the graph the page's whole width" },
    );
    const zoom = html(
      "div",
      { class: "switcher zoom" },
      button("−", () => this.#camera.zoom(0.8), { "aria-label": "Zoom out" }),
      button("+", () => this.#camera.zoom(1.25), { "aria-label": "Zoom in" }),
      button("Fit", () => this.#camera.fit()),
      enlarge,
    );
    const keys = legend([
      ["line path", "Worst path"],
      ["line divergence", "Divergence"],
      ["splits", "Split"],
      ["heat", "Cost"],
      ["unrun", "Never ran"],
    ]);
    const stage = html("div", { class: "stage" }, this.#port, zoom, this.#spoken);
    this.element = card(
      "graph",
      "Graph",
      [graphs, routines.length > 1 && this.functions],
      this.#message,
      stage,
      html("div", { class: "note" }, keys, GRAPH_KEYS),
    );
    this.#port.addEventListener("keydown", (event) => this.#press(event));
    selected.follow(({ block }) =>
      block.routine !== this.routine || this.#scene.length === 0 ? this.#open() : this.#track(),
    );
  }

  /** Stops any layout that is under way. */
  close() {
    this.#layout.abort();
  }

  #open() {
    this.routine = this.selected.now.block.routine;
    this.functions.selectedIndex = this.model.routines.indexOf(this.routine);
    this.#scene = sceneOf(this.model, this.routine, this.#graph);
    [this.#cursor, this.#showsAll] = [undefined, false];
    this.#drawn.clear();
    this.#world.replaceChildren();
    this.#track();
  }

  /** Moves to the selection, and draws another part of the graph if it lies at or beyond the rim. */
  #track() {
    const { block, loop } = this.selected.now;
    if (this.#cursor?.block !== block || (this.#graph === "lnt" && this.#cursor.loop !== loop)) {
      const own = this.#scene.filter((vertex) => vertex.block === block);
      this.#cursor = own.find((vertex) => loop && vertex.loop === loop) ?? own.find((vertex) => vertex.isBox);
    }
    this.#moved();
  }

  #moved() {
    const shown = this.#cursor && this.#drawn.get(this.#cursor);
    this.#highlight();
    if (!shown || shown.hidden > 0) return void this.#draw();
    // A layout for an earlier selection would take this one out of sight.
    if (!this.#showsAll && this.#port.ariaBusy === "true") this.#finish();
    this.#camera.reveal(shown.centre);
  }

  #highlight() {
    for (const [vertex, { element }] of this.#drawn) {
      element.classList.toggle("selected", vertex === this.#cursor);
      element.classList.toggle(
        "related",
        vertex.isBox && vertex.block !== undefined && this.selected.now.blocks.has(vertex.block),
      );
    }
    this.#spoken.textContent = this.#cursor?.texts.join(", ") ?? "";
  }

  async #draw() {
    this.close();
    const { signal } = (this.#layout = new AbortController());
    const vertices = around(this.#scene, this.#cursor ?? this.#scene[0], this.#showsAll ? Infinity : WINDOW_NODES);
    this.#port.ariaBusy = "true";
    if (this.#scene.length > WINDOW_NODES) {
      this.#say(`Laying out ${whole(vertices.length)} nodes…`, this.#showsAll && "Cancel");
    }
    try {
      const drawing = await drawingOf(vertices, liesAcross(this.#graph, vertices), signal);
      if (signal.aborted) return;
      const shown = new Set(vertices);
      this.#drawn.clear();
      const nodes = vertices.map((vertex, index) => this.#add(vertex, drawing.centres[index], shown));
      this.#world.replaceChildren(svg("g", {}, drawing.wires, nodes));
      this.#finish();
      this.#highlight();
      this.#camera.open(drawing, drawing.centres[Math.max(0, vertices.indexOf(this.#cursor ?? vertices[0]))]);
    } catch {
      this.#finish();
      this.#say(
        `These ${whole(vertices.length)} nodes could not be laid out. --dot writes the graph for Graphviz.`,
        this.#showsAll && "Back",
      );
    }
  }

  /** @param {Vertex} vertex @param {Point} centre @param {Set<Vertex>} shown */
  #add(vertex, centre, shown) {
    const hidden = [...vertex.ins, ...vertex.outs].filter(({ from, to }) => !shown.has(from) || !shown.has(to)).length;
    const element = nodeShape(this.model, vertex, centre, hidden);
    element.addEventListener("click", () => this.#choose(vertex));
    this.#drawn.set(vertex, { element, centre, hidden });
    return element;
  }

  #finish() {
    this.close();
    this.#port.ariaBusy = "false";
    const [drawn, all] = [this.#drawn.size, this.#scene.length];
    if (all <= WINDOW_NODES) this.#message.replaceChildren();
    else if (drawn < all) this.#say(`${whole(drawn)} of ${whole(all)} nodes, around the selection.`, "Show all");
    else this.#say(`All ${whole(all)} nodes.`, "Show fewer");
  }

  /** @param {string} text @param {string | false} toggle The button between all nodes and a part. */
  #say(text, toggle) {
    const change = () => {
      this.#showsAll = !this.#showsAll;
      this.#port.focus({ preventScroll: true });
      void this.#draw();
    };
    this.#message.replaceChildren(text, toggle ? button(toggle, change, { class: "link" }) : "");
  }

  /** @param {Vertex} vertex */
  #choose(vertex) {
    this.#cursor = vertex;
    if (vertex.loop) this.selected.loop(vertex.loop);
    else if (vertex.block) this.selected.block(vertex.block);
    else this.#moved();
  }

  /** Down and up follow an edge, the worst path's if there is one. Left and right reach every node in turn. @param {KeyboardEvent} event */
  #press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (this.#camera.press(event)) return event.preventDefault();
    if (!event.key.startsWith("Arrow")) return;
    event.preventDefault();
    const here = this.#cursor ?? this.#scene[0];
    const [onward, backward] = [here.outs, here.ins].map((links) => {
      const forward = links.filter(({ stroke }) => stroke !== "back" && stroke !== "divergence");
      return forward.find(({ onPath }) => onPath) ?? forward.at(0);
    });
    const index = this.#scene.indexOf(here);
    const next = {
      ArrowDown: onward?.to,
      ArrowUp: backward?.from,
      ArrowLeft: this.#scene[index - 1],
      ArrowRight: this.#scene[index + 1],
    }[event.key];
    if (next) this.#choose(next);
  }
}
