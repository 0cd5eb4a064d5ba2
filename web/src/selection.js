// What is selected. Every view changes it through here, and follows it from here.

import { costliest } from "./model.js";

/** @import { Block, Instruction, Line, Loop, Model } from "./model.js" */

/**
 * @typedef {object} Choice
 * @property {Block} block
 * @property {Line} [line]
 * @property {Loop} [loop]
 * @property {Instruction} [instruction]
 * @property {Set<Instruction>} code The instructions that belong to what was chosen.
 * @property {Set<Block>} blocks Their blocks.
 * @property {Set<Line>} lines Their lines.
 */

export class Selected {
  /** @type {((choice: Choice) => void)[]} */
  #listeners = [];

  /** @param {Model} model */
  constructor(model) {
    this.model = model;
    // Without a bound, the likeliest cause is a block that never ran.
    const suspect =
      model.kernel.status === "unbounded" ? model.loops.find((loop) => !loop.header.ran)?.header : undefined;
    const block = suspect ?? model.hottest;
    this.now = choiceOf({ block, line: block.line }, block.code);
  }

  /** Calls `listener` now and at each change. @param {(choice: Choice) => void} listener */
  follow(listener) {
    this.#listeners.push(listener);
    listener(this.now);
  }

  /** @param {Block} block */
  block(block) {
    this.#set(choiceOf({ block, line: block.line }, block.code));
  }

  /** @param {Loop} loop */
  loop(loop) {
    const code = this.model.body(loop).flatMap((block) => block.code);
    this.#set(choiceOf({ block: loop.header, line: loop.line, loop }, code));
  }

  /** @param {Line} line */
  line(line) {
    this.#set(choiceOf({ block: costliest(line.code, (own) => own.cycles ?? 0).block, line }, line.code));
  }

  /** @param {Instruction} instruction */
  instruction(instruction) {
    const { block, chain } = instruction;
    const line = chain.find((line) => line.file.text !== undefined) ?? chain.at(-1);
    this.#set(choiceOf({ block, line, instruction }, [instruction]));
  }

  /** @param {Choice} choice */
  #set(choice) {
    this.now = choice;
    this.#listeners.forEach((listener) => listener(choice));
  }
}

/** @param {Omit<Choice, "code" | "blocks" | "lines">} chosen @param {Instruction[]} code @returns {Choice} */
function choiceOf(chosen, code) {
  const blocks = new Set(code.map((own) => own.block));
  return { ...chosen, code: new Set(code), blocks, lines: new Set(code.flatMap((own) => own.chain)) };
}
