import assert from 'node:assert/strict';
import { test } from 'node:test';
import { pairFor } from '../support/certificates.ts';
import { sparePort } from '../support/scratch.ts';
import { launchBrowser, openPage, screenshots, startDemo } from './harness/dashboard.ts';

test('a certificate’s trouble shows on the Overview and the Services page, until it is mended', async (t) => {
  const { client, started } = await startDemo(t, ['--load', 'none', '--predictor', 'ema', '--interval', 1]);
  const supply = async (days: [number, number]): Promise<void> => {
    const { chain, key } = await pairFor(['shop.edge.test'], days);
    await client.setSecret('both', Buffer.from(`${chain}\n${key}`));
  };
  const idle = { ...(await client.service('web')), replicas: { min: 0, max: 1 } };
  await supply([-80, 10]);
  const tls = { certificate: { secret: 'both' }, key: { secret: 'both' } };
  await client.apply({ ...idle, name: 'shop', port: sparePort(), tls });
  await client.apply({ ...idle, name: 'blog', port: sparePort(), tls: 'auto' });

  const browser = await launchBrowser();
  t.after(() => browser.close());
  const { page, problems } = await openPage(browser, started.dashboardUrl);
  await page.getByText(/blog: No public authority certifies blog\.edge\.test/).waitFor();
  await page.getByText(/shop: The supplied certificate expires soon/).waitFor();
  await screenshots(page, 'overview-certificates');

  await page.goto(String(new URL('/dashboard/services', started.dashboardUrl)));
  await page
    .getByRole('alert')
    .getByText(/There is no certificate yet/)
    .waitFor();
  await page.getByText(/The supplied certificate expires soon/).waitFor();
  await page.getByRole('button', { name: 'shop', exact: true }).click();
  await supply([-1, 89]);
  await page.getByText(/from Test issuer is valid until .* It covers shop\.edge\.test/).waitFor();
  await screenshots(page, 'services-certificates');
  assert.deepEqual(problems, []);
});
