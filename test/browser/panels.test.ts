import assert from 'node:assert/strict';
import { test } from 'node:test';
import { launchBrowser, openPage, startDemo } from './harness/dashboard.ts';

test('a page mounts its panel, with no error and no outside request', async (t) => {
  const [demo, browser] = await Promise.all([
    startDemo(t, ['--load', 'none']),
    launchBrowser().then((browser) => {
      t.after(() => browser.close());
      return browser;
    }),
  ]);
  const { page, problems } = await openPage(browser, new URL('/dashboard/hosts', demo.started.dashboardUrl));
  await page.locator('.et-panel').waitFor();
  assert.deepEqual(problems, []);
});
