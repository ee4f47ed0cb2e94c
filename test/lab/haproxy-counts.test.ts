import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { test } from 'node:test';
import { tally } from '../../agent/connections/counter.ts';
import { Haproxy } from '../../agent/network/haproxy/process.ts';
import { requestText } from '../../lib/support/http-request.ts';
import { scratchDir, sparePort } from '../support/scratch.ts';
import { requirePrograms } from './harness/requirements.ts';

test('a client that HAProxy passes from a dead instance to a live one is counted once', async (t) => {
  requirePrograms('haproxy');
  const [port, publicPort] = [sparePort(), sparePort()];
  const live = createServer((_, response) => response.end()).listen(port, '127.0.0.2');
  await once(live, 'listening');
  const haproxy = new Haproxy(scratchDir(), publicPort);
  t.after(() => Promise.all([haproxy.stop(), live.close()]));
  const servers = [2, 3].map((last) => ({ id: `web-${last}`, address: `127.0.0.${last}`, port, takesNew: true }));
  await haproxy.serve('127.0.0.1', { kind: 'tcp', pools: [{ service: 'web', mode: 'tcp', servers }] });

  const before = await haproxy.stats();
  await Promise.all(Array.from({ length: 12 }, () => requestText(new URL(`http://127.0.0.1:${publicPort}/`), {})));
  const noProbes = { begun: 0, overlapped: false };
  const opened = [...(await haproxy.stats())].map(
    ([id, reading]) => tally(tally(undefined, before.get(id), noProbes).tally, reading, noProbes).connections.opened,
  );
  assert.deepEqual(opened, [12, 0]);
});
