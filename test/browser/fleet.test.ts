import assert from 'node:assert/strict';
import { test } from 'node:test';
import { until } from '../support/until.ts';
import { launchBrowser, openPage, screenshots, startDemo } from './harness/dashboard.ts';

test('the Fleet page', async (t) => {
  const { client, started } = await startDemo(t, ['--predictor', 'ema', '--interval', 1]);
  const browser = await launchBrowser();
  t.after(() => browser.close());
  const web = await client.service('web');
  for (let n = 1; n <= 30; n++) await client.apply({ ...web, name: `z${n}`, replicas: { min: 0, max: 1 } });
  const builds = { main: { runtime: 'process', command: ['false'] } };
  await client.apply({ name: 'zombie', port: web.port, capacity: 10, builds });
  const { page, problems } = await openPage(browser, new URL('fleet', started.dashboardUrl));
  const rows = page.locator('.et-fleet tbody');
  const names = () => rows.getByRole('link').allInnerTexts();

  await t.test('has every service on one screen, the troubled first, with what is wrong', async () => {
    await until('the failing service is first', async () => (await names())[0] === 'zombie');
    assert.deepEqual((await names()).slice(0, 4), ['zombie', 'web', 'z1', 'z2']);
    assert.match(await rows.first().innerText(), /0 of 1 ready[\s\S]*exit/i);
    assert.equal(await page.locator('.et-map a').count(), 32);
    const drawn = rows.nth(1).getByRole('img', { name: /Demand was above capacity/ });
    await drawn.locator('.et-spark-capacity[d^="M"]').waitFor();
    await screenshots(page, 'fleet');
    await page.getByRole('button', { name: 'Show more' }).click();
    await until('every service has a row', async () => (await names()).length === 32);
  });

  await t.test('finds a service by its name or its problem, and the link keeps the search', async () => {
    await page.getByRole('searchbox').pressSequentially('z30');
    await until('one is found', async () => (await names()).join() === 'z30');
    await page.getByRole('searchbox').fill('exit');
    await page.reload();
    await until('the failing one is found', async () => (await names()).join() === 'zombie');
    await rows.getByRole('link', { name: 'zombie' }).click();
    await page.locator('#et-service-picker').waitFor();
    assert.equal(await page.locator('#et-service-picker').inputValue(), 'zombie');
  });

  await t.test('Services finds one beyond its first page, and no page asks for the whole status', async () => {
    const asked = [];
    page.on('request', (request) => request.url().includes('/api/v1/status') && asked.push(request.url()));
    for (const path of ['overview', 'cycles', 'hosts', 'services']) {
      await page.goto(new URL(path, started.dashboardUrl).href);
      await page.locator('.et-card').first().waitFor();
    }
    await page.getByText('25 of 32').waitFor();
    await page.getByRole('searchbox', { name: 'Find a service' }).fill('z9');
    await page.getByRole('button', { name: 'z9', exact: true }).waitFor();
    assert.ok(asked.length > 0 && asked.every((url) => url.includes('limit=')), asked.join());
    assert.deepEqual(problems, []);
  });
});
