import assert from 'node:assert/strict';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { test } from 'node:test';
import { manifestsOf } from '../../../agent/drivers/kubernetes/manifests.ts';
import { until } from '../../support/until.ts';
import { ACCOUNT, run } from './site.ts';

/** A way to the API server that a test can cut. */
async function startLink(port) {
  const sockets = new Set();
  let isCut = false;
  const server = createServer((near) => {
    if (isCut) return void near.destroy();
    const far = connect(port, '127.0.0.1');
    for (const socket of [near, far])
      sockets.add(socket.on('error', () => undefined).on('close', () => sockets.delete(socket)));
    near.pipe(far).pipe(near);
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return {
    server: `https://127.0.0.1:${server.address().port}`,
    cut() {
      isCut = true;
      for (const socket of sockets) socket.destroy();
    },
    mend() {
      isCut = false;
    },
  };
}

export function watchSuite(site) {
  // A driver has no probes, so only the watch can tell it of this.
  test('a deletion that the watch missed, and that etcd has since forgotten, is found by a new list, and a late Pod is deleted', async (t) => {
    const { open, nginx, cluster, kubectl, apiPort } = site();
    const link = await startLink(apiPort);
    const warnings = [];
    const kubeconfig = await cluster.kubeconfigFor(ACCOUNT, link.server);
    const driver = await open('watching', { kubeconfig }, (warning) => warnings.push(warning));
    await Promise.all(['web-1', 'web-2'].map((id) => run(t, driver, id, nginx())));
    const ending = driver.exited('web-1', t.signal);

    link.cut();
    await until('it has noticed', () => /cannot follow its Pods/.test(warnings.join()));
    await kubectl('delete', 'pod/edgetide-web-1-watching');
    await cluster.expireResourceVersions();
    assert.equal((await driver.list()).filter(({ running }) => running).length, 2, 'silence is not death');
    await assert.rejects(driver.logs('web-2', 1), /Cannot reach Kubernetes at https:/);
    const late = { id: 'web-3', address: '', spec: nginx({ memory: 2 ** 50 }) };
    await assert.rejects(driver.start(late), /Cannot reach Kubernetes/);
    link.mend();

    assert.equal(await ending, 'was deleted from the cluster');
    assert.match(warnings.join(), /resource version has expired/);
    assert.deepEqual(await driver.list(), [{ id: 'web-2', running: true }]);
    await kubectl('delete', 'pod/edgetide-web-2-watching', '--wait=false');
    assert.equal(await driver.exited('web-2', t.signal), 'was deleted from the cluster');

    // As if the create that had no answer were carried out only now.
    await driver.remove(late.id);
    const { pod } = manifestsOf(late, { agentId: 'watching', architecture: driver.offer().architecture });
    await cluster.apply({ apiVersion: 'v1', kind: 'Pod', ...pod }, '--namespace=edgetide');
    await kubectl('wait', '--for=delete', `pod/${pod.metadata.name}`, '--timeout=60s');
  });
}
