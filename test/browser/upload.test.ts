import assert from 'node:assert/strict';
import { test } from 'node:test';
import { launchBrowser, openPage, screenshots, startDemo } from './harness/dashboard.ts';

const START = Date.UTC(2025, 2, 1);
const minutes = (count, row) => Array.from({ length: count }, (_, at) => row(at, new Date(START + at * 60_000)));

test('a trace that is uploaded on the Predictors page', async (t) => {
  const [demo, browser] = await Promise.all([startDemo(t, ['--interval', 1, '--load', 'none']), launchBrowser()]);
  t.after(() => browser.close());
  const { page } = await openPage(browser, new URL('predictors', demo.started.dashboardUrl));
  const alert = page.getByRole('alert');
  const card = (name) => page.locator('.et-card', { has: page.getByRole('heading', { name: `Replay of ${name}` }) });
  const replayAgain = () => page.getByRole('button', { name: 'Replay with these choices' }).press('Enter');
  async function upload(name, lines) {
    const choosing = page.waitForEvent('filechooser');
    await page.getByRole('button', { name: 'Replay a trace file' }).click();
    await (await choosing).setFiles({ name, mimeType: 'text/csv', buffer: Buffer.from(lines.join('\n')) });
  }
  async function finished(name) {
    await card(name).getByText('finished').waitFor();
    const get = async (path) => (await fetch(`${demo.started.editorUrl}api/v1/boards${path}`)).json();
    return get(`/${(await get('')).boards[0].id}`);
  }

  await t.test('is sized by the capacity for its own step, which the page shows', async () => {
    const demand = (at) => Math.round(4000 + 2000 * Math.sin(at / 30));
    await upload('minutes.csv', [
      'time,requests',
      ...minutes(200, (at, time) => `${time.toISOString()},${demand(at)}`),
    ]);
    const [best] = (await finished('minutes.csv')).ranking;
    assert.ok(best.unserved < 0.013, `${best.unserved} is unserved`);
    await card('minutes.csv').getByText('One instance serves 1,200 in each 60 s, which is 20 a second.').waitFor();
  });

  await t.test('is asked about in the page’s words, and read as the answers say', async () => {
    await upload('two.csv', ['time,eu,us', ...minutes(9, (at) => `01/02/2025 10:0${at},${at},${100 + at}`)]);
    await alert.getByText('any of 2 series').waitFor();
    assert.doesNotMatch(await alert.textContent(), /--/);
    await screenshots(page, 'predictors-choices');
    await page.getByLabel('Series', { exact: true }).selectOption('us');
    await replayAgain();
    await alert.getByText('Choose “Date order: day first” or “Date order: month first”.').waitFor();
    await page.getByLabel('Date order').selectOption({ label: 'day first' });
    await replayAgain();
    assert.deepEqual((await finished('two.csv')).chart.latest[0].slice(0, 2), [Date.UTC(2025, 1, 1, 10, 1), 101]);

    await page.getByText('If they are local, set “Time zone”.').waitFor();
    await page.getByLabel('Time zone').fill('Europe/Athens');
    await page.getByLabel('Values').selectOption({ label: 'rates' });
    await page.getByLabel('Interval', { exact: true }).fill('120');
    await replayAgain();
    await card('two.csv').getByText('3 intervals of 2 min').waitFor();
    const { latest } = (await finished('two.csv')).chart;
    assert.deepEqual(latest[0].slice(0, 2), [Date.UTC(2025, 1, 1, 8, 2), 60 * (102 + 103)]);
  });

  await t.test('takes no choice over from the file before it', async () => {
    await upload('marks.csv', ['time;requests', ...minutes(4, (at, time) => `${time.toISOString()};1,23${at}`)]);
    await alert.getByText('“Decimal mark: point” or “Decimal mark: comma”').waitFor();
    await page.getByLabel('Decimal mark').selectOption('point');
    await replayAgain();
    assert.equal((await finished('marks.csv')).chart.latest[0][1], 1231);
  });
});
