import { Client } from '../../lib/client/client.ts';
import { launch } from '../support/command.ts';
import { sparePort } from '../support/scratch.ts';
import { until } from '../support/until.ts';

/** Keeps its connection, since without a login each new one has the orchestrator read the kernel's socket table. */
export function pollingClient(t, url) {
  const client = new Client(url);
  client.keepConnections();
  t.after(() => client.close());
  return client;
}

export async function startDemo(t, args, options) {
  const demo = await launch(t, ['demo', '--port', 0, '--dns-port', 0, '--web-port', sparePort(), ...args], options);
  const client = pollingClient(t, demo.started.editorUrl);
  return {
    ...demo,
    client,
    async batches() {
      await demo.line('the load has ended', ({ type }) => type === 'played', 140_000);
      // A batch is reported as it ends, which a small one may do before the one ahead of it.
      return demo.lines.filter(({ type }) => type === 'batch').sort((a, b) => a.batch - b.batch);
    },
  };
}

export function readyInstances(client, count) {
  return until(`just ${count} are ready`, async () => {
    const { instances = [] } = (await client.status()).services[0] ?? {};
    return instances.length === count && instances.every(({ state }) => state === 'ready') && instances;
  });
}

/** A full deploy through Node-RED's own API, as the editor does it. */
export async function redeploy(editorUrl, change = (node) => node) {
  const nodes = await (await fetch(`${editorUrl}flows`)).json();
  const headers = { 'content-type': 'application/json' };
  const response = await fetch(`${editorUrl}flows`, {
    method: 'POST',
    headers,
    body: JSON.stringify(nodes.map(change)),
  });
  if (!response.ok) throw new Error(`The deploy failed: ${await response.text()}`);
}

export function predictorBecomes(func) {
  return (node) => (node.id.endsWith('-predictor') ? { ...node, type: 'function', func, outputs: 1 } : node);
}
