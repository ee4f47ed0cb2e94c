import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { Store } from '../../fleet/state/store/store.ts';
import { MOST_DECISIONS, MOST_SPANS } from '../../lib/model/range.ts';
import { MOST_POINTS } from '../../lib/model/series.ts';
import { setLogin } from '../access/requests.ts';
import { launch } from '../support/command.ts';
import { guestService } from '../support/samples.ts';
import { scratchDir, sparePort } from '../support/scratch.ts';
import { until } from '../support/until.ts';
import { launchBrowser, legendOf, openPage, screenshots } from './harness/dashboard.ts';
import { submitLogin } from './harness/login.ts';

const DAY = 86_400_000;
const INTERVAL_MS = 3000;

/** The paper's cycle, as an orchestrator would have stored it in a day of being one interval late. */
async function storeADay(dataDir) {
  const store = new Store(dataDir);
  await store.catalogue.putService({ service: guestService(), images: {} }, Date.now());
  const last = Math.floor(Date.now() / INTERVAL_MS);
  const demandIn = (index) => (index % 10 < 7 ? 100 : 20);
  store.record(() => {
    for (let index = last - DAY / INTERVAL_MS; index < last; index++) {
      const row = { service: 'web', site: 'default', time: index * INTERVAL_MS };
      const [forecast, before, after] = [demandIn(index - 1), demandIn(index - 2) / 20, demandIn(index - 1) / 20];
      store.history.addSample({ ...row, interval: 3, demand: demandIn(index) });
      store.history.addDecision({ ...row, demand: forecast, forecast, before, after, reason: 'As stored.' });
      store.cycles.addSupply({ ...row, ready: after, desired: after, capacity: forecast, forecast });
      for (let count = after; count < before; count++) {
        const instance = { id: `web-${index}-${count}`, host: `host-${count}`, build: 'main', stage: 'ready' };
        store.cycles.addSpan(row, { ...instance, from: row.time - 7 * INTERVAL_MS, to: row.time });
      }
    }
  });
  store.close();
}

/** With every part of the Overview drawn, and without the dashboard's passing notice of a reconnect. */
function isAtRest(page) {
  return page.evaluate(
    () => document.querySelector('body:has(.uplot):has(.et-decisions):not(:has(.v-snackbar))') !== null,
  );
}

async function weightOf(page) {
  const session = await page.context().newCDPSession(page);
  return until('the page is weighed at rest', async () => {
    if (!(await isAtRest(page))) return undefined;
    await session.send('HeapProfiler.collectGarbage');
    const { nodes, jsEventListeners } = await session.send('Memory.getDOMCounters');
    const heap = (await session.send('Runtime.getHeapUsage')).usedSize;
    return (await isAtRest(page)) && { nodes, jsEventListeners, heap };
  });
}

/** Gives a function that lets hours pass, with one answer of the chart's series in each. */
function hourglass(page) {
  const open = new Set();
  let answers = 0;
  page.on('request', (request) => request.url().includes('/api/') && open.add(request));
  page.on('requestfailed', (request) => open.delete(request));
  page.on('requestfinished', (request) => {
    if (open.delete(request) && request.url().includes('/series')) answers++;
  });
  return async (hours) => {
    for (let hour = 0; hour < hours; hour++) {
      const before = answers;
      // A jump of the clock would time out an open request.
      const jump = () => open.size === 0 && page.clock.fastForward(3_600_000);
      await until('the page asks again', () => answers > before || jump(), 60_000, 300);
    }
  };
}

test('history on the dashboard, behind a login and a path prefix', async (t) => {
  const [dataDir, port] = [scratchDir(), sparePort()];
  writeFileSync(join(dataDir, 'settings.js'), 'module.exports = { httpRoot: "/edge" };');
  const browser = await launchBrowser();
  t.after(() => browser.close());
  await setLogin(dataDir, 'viewer', ['--read-only']);
  const start = () => launch(t, ['start', '--data-dir', dataDir, '--port', port, '--dns-port', 0, '--interval', 3]);
  const first = await start();
  const { page } = await openPage(browser, new URL('overview?range=24+h', first.started.dashboardUrl));
  await submitLogin(page, 'viewer');
  await page.getByText('Logged in as viewer.').waitFor();
  const storageState = await page.context().storageState();
  const open = (path) => openPage(browser, new URL(path, first.started.dashboardUrl), { storageState });

  await t.test('an empty fleet says what to do', async () => {
    await page.getByRole('alert').getByText('edgetide host add USER@HOST').waitFor();
    await page.getByText('There is no service yet.').waitFor();
    await screenshots(page, 'overview-empty');
  });

  await t.test('the page says when the orchestrator is gone, and is full again after its restart', async () => {
    await first.stop();
    await page.getByRole('alert').getByText('The orchestrator does not answer').waitFor();
    await screenshots(page, 'overview-disconnected');
    await storeADay(dataDir);
    await start();
    // One interval in ten lacks 80 of the cycle's 760.
    await page.getByRole('region', { name: 'Unserved' }).getByText('11%').waitFor();
    await until('the chart is drawn', async () => (await legendOf(page)).Demand);
    await screenshots(page, 'overview-day');
    await page.close();
  });

  await t.test('a tab that stays open for a day holds bounded points, and does not grow', async () => {
    const { page, problems } = await open('about:blank');
    await page.clock.install();
    const letPass = hourglass(page);
    const answerTo = (route) => page.waitForResponse((response) => response.ok() && response.url().includes(route));
    const answers = Promise.all([answerTo('/series'), answerTo('/timeline')]);
    await page.goto(new URL('overview?range=24+h', first.started.dashboardUrl).href);
    const [series, timeline] = await Promise.all((await answers).map((response) => response.json()));
    assert.ok(series.time.length > 100 && series.time.length <= MOST_POINTS, `${series.time.length} points`);
    assert.deepEqual([timeline.spans.length, timeline.decisions.length], [MOST_SPANS, MOST_DECISIONS]);

    async function stayOpen(hours) {
      await letPass(hours);
      return weightOf(page);
    }
    const chart = await page.locator('.uplot').elementHandle();
    const [early, late] = [await stayOpen(4), await stayOpen(20)];
    // Each jump breaks the dashboard's socket. A panel that began anew then would have had no time to grow.
    assert.ok(await chart.evaluate((first) => first.isConnected), 'the first chart lasted the day');
    t.diagnostic(JSON.stringify({ early, late }));
    for (const key of Object.keys(early)) assert.ok(late[key] < early[key] * 1.25, `${key} grew`);
    assert.ok(!problems.some((problem) => problem.includes('panels.js')), problems.join());
  });

  await t.test('a day of cycles is cut to what can be drawn, and says so', async () => {
    const { page, problems } = await open('cycles?range=24+h');
    await page.getByText('This range holds too much to draw').waitFor();
    assert.equal(await page.locator('.et-bar').count(), MOST_SPANS);
    await screenshots(page, 'cycles-day');
    assert.deepEqual(problems, []);
  });

  await t.test('older decisions that changed nothing are shown folded, with their reason', async () => {
    const from = Date.now() - DAY / 2;
    const { page } = await open(`cycles?range=${from}-${from + 60_000}`);
    await page.getByLabel('Also without a change').check();
    const folded = page.getByRole('listitem').filter({ hasText: /and \d+ like it since/ });
    await folded.first().getByText('As stored.').waitFor();
  });
});
