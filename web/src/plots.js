// The bound against the runs, its parts, and how it settles.

import { caption, chart, frame, ticks } from "./chart.js";
import { card, html, legend, plainTable, svg } from "./dom.js";
import { brief, counted, percent, whole } from "./format.js";

/** @import { Model } from "./model.js" */
/** @import { Parts } from "./report.js" */

const PLOT_HEIGHT = 224;

/** @type {[field: keyof Parts, name: string, meaning: string][]} */
const PARTS = [
  ["head", "Head", "from the launch to its first issue"],
  ["release", "Release", "until the last warp starts, earlier waves included"],
  ["warp_path", "Warp path", "the last warp, in blocks that ran"],
  ["unobserved", "Unobserved code", "the last warp, in blocks that never ran"],
  ["allowance", "Allowance", "for times and counts above those seen"],
  ["tail", "Tail", "from the last issue to the launch's end"],
];

/** @param {Model} model */
export function runsPlot({ kernel, report }) {
  const { bound, observed_max: longest } = kernel.launch;
  const deadline =
    report.checks.find((check) => check.kind === "deadline" && check.kernel === kernel.name)?.limit ?? null;
  const most = Math.max(bound ?? 0, longest ?? 0);
  // A distant deadline would flatten all else.
  const limit = deadline !== null && deadline <= 3 * most ? deadline : null;
  const description = `The longest of ${counted(kernel.runs.length, "run")} took ${whole(longest)} cycles; the bound is ${whole(bound)}.`;
  const plot = chart(description, PLOT_HEIGHT, (width) => {
    const { left, right, bottom, y, axes } = frame(width, PLOT_HEIGHT, Math.max(most, limit ?? 0), "run");
    const pitch = (right - left) / kernel.runs.length;
    const thickness = Math.max(1, Math.min(pitch * 0.66, 28));
    const x = (/** @type {number} */ index) => left + (index + 0.5) * pitch;
    const slowest = kernel.runs.findIndex((run) => run.launch === longest);
    const bars = kernel.runs.map(({ run, launch }, index) => {
      const box = {
        x: x(index) - thickness / 2,
        y: y(launch),
        width: thickness,
        height: Math.max(1, bottom - y(launch)),
      };
      return svg(
        "rect",
        { ...box, rx: 1.5, class: index === slowest ? "bar strong" : "bar" },
        svg("title", {}, `${run}: ${whole(launch)} cycles`),
      );
    });
    const numbers = [...new Set([1, ...ticks(kernel.runs.length, 10)])].filter(
      (run) => run >= 1 && run <= kernel.runs.length,
    );
    /** @param {number | null} value @param {string} name @param {number} at @param {string} anchor */
    const level = (value, name, at, anchor) =>
      value === null
        ? []
        : [
            svg("line", { x1: left, x2: right, y1: y(value), y2: y(value), class: `level ${name}` }),
            caption(at, y(value) - 6, `${name} ${whole(value)}`, anchor, `tag ${name}`),
          ];
    return [
      ...axes,
      ...bars,
      ...bars.slice(slowest, slowest + 1),
      ...numbers.map((run) => caption(x(run - 1), bottom + 16, whole(run))),
      ...level(limit, "deadline", left + 4, "start"),
      ...level(bound, "bound", right, "end"),
    ];
  });
  return card(
    "runs",
    "Bound and observed times",
    [
      legend([
        ["bar", "Each run's longest launch"],
        ["bar strong", "Longest of all"],
      ]),
    ],
    plot,
  );
}

/** @param {Model} model */
export function partsPlot({ kernel: { parts, launch } }) {
  if (!parts) return null;
  const total = launch.bound || 1;
  const pieces = PARTS.filter(([field]) => parts[field] > 0).map(([field, name]) =>
    html("i", {
      class: field,
      style: `flex: ${parts[field] / total}`,
      title: `${name}: ${whole(parts[field])} cycles`,
    }),
  );
  const rows = PARTS.map(([field, name, meaning]) => [
    html("span", { class: "nowrap" }, html("i", { class: `key ${field}` }), name),
    html("span", { class: "muted" }, meaning),
    whole(parts[field]),
    percent(parts[field] / total),
  ]);
  return card(
    "parts",
    "Parts of the bound",
    [],
    html("div", { class: "stack" }, pieces),
    plainTable(["Part", "Time", ">Cycles", ">Share"], rows),
  );
}

/** @param {Model} model */
export function settlingPlot({ kernel: { settling } }) {
  const title = "How the bound settles";
  if (settling.length < 2) {
    return card("settling", title, [], html("p", { class: "empty" }, "This needs more than one trace file."));
  }
  const most = Math.max(...settling.flatMap((stage) => [stage.bound ?? 0, stage.observed_max ?? 0]));
  const description = settling.map((stage) => `${counted(stage.runs, "run")}: bound ${whole(stage.bound)}`).join("; ");
  const plot = chart(description, PLOT_HEIGHT, (width) => {
    const { left, right, bottom, y, axes } = frame(width, PLOT_HEIGHT, most, "runs used");
    const pitch = (right - left) / settling.length;
    const x = (/** @type {number} */ index) => left + (index + 0.5) * pitch;
    /** @param {"bound" | "observed_max"} field @param {string} look @param {number} offset */
    const series = (field, look, offset) =>
      settling.flatMap((stage, index) => {
        const [value, before] = [stage[field], settling[index - 1]?.[field] ?? null];
        if (value === null) return field === "bound" ? [caption(x(index), 18, "none", "middle", "tag bound")] : [];
        const hasRoom = (pitch > 52 || index === settling.length - 1) && y(value) + offset < bottom;
        return [
          before !== null &&
            svg("line", { x1: x(index - 1), y1: y(before), x2: x(index), y2: y(value), class: `level ${look}` }),
          svg(
            "circle",
            { cx: x(index), cy: y(value), r: 3.5, class: `tag ${look}` },
            svg("title", {}, `${whole(value)} cycles`),
          ),
          hasRoom && caption(x(index), y(value) + offset, brief(value), "middle", `tag ${look}`),
        ].filter((part) => part !== false);
      });
    const counts = settling.map((stage, index) => caption(x(index), bottom + 16, whole(stage.runs)));
    return [...axes, ...counts, ...series("observed_max", "observed", 18), ...series("bound", "bound", -9)];
  });
  return card(
    "settling",
    title,
    [
      legend([
        ["line bound", "Bound"],
        ["line observed", "Longest launch"],
      ]),
    ],
    plot,
  );
}
