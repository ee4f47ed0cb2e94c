import assert from 'node:assert/strict';
import { test } from 'node:test';
import { readyInstances } from '../cli/demo-driver.ts';
import { launchBrowser, openPage, screenshots, startDemo } from './harness/dashboard.ts';

test('an edit of a service', async (t) => {
  const { client, started } = await startDemo(t, ['--load', 'none', '--predictor', 'ema', '--interval', 1]);
  const browser = await launchBrowser();
  t.after(() => browser.close());
  const { page, problems } = await openPage(browser, new URL('/dashboard/services', started.dashboardUrl));
  const button = (name) => page.getByRole('button', { name, exact: true });
  const field = (name) => page.getByLabel(name, { exact: true });
  const follow = (name) => page.getByRole('navigation').getByText(name, { exact: true }).click();
  const web = await client.service('web');
  const asked = [];
  page.on('dialog', (dialog) => {
    asked.push(dialog.type());
    return dialog.type() === 'confirm' ? dialog.accept() : dialog.dismiss();
  });

  await t.test('that was rolled back is shown beside what runs, which can be restored', async () => {
    const [{ id }] = await readyInstances(client, 1);
    await button('Change').click();
    await field('Command').first().fill('false');
    await field('Capacity').first().fill('987/s');
    await button('Apply').click();
    await page.getByText(/was rolled back/).waitFor();
    const marked = (name) => page.getByRole('region', { name }).locator('mark');
    assert.match(await marked('Failed: revision 2').last().innerText(), /^\s+- "false"$/);
    assert.ok((await marked('Running: revision 1').allInnerTexts()).join().includes(web.builds.blue.command[0]));
    await page.getByRole('cell', { name: new RegExp(`^${web.capacity} `) }).waitFor();
    assert.equal(await page.getByText('Applied web').count(), 0);
    await screenshots(page, 'services-definitions');
    await button('Restore the running definition').click();
    await page.getByText('Applied web as revision 3.').waitFor();
    await page.getByText(/was rolled back/).waitFor({ state: 'detached' });
    assert.deepEqual(await client.service('web'), web);
    assert.equal((await readyInstances(client, 1))[0].id, id);
    await assert.rejects(client.restore('web'), /has not been rolled back/);
  });

  await t.test('is kept through the side menu and Back', async () => {
    await button('Add a service').click();
    await field('Name').fill('shop');
    await follow('Hosts');
    await page.getByText('Hosts up').waitFor();
    await follow('Services');
    assert.equal(await field('Name').inputValue(), 'shop');
    await button('Edit as YAML').click();
    await field('YAML').fill('name: half-typed');
    await page.goBack();
    await page.getByText('Hosts up').waitFor();
    await page.goForward();
    assert.equal(await field('YAML').inputValue(), 'name: half-typed');
  });

  await t.test('has the browser ask before a link or a closed tab loses it, on any page', async () => {
    await follow('Hosts');
    await page.getByText('Hosts up').waitFor();
    // Playwright's own `close` ends the whole context, which asks nothing.
    const tab = await page.context().newCDPSession(page);
    for (const leave of [() => page.evaluate(() => location.assign('/')), () => tab.send('Page.close')]) {
      const [dialog] = await Promise.all([page.waitForEvent('dialog'), leave()]);
      assert.equal(dialog.type(), 'beforeunload');
    }
    await follow('Services');
    assert.equal(await field('YAML').inputValue(), 'name: half-typed');
  });

  await t.test('is forgotten once it is cancelled, and an untouched form holds nobody back', async () => {
    asked.length = 0;
    await button('Cancel').click();
    await button('Add a service').click();
    assert.equal(await field('Name').inputValue(), '');
    await page.reload();
    await button('Add a service').waitFor();
    assert.deepEqual([asked, problems], [['confirm'], []]);
  });
});
