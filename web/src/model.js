// One kernel's functions, blocks, instructions and source lines, linked to each other.

import { baseName } from "./format.js";

/** @import { EdgeReport, KernelReport, LimitReport, LineReport, PathBlock, Report } from "./report.js" */
/** @import { Page, PageFile, PageFunction } from "./types.js" */

/**
 * @typedef {{file: PageFile, number: number, label: string, report?: LineReport, code: Instruction[]}} Line
 * @typedef {{pc: number, text: string, block: Block, chain: Line[], cycles?: number}} Instruction
 * @typedef {{header: Block, parent?: Loop, line?: Line, limit?: LimitReport, cycles: number, share: number}} Loop
 * @typedef {{data: PageFunction, blocks: Block[]}} Routine
 * @typedef {object} Block
 * @property {number} pc
 * @property {Routine} routine
 * @property {Instruction[]} code
 * @property {Line} [line]
 * @property {Loop} [loop] The innermost loop around it.
 * @property {PathBlock} [path] Its part in the worst path.
 * @property {boolean} ran
 * @property {boolean} reachable
 */

export class Model {
  /** @param {Page} page @param {number} index The kernel's position in the report. */
  constructor(page, index) {
    /** @type {Report} */
    this.report = page.report;
    /** @type {KernelReport} */
    this.kernel = page.report.kernels[index];
    const { kernel } = this;
    const lines = sourceLines(page, kernel);
    const names = new Set(kernel.functions);
    const functions = page.functions.filter(({ name }) => names.has(name));
    functions.sort((a, b) => Number(b.name === kernel.name) - Number(a.name === kernel.name));

    /** @type {Routine[]} The kernel, then its callees. */
    this.routines = functions.map((data) => ({ data, blocks: [] }));
    /** @type {Loop[]} */
    this.loops = [];
    const facts = {
      lines,
      costs: new Map(page.costs[index]),
      path: new Map(kernel.path.map((block) => [block.pc, block])),
      limits: new Map(kernel.loops.map((limit) => [limit.pc, limit])),
      unreached: new Set(kernel.unreached),
      labelled: new Map(lines.map((line) => [line.label, line])),
    };
    for (const routine of this.routines) this.loops = this.loops.concat(link(routine, page.report, facts));
    this.blocks = this.routines.flatMap((routine) => routine.blocks);
    this.lines = lines.filter((line) => line.code.length > 0);
    this.hottest = costliest(this.blocks, (block) => block.path?.cycles ?? 0);
    this.pathEdges = new Set(kernel.path_edges.map((edge) => edge.join()));
    /** @type {Map<string, EdgeReport>} */
    this.measured = new Map(
      kernel.edges.map((edge) => [[edge.from, edge.to, edge.kind === "divergence"].join(), edge]),
    );
  }

  /** A block's time as a fraction of the costliest block's. @param {Block} block */
  heat(block) {
    return (block.path?.cycles ?? 0) / (this.hottest.path?.cycles || 1);
  }

  /** The blocks of a loop and of the loops inside it. @param {Loop} loop */
  body(loop) {
    return loop.header.routine.blocks.filter((block) => {
      let around = block.loop;
      while (around && around !== loop) around = around.parent;
      return around === loop;
    });
  }
}

/** The first item with the greatest cost. @template T @param {T[]} items Not empty. @param {(item: T) => number} cost */
export function costliest(items, cost) {
  return items.reduce((best, item) => (cost(item) > cost(best) ? item : best));
}

/** @param {Page} page @param {KernelReport} kernel @returns {Line[]} */
function sourceLines(page, kernel) {
  const reports = new Map(kernel.lines.map((line) => [`${line.line}:${line.file}`, line]));
  return page.lines.map(([index, number]) => {
    const file = page.files[index];
    return {
      file,
      number,
      label: `${baseName(file.path)}:${number}`,
      report: reports.get(`${number}:${file.path}`),
      code: [],
    };
  });
}

/**
 * Fills in a function's blocks, and returns its loops.
 * @param {Routine} routine @param {Report} report
 * @param {{lines: Line[], costs: Map<number, number>, path: Map<number, PathBlock>, limits: Map<number, LimitReport>,
 *   unreached: Set<number>, labelled: Map<string, Line>}} facts
 */
function link(routine, report, { lines, costs, path, limits, unreached, labelled }) {
  const described = report.functions.find(({ name }) => name === routine.data.name);
  routine.blocks = routine.data.blocks.map((own, index) => {
    const [[pc]] = own.code;
    const reachable = index === 0 || described?.blocks[index].idom !== null;
    /** @type {Block} */
    const block = { pc, routine, code: [], path: path.get(pc), reachable, ran: reachable && !unreached.has(pc) };
    if (own.line !== null) block.line = lines[own.line];
    block.code = own.code.map(([pc, text, chain]) => ({
      pc,
      text,
      block,
      chain: chain.map((at) => lines[at]),
      cycles: costs.get(pc),
    }));
    for (const instruction of block.code) instruction.chain.forEach((line) => line.code.push(instruction));
    return block;
  });

  const blocks = new Map(routine.blocks.map((block) => [block.pc, block]));
  /** @type {Map<number | null, Loop>} */
  const loops = new Map();
  for (const { header: pc, parent, source } of described?.loops ?? []) {
    const header = blocks.get(pc);
    if (header)
      loops.set(pc, {
        header,
        parent: loops.get(parent),
        line: labelled.get(source ?? ""),
        limit: limits.get(pc),
        cycles: 0,
        share: 0,
      });
  }
  routine.blocks.forEach((block, index) => (block.loop = loops.get(routine.data.blocks[index].within)));
  for (const { loop, path } of routine.blocks) {
    for (let around = loop; around && path; around = around.parent) {
      around.cycles += path.cycles;
      around.share += path.share;
    }
  }
  return [...loops.values()];
}
