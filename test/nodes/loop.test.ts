import assert from 'node:assert/strict';
import { once } from 'node:events';
import { connect } from 'node:net';
import { test } from 'node:test';
import { serviceStatus } from '../../fleet/api/status.ts';
import { localAgent, lookUp, settled } from '../support/bench.ts';
import { GUEST, guestService } from '../support/samples.ts';
import { sparePort } from '../support/scratch.ts';
import { until } from '../support/until.ts';
import { NO_DNS, runFlow, runVirtualFlow, shipped } from './flow.ts';

test('a message to the operator swaps a service, and the monitor sends each step', async (t) => {
  const monitor = { id: 'watch', type: 'edgetide-monitor', wires: [[], ['events']] };
  const run = await runFlow(t, shipped('paper-ema', { extra: [monitor] }));
  const { url, token, close } = await localAgent();
  t.after(() => close({ removeInstances: true }));
  await run.fleet().links.add({ url, token });
  const guest = { runtime: 'process', command: GUEST };
  await run
    .fleet()
    .apply(guestService({ builds: { blue: guest, green: guest }, rollout: { steps: [30], stepTime: 0 } }));
  await settled(run.fleet(), 1);

  run.send('operator', { topic: 'web', swap: 'green' });
  const steps = () => run.events.filter(({ topic }) => topic === 'rollout').map(({ payload }) => payload);
  await until('it is done', () => steps().at(-1)?.state === 'done');
  assert.deepEqual(
    steps().map(({ service, to, share }) => `${service} ${to} ${share}`),
    ['web green 0', 'web green 0.3', 'web green 1', 'web green 1'],
  );
  assert.deepEqual([run.applied[0].payload, run.applied[0].rollout.from], [1, 'blue']);

  run.send('operator', { topic: 'web', swap: 7 });
  assert.match((await until('it is refused', () => run.errors[0])).error.message, /The swap .*build/s);
});

const QUICK = { interval: 3 };
const asFunction = (func) => ({ type: 'function', func, outputs: 1 });

async function withService(t, flow) {
  const run = await runVirtualFlow(t, flow);
  await run.fleet().apply(guestService({ capacity: 2 }));
  await run.fleet().facade.listening();
  return run;
}

const dnsPort = (run) => until('DNS listens', () => run.fleet().nameServers.status()[0]?.port);

/** Sends five lookups at a time until a decision has seen demand, and returns that decision. */
async function decisionOnDemand(run) {
  const port = await dnsPort(run);
  return run.passUntil('demand is decided on', async () => {
    await Promise.all([1, 2, 3, 4, 5].map(() => lookUp(port)));
    return run.applied.find(({ decision }) => decision.demand > 0)?.decision;
  });
}

test('the balancer sends each whole interval’s count in the documented shape', async (t) => {
  const run = await withService(t, shipped('paper-ema', { fleet: QUICK, predictor: asFunction('return msg') }));
  await decisionOnDemand(run);
  const { _msgid, payload, decision, demand, time, ...rest } = run.applied.find((message) => message.demand > 0);
  assert.deepEqual(rest, { topic: 'web', service: 'web', site: 'default', interval: 3 });
  assert.deepEqual([time % 3000, decision.forecast], [0, demand]);
});

for (const [fault, func, why] of [
  ['sends NaN', 'msg.payload = NaN; return msg', /The forecast was NaN/],
  ['sends text', 'msg.payload = "lots"; return msg', /The forecast was "lots"/],
  ['sends a negative', 'msg.payload = -1; return msg', /was negative/],
  ['sends 1e12', 'msg.payload = 1e12; return msg', /implausibly large/],
  ['throws', 'throw new Error("broken")', /No forecast arrived in time/],
  ['sends nothing', 'return null', /No forecast arrived in time/],
  ['drops the topic', 'return { payload: 1000 }', /A forecast arrived without its topic/],
]) {
  test(`when a predictor ${fault}, observed demand decides, and the reason says why`, async (t) => {
    const run = await withService(t, shipped('paper-ema', { fleet: QUICK, predictor: asFunction(func) }));
    const { demand, forecast, after, reason } = await decisionOnDemand(run);
    assert.deepEqual({ forecast, after }, { forecast: null, after: Math.min(Math.ceil(demand / 2), 20) });
    assert.match(reason, why);
  });
}

test('with no counts for four intervals at peak, the target is held, shown as stale, and gaps are stored', async (t) => {
  const peak = { fleet: QUICK, predictor: asFunction('msg.payload = 14; return msg') };
  const run = await withService(t, shipped('paper-ema', peak));
  await run.passUntil('it is at its peak', () => run.applied.length > 0);
  await run.redeploy(shipped('paper-ema', { ...peak, balancer: { d: true } }));
  const decided = run.applied.length;
  const lastFour = () => run.fleet().store.history.samples({ service: 'web', site: 'default' }, 4);
  await run.passUntil('four gaps are stored', () => lastFour().filter(({ demand }) => demand === null).length === 4);

  const { desired, stale } = serviceStatus(run.fleet().modules, 'web');
  assert.deepEqual({ desired, stale, decided: run.applied.length }, { desired: 7, stale: true, decided });
  assert.equal(run.status('optimizer').text, 'web stale, holding');
  await run.redeploy();
  await dnsPort(run);
  await run.passUntil('counts are back', () => !serviceStatus(run.fleet().modules, 'web').stale);
});

test('the default flow damps the way down, and the paper’s does not', async (t) => {
  const run = await withService(t, shipped('damped-ema', NO_DNS));
  const afterDrop = async () => {
    run.applied.length = 0;
    for (const payload of [10, 2]) run.send('optimizer', { topic: 'web', payload });
    return (await until('both are applied', () => run.applied[1])).payload;
  };
  assert.equal(await afterDrop(), 5);
  await run.redeploy(shipped('paper-ema', NO_DNS));
  assert.equal(await afterDrop(), 1);
});

test('the operator takes a bare count within the limits, ignores a replay, and refuses the rest', async (t) => {
  const run = await withService(t, shipped('paper-ema', NO_DNS));
  run.send('operator', { topic: 'web', payload: 99 });
  run.send('optimizer', { topic: 'web', payload: 6, replay: true });
  run.send('operator', { topic: 'web', payload: 2.5 });
  run.send('operator', { topic: 'nothing', payload: 1 });
  await until('all are through', () => run.applied.length === 2 && run.errors.length === 2);
  // A live count waits for the fleet's round, so the replay's may overtake it.
  const [live, replayed] = [false, true].map((wanted) => run.applied.find(({ replay = false }) => replay === wanted));
  assert.equal(
    live.decision.reason,
    'The flow asks for 99. The service’s limits make that 20. 20 cannot start: the fleet has no hosts.',
  );
  assert.equal(replayed.payload, 3);
  assert.equal(serviceStatus(run.fleet().modules, 'web').desired, 20);
  assert.match(run.errors.map(({ error }) => error.message).join(), /The count is 2\.5.*There is no service "nothing"/);
});

test('the monitor sends chartable figures and events', async (t) => {
  const extra = [{ id: 'monitor', type: 'edgetide-monitor', wires: [['figures'], ['events']] }];
  const run = await withService(t, shipped('paper-ema', { fleet: QUICK, extra }));
  const decision = await decisionOnDemand(run);
  await run.passUntil('it is charted', () =>
    run.figures.some(({ topic, payload }) => topic === 'web forecast' && payload === decision.forecast),
  );
  assert.deepEqual(
    new Set(run.figures.map(({ metric }) => metric)),
    new Set(['demand', 'ready', 'forecast', 'desired']),
  );
  assert.ok(run.figures.every(({ payload, time }) => Number.isFinite(payload) && Number.isFinite(time)));
  assert.ok(run.events.some(({ topic, payload }) => topic === 'decision' && payload.reason));
});

test('DNS stays up through 50 redeploys with a TCP client connected, and a second balancer only shows red', async (t) => {
  const port = sparePort();
  const run = await withService(t, shipped('paper-ema', { balancer: { port } }));
  await dnsPort(run);
  const client = connect(port, '127.0.0.1');
  t.after(() => client.destroy());
  await once(client, 'connect');
  for (let round = 0; round < 50; round++) {
    await run.redeploy();
    assert.deepEqual(await lookUp(port), []);
  }

  await run.redeploy(
    shipped('paper-ema', { balancer: { port }, extra: [{ id: 'twin', type: 'edgetide-balancer', port }] }),
  );
  await until('it shows red', () => run.status('twin').fill === 'red');
  assert.match(run.status('twin').text, /Another balancer node already listens/);
  assert.deepEqual([run.status('balancer').fill, await lookUp(port)], ['green', []]);

  const moved = sparePort();
  await run.redeploy(shipped('paper-ema', { balancer: { port: moved } }));
  await until(
    'it has moved',
    () =>
      run
        .fleet()
        .nameServers.status()
        .map((server) => server.port)
        .join() === `${moved}`,
  );
});

test('a flow that sets targets past the optimizer is not overruled by its fallback', async (t) => {
  const predictor = { ...asFunction('msg.payload = 4; return msg'), wires: [['operator']] };
  const run = await withService(t, shipped('paper-ema', { fleet: QUICK, predictor }));
  await run.passUntil('three intervals have passed', () => run.applied.length >= 3);
  assert.deepEqual(new Set(run.applied.map(({ payload }) => payload)), new Set([4]));
});

test('a service does not inherit the damping of a deleted namesake', async (t) => {
  const run = await withService(t, shipped('damped-ema', NO_DNS));
  run.send('optimizer', { topic: 'web', payload: 12 });
  await until('it has grown', () => run.applied[0]);
  await run.fleet().deleteService('web');
  await run.fleet().apply(guestService({ capacity: 2 }));
  run.send('optimizer', { topic: 'web', payload: 0 });
  assert.equal((await until('it is decided', () => run.applied[1])).payload, 1);
});

test('a forecast that its service’s deletion has overtaken is dropped, and is no error', async (t) => {
  const run = await withService(t, shipped('paper-ema', NO_DNS));
  await run.fleet().deleteService('web');
  run.send('predictor', { topic: 'web', service: 'web', payload: 5 });
  run.send('predictor', { topic: 'typo', payload: 5 });
  await until('the unknown one is caught', () => run.errors.length > 0);
  assert.deepEqual([run.errors.map(({ topic }) => topic), run.applied], [['typo'], []]);
});
