// CUDA source and PTX, with cost and coverage on each line.

import { card, classes, html, legend, menu, meter } from "./dom.js";
import { baseName, brief, counted, hex, percent, whole } from "./format.js";
import { Rows } from "./rows.js";

/** @import { Block, Instruction, Line, Model } from "./model.js" */
/** @import { Selected } from "./selection.js" */
/** @import { PageFile } from "./types.js" */

/** @typedef {{number: number, text: string, line?: Line}} SourceRow */

const ABSENT = {
  "not-found": "was not found. Put it beside the PTX file or in the working folder, and write the report again.",
  "not-source": "is left out: a report holds only text files with a C, C++ or CUDA ending.",
  "too-large": "is left out: a report holds at most 2 MiB of a source file, and 16 MiB in all.",
  "too-short": "has fewer lines than the PTX refers to, so it is not the file that was compiled.",
};
const LONGEST_LINE = 1000;
const CUDA_TOKENS =
  /(\/\/.*|\/\*.*?(?:\*\/|$))|("(?:[^"\\]|\\.)*"|\b\d[\w.]*)|(^\s*#\s*\w+|\b(?:__(?:global|device|host|shared|constant|restrict|noinline|forceinline)__|auto|bool|break|case|char|const|constexpr|continue|default|do|double|else|extern|float|for|goto|if|inline|int|long|return|short|static|struct|switch|template|typename|unsigned|void|volatile|while)\b)/g;
const PTX_TOKENS = /(\/\/.*)|((?<![\w%$.])-?\d\w*)|((?<=^(?:@\S+ )?)[a-z][\w.:]*)/g;

/** Text with its comments, literals and keywords marked. @param {string} text @param {RegExp} tokens */
function coloured(text, tokens) {
  const [element, shown] = [html("code"), text.length > LONGEST_LINE ? `${text.slice(0, LONGEST_LINE)}…` : text];
  let done = 0;
  for (const match of shown.matchAll(tokens)) {
    const look = match[1] ? "comment" : match[2] ? "literal" : "keyword";
    element.append(shown.slice(done, match.index), html("span", { class: look }, match[0]));
    done = match.index + match[0].length;
  }
  element.append(shown.slice(done));
  return element;
}

/** The margin of a row. @param {string} place @param {Node | false} cost @param {string} coverage @param {string} [title] */
function gutter(place, cost, coverage, title) {
  return html(
    "span",
    { class: "gutter", title },
    html("span", { class: "cost" }, cost),
    html("span", { class: "place" }, place),
    html("i", { class: `key ${coverage}` }),
  );
}

/** @param {Line} line */
function describeLine({ label, report }) {
  if (!report) return `${label}: unreachable`;
  const inlined = (report.cycles ?? 0) - (report.own_cycles ?? 0);
  const cost =
    report.cycles === null
      ? ""
      : `${counted(report.cycles, "cycle")}${inlined ? ` (${whole(inlined)} inlined)` : ""}; `;
  return `${label}: ${cost}${whole(report.covered)} of ${counted(report.instructions, "instruction")} ran`;
}

/** @param {SourceRow} row @param {number} most */
function sourceRow({ number, text, line }, most) {
  const report = line?.report;
  const coverage = !report
    ? ""
    : report.covered === report.instructions
      ? "ran"
      : report.covered > 0
        ? "partly"
        : "never";
  const cost = report?.cycles ? meter(percent(report.share || 1e-9), report.cycles / most) : false;
  return html(
    "div",
    { "data-line": number },
    gutter(String(number), cost, coverage, line && describeLine(line)),
    coloured(text, CUDA_TOKENS),
  );
}

/** Every line of a file or, without its text, those that have code. @param {PageFile} file @param {Line[]} lines @returns {SourceRow[]} */
function sourceRows(file, lines) {
  if (file.text === undefined) {
    return lines.map((line) => ({ number: line.number, text: `// ${counted(line.code.length, "instruction")}`, line }));
  }
  const numbered = new Map(lines.map((line) => [line.number, line]));
  const texts = file.text.replace(/\r?\n$/, "").split(/\r?\n/);
  return texts.map((text, index) => ({ number: index + 1, text, line: numbered.get(index + 1) }));
}

/** @param {Model} model @param {Selected} selected */
export function sourceView(model, selected) {
  if (model.lines.length === 0) {
    const help = html(
      "div",
      { class: "empty" },
      html(
        "p",
        {},
        "The program has no line information. To see costs on source lines, compile the same code with the same options and -lineinfo, and give that PTX:",
      ),
      html("pre", {}, "nvcc -ptx -lineinfo app.cu -o app.lineinfo.ptx\nwcet analyse --cfg app.lineinfo.ptx …"),
    );
    return card("source", "CUDA source", [], help);
  }
  const files = [...new Set(model.lines.map((line) => line.file))];
  const most = model.lines.reduce((most, line) => Math.max(most, line.report?.cycles ?? 0), 1);
  const [warning, status] = [html("p", { class: "warning" }), html("span", { class: "status" })];
  /** @type {Rows<SourceRow>} */
  const rows = new Rows({
    name: "source",
    label: "Source lines",
    draw: (row) => sourceRow(row, most),
    isRelated: ({ line }) => line !== undefined && selected.now.lines.has(line),
    canChoose: ({ line }) => line !== undefined,
    choose: ({ line }) => line && selected.line(line),
  });
  const position = () => rows.items.findIndex(({ line }) => line && line === selected.now.line);
  const chooser = menu(
    "Source file",
    files.map((file) => baseName(file.path)),
    (index) => {
      open(files[index]);
      rows.mark(position());
    },
  );
  let shown = files[0];

  /** @param {PageFile} file */
  function open(file) {
    [shown, chooser.selectedIndex, chooser.title] = [file, files.indexOf(file), file.path];
    warning.textContent = file.absent ? `${file.path} ${ABSENT[file.absent]}` : "";
    rows.show(
      sourceRows(
        file,
        model.lines.filter((line) => line.file === file),
      ),
    );
  }

  open(shown);
  selected.follow(({ line }) => {
    if (line && line.file !== shown) open(line.file);
    status.textContent = status.title = line ? describeLine(line) : "The selection has no source line.";
    rows.mark(position());
  });
  const keys = legend([
    ["ran", "Ran"],
    ["partly", "In part"],
    ["never", "Never"],
  ]);
  return card("source", "CUDA source", [chooser, keys], warning, rows.element, html("p", { class: "note" }, status));
}

/** @param {Model} model @param {Block} block */
function blockHeading(model, block) {
  const facts = [
    `block ${hex(block.pc)}`,
    model.routines.length > 1 && `in ${block.routine.data.title}`,
    block.path && `×${whole(block.path.count)}`,
    block.path && counted(block.path.cycles, "cycle"),
    !block.ran && "never ran",
  ];
  return html("div", { class: "heading" }, html("span", {}, facts.filter(Boolean).join(" · ")));
}

/** @param {Instruction} own @param {number} most */
function instructionRow(own, most) {
  const cost = own.cycles ? meter(brief(own.cycles), own.cycles / most) : false;
  const margin = gutter(hex(own.pc), cost, classes(own.block.ran ? "ran" : own.block.reachable && "never"));
  return html("div", { title: inlining(own) }, margin, coloured(own.text.replace(/\s+/g, " "), PTX_TOKENS));
}

/** @param {Instruction} instruction */
function inlining({ chain }) {
  return chain.map((line) => line.label).join(", inlined at ");
}

/** @param {Model} model @param {Selected} selected */
export function ptxView(model, selected) {
  const items = model.blocks.flatMap((block) => [block, ...block.code]);
  const most = items.reduce((most, item) => Math.max(most, "text" in item ? (item.cycles ?? 0) : 0), 1);
  const status = html("span", { class: "status" });
  /** @type {Rows<Block | Instruction>} */
  const rows = new Rows({
    name: "ptx",
    label: "Instructions",
    draw: (item) => ("text" in item ? instructionRow(item, most) : blockHeading(model, item)),
    isRelated: (item) => "text" in item && selected.now.code.has(item),
    choose: (item) => ("text" in item ? selected.instruction(item) : selected.block(item)),
  });
  rows.show(items);
  selected.follow(({ block, instruction }) => {
    const usual = block.path ? "Cycles fall where warps were seen to wait." : "";
    status.textContent = status.title = (instruction && inlining(instruction)) || usual;
    rows.mark(items.indexOf(instruction ?? block), instruction ? 0 : block.code.length);
  });
  const unit = model.kernel.status === "bounded" && html("span", { class: "legend" }, "Cycles on the worst path");
  return card("ptx", "PTX", [unit], rows.element, html("p", { class: "note" }, status));
}
