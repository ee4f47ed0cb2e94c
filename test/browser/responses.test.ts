import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from '../../lib/client/client.ts';
import { localAgent } from '../support/bench.ts';
import { launch } from '../support/command.ts';
import { guestService } from '../support/samples.ts';
import { scratchDir, sparePort } from '../support/scratch.ts';
import { until } from '../support/until.ts';
import { launchBrowser, legendOf, NARROW, openPage, screenshots } from './harness/dashboard.ts';
import { faintTexts, overflowing } from './harness/looks.ts';

/** Answers one request at a time, in 30 ms, and fails the path /fail. */
const ONE_AT_A_TIME = [
  'let turn;',
  "require('node:http').createServer((request, response) => {",
  "response.statusCode = request.url === '/fail' ? 500 : 200;",
  'turn = Promise.resolve(turn).then(() => new Promise((done) => setTimeout(done, 30))).then(() => response.end());',
  '}).listen(process.env.PORT, process.env.HOST);',
].join(' ');

test('a service with no capacity, and its responses through a forwarded host', async (t) => {
  const browser = await launchBrowser();
  t.after(() => browser.close());
  const flags = ['--data-dir', scratchDir(), '--port', 0, '--dns-port', 0, '--interval', 1, '--ttl', 0];
  const { started } = await launch(t, ['start', ...flags]);
  const client = new Client(started.editorUrl);
  const agent = await localAgent({ advertise: '127.0.0.1' });
  t.after(() => agent.close({ removeInstances: true }));
  await client.addHost({ url: agent.url, token: agent.token });

  const { page, problems } = await openPage(browser, new URL('services', started.dashboardUrl));
  const visit = (path) => page.goto(new URL(path, started.dashboardUrl).href);
  const field = (name) => page.getByLabel(name, { exact: true });
  const shows = (text) => page.getByText(text).first().waitFor();
  const port = sparePort();

  /** Returns the function that stops the clients. A tenth of their requests fail. */
  function startClients(count) {
    let [isRunning, sent] = [true, 0];
    const clients = Array.from({ length: count }, async () => {
      while (isRunning) {
        const response = await fetch(`http://127.0.0.1:${port}/${++sent % 10 ? '' : 'fail'}`).catch(() => sleep(50));
        await response?.text();
      }
    });
    const stop = () => {
      isRunning = false;
      return Promise.all(clients);
    };
    t.after(stop);
    return stop;
  }

  await t.test('the form needs no capacity, and takes a response time', async () => {
    await page.getByRole('button', { name: 'Add a service' }).click();
    assert.equal(await field('Capacity').inputValue(), '');
    const command = [process.execPath, '-e', ONE_AT_A_TIME].join('\n');
    const typed = { Name: 'web', Port: `${port}`, 'Response time': '0.15', Maximum: '3', Command: command };
    for (const [name, text] of Object.entries(typed)) await field(name).fill(text);
    await field('Protocol').selectOption('HTTP');
    await screenshots(page, 'learning-form');
    await page.getByRole('button', { name: 'Apply' }).click();
    await shows('1 of 1 ready');
    await page.getByRole('cell', { name: 'learning', exact: true }).waitFor();
    const { capacity, responseTime } = await client.service('web');
    assert.deepEqual([capacity, responseTime], [undefined, 0.15]);
  });

  await t.test('before any request, no figure is made up', async () => {
    await visit('overview');
    for (const text of [/^Learning: /, 'no capacity is known', 'No response was recorded in this range.'])
      await shows(text);
    await page.locator('.uplot').waitFor();
    assert.deepEqual(Object.keys(await legendOf(page)), ['Time', 'Demand', 'Forecast']);
    await screenshots(page, 'learning-overview');
    await visit('fleet');
    await page.getByRole('img', { name: /^Demand in \d+ interval/ }).waitFor();
  });

  await t.test('the Overview charts the times and errors, and says what was learned', async () => {
    await visit('overview');
    const stopOne = startClients(1);
    const legend = await until('one client is charted', async () => {
      const legend = await legendOf(page);
      return parseFloat(legend.Errors) > 0 && legend;
    });
    assert.ok(parseFloat(legend.Median) >= 20, legend.Median);
    assert.equal(legend['Stated response time'], '150 ms');
    const stopMany = startClients(12);
    await shows(/^Learned: an instance serves about [\d.]+ requests a second/);
    await until('there is a capacity', async () => parseFloat((await legendOf(page))['Ready capacity']) > 0);
    await Promise.all([stopOne(), stopMany()]);
    await shows(/answered in this range: median .* [1-9][\d.]*% errors/);
    await screenshots(page, 'responses');
  });

  await t.test('the charts take the keyboard, both themes and a phone', async () => {
    await page.getByRole('application', { name: /Response times/ }).press('Home');
    await page.locator('[aria-live]', { hasText: /Median .*99th percentile / }).waitFor();
    for (const colorScheme of ['dark', 'light']) {
      await page.emulateMedia({ colorScheme });
      await until(`no text is faint when ${colorScheme}`, async () => (await faintTexts(page)).length === 0);
    }
    const wide = page.viewportSize();
    await page.setViewportSize(NARROW);
    await until('nothing overflows', async () => (await overflowing(page)).length === 0);
    await page.setViewportSize(wide);
  });

  await t.test('the other pages read right too', async () => {
    for (const [path, text] of Object.entries({ services: /\/s \(learned\)/, fleet: /^\d+ \/ \d\d+$/, cycles: /▲/ })) {
      await visit(path);
      await shows(text);
      assert.doesNotMatch(await page.locator('.et-panel').innerText(), /NaN|undefined|Infinity/);
      await screenshots(page, `learned-${path}`);
    }
  });

  await t.test('plain TCP has one line in place of the charts', async () => {
    await client.apply(guestService({ name: 'tcp', protocol: 'tcp', health: 'tcp' }));
    await visit('overview?service=tcp');
    await shows('only forwarded hosts see requests');
    assert.equal(await page.getByRole('figure', { name: /Response times/ }).count(), 0);
    await screenshots(page, 'responses-unseen');
    assert.deepEqual(problems, []);
  });
});
