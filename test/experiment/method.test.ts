import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { cpuOverTime, roundsOf } from '../../evaluation/experiment/kinds/elasticity.ts';
import { deliveryOf } from '../../evaluation/experiment/kinds/kind.ts';
import { deliveredRate, runLoadCommand } from '../../evaluation/experiment/kinds/saturation.ts';
import { interleave, timeLeft } from '../../evaluation/experiment/run/plan.ts';
import { loadScenario } from '../../evaluation/experiment/scenario/file.ts';
import { scratchDir } from '../support/scratch.ts';
import { until } from '../support/until.ts';

test('each repetition runs every case once, after the warm-ups, in an order that its seed fixes', async () => {
  const cases = [...'abcdefgh'];
  const property = fc.property(fc.nat(2 ** 32 - 1), fc.nat(2), (seed, warmUp) => {
    const slots = interleave(cases, { warmUp, repetitions: 3 }, seed);
    assert.deepEqual(slots, interleave(cases, { warmUp, repetitions: 3 }, seed));
    assert.deepEqual(
      slots.map(({ repetition }) => repetition),
      [...Array(warmUp).fill(0), 1, 2, 3].flatMap((repetition) => cases.map(() => repetition)),
    );
    const orders = [1, 2, 3].map((round) => slots.filter((slot) => slot.repetition === round).map((slot) => slot.case));
    for (const order of orders) assert.deepEqual(order.toSorted(), cases);
    assert.ok(new Set(orders.map(String)).size > 1);
  });
  await fc.assert(property, { seed: 8 });
});

test('the time left comes from what each case took, or else from the others', () => {
  const slots = [...'abc'].map((each) => ({ case: each }));
  assert.equal(timeLeft(slots, new Map(), 5), 15);
  assert.equal(
    timeLeft(
      slots,
      new Map([
        ['a', 10],
        ['b', 30],
      ]),
      5,
    ),
    60,
  );
});

test('on the paper’s cycle SARIMA is exact, and EMA is late both ways', async () => {
  const { scenario } = await loadScenario('elasticity', {});
  const wanted = async (name) => (await roundsOf(scenario, name)).map((round) => round.wanted);
  assert.deepEqual(await wanted('sarima'), [5, 5, 5, 5, 5, 5, 5, 1, 1, 1]);
  assert.deepEqual(await wanted('ema'), [2, 4, 5, 5, 5, 5, 5, 5, 3, 2]);
  assert.equal((await wanted('auto')).length, 10);
});

test('failed requests count as errors, and are in neither the times nor the delivered rate', () => {
  const request = (time, total, error) => ({ time, lag: 0, lookup: 0, total, error });
  const requests = [request(0, 10), request(250, 30), request(500, 5000, 'timeout'), request(750, 20)];
  assert.deepEqual([deliveryOf(requests).total, deliveryOf(requests).errors], [20, 25]);
  assert.equal(deliveredRate(requests, 1), 3);
  assert.equal(deliveredRate([...requests, request(900, 1100)], 1), 2);
});

test('a service that was not read has no CPU figure, and one that was not there has 0', () => {
  const readings = [undefined, 80, undefined, undefined].map((serviceCpu, index) => {
    return { host: 'a', time: 500 + index * 1000, hostCpu: 50, serviceCpu };
  });
  const measures = cpuOverTime(readings, 0, 1, [{ host: 'a', stage: 'ready', from: 1000, to: 3000 }]);
  assert.deepEqual(
    measures.map(({ values }) => values.serviceCpu),
    [0, 80, undefined, 0],
  );
});

test('a load command gets its variables as words, and what goes wrong is said', async () => {
  const never = new AbortController().signal;
  const run = (script, ...words) =>
    runLoadCommand(['sh', '-c', script, ...words], { EDGETIDE_RATE: '7; x' }, 60, never);
  const echoes = '[ "$0" = "$EDGETIDE_RATE" ] && echo noise && echo \'{"delivered": 6.5, "latency": 2}\'';
  assert.deepEqual(await run(echoes, '$(EDGETIDE_RATE)'), { delivered: 6.5, latency: 2 });
  await assert.rejects(run('echo done'), /must end with a line such as .* not "done"/);
  await assert.rejects(run('echo refused >&2; exit 3'), /ended with code 3: refused/);
  await assert.rejects(runLoadCommand(['no-such-program'], {}, 60, never), /no program "no-such-program"/);
});

test('a load command that overruns is ended, with what it has started', async (t) => {
  const limit = new AbortController();
  const timeout = t.mock.method(AbortSignal, 'timeout', () => limit.signal);
  const file = join(scratchDir(), 'pid');
  const command = ['sh', '-c', 'sleep 600 & echo $! >"$0"; wait', file];
  const refused = assert.rejects(
    runLoadCommand(command, {}, 2, new AbortController().signal),
    /still running after 2 s/,
  );
  await until('it has a child', () => existsSync(file) && readFileSync(file, 'utf8'));
  assert.deepEqual(timeout.mock.calls[0].arguments, [2000]);
  limit.abort();
  await refused;
  const stat = `/proc/${readFileSync(file, 'utf8').trim()}/stat`;
  await until('its child has ended', () => {
    try {
      return readFileSync(stat, 'utf8').includes(') Z ');
    } catch {
      return true;
    }
  });
});
