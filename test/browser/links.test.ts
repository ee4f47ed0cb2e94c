import assert from 'node:assert/strict';
import { test } from 'node:test';
import { redeploy } from '../cli/demo-driver.ts';
import { until } from '../support/until.ts';
import { launchBrowser, legendOf, openPage, screenshots, startDemo } from './harness/dashboard.ts';

test('the address holds the whole view', async (t) => {
  const { client, started } = await startDemo(t, ['--predictor', 'ema', '--interval', 1]);
  const browser = await launchBrowser();
  t.after(() => browser.close());
  const { page, problems } = await openPage(browser, 'about:blank');
  const open = (path) => page.goto(new URL(path, started.dashboardUrl).href);
  // `page.url()` learns of a change a moment after the page has made it.
  const address = () => page.evaluate(() => location.href);
  const choices = async () => Object.fromEntries(new URL(await address()).searchParams);
  const picker = (name) => page.getByRole('combobox', { name, exact: true });
  const shows = (name, value) => until(`${name} is ${value}`, async () => (await picker(name).inputValue()) === value);
  const follow = (name) => page.getByRole('navigation').getByText(name, { exact: true }).click();
  const web = await client.service('web');

  async function reconnect() {
    const widget = await page.locator('.nrdb-ui-template > *').elementHandle();
    await redeploy(started.editorUrl);
    await page.waitForFunction((old) => !old.isConnected && document.querySelector('.et-panel'), widget);
  }

  await t.test('a link shows the same after the defaults have changed', async () => {
    await open('cycles');
    await page.locator('.et-bar').first().click();
    await page.getByLabel('Also without a change').check();
    const [link, { instance, ...others }] = [await address(), await choices()];
    await client.apply({ ...web, name: 'api', replicas: { min: 0, max: 1 } });
    await page.goto(link);
    assert.equal(await picker('Service').inputValue(), 'web');
    assert.deepEqual(others, { service: 'web', site: 'default', range: '60 intervals', decisions: 'all' });
    assert.ok(await page.getByLabel('Also without a change').isChecked());
    await page.getByRole('heading', { name: instance }).waitFor();
  });

  await t.test('Back undoes a zoom and Forward redoes it, also after a reconnect', async () => {
    await open('overview?service=web&range=5+min');
    await page.locator('.u-over').scrollIntoViewIfNeeded();
    const { x, y, width } = await page.locator('.u-over').boundingBox();
    await page.mouse.move(x + width / 2, y + 50);
    await page.mouse.down();
    await page.mouse.move(x + width - 2, y + 50, { steps: 4 });
    await page.mouse.up();
    await shows('Time range', 'custom');
    const zoomed = await address();
    await reconnect();
    assert.equal(await address(), zoomed);
    await page.goBack();
    await shows('Time range', '5 min');
    await reconnect();
    await page.goForward();
    await shows('Time range', 'custom');
    assert.equal(await address(), zoomed);
  });

  await t.test('the menu keeps the service and range, and Back returns to the page’s own choices', async () => {
    await open('cycles?service=web');
    await picker('Time range').selectOption('1 h');
    await page.getByLabel('Also without a change').check();
    const left = await address();
    await follow('Cycles');
    await follow('Hosts');
    await page.getByRole('searchbox').fill('host');
    assert.deepEqual(await choices(), { service: 'web', site: 'default', range: '1 h', find: 'host' });
    await page.goBack();
    await shows('Time range', '1 h');
    assert.equal(await address(), left);
  });

  await t.test('an unknown service, site or host is named, and nothing stands in for it', async () => {
    for (const [path, text] of [
      ['cycles?service=wbe', 'There is no service “wbe”'],
      ['services?service=wbe', 'There is no service “wbe”'],
      ['hosts?host=lost', 'There is no host “lost”'],
      ['overview?service=web&site=mars', 'There is no site “mars”'],
    ]) {
      await open(path);
      await page.getByText(text).waitFor();
      assert.equal(await page.locator('.et-bar, .uplot, .et-opened').count(), 0, path);
    }
    await screenshots(page, 'unknown-site');
    await picker('Site').selectOption('default');
    await page.locator('.uplot').waitFor();
  });

  await t.test('a deleted service’s history can be found and seen', async () => {
    await client.deleteService('web');
    await open('overview');
    await picker('Service').selectOption({ label: 'web (deleted)' });
    await page.getByText('The service web was deleted').waitFor();
    await page.getByRole('button', { name: 'Show its last hour' }).click();
    await until('its demand is drawn', async () => /\d/.test((await legendOf(page)).Demand ?? ''));
    await screenshots(page, 'deleted');
    await follow('Cycles');
    await page.locator('.et-bar').first().waitFor();
    assert.deepEqual(problems, []);
  });
});
