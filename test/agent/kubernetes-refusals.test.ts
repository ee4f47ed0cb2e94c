// A real API server cannot be made to give these answers in a set order, so a stand-in gives them.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { test } from 'node:test';
import { ApiServer } from '../../agent/drivers/kubernetes/api-server.ts';
import { PodWatch } from '../../agent/drivers/kubernetes/pod-watch.ts';
import { scratchDir } from '../support/scratch.ts';
import { until } from '../support/until.ts';

function writeKubeconfig(file, server, token) {
  const clusters = [{ name: 'a', cluster: { server, 'insecure-skip-tls-verify': true } }];
  const contexts = [{ name: 'a', context: { cluster: 'a', user: 'a' } }];
  const users = [{ name: 'a', user: { token } }];
  writeFileSync(file, JSON.stringify({ clusters, contexts, users, 'current-context': 'a' }));
}

/** `refuse` gives a status and its words, or nothing for an empty list. */
async function standIn(t, refuse) {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push(request);
    const [status, message] = refuse(request) ?? [200];
    const body = { message, items: [], metadata: { resourceVersion: '1' } };
    response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}`;
  const kubeconfig = join(scratchDir(), 'kubeconfig');
  writeKubeconfig(kubeconfig, url, 'old');
  const api = new ApiServer({ kubeconfig });
  const create = () => api.core((core, namespace) => core.createNamespacedPod({ namespace, body: {} }));
  return { api, url, kubeconfig, requests, create };
}

test('a create that met a busy API server is sent again, and one that may have been carried out is not', async (t) => {
  const answers = [
    [429, 'Too many requests, please try again later.'],
    [409, 'Operation cannot be fulfilled on resourcequotas "small": the object has been modified'],
    undefined,
    [504, 'Timeout: request did not complete within requested timeout'],
    [409, 'pods "web-1" already exists'],
  ];
  const { create, requests } = await standIn(t, () => answers.shift());
  await create();
  await assert.rejects(create(), /Timeout/);
  await assert.rejects(create(), /already exists/);
  assert.equal(requests.length, 5);
});

test('a token that is renewed in the kubeconfig is taken up, unless it is for another server', async (t) => {
  const { create, url, kubeconfig, requests } = await standIn(t, ({ headers }) =>
    headers.authorization === 'Bearer new' ? undefined : [401, 'Unauthorized'],
  );
  writeKubeconfig(kubeconfig, `${url}/other`, 'other');
  await assert.rejects(create(), /does not know this account\. Renew .* in the kubeconfig/);
  writeFileSync(kubeconfig, 'users: [');
  await assert.rejects(create(), /does not know this account/);
  writeKubeconfig(kubeconfig, url, 'new');
  await create();
  const sent = new Set(requests.map(({ headers }) => headers.authorization));
  assert.deepEqual([...sent], ['Bearer old', 'Bearer new']);
});

test('a watch that is always refused is one lasting problem, though every list succeeds', async (t) => {
  const isWatch = ({ url }) => url.includes('watch=true');
  const { api, requests } = await standIn(t, (request) => (isWatch(request) ? [403, 'Forbidden'] : undefined));
  const warnings = [];
  const watch = new PodWatch(api, 'a=b', (warning) => warnings.push(warning));
  t.after(() => watch.close());
  await watch.start(() => undefined);
  await until('it has tried three times', () => requests.filter(isWatch).length >= 3);
  assert.match(watch.problem, /Forbidden\. Apply deploy\/kubernetes.yaml/);
  assert.equal(warnings.length, 1);
});
