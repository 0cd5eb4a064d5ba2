// The figures, verdicts and assumptions, in words.

import { button, card, html, plainTable } from "./dom.js";
import { counted, percent, realTime, whole } from "./format.js";

/** @import { Model } from "./model.js" */
/** @import { KernelReport, Report } from "./report.js" */

const LAUNCH_TIMES = {
  gpu_sim_cycle: "Launch times are the simulator's gpu_sim_cycle.",
  issues: "Launch times run from the first issue to the last.",
  mixed: "Launch times are gpu_sim_cycle, or run from the first issue to the last where a launch has none.",
};
const VERDICTS = { passed: "Passed", failed: "Failed", undecided: "Undecided" };

/** @param {KernelReport} kernel */
function boundText({ status, launch }) {
  return { bounded: whole(launch.bound), unbounded: "Unbounded", "not-run": "Not run" }[status];
}

/** @param {KernelReport} kernel */
function ratioText({ launch: { bound, observed_max: longest } }) {
  return bound !== null && longest ? `${(bound / longest).toFixed(2)}×` : "–";
}

/** @param {string[]} items */
function bullets(items) {
  return (
    items.length > 0 &&
    html(
      "ul",
      {},
      items.map((item) => html("li", {}, item)),
    )
  );
}

/** @param {Report} report @param {number} shown @param {(index: number) => void} open */
export function kernelList(report, shown, open) {
  if (report.kernels.length < 2) return null;
  const rows = report.kernels.map((kernel, index) => {
    const verdicts = report.checks.filter((check) => check.kernel === kernel.name);
    return [
      button(kernel.demangled, () => open(index), {
        class: "link",
        title: kernel.name,
        "aria-current": index === shown,
      }),
      whole(kernel.launches),
      whole(kernel.launch.observed_max),
      boundText(kernel),
      ratioText(kernel),
      html(
        "span",
        {},
        verdicts.map(({ kind, verdict }) => html("span", { class: `badge ${verdict}` }, `${kind} ${verdict}`)),
      ),
    ];
  });
  const headings = [
    "Kernel",
    ">Launches",
    ">Longest observed",
    ">Bound",
    ">Ratio",
    report.checks.length > 0 ? "Checks" : "",
  ];
  return card("kernels", "Kernels", [], plainTable(headings, rows));
}

/** @param {Model} model */
export function headline({ kernel, report }) {
  const { launch, warp, coverage, divergence } = kernel;
  const signature = report.functions.find(({ name }) => name === kernel.name)?.demangled;
  const title = html(
    "div",
    { class: "title" },
    html("h1", { tabindex: -1 }, kernel.demangled),
    signature !== kernel.demangled && html("code", { title: kernel.name }, signature),
  );
  if (kernel.status === "not-run") return [title];
  const time = launch.bound !== null && report.clock_hz ? `${realTime(launch.bound, report.clock_hz)}, ` : "";
  /** @param {string} name @param {string} value @param {string | false} unit @param {string} detail */
  const figure = (name, value, unit, detail) =>
    html(
      "div",
      { class: "card" },
      html("dt", {}, name),
      html("dd", { class: "value" }, value, unit && html("small", {}, ` ${unit}`)),
      html("dd", {}, detail),
    );
  const figures = [
    launch.bound === null
      ? figure("Launch bound", boundText(kernel), false, "see what is missing below")
      : figure(
          "Launch bound",
          boundText(kernel),
          "cycles",
          `${time}${ratioText(kernel)} ${time ? "" : "the longest "}observed`,
        ),
    launch.witness !== null && figure("Witness", whole(launch.witness), "cycles", "the slowest input found"),
    figure(
      "Longest observed",
      whole(launch.observed_max),
      "cycles",
      `mean ${whole(launch.observed_mean)} over ${counted(kernel.launches, "launch")}`,
    ),
    figure(
      "Warp bound",
      whole(warp.bound),
      warp.bound !== null && "cycles",
      `longest observed ${whole(warp.observed_max)}`,
    ),
    divergence !== null &&
      figure(
        "Divergence costs",
        whole(divergence),
        "cycles",
        `${percent(divergence / (warp.bound || 1))} of the warp bound`,
      ),
    figure(
      "Coverage",
      `${Math.floor((100 * coverage.covered) / coverage.blocks)}%`,
      false,
      `${whole(coverage.covered)} of ${counted(coverage.blocks, "block")}, by ${counted(kernel.warps, "warp")}`,
    ),
  ];
  return [title, html("dl", { class: `figures ${kernel.status}` }, figures)];
}

/** The checks, and whatever stands in the way of a bound. @param {Model} model */
export function notices({ kernel, report }) {
  /** @param {string} look @param {string} word @param {...import("./dom.js").Child} body */
  const notice = (look, word, ...body) =>
    html("div", { class: `notice ${look}` }, html("span", { class: `badge ${look}` }, word), html("div", {}, body));
  const sentence = (/** @type {string} */ text) => html("p", {}, text);
  // A kernel that has gone since the baseline has no view of its own, so its check shows in every view.
  const hasGone = (/** @type {string} */ name) => report.kernels.every((own) => own.name !== name);
  const checks = report.checks
    .filter((check) => check.kernel === kernel.name || hasGone(check.kernel))
    .map(({ kind, verdict, message, causes }) =>
      notice(
        verdict,
        VERDICTS[verdict],
        sentence(`${kind[0].toUpperCase()}${kind.slice(1)}: ${message}`),
        bullets(causes),
      ),
    );
  const facts = kernel.facts_to_fill_in;
  const form = facts
    ? [sentence("Fill in these facts, and pass their file with --facts:"), html("pre", {}, facts)]
    : [];
  return [
    ...checks,
    report.pending_runs.length > 0 &&
      notice("undecided", "Left out", sentence(`Still going or interrupted: ${report.pending_runs.join(", ")}`)),
    kernel.status === "not-run" &&
      notice("undecided", "Not run", sentence("No trace launches this kernel, so only its code and graphs are shown.")),
    ...kernel.model_faults.map(({ is_raised, message }) =>
      notice(is_raised ? "failed" : "undecided", "Model fault", sentence(message)),
    ),
    kernel.witness &&
      notice("undecided", "Witness", sentence(`In ${kernel.witness.folder}:`), bullets(kernel.witness.description)),
    kernel.has_unknown_sizes &&
      notice(
        "undecided",
        "Unknown sizes",
        sentence("The traces do not show the size of some buffers, so the bound takes them to be as large as memory."),
      ),
    kernel.observed_limits.length > 0 &&
      notice(
        "undecided",
        "Observed limits",
        sentence("Only the runs support these limits, so no check passes until flow facts state them:"),
        bullets(kernel.observed_limits.map(({ description }) => description)),
      ),
    kernel.missing.length > 0 &&
      notice("failed", "No bound", html("div", { class: "scroll" }, kernel.missing.map(sentence), form)),
  ];
}

/** @param {Model} model */
export function assumptionList({ kernel, report }) {
  if (kernel.status === "not-run") return null;
  const lead =
    kernel.status === "bounded" ? "The bound rests on these assumptions:" : "There is no bound, so nothing is assumed.";
  const input = kernel.input && `Input: ${kernel.input}.`;
  const machine =
    report.assumed_machine && `The traces show no configuration, so the model is of ${report.assumed_machine}.`;
  const notes = [input, machine, kernel.launch_time && LAUNCH_TIMES[kernel.launch_time], report.advice];
  const prose = html(
    "div",
    { class: "prose" },
    html("p", {}, lead),
    bullets(kernel.assumptions),
    notes.map((note) => note && html("p", { class: "muted" }, note)),
  );
  return card("assumptions", "Assumptions", [], prose);
}

/** @param {Model} model */
export function shapeList({ kernel }) {
  if (kernel.shapes.length === 0) return null;
  const shapes = kernel.shapes.toSorted((a, b) => (b.launch_bound ?? 0) - (a.launch_bound ?? 0));
  const rows = shapes.map((own) => [
    own.shape,
    ...[own.launches, own.waves, own.observed_max, own.warp_bound, own.launch_bound].map(whole),
  ]);
  return card(
    "shapes",
    "Launch shapes",
    [],
    plainTable(["Shape", ">Launches", ">Waves", ">Longest", ">Warp bound", ">Launch bound"], rows),
  );
}

/** @param {Report} report */
export function provenance(report) {
  const facts = [
    `wcet ${report.version}`,
    counted(report.issues, "issue"),
    report.clock_hz && `${report.clock_hz / 1e6} MHz clock`,
    `program ${report.program_hash}`,
    report.configuration_hash && `configuration ${report.configuration_hash}`,
  ];
  return html("footer", {}, facts.filter(Boolean).join(" · "));
}
