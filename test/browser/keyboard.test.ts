import assert from 'node:assert/strict';
import { test } from 'node:test';
import { readyInstances } from '../cli/demo-driver.ts';
import { until } from '../support/until.ts';
import { launchBrowser, legendOf, NARROW, openPage, screenshots, startDemo } from './harness/dashboard.ts';

const MOST_PRESSES = 60;

test('the dashboard, by keys alone', async (t) => {
  const { client, started } = await startDemo(t, ['--load', 'none', '--interval', 1]);
  const browser = await launchBrowser();
  t.after(() => browser.close());
  const { page, problems } = await openPage(browser, new URL('/dashboard/services', started.dashboardUrl));
  page.on('dialog', (dialog) => dialog.accept());
  const button = (name) => page.getByRole('button', { name, exact: true });
  const field = (name) => page.getByLabel(name, { exact: true });
  const press = (key) => page.keyboard.press(key);
  const focus = page.locator(':focus');
  const hasFocus = (target) => target.and(focus).waitFor();
  const range = () => /range=(\d+)-(\d+)/.exec(page.url())?.slice(1).map(Number);
  const length = () => (range() ? range()[1] - range()[0] : Number.POSITIVE_INFINITY);
  const refreshed = () => page.waitForResponse(/\/(series|timeline|boards\/)/);

  /** Presses `key` until the target has the focus, which must be marked at every stop. */
  async function reach(target, key = 'Tab') {
    await target.first().waitFor();
    for (let presses = 0; (await target.and(focus).count()) === 0; presses++) {
      assert.ok(presses < MOST_PRESSES, `${key} never reaches ${target}`);
      await press(key);
      const unmarked = await page.evaluate(() => {
        const { activeElement: at, body } = document;
        const isMarked = getComputedStyle(at).outlineStyle !== 'none' || at.matches('[type=datetime-local]');
        return at === body || isMarked ? undefined : at.outerHTML;
      });
      assert.equal(unmarked, undefined);
    }
  }
  async function use(target) {
    await reach(target);
    await press('Enter');
  }
  async function follow(name) {
    const links = page.getByRole('navigation').locator('a');
    await reach(links, 'Shift+Tab');
    await reach(links.filter({ hasText: name }), 'ArrowDown');
    await press('Enter');
    await page.waitForURL(new RegExp(name, 'i'));
  }

  await t.test('pins a service, and the button keeps the focus through the request', async () => {
    await reach(field('Count'));
    await page.keyboard.type('3');
    await use(button('Pin'));
    await page.getByText('3 of 3 ready').waitFor();
    await hasFocus(button('Pin'));
  });

  await t.test('a form takes the focus, and gives it back', async () => {
    await use(button('Change'));
    await hasFocus(field('Port'));
    await use(button('Add a build'));
    await hasFocus(field('Build name').last());
    await use(button('Remove this build').last());
    await hasFocus(button('Add a build'));
    await use(button('Cancel'));
    await hasFocus(button('Change'));
    await use(button('Copy'));
    await hasFocus(field('Name'));
    await press('Enter');
    await hasFocus(button('web-2'));
    await use(button('Delete'));
    await button('web-2').waitFor({ state: 'detached' });
    await page.locator('.et-panel :focus').waitFor();
    await reach(button('web'), 'Shift+Tab');
    await press('Enter');
    await button('Pin').waitFor();
  });

  await t.test('opens a host and a log, and closes the log', async () => {
    const [{ host }] = await readyInstances(client, 3);
    await follow('Hosts');
    await use(button(host));
    await use(button('Log').first());
    await hasFocus(page.locator('.et-log'));
    await reach(button('Close'), 'Shift+Tab');
    await press('Enter');
    await hasFocus(button('Log').first());
  });

  await t.test('moves among the bars of Cycles, which are one stop, and zooms on one', async () => {
    await follow('Cycles');
    const bars = page.locator('.et-bar');
    await reach(bars);
    await press('End');
    await hasFocus(bars.last());
    await press('ArrowUp');
    await hasFocus(bars.nth(-2));
    await press('Enter');
    await hasFocus(page.locator('.et-bar[aria-pressed=true]'));
    await screenshots(page, 'keys-cycles');
    const id = await focus.getAttribute('id');
    await press('+');
    await until('it has zoomed', range);
    await refreshed();
    await hasFocus(page.locator(`#${id}`));
    await press('Tab');
    assert.equal(await bars.and(focus).count(), 0);
    await use(button('Back to now'));
    await until('it shows the present', () => !range());
    const times = page.getByRole('list', { name: 'Decisions' }).getByRole('button');
    await reach(times);
    await press('End');
    await hasFocus(times.last());
    await page.locator('.et-pointed').waitFor();
  });

  await t.test('reads a chart point by point through refreshes, and zooms it', async () => {
    await follow('Overview');
    const chart = page.getByRole('application');
    await until('there is a line to zoom on', async () => (await client.history('web', 20)).samples.length > 10);
    await reach(chart);
    await press('End');
    const { Time: last } = await legendOf(page);
    await press('PageUp');
    await press('ArrowRight');
    const { Time: read } = await legendOf(page);
    assert.match(read, /\d\d:\d\d:\d\d/);
    assert.notEqual(read, last);
    await page.locator('[aria-live]', { hasText: `Time ${read}` }).waitFor();
    await refreshed();
    await refreshed();
    assert.equal((await legendOf(page)).Time, read);
    await screenshots(page, 'keys-chart');
    await press('+');
    await until('it has zoomed in', range);
    const close = length();
    await refreshed();
    await hasFocus(chart);
    await press('-');
    await until('it has zoomed out', () => length() > close);
  });

  await t.test('sets a time with Enter, and keeps the focus there', async () => {
    await reach(field('From'), 'Shift+Tab');
    await reach(field('Time range'), 'Shift+Tab');
    await reach(field('From'));
    const [from] = range();
    // The fields are the month, the day and the year.
    for (const key of ['Tab', 'Tab', 'ArrowDown', 'Enter']) await press(key);
    await until('the range begins earlier', () => range()[0] < from);
    await hasFocus(field('From'));
  });

  await t.test('opens the menu of a phone', async () => {
    await page.setViewportSize(NARROW);
    await page.goto(new URL('/dashboard/hosts', started.dashboardUrl).href);
    await page.getByText('Hosts up').waitFor();
    await use(page.locator('.v-app-bar-nav-icon'));
    await reach(page.getByRole('navigation').locator('a'));
    await follow('Services');
    await reach(button('Add a service'));
    assert.deepEqual(problems, []);
  });
});
