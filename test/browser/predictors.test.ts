import assert from 'node:assert/strict';
import { test } from 'node:test';
import { redeploy } from '../cli/demo-driver.ts';
import { until } from '../support/until.ts';
import { launchBrowser, openPage, screenshots, startDemo } from './harness/dashboard.ts';

const MARKUP = '<img src=x onerror=alert(1)>';
const CYCLES = Array.from({ length: 600 }, (_, row) => (row % 10 < 7 ? 100 : 20));
const traceFile = (name, text) => ({ name, mimeType: 'text/csv', buffer: Buffer.from(text) });

test('the Predictors page', async (t) => {
  const [demo, browser] = await Promise.all([
    startDemo(t, ['--interval', 1]),
    launchBrowser().then((browser) => {
      t.after(() => browser.close());
      return browser;
    }),
  ]);
  const { editorUrl, dashboardUrl } = demo.started;
  const { page, problems } = await openPage(browser, new URL('predictors', dashboardUrl));
  const card = (title) => page.locator('.et-card', { has: page.getByRole('heading', { name: title }) });
  const ranked = () => page.locator('.et-ranking td strong').allTextContents();
  async function upload(file) {
    const choosing = page.waitForEvent('filechooser');
    await page.getByRole('button', { name: 'Replay a trace file' }).click();
    await (await choosing).setFiles(file);
  }

  await t.test('ranks and charts live predictors in the plain demo', async () => {
    const scored = async () => Number(/(\d+) interval/.exec(await card('web, live').textContent())[1]);
    const atFirst = await scored();
    await until('more is scored', async () => (await scored()) > atFirst);
    assert.deepEqual((await ranked()).sort(), ['auto', 'ema', 'recent peak', 'sarima']);
    assert.equal(await page.locator('.et-forecasts canvas').count(), 4);
    await screenshots(page, 'predictors-live');
  });

  await t.test('replays stored demand in one click', async () => {
    await page.getByRole('button', { name: 'Replay web’s stored demand' }).click();
    await card('Replay of web’s stored demand').getByText('finished').waitFor();
    assert.equal((await ranked()).length, 4);
  });

  await t.test('replays a trace file, and shows it again when opened anew', async () => {
    await upload(traceFile(`${MARKUP}.csv`, ['requests', ...CYCLES].join('\n')));
    await card(`Replay of ${MARKUP}.csv`).getByText('finished').waitFor();
    await page.reload();
    await card(`Replay of ${MARKUP}.csv`).getByText('599 intervals').waitFor();
    // EMA trails each rise, while SARIMA has learnt the season after one.
    const order = await ranked();
    assert.ok(order.indexOf('sarima') < order.indexOf('ema'), String(order));
    await page.getByLabel('Time range').selectOption({ label: 'Last 60 intervals' });
    await screenshots(page, 'predictors-replay');
    assert.deepEqual(problems, []);
  });

  await t.test('says why a file gives no scores', async () => {
    await upload(traceFile('one.csv', 'requests\n5\n'));
    await page.getByText('The replay scored nothing').waitFor();
    await upload(traceFile('big.csv', 'x'.repeat(4 * 1024 * 1024)));
    await page.getByRole('alert').getByText('big.csv is larger than the 3 MiB').waitFor();
    await upload(traceFile('words.csv', 'no\nnumbers\n'));
    await page.getByRole('alert').getByText('words.csv').waitFor();
    assert.match(problems.splice(0).join('\n'), /^[^\n]*status of 400[^\n]*$/);
  });

  await t.test('shows a predictor’s name as text', async () => {
    await redeploy(editorUrl, (node) => (node.name === 'ema' ? { ...node, name: MARKUP } : node));
    await page.getByLabel('Scores of').selectOption({ label: 'web, live' });
    await until('it is ranked', async () => (await ranked()).includes(MARKUP));
    assert.equal(await page.locator('.et-panel img').count(), 0);
  });

  await t.test('says what to do with no scoreboard, and with no orchestrator', async () => {
    await redeploy(editorUrl, (node) => (node.type === 'edgetide-scoreboard' ? { ...node, d: true } : node));
    await card('No predictors are being compared').getByText('shadow-predictors').waitFor();
    await screenshots(page, 'predictors-empty');
    await demo.stop();
    await page.getByRole('alert').getByText('The orchestrator does not answer').waitFor();
  });
});
