import assert from 'node:assert/strict';
import { test } from 'node:test';
import { redeploy } from '../cli/demo-driver.ts';
import { until } from '../support/until.ts';
import { launchBrowser, openPage, startDemo } from './harness/dashboard.ts';

test('a page that the dashboard rebuilds', async (t) => {
  const { started } = await startDemo(t, ['--load', 'none', '--predictor', 'ema', '--interval', 1]);
  const browser = await launchBrowser();
  t.after(() => browser.close());
  const { page, problems } = await openPage(browser, new URL('/dashboard/services', started.dashboardUrl));
  const follow = (name) => page.getByRole('navigation').getByText(name, { exact: true }).click();

  /** Returns once the widget around the panel is a new one. */
  async function rebuild() {
    const widget = await page.locator('.nrdb-ui-template > *').elementHandle();
    await redeploy(started.editorUrl);
    await page.waitForFunction((old) => !old.isConnected && document.querySelector('.et-panel'), widget);
  }

  await t.test('keeps an open form, with its text, focus and place, through a deploy', async () => {
    await page.setViewportSize({ width: 1400, height: 400 });
    await page.getByRole('button', { name: 'Add a service' }).click();
    const maximum = page.getByLabel('Maximum', { exact: true });
    await maximum.fill('4');
    const scrolled = await page.evaluate(() => window.scrollY);
    assert.ok(scrolled > 0);
    await rebuild();
    await page.keyboard.type('2');
    assert.equal(await maximum.inputValue({ timeout: 5000 }), '42');
    assert.equal(await page.evaluate(() => window.scrollY), scrolled);
  });

  await t.test('keeps the choices in its URL', async () => {
    await follow('Overview');
    await page.getByLabel('Time range').selectOption('24 h');
    await rebuild();
    await until('the URL has the range', () => new URL(page.url()).searchParams.get('range') === '24 h', 10_000);
  });

  await t.test('ends the panel of a page that was left', async () => {
    const chart = await page.locator('.uplot').elementHandle();
    await follow('Hosts');
    await page.waitForFunction((old) => old.parentNode === null, chart, { timeout: 10_000 });
    assert.deepEqual(problems, []);
  });
});
