import assert from 'node:assert/strict';
import { test } from 'node:test';
import { realRegistry } from '../repository/real-registry.ts';
import { launchBrowser, openPage, screenshots, startDemo } from './harness/dashboard.ts';

test('the Images card, against a real registry with TLS and a password', async (t) => {
  const { host, access, push } = await realRegistry();
  const { client, started } = await startDemo(t, ['--load', 'none', '--predictor', 'ema', '--interval', 1]);
  const browser = await launchBrowser();
  t.after(() => browser.close());
  const { page, problems } = await openPage(browser, new URL('/dashboard/services', started.dashboardUrl));
  const card = page.locator('.et-card').filter({ has: page.getByRole('heading', { name: 'Images' }) });
  const button = (name) => page.getByRole('button', { name, exact: true });
  const image = `${host}/shop:1`;
  const row = card.locator('tbody').filter({ hasText: image });
  const digestOf = ({ reference }) => reference.slice(-64, -52);
  const first = await push('shop:1');
  await push('team/other:2');
  const web = await client.service('web');
  const pinned = async () => (await client.revisions('web')).running.images.guest.reference;

  await t.test('says that the registry wants a login, and lists its images once it has one', async () => {
    await client.putRegistry(host, { ca: access.ca });
    await client.apply({ ...web, builds: { ...web.builds, guest: { runtime: 'xen', image } } });
    await card.getByRole('status').getByText('edgetide registry login').waitFor();
    await screenshots(page, 'images-login');
    await client.putRegistry(host, access);
    await button('Refresh').click();
    await row.getByText(digestOf(first)).waitFor();
    assert.match(await row.innerText(), /unikernel \(linux\)\s+xen\/amd64, .*web \(guest, not in use\)/s);
    await card.getByText(`${host}/team/other:2`).waitFor();
    assert.equal(await card.getByRole('status').count(), 0);
    assert.ok(!(await page.content()).includes(access.password));
  });

  await t.test('says that a tag has moved, until the service is applied again', async () => {
    await client.apply(await client.service('web'));
    const second = await push('shop:1');
    await button('Refresh').click();
    await row.getByText('The tag has moved. Apply web again to follow it.').waitFor();
    await row.getByText(digestOf(second)).waitFor();
    await screenshots(page, 'images-moved');
    assert.equal(await pinned(), first.reference);
    // The form starts from the definition that the page has, which must be the one with this build.
    await page.getByRole('button', { name: /guest/ }).waitFor();
    await button('Change').click();
    await button('Apply').click();
    await page.getByText('Applied web as revision').waitFor();
    await row.filter({ hasNotText: 'The tag has moved' }).waitFor();
    assert.equal(await pinned(), second.reference);
  });

  await t.test('a restored definition keeps the digest that it had, wherever the tag is now', async () => {
    const [good, before] = [await client.service('web'), await pinned()];
    await push('shop:1');
    await client.apply({ ...good, builds: { ...good.builds, blue: { runtime: 'process', command: ['false'] } } });
    await page.getByRole('region', { name: 'Running' }).locator('mark', { hasText: before }).waitFor();
    await row.getByText('The tag has moved').waitFor();
    await client.restore('web');
    assert.deepEqual([await client.service('web'), await pinned()], [good, before]);
    assert.deepEqual(problems, []);
  });
});
