// The report as a user meets it. tests/cli/html.rs writes the pages and passes their folder.

import assert from "node:assert/strict";
import { join } from "node:path";
import { after, test } from "node:test";
import { drawn, launch, withReport } from "./browser.js";

const MARKUP = "</script><!--<script><img src=x onerror=console.error(1)>&amp;/*slot*/";
const GRAPHS = ["CFG", "ICFG", "Dom", "Post-dom", "Nests", "IPG"];
const browser = await launch();
const tab = await browser.newPage({ viewport: { width: 1440, height: 900 } });
after(() => browser.close());

const check = (title, name, use) =>
  test(`${name}: ${title}`, () => withReport(tab, join(process.argv[2], `${name}.html`), use));
const text = (page, selector) => page.locator(selector).textContent();
const count = (page, selector) => page.locator(selector).count();
const chosen = (page, pane) => text(page, `#${pane} [aria-selected="true"]`);
const chosenPc = async (page) => Number(await page.locator("#graph .node.selected").getAttribute("data-pc"));
const press = (page, name) => page.getByRole("button", { name, exact: true }).click();
const report = async (page) => JSON.parse(await text(page, "#data")).report;
const hex = (pc) => `0x${pc.toString(16)}`;
const grouped = (number) => number.toLocaleString("en-US");

async function showEveryGraph(page) {
  for (const name of GRAPHS) {
    await press(page, name);
    await drawn(page);
    assert.equal(await count(page, "#graph .node.selected"), 1, name);
  }
}

for (const [name, line, code] of [
  ["search", 13, "out[i] = middle;"],
  ["matmul", 14, "sum += ta[y][k] * tb[k][x];"],
]) {
  check("a click on a block selects it and its source line everywhere", name, async (page) => {
    const { blocks } = (await report(page)).functions[0];
    const click = (block) => page.locator(`#graph .node[data-pc="${block.pc}"]`).click();
    await press(page, "Fit");
    for (const block of blocks) {
      await click(block);
      const row = page.locator('#source [aria-selected="true"]');
      assert.equal(`${name}.cu:${await row.getAttribute("data-line")}`, block.source);
      assert.equal(await chosenPc(page), block.pc);
      assert.ok((await chosen(page, "table")).startsWith(hex(block.pc) + block.source));
      assert.match(await chosen(page, "ptx"), new RegExp(`^block ${hex(block.pc)}\\b`));
    }
    await click(blocks.find((block) => block.source === `${name}.cu:${line}`));
    assert.ok((await chosen(page, "source")).endsWith(code));
    await showEveryGraph(page);
  });
}

check("the plots show the report's figures", "search", async (page) => {
  const [kernel] = (await report(page)).kernels;
  assert.equal(await text(page, "#runs text.bound"), `bound ${grouped(kernel.launch.bound)}`);
  assert.equal(new Set(await page.locator("#runs rect.bar").allTextContents()).size, 20);
  const parts = await page.locator("#parts td:nth-child(3)").allTextContents();
  assert.deepEqual(parts, Object.values(kernel.parts).map(grouped));
  assert.equal(await count(page, "#timeline rect.bar"), kernel.timeline.length);
  assert.equal(await count(page, "#settling circle.bound"), kernel.settling.length);
  assert.deepEqual(await page.locator("#assumptions li").allTextContents(), kernel.assumptions);
});

check("the graph marks the worst path and divergence", "split", async (page) => {
  const marks = async () =>
    Promise.all(
      [".node.on-path", ".edge.on-path", ".edge.divergence", ".pin.splits"].map((mark) =>
        count(page, `#graph ${mark}`),
      ),
    );
  assert.deepEqual(await marks(), [4, 5, 1, 1]);
  await press(page, "CFG");
  assert.deepEqual(await marks(), [4, 5, 0, 1]);
});

check("lines and instructions select their block, and show inlining", "split", async (page) => {
  await page.locator('#source [data-line="8"]').click();
  assert.equal(await chosenPc(page), 0x188);
  await page.locator("#ptx .row", { hasText: "atom.global" }).click();
  assert.equal(await chosenPc(page), 0xf8);
  assert.equal(await text(page, "#ptx .status"), "device_atomic_functions.hpp:77, inlined at split.cu:7");
});

check("the table sorts, and a loop selects its blocks", "matmul", async (page) => {
  const column = async (index) =>
    (await page.locator(`#table .row > :nth-child(${index})`).allTextContents()).map(
      (cell) => parseInt(cell.replaceAll(",", "")) || 0,
    );
  const cycles = await column(4);
  assert.ok(cycles[0] > 0);
  assert.deepEqual(
    cycles,
    cycles.toSorted((a, b) => b - a),
  );
  await page.locator("#table .head button").first().click();
  const pcs = await column(1);
  assert.deepEqual(
    pcs,
    pcs.toSorted((a, b) => a - b),
  );
  await page.locator("#table .switcher button").last().click();
  assert.equal(await count(page, "#table .row"), 2);
  await page.locator("#table .row").last().click();
  assert.match(await chosen(page, "source"), /for \(int k = 0/);
  assert.equal(await count(page, "#graph .node.related"), 3);
});

check("the keyboard reaches every pane and moves the selection", "split", async (page) => {
  const tabTo = async (selector) => {
    for (let presses = 0; (await count(page, `${selector}:focus`)) === 0; presses++) {
      assert.ok(presses < 20, `Tab does not reach ${selector}`);
      await page.keyboard.press("Tab");
    }
  };
  const pcAfter = (key) => page.keyboard.press(key).then(() => chosenPc(page));
  await tabTo("#graph svg");
  assert.deepEqual(
    [await pcAfter("ArrowUp"), await pcAfter("ArrowRight"), await pcAfter("ArrowDown")],
    [0, 0x80, 0x188],
  );
  await tabTo("#table .rows");
  assert.equal(await pcAfter("Home"), 0xf8);
  await tabTo("#source .rows");
  await page.keyboard.press("ArrowUp");
  assert.match(await chosen(page, "source"), /if \(flag\[i\]\)/);
  await tabTo("#ptx .rows");
  assert.equal(await pcAfter("End"), 0x188);
});

check("the graph pans and zooms", "split", async (page) => {
  const node = page.locator('#graph .node[data-pc="0"]');
  await node.hover();
  const start = await node.boundingBox();
  await page.mouse.down();
  await page.mouse.move(start.x + start.width / 2 + 40, start.y + start.height / 2, { steps: 4 });
  await page.mouse.up();
  assert.ok(Math.abs((await node.boundingBox()).x - start.x - 40) < 2);
  assert.equal(await chosenPc(page), 0xf8, "a drag is no click");
  await page.keyboard.press("+");
  assert.ok((await node.boundingBox()).width > start.width * 1.2);
  await page.keyboard.press("0");
  assert.ok(Math.abs((await node.boundingBox()).width - start.width) < 1);
  await press(page, "Wide");
  assert.ok((await page.locator("#graph").boundingBox()).width > 1300);
});

check("the theme follows the system until it is switched", "split", async (page) => {
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: "dark" });
  assert.notEqual(await background(), light);
  await press(page, "Theme");
  assert.equal(await background(), light);
  await page.emulateMedia({ colorScheme: "light" });
});

check("a failed check opens its kernel, and the others can be shown", "pipeline", async (page) => {
  assert.equal(await text(page, "h1"), "smooth");
  assert.match(await text(page, ".notice.failed"), /Deadline: the bound of smooth/);
  assert.equal(await text(page, "#runs text.deadline"), "deadline 100");
  await press(page, "classify");
  assert.deepEqual([await text(page, "h1"), await count(page, ".notice")], ["classify", 1]);
  assert.match(await text(page, ".notice.undecided"), /Unknown sizes/);
  await page.getByLabel("Kernel", { exact: true }).selectOption("unused");
  assert.match(await text(page, ".notice"), /No trace launches/);
  await showEveryGraph(page);
});

check("an unbounded kernel says what is missing", "retry", async (page) => {
  assert.match(await text(page, ".notice.failed"), /No run entered the loop.*\[\[loop\]\]/s);
  assert.equal(await chosenPc(page), 0xb0);
  assert.ok((await count(page, "#source .row .partly")) > 0);
  await showEveryGraph(page);
});

check("a device function's block opens its graph", "calls", async (page) => {
  const {
    kernels: [kernel],
    functions,
  } = await report(page);
  const callee = functions.find(({ name }) => name !== kernel.name);
  const first = functions.find(({ name }) => name === kernel.name).blocks[0];
  for (const { pc } of [callee.blocks[0], first]) {
    await page.locator("#table .row", { has: page.getByText(hex(pc), { exact: true }) }).click();
    await drawn(page);
    assert.equal(await chosenPc(page), pc);
    await showEveryGraph(page);
  }
});

check("a dump says how to get source lines", "classic", async (page) => {
  assert.match(await text(page, ".top"), /classic method/);
  assert.match(await text(page, "#source"), /no line information.*-lineinfo/);
  await showEveryGraph(page);
});

check("lines keep their costs without their text", "no-source", async (page) => {
  assert.match(await text(page, "#source .warning"), /^gone.cu was not found/);
  assert.match(await chosen(page, "source"), /^[\d.]+%7/);
});

check("source text and paths stay text", "markup-source", async (page) => {
  assert.equal(await text(page, '#source [aria-selected="true"] code'), `${MARKUP} "\u20287`);
  assert.ok((await chosen(page, "table")).includes(`${MARKUP.replaceAll("/", "")}.cu:7`));
  assert.equal(await count(page, "img"), 0);
});

check("names stay text", "markup-name", async (page) => {
  assert.equal(await text(page, "h1"), MARKUP);
  assert.match(await text(page, "#timeline .note"), /<img src=x/);
  await showEveryGraph(page);
  assert.equal(await count(page, "img"), 0);
});

check("2,000 blocks are drawn in part, around the selection", "large", async (page) => {
  const { blocks } = (await report(page)).functions[0];
  assert.ok(blocks.length > 2000);
  await page.locator("#ptx .rows").press("End");
  await drawn(page);
  assert.equal(await chosenPc(page), blocks.at(-1).pc);
  await showEveryGraph(page);
  assert.ok((await count(page, "body *")) < 5000);
  await press(page, "Show all");
  await page.getByText("All 2,069 nodes.").waitFor({ timeout: 120_000 });
  assert.equal(await count(page, "#graph .node.box"), blocks.length);
});
