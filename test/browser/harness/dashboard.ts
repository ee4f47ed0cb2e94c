import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { PATIENCE_MS } from '../../install/harness/program.ts';

export { startDemo } from '../../cli/demo-driver.ts';
export { Editor, launchBrowser } from '../../install/harness/editor.ts';

const WIDE = { width: 1400, height: 900 };
export const NARROW = { width: 390, height: 844 };
/** The last is how a page is opened, and so how it is left. */
const LOOKS = [
  ['narrow', NARROW, 'light'],
  ['dark', WIDE, 'dark'],
  ['wide', WIDE, 'light'],
];

/** `problems` gathers console errors and requests that leave loopback. */
export async function openPage(browser, url, options = {}) {
  const page = await browser.newPage({ viewport: WIDE, locale: 'en-US', ...options });
  const problems = [];
  page.setDefaultTimeout(PATIENCE_MS);
  page.on('console', (message) => message.type() === 'error' && problems.push(message.text()));
  page.on('pageerror', ({ stack }) => problems.push(stack));
  await page.context().route(
    ({ hostname }) => hostname !== '127.0.0.1',
    (route) => {
      problems.push(`A request to ${route.request().url()}`);
      return route.abort();
    },
  );
  await page.goto(String(url));
  return { page, problems };
}

/** Into the folder that SCREENSHOTS names, if it is set. */
export async function screenshots(page, name) {
  const folder = process.env.SCREENSHOTS;
  if (!folder) return;
  mkdirSync(folder, { recursive: true });
  for (const [look, viewport, colorScheme] of LOOKS) {
    await page.setViewportSize(viewport);
    await page.emulateMedia({ colorScheme });
    // The frame learns of the width when it is next drawn, and then fades its menu's shade out.
    await page.evaluate(() => new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn))));
    await page.locator('.v-navigation-drawer__scrim').waitFor({ state: 'detached' });
    await page.screenshot({ path: join(folder, `${name}-${look}.png`), fullPage: true, animations: 'disabled' });
  }
}

/** What the chart's legend reads, by series. */
export async function legendOf(page) {
  // In one call, so that no update comes between two rows.
  const read = (rows) => rows.map((row) => ['.u-label', '.u-value'].map((part) => row.querySelector(part).textContent));
  return Object.fromEntries(await page.locator('.u-legend .u-series').evaluateAll(read));
}
