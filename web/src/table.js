// The table of blocks and loops.

import { button, card, html, meter, switcher } from "./dom.js";
import { brief, hex, percent, whole } from "./format.js";
import { Rows } from "./rows.js";

/** @import { Block, Line, Loop, Model } from "./model.js" */
/** @import { Selected } from "./selection.js" */

/**
 * @typedef {{block: Block, loop?: Loop, line?: Line, count: number | null, cycles: number | null, share: number | null,
 *   notes: string}} Entry
 * @typedef {{name: string, hint?: string, isNumber?: boolean, compare: (a: Entry, b: Entry) => number,
 *   cell: (entry: Entry) => Node | string}} Column
 */

const BASES = { proven: "proven from the code", fact: "from a flow fact", observed: "observed" };
const NATURAL = new Intl.Collator("en", { numeric: true });

/** @param {Model} model @param {Block} block @returns {Entry} */
function blockEntry(model, block) {
  const { path, line } = block;
  const notes = [
    path?.crowded && "mostly waits for other warps",
    path?.splits && "splits the warp",
    !block.ran && (block.reachable ? "never ran" : "unreachable"),
    !path && model.kernel.status === "bounded" && "off the worst path",
  ];
  const [count, cycles, share] = path ? [path.count, path.cycles, path.share] : [null, null, null];
  return { block, line, count, cycles, share, notes: notes.filter(Boolean).join(", ") };
}

/** @param {Loop} loop @returns {Entry} */
function loopEntry(loop) {
  const { header, limit, line } = loop;
  const notes = limit
    ? [
        `limit ${whole(limit.max)}, ${BASES[limit.basis]}`,
        limit.basis === "observed" && limit.max !== limit.observed && "with allowance",
        limit.observed !== null && `${whole(limit.observed)} seen`,
        limit.groups > 1 && `for each of ${limit.groups} lane groups`,
        limit.total !== null && `at most ${whole(limit.total)} in all`,
      ]
    : [!header.ran && "never entered"];
  // The classic method sets no limits, so there the share is the sum of the blocks' rounded ones.
  const [count, cycles, share] = header.path
    ? [header.path.count, loop.cycles, limit?.share ?? loop.share]
    : [null, null, null];
  return { block: header, loop, line, count, cycles, share, notes: notes.filter(Boolean).join("; ") };
}

/** @param {Model} model @param {Entry[]} entries @returns {Column[]} */
function columnsFor(model, entries) {
  const most = entries.reduce((most, entry) => Math.max(most, entry.cycles ?? 0), 1);
  const place = (/** @type {Entry} */ { line, block }) =>
    [line?.label, (!line || block.routine !== model.routines[0]) && block.routine.data.title]
      .filter(Boolean)
      .join(" in ");
  /** @param {"count" | "cycles"} field */
  const by = (field) => (/** @type {Entry} */ a, /** @type {Entry} */ b) => (a[field] ?? -1) - (b[field] ?? -1);
  const figure = (/** @type {number | null} */ value) => (value !== null && value >= 1e9 ? brief(value) : whole(value));
  return [
    {
      name: "Block",
      compare: (a, b) => a.block.pc - b.block.pc,
      cell: ({ block, loop }) => html("code", {}, hex(block.pc), loop && html("span", { class: "badge loop" }, "loop")),
    },
    { name: "Source", compare: (a, b) => NATURAL.compare(place(a), place(b)), cell: place },
    {
      name: "Count",
      hint: "Executions by the worst warp",
      isNumber: true,
      compare: by("count"),
      cell: (own) => figure(own.count),
    },
    {
      name: "Cycles",
      hint: "The time of all those executions",
      isNumber: true,
      compare: by("cycles"),
      cell: (own) => figure(own.cycles),
    },
    {
      name: "Share",
      hint: "Of the launch bound, over all waves. A loop's share includes its blocks.",
      isNumber: true,
      compare: by("cycles"),
      // The report rounds a tiny share to zero.
      cell: ({ share, cycles }) =>
        share === null ? "–" : meter(percent(share || (cycles ? 1e-9 : 0)), (cycles ?? 0) / most),
    },
    { name: "Notes", compare: (a, b) => NATURAL.compare(a.notes, b.notes), cell: (own) => own.notes },
  ];
}

/** @param {Model} model @param {Selected} selected */
export function tableView(model, selected) {
  const entries = [...model.loops.map(loopEntry), ...model.blocks.map((block) => blockEntry(model, block))];
  const columns = columnsFor(model, entries);
  let [sorted, descending, kind] = model.kernel.status === "bounded" ? [4, true, "all"] : [0, false, "all"];

  const headings = columns.map(({ name, hint, isNumber }, index) => {
    const sort = () => {
      [sorted, descending] = [index, index === sorted ? !descending : Boolean(isNumber)];
      arrange();
    };
    return html(
      "div",
      { role: "columnheader", class: isNumber ? "number" : null },
      button(name, sort, { title: hint }),
    );
  });
  /** @type {Rows<Entry>} */
  const rows = new Rows({
    name: "table",
    label: "Blocks and loops",
    head: html("div", { role: "row", class: "head" }, headings),
    draw: (entry) => {
      const cells = columns.map(({ cell, isNumber }) => {
        const content = cell(entry);
        return html(
          "div",
          { role: "gridcell", class: isNumber ? "number" : null, title: typeof content === "string" ? content : null },
          content,
        );
      });
      return html("div", {}, cells);
    },
    isRelated: ({ block, loop }) => !loop && selected.now.blocks.has(block),
    choose: ({ block, loop }) => (loop ? selected.loop(loop) : selected.block(block)),
  });
  const position = () =>
    rows.items.findIndex(({ block, loop }) => block === selected.now.block && loop === selected.now.loop);

  function arrange() {
    const shown = entries.filter((entry) => kind === "all" || (kind === "loops") === Boolean(entry.loop));
    rows.show(shown.sort((a, b) => (descending ? -1 : 1) * columns[sorted].compare(a, b)));
    headings.forEach(
      (heading, index) => (heading.ariaSort = index !== sorted ? null : descending ? "descending" : "ascending"),
    );
    rows.element.scrollTop = 0;
    rows.mark(position(), -1);
  }

  /** @param {string} value */
  const filter = (value) => {
    kind = value;
    arrange();
  };
  const kinds = ["All", "Blocks", "Loops"].map((text) => ({ text, value: text.toLowerCase() }));
  arrange();
  // The table opens at its top, where the loops that hold the first selection are.
  const first = selected.now;
  selected.follow((choice) => rows.mark(position(), choice === first && descending ? -1 : 0));
  return card(
    "table",
    "Blocks and loops",
    [model.loops.length > 0 && switcher("Rows to show", kinds, filter)],
    rows.element,
  );
}
