import assert from 'node:assert/strict';
import { test } from 'node:test';
import { readyInstances } from '../cli/demo-driver.ts';
import { fakeRegistry, PLAIN } from '../repository/fake-registry.ts';
import { sparePort } from '../support/scratch.ts';
import { until } from '../support/until.ts';
import { launchBrowser, openPage, screenshots, startDemo } from './harness/dashboard.ts';

const MARKUP = '<img src=x onerror=alert(1)>';

test('the Services page', async (t) => {
  const { client, started } = await startDemo(t, ['--load', 'none', '--predictor', 'ema', '--interval', 1]);
  const browser = await launchBrowser();
  t.after(() => browser.close());
  const { page, problems } = await openPage(browser, new URL('/dashboard/services', started.dashboardUrl));
  page.on('dialog', (dialog) => (dialog.type() === 'confirm' ? dialog.accept() : assert.fail(dialog.message())));
  const button = (name) => page.getByRole('button', { name, exact: true });
  const field = (name) => page.getByLabel(name, { exact: true });
  const rowOf = (name) => page.locator('tbody').filter({ has: button(name) });
  const noteOf = async (name) => page.locator(`#${await field(name).getAttribute('aria-describedby')}`).innerText();
  const web = await client.service('web');

  await t.test('pins, resumes and pauses', async () => {
    await rowOf('web').getByText('1 of 1 ready').waitFor();
    await field('Count').fill('3');
    await button('Pin').click();
    await rowOf('web').getByText('3 of 3 ready').waitFor();
    await rowOf('web').getByText('pinned at 3', { exact: true }).waitFor();
    await screenshots(page, 'services');
    await button('Resume scaling').click();
    await readyInstances(client, 1);
    await button('Pause scaling').click();
    await rowOf('web').getByText('paused at 1', { exact: true }).waitFor();
  });

  await t.test('shows what the builds were measured to cost', async () => {
    await page.reload();
    const row = page.getByRole('row').filter({ hasText: 'web/blue' });
    assert.match(await row.innerText(), /\d CPUs?, [\d.]+Gi.*\d m?s\s+\d+ samples/s);
    await screenshots(page, 'profiles');
  });

  await t.test('shows a swap’s progress, and a rollback here and on the Overview', async () => {
    const broken = { runtime: 'process', command: ['false'] };
    await client.apply({ ...web, builds: { ...web.builds, broken }, rollout: { stepTime: 3600 } });
    await button('Swap to green').click();
    await page.getByRole('progressbar', { name: /green has 10% of the traffic/ }).waitFor();
    await screenshots(page, 'services-swap');
    await button('Swap to broken').click();
    const rolledBack = /The swap from blue to broken was rolled back\. It did not start/;
    await rowOf('web').getByText(rolledBack).waitFor();
    await button('Try broken again').waitFor();
    await screenshots(page, 'services-rollback');
    await page.goto(new URL('/dashboard/overview', started.dashboardUrl).href);
    await page.getByText(rolledBack).waitFor();
    await page.goto(new URL('/dashboard/services', started.dashboardUrl).href);
    await button('Keep blue').click();
    await page.getByText('The swap from broken to blue is done.').waitFor();
    await client.apply(web);
    await button('Swap to broken').waitFor({ state: 'detached' });
  });

  await t.test('starts a copy of the demo’s service', async () => {
    await button('Copy').click();
    assert.equal(await field('Name').inputValue(), 'web-2');
    await button('Apply').click();
    await rowOf('web-2').getByText('1 of 1 ready').waitFor();
    assert.deepEqual(await client.service('web-2'), { ...web, name: 'web-2' });
    await button('Delete').click();
    await button('web-2').waitFor({ state: 'detached' });
  });

  await t.test('edits the protocol and a capacity in CPU, and names the unit', async () => {
    await client.apply({ ...web, name: 'api', protocol: 'http', proxyProtocol: false });
    await button('api').click();
    await rowOf('api').getByRole('button', { name: 'Change' }).click();
    assert.equal(await field('Protocol').inputValue(), 'http');
    await field('TLS').selectOption('My own certificate');
    await field('Domains').fill('*.edge.test');
    await field('Certificate').focus();
    assert.match(await noteOf('Domains'), /no wildcard/);
    await screenshots(page, 'services-clients');
    await field('TLS').selectOption('None');
    await field('Domains').fill('www.edge.test');
    await field('Protocol').selectOption('TCP');
    await field('Capacity').fill('0.6 cpu');
    await button('Apply').click();
    await rowOf('api').getByText('0.6 cpu', { exact: true }).waitFor();
    const changes = { hostnames: ['www.edge.test'], protocol: 'tcp', proxyProtocol: false, capacity: '0.6 cpu' };
    assert.deepEqual(await client.service('api'), { ...web, name: 'api', ...changes });
    await rowOf('web').getByText('20 per 1 s (lookups)').waitFor();
    await button('Delete').click();
    await button('api').waitFor({ state: 'detached' });
  });

  await t.test('puts faults beside their fields, and starts the service once they are mended', async () => {
    await button('Add a service').click();
    await field('Name').fill('web');
    await field('Port').fill(MARKUP);
    await button('Apply').click();
    await page.getByText('It is taken by another service.').waitFor();
    assert.equal(await noteOf('Port'), `It must be a whole number from 1 to 65535, not "${MARKUP}".`);
    await screenshots(page, 'service-faults');
    await field('Name').fill('shop');
    await field('Port').fill(String(web.port));
    await button('Apply').click();
    await page.locator('textarea:focus[aria-invalid=true]').waitFor();
    await field('Command').fill(web.builds.blue.command.join('\n'));
    await button('Apply').click();
    await rowOf('shop').getByText('1 of 1 ready').waitFor();
    const [{ address }] = (await client.status()).services[0].instances;
    assert.match(await (await fetch(`http://${address}:${web.port}/`)).text(), /^main \(instance shop-/);
    assert.deepEqual(problems, []);
  });

  await t.test('keeps what the YAML view added, and what was typed through a refusal', async () => {
    await button('Change').click();
    await button('Edit as YAML').click();
    const yaml = await field('YAML').inputValue();
    await field('YAML').fill(`${yaml}colour: red\n`);
    await button('Apply').click();
    await page.getByText(/colour \(line \d+\) is not a known field/).waitFor();
    await screenshots(page, 'service-yaml');
    await field('YAML').fill(`${yaml}env: {KEY: {secret: key}}\n`);
    await button('Edit as a form').click();
    await page.getByText('Also set, and kept: env.').waitFor();
    await field('Maximum').fill('4');
    await button('Apply').click();
    await page
      .getByRole('alert')
      .getByText(/secret/)
      .waitFor();
    assert.equal(await field('Maximum').inputValue(), '4');
    await screenshots(page, 'service-form');
    // The browser itself reports the refusal's status.
    assert.match(problems.splice(0).join('\n'), /^Failed to load resource.* 40\d .*$/);
    await client.setSecret('key', Buffer.from('value'));
    await button('Apply').click();
    await page.getByText('Applied shop as revision 2.').waitFor();
    const { env, replicas } = await client.service('shop');
    assert.deepEqual([env, replicas.max], [{ KEY: { secret: 'key' } }, 4]);
  });

  await t.test('lists images beside a registry that is down, and keeps a failure’s markup as text', async (t) => {
    const registry = await fakeRegistry(t);
    const image = registry.tag('1', registry.container({ os: 'linux', architecture: 'amd64' }, 4_400_000));
    registry.tag('2', registry.unikernel({ kernel: Buffer.alloc(2000) }));
    registry.stored.set('list', Buffer.from('{"tags": ["1", "2"]}'));
    registry.stored.set('_catalog', Buffer.from('{"repositories": ["web"]}'));
    const down = `127.0.0.1:${sparePort()}`;
    for (const host of [registry.host, down]) await client.putRegistry(host, PLAIN);
    const crash = { runtime: 'process', command: ['sh', '-c', `echo '${MARKUP}'; exit 1`] };
    await client.apply({ ...web, name: 'broken', builds: { crash, box: { runtime: 'docker', image } } });

    await page.locator('tr', { hasText: image }).getByText('broken (box, not in use)').waitFor();
    await page.getByText('unikernel (linux)').waitFor();
    await page.getByRole('status').getByText(down).waitFor();
    await until('the failure is shown', async () => (await rowOf('broken').innerText()).includes(MARKUP));
    await screenshots(page, 'services-images');
    assert.equal(await page.locator('.et-panel img').count(), 0);
    assert.deepEqual(problems, []);
  });
});
