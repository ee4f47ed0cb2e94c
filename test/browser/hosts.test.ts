import assert from 'node:assert/strict';
import { test } from 'node:test';
import { readyInstances } from '../cli/demo-driver.ts';
import { until } from '../support/until.ts';
import { launchBrowser, openPage, screenshots, startDemo } from './harness/dashboard.ts';

const MARKUP = '<img src=x onerror=alert(1)> {{ 7 * 7 }} </textarea><b>bold</b>';

test('the Hosts page', async (t) => {
  const { client, started } = await startDemo(t, ['--load', 'none', '--predictor', 'ema']);
  const browser = await launchBrowser();
  t.after(() => browser.close());
  const [{ id, host }] = await readyInstances(client, 1);
  const { page, problems } = await openPage(browser, new URL('/dashboard/hosts', started.dashboardUrl));
  page.on('dialog', (dialog) => (dialog.type() === 'confirm' ? dialog.accept() : assert.fail(dialog.message())));
  const button = (name, within = page) => within.getByRole('button', { name, exact: true });
  const rowOf = (name) => page.locator('tbody').filter({ has: button(name) });

  await t.test('shows each host’s live figures, and an instance’s log', async () => {
    await page.getByRole('region', { name: 'Hosts up' }).getByText('3 of 3').waitFor();
    await rowOf(host)
      .getByText(/% of \d+ cores?$/)
      .waitFor();
    assert.match(await rowOf(host).innerText(), /up\s+process.*iB of .*iB\s+1 of \d+/s);
    await client.labelHost(host, { disk: 'ssd' });
    await rowOf(host).getByText('disk=ssd').waitFor();
    await button(host).click();
    await button('Log').click();
    await until('the log is shown', async () =>
      /blue is listening on/.test(await page.getByLabel(`Log of ${id}`).inputValue()),
    );
    await screenshots(page, 'hosts');
    await button('Close').click();
  });

  await t.test('drains a host, whose instance moves, and undoes that', async () => {
    await button('Drain', rowOf(host)).click();
    await rowOf(host).getByText('drained', { exact: true }).waitFor();
    assert.notEqual((await readyInstances(client, 1))[0].host, host);
    await button('Undrain').click();
    await button('Drain', rowOf(host)).waitFor();
    assert.ok((await client.status()).hosts.every(({ draining }) => !draining));
  });

  await t.test('keeps a log’s markup as text', async () => {
    const { builds, ...web } = await client.service('web');
    const [node, program] = builds.blue.command;
    const say = `console.log(${JSON.stringify(`\u001b[31m${MARKUP}`)}); import(${JSON.stringify(program)})`;
    await client.apply({ ...web, name: 'zany', builds: { main: { runtime: 'process', command: [node, '-e', say] } } });
    const instance = await until('it is ready', async () =>
      (await client.status()).services[1].instances.find(({ state }) => state === 'ready'),
    );
    await page.goto(new URL(`/dashboard/hosts?host=${instance.host}`, started.dashboardUrl).href);
    await button('Log', page.locator('.et-opened tr', { hasText: instance.id })).click();
    await until('the log is shown', async () => (await page.getByLabel(/^Log of/).inputValue()).startsWith(MARKUP));
    assert.equal(await page.locator('.et-panel :is(img, b)').count(), 0);
    await button('Close').click();
  });

  await t.test('with 200 hosts, puts the unreachable first, shows a page of them, and finds any', async () => {
    const [host] = (await (await fetch(`${started.editorUrl}api/v1/hosts`)).json()).hosts;
    const hosts = Array.from({ length: 200 }, (_, n) => ({ ...host, name: `edge-${n + 1}`, instances: 0 }));
    Object.assign(hosts[149], { state: 'unreachable', problem: MARKUP });
    await page.route('**/api/v1/hosts*', (route) => route.fulfill({ json: { hosts } }));
    await page.getByText('25 of 200').waitFor();
    const names = page.locator('.et-opener');
    assert.deepEqual((await names.allInnerTexts()).slice(0, 3), ['edge-150', 'edge-1', 'edge-2']);
    assert.equal(await rowOf('edge-150').getByRole('alert').innerText(), MARKUP);
    await screenshots(page, 'hosts-200');
    await button('Show more').click();
    await page.getByText('50 of 200').waitFor();
    await page.getByRole('searchbox').fill('edge-199');
    await button('edge-199').waitFor();
    assert.equal(await names.count(), 1);
  });

  await t.test('says what to do with no hosts, or no orchestrator', async () => {
    await page.route('**/api/v1/hosts*', (route) => route.fulfill({ json: { hosts: [] } }));
    await page.getByText('edgetide host add').waitFor();
    assert.deepEqual(problems, []);
    await page.route('**/api/v1/hosts*', (route) => route.abort());
    await page.getByText('The orchestrator does not answer').waitFor();
  });
});
