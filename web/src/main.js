// Puts the page together for one kernel at a time.

import { ptxView, sourceView } from "./code.js";
import { button, html, menu } from "./dom.js";
import { counted } from "./format.js";
import { GraphView } from "./graph.js";
import { Model } from "./model.js";
import { partsPlot, runsPlot, settlingPlot } from "./plots.js";
import { Selected } from "./selection.js";
import { assumptionList, headline, kernelList, notices, provenance, shapeList } from "./summary.js";
import { tableView } from "./table.js";
import { timelinePlot } from "./timeline.js";

/** @import { Report } from "./report.js" */
/** @import { Page } from "./types.js" */

/** The kernel that most needs a look: one that fails a check, has no bound, or has the highest. @param {Report} report */
function firstKernel({ kernels, checks }) {
  const failed = new Set(checks.filter((check) => check.verdict === "failed").map((check) => check.kernel));
  const ranked = kernels.toSorted(
    (a, b) =>
      Number(failed.has(b.name)) - Number(failed.has(a.name)) ||
      Number(b.status === "unbounded") - Number(a.status === "unbounded") ||
      (b.launch.bound ?? -1) - (a.launch.bound ?? -1),
  );
  return kernels.indexOf(ranked[0]);
}

function themeButton() {
  const root = document.documentElement;
  const flip = () => {
    const isDark = root.dataset.theme
      ? root.dataset.theme === "dark"
      : matchMedia("(prefers-color-scheme: dark)").matches;
    root.dataset.theme = isDark ? "light" : "dark";
  };
  return button("Theme", flip, { title: "Switch between light and dark" });
}

/** @param {Page} page */
function start(page) {
  const { report } = page;
  const main = html("main");
  const kernels = menu(
    "Kernel",
    report.kernels.map((kernel) => kernel.demangled),
    (index) => show(index),
  );
  const links = Object.entries({ summary: "Summary", path: "Worst path", launches: "Launches", basis: "Assumptions" });
  const nav = html(
    "nav",
    {},
    links.map(([id, text]) => html("a", { href: `#${id}` }, text)),
  );
  const runs = `${counted(report.runs, "run")} (${report.distinct_runs} distinct)${report.method === "classic" ? " · classic method" : ""}`;
  const bar = html(
    "header",
    { class: "top" },
    html("strong", {}, "wcet"),
    report.kernels.length > 1 && kernels,
    nav,
    html("span", { class: "muted" }, runs),
    themeButton(),
  );
  /** @type {GraphView | undefined} */
  let graph;

  /** @param {number} index */
  function show(index) {
    const model = new Model(page, index);
    const [selected, ran] = [new Selected(model), model.kernel.status !== "not-run"];
    graph?.close();
    graph = new GraphView(model, selected);
    /** @param {number} other */
    const open = (other) => {
      show(other);
      main.querySelector("h1")?.focus({ preventScroll: true });
    };
    main.replaceChildren(
      html(
        "div",
        { id: "summary", class: "column" },
        kernelList(report, index, open),
        headline(model),
        notices(model),
        ran && html("div", { class: "pair" }, runsPlot(model), partsPlot(model)),
      ),
      html(
        "div",
        { id: "path", class: model.kernel.status },
        graph.element,
        tableView(model, selected),
        sourceView(model, selected),
        ptxView(model, selected),
      ),
      html("div", { id: "launches", class: "pair" }, timelinePlot(model), ran && settlingPlot(model)),
      html("div", { id: "basis", class: "pair" }, assumptionList(model), shapeList(model)),
    );
    kernels.selectedIndex = index;
    document.title = `${model.kernel.demangled} · wcet report`;
  }

  document.body.append(bar, main, provenance(report));
  show(firstKernel(report));
}

start(JSON.parse(document.getElementById("data")?.textContent ?? ""));
