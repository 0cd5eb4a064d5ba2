// Pan and zoom, by pointer, wheel and keyboard.

/** @import { Point, Size } from "./layout.js" */

/** Below this scale labels are hard to read. */
const READABLE = 0.75;
const PAN_STEP = 80;
/** How far a pointer may slip in a click. */
const SLIP = 4;

export class Camera {
  #x = 0;
  #y = 0;
  #scale = 1;
  /** @type {Size} */
  #size = { width: 1, height: 1 };
  /** The point last brought into sight. @type {Point} */
  #focus = { x: 0, y: 0 };

  /** @param {SVGSVGElement} port @param {SVGGElement} world */
  constructor(port, world) {
    this.port = port;
    this.world = world;
    port.addEventListener("pointerdown", (event) => this.#drag(event));
    port.addEventListener("wheel", (event) => this.#roll(event), { passive: false });
  }

  /** Starts on a new picture: all of it if that can be read, and else the part at `focus`. @param {Size} size @param {Point} focus */
  open(size = this.#size, focus = this.#focus) {
    [this.#size, this.#focus] = [size, focus];
    this.fit();
    // Small labels are worth it where they bring the whole graph into sight.
    if (this.#scale >= 0.8 * READABLE) return;
    this.#scale = Math.max(READABLE, Math.min(1, this.port.clientWidth / size.width));
    this.#centre(focus);
  }

  fit() {
    const { width, height } = this.#size;
    this.#scale = Math.min(1.15, this.port.clientWidth / width, this.port.clientHeight / height);
    this.#centre({ x: width / 2, y: height / 2 });
  }

  /** Brings a point into sight, if it is not. @param {Point} point */
  reveal(point) {
    this.#focus = point;
    const [x, y] = [this.#x + point.x * this.#scale, this.#y + point.y * this.#scale];
    if (x < 30 || y < 20 || x > this.port.clientWidth - 30 || y > this.port.clientHeight - 20) this.#centre(point);
  }

  /** @param {number} factor @param {Point} fixed The point of the port that stays in place. */
  zoom(factor, fixed = { x: this.port.clientWidth / 2, y: this.port.clientHeight / 2 }) {
    const change = Math.max(0.001, Math.min(4, this.#scale * factor)) / this.#scale;
    this.#scale *= change;
    this.#pan((this.#x - fixed.x) * (change - 1), (this.#y - fixed.y) * (change - 1));
  }

  /** Acts on a key, and says whether it was one of the camera's. @param {KeyboardEvent} event */
  press({ key, shiftKey }) {
    const way = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] }[key];
    if (way && shiftKey) this.#pan(way[0] * PAN_STEP, way[1] * PAN_STEP);
    else if (key === "+" || key === "=") this.zoom(1.25);
    else if (key === "-") this.zoom(0.8);
    else if (key === "0") this.fit();
    else return false;
    return true;
  }

  /** Moves a point as near to the middle as leaves no side of the port needlessly empty. @param {Point} point */
  #centre(point) {
    /** @param {number} room @param {number} length @param {number} at */
    const offset = (room, length, at) => {
      const spare = room - length * this.#scale;
      return spare >= 0 ? spare / 2 : Math.max(spare, Math.min(0, room / 2 - at * this.#scale));
    };
    this.#x = offset(this.port.clientWidth, this.#size.width, point.x);
    this.#y = offset(this.port.clientHeight, this.#size.height, point.y);
    this.#pan(0, 0);
  }

  /** @param {number} x @param {number} y */
  #pan(x, y) {
    this.#x += x;
    this.#y += y;
    this.world.setAttribute("transform", `translate(${this.#x} ${this.#y}) scale(${this.#scale})`);
  }

  /** @param {WheelEvent} event */
  #roll(event) {
    if (event.ctrlKey || event.metaKey) {
      const { left, top } = this.port.getBoundingClientRect();
      this.zoom(Math.exp(-Math.max(-50, Math.min(50, event.deltaY)) / 200), {
        x: event.clientX - left,
        y: event.clientY - top,
      });
    } else if (document.activeElement === this.port) this.#pan(-event.deltaX, -event.deltaY);
    // Until the graph has the focus, the wheel scrolls the page past it.
    else return;
    event.preventDefault();
  }

  /** @param {PointerEvent} start */
  #drag(start) {
    if (start.button !== 0) return;
    const done = new AbortController();
    let last = start;
    /** @param {PointerEvent} event */
    const move = (event) => {
      if (event.pointerId !== start.pointerId) return;
      if (last === start && Math.hypot(event.x - start.x, event.y - start.y) < SLIP) return;
      // Capturing the pointer also keeps the drag's end from clicking a node.
      this.port.setPointerCapture(event.pointerId);
      this.#pan(event.x - last.x, event.y - last.y);
      last = event;
    };
    window.addEventListener("pointermove", move, { signal: done.signal });
    for (const name of ["pointerup", "pointercancel"])
      window.addEventListener(name, () => done.abort(), { signal: done.signal });
  }
}
