import assert from 'node:assert/strict';
import { test } from 'node:test';
import { readyInstances } from '../cli/demo-driver.ts';
import { until } from '../support/until.ts';
import { launchBrowser, NARROW, openPage, screenshots, startDemo } from './harness/dashboard.ts';
import { faintTexts, overflowing } from './harness/looks.ts';

const LONG = 'w'.repeat(48);
const LONG_BUILD = 'm'.repeat(48);

test('how the pages look', async (t) => {
  const { client, started } = await startDemo(t, ['--load', 'none', '--interval', 1]);
  const browser = await launchBrowser();
  t.after(() => browser.close());
  const { page, problems } = await openPage(browser, started.dashboardUrl, { reducedMotion: 'reduce' });
  const visit = (name) => page.goto(new URL(`/dashboard/${name}`, started.dashboardUrl).href);
  const press = (name) => page.getByRole('button', { name, exact: true }).first().click();
  const web = await client.service('web');
  await client.deleteService('web');
  const builds = { [LONG_BUILD]: web.builds.blue, [`${LONG_BUILD.slice(1)}2`]: web.builds.green };
  await client.apply({ ...web, name: LONG, use: LONG_BUILD, builds });
  await readyInstances(client, 1);
  const [host] = (await client.status()).services[0].instances.map((instance) => instance.host);

  /** Each opens a view, and waits until all of it is drawn. */
  const views = {
    overview: () => page.locator('.uplot').waitFor(),
    fleet: () => page.getByRole('link', { name: LONG }).waitFor(),
    async cycles() {
      await page.locator('.et-bar').first().click();
      await page.getByRole('columnheader', { name: 'Stage' }).waitFor();
    },
    async hosts() {
      await press(host);
      await page.getByRole('row').filter({ hasText: LONG }).getByRole('button', { name: 'Log' }).last().click();
      await page.locator('.et-log').waitFor();
    },
    services: () => page.getByText(`${LONG}/${LONG_BUILD}`).first().waitFor(),
    async 'services#form'() {
      await press('Change');
      await page.getByLabel('Port', { exact: true }).waitFor();
    },
    predictors: () => page.getByText(LONG).first().waitFor({ state: 'attached' }),
  };
  const nothing = (what, find) =>
    until(what, async () => (await find(page)).length === 0, 5000).catch(async () =>
      assert.deepEqual(await find(page), []),
    );

  for (const [name, open] of Object.entries(views)) {
    await t.test(`${name} can be read in both themes, and fits a phone with names of 48 characters`, async () => {
      await visit(name.replace('#form', ''));
      await open();
      await screenshots(page, `long-${name.replace('#', '-')}`);
      for (const colorScheme of ['dark', 'light']) {
        await page.emulateMedia({ colorScheme });
        await nothing(`no text is faint when ${colorScheme}`, faintTexts);
      }
      const wide = page.viewportSize();
      await page.setViewportSize(NARROW);
      await nothing('nothing overflows', overflowing).finally(() => page.setViewportSize(wide));
    });
  }

  await t.test('the frame, the controls and a chart follow the system’s theme without a reload', async () => {
    await visit(`overview?range=${Date.now() - 60_000}-${Date.now()}`);
    await views.overview();
    const brightness = () =>
      page.evaluate(() => {
        const grounds = ['.v-application', '.v-app-bar', '.v-navigation-drawer', '.et-card', 'select'].map((part) =>
          Number(/\d+/.exec(getComputedStyle(document.querySelector(part)).backgroundColor)[0]),
        );
        // The margin left of the plot holds only the axis's labels.
        const canvas = document.querySelector('.uplot canvas');
        const { data } = canvas.getContext('2d').getImageData(0, 0, 40, canvas.height);
        const label = data[data.findIndex((byte, at) => at % 4 === 3 && byte > 150) - 3];
        return { grounds, label, scheme: getComputedStyle(document.querySelector('select')).colorScheme };
      });
    await page.emulateMedia({ colorScheme: 'dark' });
    await until('all is dark', async () => {
      const { grounds, label, scheme } = await brightness();
      return grounds.every((red) => red < 50) && label > 128 && scheme === 'dark';
    });
    await page.emulateMedia({ colorScheme: 'light' });
    await until('all is light', async () => {
      const { grounds, label, scheme } = await brightness();
      return grounds.every((red) => red > 200) && label < 128 && scheme !== 'dark';
    });
  });

  await t.test('the pages of an empty fleet say how to start an agent', async () => {
    await client.deleteService(LONG);
    for (const { name } of (await client.status()).hosts) await client.removeHost(name);
    for (const name of ['overview', 'fleet', 'cycles', 'hosts', 'services']) {
      await visit(name);
      await page.getByText('edgetide agent', { exact: true }).waitFor();
      await screenshots(page, `empty-${name}`);
    }
    assert.deepEqual(problems, []);
  });
});
