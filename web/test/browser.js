// Opens reports in headless Chromium, and watches for errors and requests.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

export function launch() {
  const executablePath = process.env.PATH.split(delimiter)
    .map((folder) => join(folder, "chromium"))
    .find(existsSync);
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/** Waits until the graph has been laid out. */
export function drawn(page) {
  return page.locator('#graph svg[aria-busy="false"] .node').first().waitFor({ state: "attached" });
}

/** Runs `use` on a report. Any console error, and any request but for the file itself, fails. */
export async function withReport(page, file, use) {
  const [address, problems] = [pathToFileURL(file).href, []];
  const watchers = Object.entries({
    console: (message) => ["error", "warning"].includes(message.type()) && problems.push(message.text()),
    pageerror: (error) => problems.push(error.stack),
    // A blob is the page's own memory: the layout worker is started from one.
    request: (request) =>
      request.url() !== address && !request.url().startsWith("blob:") && problems.push(request.url()),
  });
  watchers.forEach(([event, watch]) => page.on(event, watch));
  try {
    await page.goto(address);
    assert.deepEqual(problems, []);
    await drawn(page);
    await use(page);
    assert.deepEqual(problems, []);
  } finally {
    watchers.forEach(([event, watch]) => page.off(event, watch));
  }
}
