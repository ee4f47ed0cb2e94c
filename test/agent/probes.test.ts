import assert from 'node:assert/strict';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import * as fc from 'fast-check';
import { afterProbe, mustRestart, untilReady } from '../../agent/health.ts';
import { THIS_MACHINE } from '../../agent/platform.ts';
import { PROMPT_MS, verdictOn } from '../../agent/probes.ts';
import { Pinger } from '../../agent/system/pinger.ts';
import { readIfPresent } from '../../agent/system/procfs.ts';
import { VirtualClock } from '../simulation/virtual-clock.ts';
import { guestSpec } from '../support/samples.ts';
import { processesWith, scratchDir } from '../support/scratch.ts';

async function targetFor(t, onRequest) {
  const server = createServer(onRequest);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections());
  return { id: 'a', address: '127.0.0.1', spec: guestSpec({ port: server.address().port }) };
}

const probe = (t, target, prober = THIS_MACHINE) => verdictOn(prober, target, PROMPT_MS, t.signal);

test('in any run of probes, only restartAfter of nothing but misses ends an instance', () => {
  const verdict = fc.record({
    kind: fc.constantFrom('passed', 'late', 'void', 'missed', 'missed', 'missed', 'missed'),
    fault: fc.constant('no'),
    waitedMs: fc.constantFrom(0, 3000, 60_000),
  });
  const property = fc.property(fc.array(verdict, { maxLength: 30 }), fc.integer({ min: 1, max: 70 }), (all, limit) => {
    const health = all.reduce(afterProbe, { misses: 0 });
    const counted = all.filter(({ kind }) => kind !== 'void');
    const unwell = counted.slice(counted.findLastIndex(({ kind }) => kind === 'passed') + 1);
    const silent = unwell.slice(unwell.findLastIndex(({ kind }) => kind === 'late') + 1);
    const silentMs = silent.reduce((sum, { waitedMs }) => sum + waitedMs + 1000, -1000);
    assert.equal(health.unready !== undefined, unwell.length >= 3);
    assert.equal(mustRestart(health, limit), unwell.length >= 3 && silentMs >= limit * 1000);
  });
  fc.assert(property, { seed: 15, numRuns: 1000 });
});

test('a stall of the agent is not taken for the instance’s silence, and with no zone the Host is the bare name', async (t) => {
  let host: string | undefined;
  let tick;
  // After a stall, however long, Node fires a repeating timer once.
  const clock = new VirtualClock();
  clock.every = (_milliseconds, job) => {
    tick = job;
    return () => undefined;
  };
  const target = await targetFor(t, async (request, response) => {
    host = request.headers.host;
    await clock.run(60_000);
    tick();
    response.end();
  });
  assert.deepEqual([await probe(t, target, { ...THIS_MACHINE, clock }), host], [{ kind: 'passed' }, 'web']);
});

test('a source address that the host lacks, or a missing ping, is no miss', async (t) => {
  const target = await targetFor(t, (_request, response) => response.end());
  const unbound = await probe(t, { ...target, from: '192.0.2.1' });
  assert.deepEqual([unbound.kind, /EADDRNOTAVAIL/.test(unbound.fault)], ['void', true]);

  const { PATH } = process.env;
  t.after(() => Object.assign(process.env, { PATH }));
  process.env.PATH = scratchDir();
  const { kind, fault } = await probe(t, { ...target, spec: guestSpec({ health: 'ping' }) });
  assert.deepEqual([kind, fault], ['void', 'the ping program is not installed on the host']);
});

test('probes do not pile up on a starting instance that is slow to answer', async (t) => {
  let asked = 0;
  const target = await targetFor(t, async (_request, response) => {
    asked += 1;
    await sleep(500);
    response.end();
  });
  await untilReady(THIS_MACHINE, target, { seconds: 60, hasServed: false, onFault: () => undefined }, t.signal);
  assert.ok(asked <= 2, `It was asked ${asked} times.`);
});

test('a bad status, and silence, are misses that say what happened', async (t) => {
  const clock = new VirtualClock();
  const target = await targetFor(t, ({ url }, response) =>
    url === '/broken' ? response.writeHead(503).end() : clock.run(PROMPT_MS),
  );
  const broken = { ...target, spec: { ...target.spec, health: { path: '/broken' } } };
  const prober = { ...THIS_MACHINE, clock };
  assert.deepEqual(await probe(t, broken, prober), { kind: 'missed', waitedMs: 0, fault: '/broken answered 503' });
  const fault = `no answer from 127.0.0.1:${target.spec.port}`;
  assert.deepEqual(await probe(t, target, prober), { kind: 'missed', waitedMs: PROMPT_MS, fault });
});

test('pings overlap, each gets its own result, and they go on after the shell that starts them has died', async (t) => {
  const folder = scratchDir();
  // This stands in for ping, whose eighth argument is the address.
  const script = `#!/bin/sh
    case $8 in
      slow) sleep 0.3 ;;
      odd) printf 'one *\\ntwo\\n' >&2; exit 2 ;;
      *) exit 1 ;;
    esac`;
  writeFileSync(join(folder, 'ping'), script, { mode: 0o755 });
  const { PATH } = process.env;
  const alive = setInterval(() => undefined, 1000);
  t.after(() => clearInterval(alive));
  t.after(() => Object.assign(process.env, { PATH }));
  process.env.PATH = `${folder}:${PATH}`;
  const parentOf = (pid) => Number(/^PPid:\s*(\d+)/m.exec(readIfPresent(`/proc/${pid}/status`))?.[1]);
  const pinger = new Pinger();
  const ping = (address) => pinger.ping(address, 0.1, t.signal);

  const slow = ping('slow');
  assert.deepEqual(await Promise.race([slow, ping('odd')]), { code: 2, complaint: 'one * two' });
  assert.equal((await slow).code, 0);
  const orphaned = ping('slow');
  for (const pid of processesWith(`PATH=${process.env.PATH}`)) if (parentOf(pid) === process.pid) process.kill(pid);
  await assert.rejects(orphaned, /has ended/);
  assert.equal((await ping('silent')).code, 1);
});
