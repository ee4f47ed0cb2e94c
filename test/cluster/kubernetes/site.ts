import { readFileSync } from 'node:fs';
import { Agent } from 'node:https';
import { mock } from 'node:test';
import kubernetes from '../../../agent/drivers/kubernetes/index.ts';
import { packagePath } from '../../../lib/support/paths.ts';
import { reach } from '../../lab/harness/reach.ts';
import { guestSpec } from '../../support/samples.ts';
import { API_PORT, startKubernetesLab } from '../harness/kubernetes.ts';

export const SHIPPED = readFileSync(packagePath('deploy/kubernetes.yaml'), 'utf8');
export const ACCOUNT = { namespace: 'edgetide', name: 'edgetide-agent' };

/** A cluster with deploy/kubernetes.yaml applied, and drivers in this process that have only its account. */
export async function startSite() {
  const lab = await startKubernetesLab();
  const { cluster } = lab;
  const [node] = cluster.nodes;
  await cluster.apply(SHIPPED);
  await cluster.kubectl('wait', '--for=create', 'serviceaccount/default', '--namespace=edgetide', '--timeout=100s');
  const apiPort = await reach(cluster.control, cluster.control.address, API_PORT);
  const server = `https://127.0.0.1:${apiPort}`;
  const kubeconfig = await cluster.kubeconfigFor(ACCOUNT, server);
  leadKubeletCallsTo(await reach(node, node.address, 10250));

  const drivers = [];
  const kubectl = (...args) => cluster.kubectl('--namespace=edgetide', ...args);
  return {
    ...lab,
    apiPort,
    server,
    kubeconfig,
    kubectl,
    get: async (...args) => JSON.parse(await kubectl('get', ...args, '--output=json')),
    async open(agentId = 'first', settings = {}, warn = () => undefined) {
      const openDriver = await kubernetes.detect({ kubeconfig, ...settings });
      const driver = await openDriver({ agentId, dataDir: '', imagesInUse: () => [], warn });
      drivers.push(driver);
      return driver;
    },
    nginx: (changes) =>
      guestSpec({ runtime: 'kubernetes', image: lab.nginxImage, command: undefined, port: 80, ...changes }),
    answers: async ({ address }) =>
      (await lab.client.run('busybox', ['timeout', '1', 'busybox', 'wget', '-qO-', `http://${address}/`])).code === 0,
    async close() {
      for (const driver of drivers) driver.close();
      await lab.close();
    },
  };
}

/** This process is outside the lab's network. Only the calls to a kubelet use `node:https`. */
function leadKubeletCallsTo(port) {
  const { createConnection } = Agent.prototype;
  mock.method(Agent.prototype, 'createConnection', function (options) {
    return createConnection.call(this, { ...options, host: '127.0.0.1', port });
  });
}

/** Resolves once its Pod runs or has ended. It is removed after the test. */
export async function run(t, driver, id, spec, { access, ...extras } = {}) {
  t.after(() => driver.remove(id));
  return { id, ...(await driver.start({ id, address: '', spec, ...extras }, { access })) };
}
