import assert from 'node:assert/strict';
import { test } from 'node:test';
import { guestService } from '../support/samples.ts';
import { until } from '../support/until.ts';
import { launchBrowser, openPage, screenshots, startDemo } from './harness/dashboard.ts';

/** Whether the chart has a line in the last pixels of its plot. Grid lines are grey, and ready capacity is blue. */
function reachesRightEdge(page) {
  return page.locator('.uplot').evaluate((chart) => {
    const canvas = chart.querySelector('canvas');
    const [whole, plot] = [canvas, chart.querySelector('.u-over')].map((each) => each.getBoundingClientRect());
    const { data } = canvas.getContext('2d').getImageData(plot.right - whole.left - 4, 0, 1, plot.height);
    return data.some((red, at) => at % 4 === 0 && data[at + 3] > 0 && data[at + 2] - red > 20);
  });
}

test('every start and stop has its line, and the chart ends with its last count', async (t) => {
  const browser = await launchBrowser();
  t.after(() => browser.close());
  const { client, started } = await startDemo(t, ['--interval', 1]);
  const apply = (replicas) => client.apply(guestService({ name: 'api', replicas }));
  await apply({ min: 2, max: 9 });
  const { page, problems } = await openPage(browser, new URL('cycles?service=api', started.dashboardUrl));
  const lines = page.getByRole('list', { name: 'Decisions' }).getByRole('listitem');
  const line = (text) => lines.filter({ hasText: text }).first().waitFor();
  const ready = (count) =>
    until(`api has just ${count} ready`, async () => {
      const { instances } = (await client.status()).services.find(({ name }) => name === 'api');
      return instances.length === count && instances.every(({ state }) => state === 'ready') && instances;
    });

  await t.test('a raised minimum and a drain each say what they started and stopped', async () => {
    await ready(2);
    await apply({ min: 4, max: 9 });
    await line(/Starts 2.*The count rose from 2 to 4, its minimum\./);
    const [{ host }] = await ready(4);
    await client.drainHost(host);
    await line(new RegExp(`Starts \\d.*The host ${host} was drained`));
    await line(new RegExp(`Stops \\d.*on ${host}.*The host ${host} was drained`));
  });

  await t.test('a failed instance is a mark that can be seen and chosen', async () => {
    const command = [process.execPath, '-e', 'process.exit(1)'];
    const builds = { main: { runtime: 'process', command } };
    await client.apply(guestService({ name: 'api', replicas: { min: 4, max: 9 }, builds }));
    await until('it is rolled back', async () => (await client.status()).services[0].rollout?.state === 'rolled-back');
    await ready(4);
    await page.getByLabel('Time range').selectOption('1 h');
    await until('the failures are wide enough', async () => {
      const widths = await page
        .locator('.et-bar .et-fill-failed')
        .evaluateAll((all) => all.map((it) => it.offsetWidth));
      return widths.length > 0 && widths.every((width) => width >= 12);
    });
    await page.getByLabel('Time range').selectOption('');
    await page.locator('.et-bar .et-fill-failed').last().click();
    await page.getByRole('cell', { name: /failed.*code 1/ }).waitFor();
    await line(/\d failed.*code 1/);
    await screenshots(page, 'cycles-causes');
  });

  await t.test('the Overview’s chart has no blank interval at its end', async () => {
    await page.goto(new URL('overview?service=web', started.dashboardUrl).href);
    await until('the chart reaches its edge', () => reachesRightEdge(page));
    await screenshots(page, 'overview-edge');
    assert.deepEqual(problems, []);
  });
});
