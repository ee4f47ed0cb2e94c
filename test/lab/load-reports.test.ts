import assert from 'node:assert/strict';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { test } from 'node:test';
import { agentEventSchema } from '../../lib/model/agent-wire.ts';
import { sum } from '../../lib/support/counts.ts';
import { startBench } from '../support/bench.ts';
import { guestService } from '../support/samples.ts';
import { scratchDir, sparePort } from '../support/scratch.ts';
import { until } from '../support/until.ts';
import { startFrontBench } from './harness/front-bench.ts';

function reportsOf(bench) {
  const reports = [];
  bench.agents.get('a').instances.on('event', (event) => {
    if (event.type === 'connections') reports.push(agentEventSchema.parse(event));
  });
  return reports;
}

test('an instance that is not its host’s last goes with its last request, which is reported', async (t) => {
  const bench = await startFrontBench(t, 3600);
  const reports = reportsOf(bench);
  await bench.run('web', { replicas: { min: 2 } });
  const { instances } = bench.agents.get('a');
  const file = join(scratchDir(), 'go');
  const asked = [1, 2].map(() => bench.ask(80, 'web.edge.test', { path: `/held?file=${file}` }));
  await until('both have been busy for a whole report', () =>
    reports.some((each) => Object.values(each.instances).every((own) => own?.busy === 1)),
  );

  await bench.fleet.apply(bench.serviceOf('web', { replicas: { min: 1, max: 1 } }));
  const { id } = await until('one drains', () => instances.reports().find(({ state }) => state === 'draining'));
  const seen = reports.length;
  await until('it has drained for a while', () => reports.length > seen + 1);
  assert.equal(instances.reports().find((each) => each.id === id).phase, undefined);
  writeFileSync(file, '');
  assert.deepEqual(
    (await Promise.all(asked)).map(({ echo }) => echo.service),
    ['web', 'web'],
  );
  await until('it has gone', () => !instances.reports().some((each) => each.id === id));
  assert.equal(sum(reports.map((each) => each.instances[id]?.answered ?? 0)), 1);
  assert.equal(sum(reports.flatMap((each) => each.responses?.web.counts ?? [])), 2);
});

for (const [network, agent] of Object.entries({ routed: {}, forwarded: { advertise: '127.0.0.1' } })) {
  test(`a ${network} host reports the connections that a program has yet to accept, and those closed`, async (t) => {
    const bench = await startBench(t, { ttl: 0, agent });
    const reports = reportsOf(bench);
    const port = sparePort();
    const program = `import os, socket, time
listener = socket.create_server((os.environ['HOST'], int(os.environ['PORT'])))
while True:
    client = listener.accept()[0]
    try:
        while client.recv(1): pass
    except OSError: pass
    client.close()`;
    const builds = { main: { runtime: 'process', command: ['python3', '-c', program] } };
    await bench.fleet.apply(guestService({ port, builds, health: 'tcp', replicas: { min: 1, max: 1 } }));
    const { id, address } = await until('it is ready', () =>
      bench.fleet.instances.ofService('web').find(({ state }) => state === 'ready'),
    );
    await until('counting has begun', () => reports.some(({ instances }) => instances[id]));
    const clients = [1, 2, 3].map(() => connect(port, agent.advertise ?? address));
    await Promise.all(clients.map((client) => once(client, 'connect')));
    const latest = () => reports.at(-1).instances[id];
    await until('two wait', () => latest().open === 3 && latest().unaccepted >= 2);
    assert.equal(latest().servedMs, undefined);
    for (const client of clients) client.end().resume();
    await until('all have closed', () => latest().open === 0);
    assert.equal(sum(reports.map(({ instances }) => instances[id]?.answered ?? 0)), 3);
  });
}
