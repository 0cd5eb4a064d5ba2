// When each warp of the slowest launch ran, SM by SM.

import { caption, chart, ticks } from "./chart.js";
import { card, html, legend, svg } from "./dom.js";
import { baseName, brief, counted, whole } from "./format.js";
import { costliest } from "./model.js";

/** @import { Model } from "./model.js" */

/** The most warps that a report holds of one launch. */
const TIMELINE_WARPS = 4096;

/** @param {Model} model */
export function timelinePlot({ kernel: { timeline, launch } }) {
  if (timeline.length === 0) return null;
  /** @type {Map<number, number[]>} The slots that each SM used. */
  const slots = new Map();
  for (const { sm, warp } of timeline.toSorted((a, b) => a.sm - b.sm || a.warp - b.warp)) {
    const used = slots.get(sm) ?? [];
    slots.set(sm, used.at(-1) === warp ? used : [...used, warp]);
  }
  const rows = [...slots.values()].reduce((sum, used) => sum + used.length, 0);
  const pitch = Math.max(2, Math.min(24, Math.floor(170 / rows)));
  /** @type {Map<number, {top: number, height: number}>} */
  const bands = new Map();
  let height = 22;
  for (const [sm, used] of slots) {
    const band = { top: height, height: Math.max(14, used.length * pitch + 6) };
    bands.set(sm, band);
    height += band.height + 3;
  }

  const [last, isCut] = [costliest(timeline, (warp) => warp.end), timeline.length >= TIMELINE_WARPS];
  const summary = `${isCut ? "The first " : ""}${counted(timeline.length, "warp")}${isCut ? " to end," : ""} on ${counted(slots.size, "SM")}, in ${baseName(launch.observed_in?.run ?? "")}. Cycles count from the launch's first issue; each row is a warp slot.`;
  const plot = chart(summary, height, (width) => {
    const [left, right] = [56, width - 24];
    const x = (/** @type {number} */ time) => left + (time / (last.end || 1)) * (right - left);
    const backs = [...bands].flatMap(([sm, band]) => [
      svg("rect", { x: left, y: band.top, width: Math.max(0, right - left), height: band.height, class: "band" }),
      caption(left - 8, band.top + band.height / 2 + 4, `SM ${sm}`, "end"),
    ]);
    const grid = ticks(last.end, 7)
      .filter((time) => time <= last.end)
      .flatMap((time) => [
        svg("line", { x1: x(time), x2: x(time), y1: 17, y2: height - 3, class: "grid" }),
        caption(x(time), 12, brief(time)),
      ]);
    const bars = timeline.map((own) => {
      const y = (bands.get(own.sm)?.top ?? 0) + 3 + (slots.get(own.sm)?.indexOf(own.warp) ?? 0) * pitch;
      const box = {
        x: x(own.start),
        y: y + pitch * 0.12,
        width: Math.max(1, x(own.end) - x(own.start) - 1),
        height: pitch * 0.76,
      };
      const title = svg("title", {}, `SM ${own.sm}, warp ${own.warp}: cycles ${whole(own.start)} to ${whole(own.end)}`);
      return svg("rect", { ...box, rx: 1.5, class: own === last && !isCut ? "bar strong" : "bar" }, title);
    });
    return [...backs, ...grid, ...bars];
  });
  const keys = legend([
    ["bar", "Warp"],
    ["bar strong", "Last to end"],
  ]);
  return card(
    "timeline",
    "Warps of the slowest launch",
    [keys],
    html("div", { class: "scroll" }, plot),
    html("p", { class: "note" }, summary),
  );
}
