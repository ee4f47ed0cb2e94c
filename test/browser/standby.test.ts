import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setLogin } from '../access/requests.ts';
import { startEtcd } from '../cluster/harness/etcd.ts';
import { orchestratorsOn } from '../cluster/harness/orchestrators.ts';
import { localAgent } from '../support/bench.ts';
import { guestService } from '../support/samples.ts';
import { launchBrowser, openPage, screenshots } from './harness/dashboard.ts';
import { submitLogin } from './harness/login.ts';

test('a standby’s dashboard shows the leader’s fleet, then its own lead, then why scaling has stopped', async (t) => {
  const [browser, etcd, agent] = await Promise.all([launchBrowser(), startEtcd(), localAgent()]);
  t.after(() => Promise.all([browser.close(), etcd.stop(), agent.close({ removeInstances: true })]));
  const { start } = orchestratorsOn(t, etcd.flags);
  const one = await start('one');
  await one.becomes('leader');
  const two = await start('two');
  await two.becomes('standby');
  await two.client.addHost({ url: agent.url, token: agent.token });
  await two.client.apply(guestService());
  await two.client.hold('web', { kind: 'pinned', count: 2 });
  const { page, problems } = await openPage(browser, two.started.dashboardUrl);
  const instances = page.getByRole('region', { name: 'Instances' }).getByText('2 / 2');

  await page.getByText(/This is two, a standby. one leads in epoch \d/).waitFor();
  await instances.waitFor();
  await page.getByRole('list', { name: 'Decisions' }).waitFor();
  await screenshots(page, 'standby');
  assert.deepEqual(problems, []);

  // A login that is set on the leader holds on the standby, and its session there outlasts the leader.
  await setLogin(one.dataDir, 'admin');
  await page.getByRole('button', { name: 'Log in' }).click();
  await submitLogin(page, 'admin');
  await page.getByText('Logged in as admin.').waitFor();
  await instances.waitFor();

  await one.stop('SIGKILL');
  await page.getByText(/This is two, which leads in epoch \d+. It has no standby/).waitFor();

  await etcd.stop();
  await page.getByText(/Scaling has stopped. No etcd answers/).waitFor();
  await page.getByText('This is two, which knows of no leader.').waitFor();
  await instances.waitFor();
  await screenshots(page, 'stalled');
});
