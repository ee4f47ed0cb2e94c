import assert from 'node:assert/strict';
import { test } from 'node:test';
import { readyInstances } from '../cli/demo-driver.ts';
import { launchBrowser, openPage, screenshots, startDemo } from './harness/dashboard.ts';

test('the dashboard shows one site at a time, and each host’s', async (t) => {
  const { client, started } = await startDemo(t, ['--predictor', 'ema', '--interval', '1']);
  const browser = await launchBrowser();
  t.after(() => browser.close());
  const [{ host, id }] = await readyInstances(client, 1);
  const { page, problems } = await openPage(browser, started.dashboardUrl);
  const picker = page.getByRole('combobox', { name: 'Site' });
  await page.getByRole('combobox', { name: 'Service' }).waitFor();
  assert.equal(await picker.count(), 0);

  await client.setSite('north', { networks: ['127.0.0.0/8'] });
  await client.setSite('south', { networks: ['10.2.0.0/16'] });
  await client.moveHost(host, 'north');
  await picker.selectOption('south');
  await page.getByRole('region', { name: 'Instances' }).getByText('0 / 0').waitFor();
  await picker.selectOption('north');
  await page
    .getByRole('list', { name: 'Decisions' })
    .getByText(/Forecast .* needs/)
    .first()
    .waitFor();
  await page.getByRole('row', { name: /^north .* north$/ }).waitFor();
  await screenshots(page, 'sites-overview');

  await page.getByRole('link', { name: 'All cycles' }).click();
  await page.getByRole('button', { name: id }).first().waitFor();
  await picker.selectOption('south');
  await page.getByText('None ran in this range').waitFor();

  await page.goto(String(new URL('/dashboard/hosts', started.dashboardUrl)));
  await page.getByRole('row', { name: new RegExp(`${host} north`) }).waitFor();
  await screenshots(page, 'sites-hosts');
  assert.deepEqual(problems, []);
});
