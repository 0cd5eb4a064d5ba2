// Makes docs/report.png:
//   wcet analyse --cfg data/apps/search/search.lineinfo.ptx data/apps/search/runs --html search.html
//   node web/test/screenshot.js search.html docs/report.png

import { launch, withReport } from "./browser.js";

const [report, path] = process.argv.slice(2);
const [browser, width] = [await launch(), 1440];
await withReport(await browser.newPage({ viewport: { width, height: 900 } }), report, async (page) => {
  await page.locator("#runs .bar.strong").last().waitFor();
  const { y, height } = await page.locator("#path").boundingBox();
  await page.screenshot({ path, fullPage: true, clip: { x: 0, y: 0, width, height: y + height + 10 } });
});
await browser.close();
