import assert from 'node:assert/strict';
import { test } from 'node:test';
import { guestService } from '../support/samples.ts';
import { until } from '../support/until.ts';
import { launchBrowser, legendOf, openPage, screenshots, startDemo } from './harness/dashboard.ts';

const HOSTILE = '<img src=x onerror=alert(1)>';

test('the Overview and Cycles pages, with the demo’s load', async (t) => {
  const browser = await launchBrowser();
  t.after(() => browser.close());
  const demo = await startDemo(t, ['--interval', 1]);
  const { page, problems } = await openPage(browser, demo.started.dashboardUrl);
  const tile = (name) => page.getByRole('region', { name }).locator('strong');
  const decisions = page.getByRole('list', { name: 'Decisions' }).getByRole('listitem');

  await t.test('Overview follows the load, and the first rise shows as unserved', async () => {
    await page.getByText('Nothing is wrong: 1 service, 3 hosts up.').waitFor();
    await tile('Instances').getByText('5 / 5').waitFor();
    await until('the chart has the peak', async () => {
      const legend = await legendOf(page);
      return [legend.Demand, legend['Ready capacity']].every((value) => Number(value) >= 100);
    });
    await until('the legend, always of one interval, has shown the fall', async () => {
      const legend = await legendOf(page);
      const [demand, capacity, shortfall] = [legend.Demand, legend['Ready capacity'], legend.Shortfall].map(Number);
      if (capacity >= 0) assert.ok(Math.abs(shortfall - Math.max(demand - capacity, 0)) <= 1, JSON.stringify(legend));
      return demand < 60;
    });
    await tile('Unserved')
      .getByText(/^[1-9][\d.]*%$/)
      .waitFor();
    await tile('Forecast error').getByText(/\d%$/).waitFor();
    await tile('Start-up time')
      .getByText(/\d m?s$/)
      .waitFor();
    await decisions
      .filter({ hasText: /▼.*drained in/ })
      .first()
      .waitFor();
    await screenshots(page, 'overview');
  });

  await t.test('Cycles says why it scaled and how long that took, and zooms in on it', async () => {
    await page.getByRole('link', { name: 'Cycles', exact: true }).click();
    const rise = decisions.filter({ hasText: /▲.*ready in .*Forecast \d+ needs \d+ at 20 each/ }).last();
    await rise.waitFor();
    assert.deepEqual(await page.locator('.et-timeline h3').allTextContents(), ['local-1', 'local-2', 'local-3']);
    await page
      .getByRole('button', { name: /booting .*ready .*draining/ })
      .first()
      .click();
    await page.getByRole('cell', { name: 'draining' }).first().waitFor();
    await screenshots(page, 'cycles');

    await rise.getByRole('button').click();
    await page.getByLabel('From', { exact: true }).waitFor();
    await page.locator('.et-bar .et-fill-booting').first().waitFor();
    await screenshots(page, 'cycles-zoomed');
    const zoomed = page.url();
    assert.match(zoomed, /range=\d+-\d+/);
    await page
      .locator('.et-timeline-axis')
      .dragTo(page.locator('.et-timeline-axis'), { targetPosition: { x: 5, y: 5 } });
    await until('dragging has zoomed further', () => page.url() !== zoomed);
    await page.getByRole('button', { name: 'Back to now' }).click();
  });

  await t.test('a service that is held below its demand is a problem', async () => {
    await demo.client.hold('web', { kind: 'pinned', count: 1 });
    await page.getByRole('link', { name: 'Overview' }).click();
    await page.getByText('web: Demand is more than 1 instance can serve, and it is pinned there.').waitFor();
  });

  await t.test('a service that fails comes first, and what it printed stays text', async () => {
    const command = [process.execPath, '-e', `console.error(${JSON.stringify(HOSTILE)}); process.exit(1)`];
    await demo.client.apply(guestService({ name: 'broken', builds: { main: { runtime: 'process', command } } }));
    const alert = page.locator('.et-panel > :first-child').filter({ hasText: 'broken: 0 of 1 ready' });
    await alert.filter({ hasText: HOSTILE }).waitFor();
    await screenshots(page, 'overview-failing');
    await alert.getByRole('link').click();
    await page
      .getByRole('button', { name: /failed/ })
      .last()
      .press('Enter');
    await page.getByRole('cell', { name: HOSTILE }).waitFor();
    assert.equal(await page.locator('.et-panel img').count(), 0);
  });

  await t.test('no page had an error, or asked another machine', () => assert.deepEqual(problems, []));
});
