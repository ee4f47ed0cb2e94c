import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import { COUNTERS, Counters } from '../../fleet/api/metrics/counters.ts';
import { metricText, PREFIX } from '../../fleet/api/metrics/exposition.ts';
import { RESPONSE_BOUNDS_MS } from '../../lib/model/responses.ts';
import { seriesIn } from '../support/metrics.ts';

const RUNS = { seed: 1, numRuns: 200 };
const SERVICES = ['web', 'shop'];
const PHASES = ['pull', 'boot', 'probe'];

function inPromClient(Kind, { name, help, labels }, registry, more = {}) {
  return new Kind({ name: PREFIX + name, help, labelNames: labels, registers: [registry], ...more });
}

test('a gauge is written as prom-client writes it, whatever its labels hold', async () => {
  const metric = { name: 'some', type: 'gauge', help: 'Some help.', labels: ['one', 'two'] };
  const label = fc.string({ unit: fc.constantFrom('a', 'é', '"', '\\', '\n', ' ', '}'), maxLength: 3 });
  const value = fc.oneof(fc.double({ min: 0, noNaN: true }), fc.boolean(), fc.constantFrom(null, undefined, Infinity));
  const agrees = async (readings) => {
    const registry = new Registry();
    const gauge = inPromClient(Gauge, metric, registry);
    for (const [labels, each] of readings)
      if (each !== null && each !== undefined) gauge.labels(...labels).inc(Number(each));
    assert.equal(metricText(metric, readings), await registry.metrics());
  };
  const readings = fc.uniqueArray(fc.tuple(fc.tuple(label, label), value), { selector: ([labels]) => labels.join() });
  await fc.assert(fc.asyncProperty(readings, agrees), RUNS);
});

test('the counters and the histograms have the series that prom-client makes of the same events', async () => {
  const milliseconds = fc.oneof(fc.constantFrom(-5, 0, 100, 250, 1000), fc.nat(400_000));
  const someEvent = fc.record({
    type: fc.constantFrom('sample', 'gap', 'decision', 'instance', 'fault', 'deploy', 'response'),
    service: fc.constantFrom(...SERVICES),
    demand: fc.nat(1000),
    before: fc.nat(2),
    after: fc.nat(2),
    instance: fc.record({ state: fc.constantFrom('ready', 'failed') }),
    image: fc.constantFrom('local', 'pulled'),
    ...Object.fromEntries(PHASES.map((phase) => [phase, milliseconds])),
  });
  const agrees = async (events) => {
    const [ours, registry] = [new Counters(SERVICES), new Registry()];
    const [demand, gaps, decisions, failures, phases, errors, faults, deploys, responses] = COUNTERS.map((metric) =>
      inPromClient(metric.type === 'counter' ? Counter : Histogram, metric, registry, { buckets: metric.bounds }),
    );
    const changes = ['down', 'none', 'up'];
    for (const service of SERVICES) {
      for (const counter of [demand, gaps, failures]) counter.inc({ service }, 0);
      for (const change of changes) decisions.inc({ service, change }, 0);
      for (const phase of PHASES) phases.inc({ service, phase }, 0);
      for (const image of ['local', 'pulled']) deploys.zero({ service, image });
    }
    for (const event of events) {
      const { type, service, image } = event;
      if (type === 'sample') demand.inc({ service }, event.demand);
      if (type === 'gap') gaps.inc({ service });
      if (type === 'decision') decisions.inc({ service, change: changes[Math.sign(event.after - event.before) + 1] });
      if (type === 'instance' && event.instance.state === 'failed') failures.inc({ service });
      if (type === 'fault') faults.inc();
      if (type === 'response') {
        const totalMs = Math.max(0, event.boot);
        const bounds = [0, ...RESPONSE_BOUNDS_MS, Infinity];
        const bucket = bounds.findIndex((most, at) => at > 0 && totalMs <= most);
        const counts = bounds.map((_, at) => Number(at === bucket)).slice(1);
        ours.answered({ [service]: { counts, totalMs, errors: event.after } });
        responses.observe({ service }, totalMs / 1000);
        errors.inc({ service }, event.after);
      }
      if (type !== 'deploy') {
        ours.observe(event);
        continue;
      }
      ours.deployed(event);
      const seconds = PHASES.map((phase) => Math.max(0, event[phase]) / 1000);
      for (const [at, phase] of PHASES.entries()) phases.inc({ service, phase }, seconds[at]);
      deploys.observe({ service, image }, seconds[0] + seconds[1] + seconds[2]);
    }
    assert.deepEqual(seriesIn(String(Buffer.concat(ours.encoded()))), seriesIn(await registry.metrics()));
  };
  await fc.assert(fc.asyncProperty(fc.array(someEvent), agrees), RUNS);
});
