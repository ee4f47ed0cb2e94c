import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { promisify } from 'node:util';
import { guestService } from '../support/samples.ts';
import { sparePort } from '../support/scratch.ts';
import { until } from '../support/until.ts';
import {
  EXAMPLES,
  example,
  startBadGateway,
  startDemoForExamples,
  startMosquitto,
  startPrometheus,
} from './running.ts';

test('every node type appears in an example', () => {
  const used = new Set(EXAMPLES.flatMap((name) => example(name)).map(({ type }) => type));
  const manifest = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8'));
  const missing = Object.keys(manifest['node-red'].nodes).filter((type) => !used.has(type));
  assert.deepEqual(missing, []);
});

test('examples work beside a running loop', async (t) => {
  const [demo, port, url] = await Promise.all([startDemoForExamples(t), startMosquitto(t), startPrometheus(t)]);
  const statusOf = async (name) => (await demo.client.status()).services.find((service) => service.name === name);
  const untilWorker = (what, check) => until(`worker ${what}`, async () => check(await statusOf('worker')));
  await demo.client.apply(guestService({ name: 'worker', replicas: { min: 1, max: 3 } }));

  await t.test('an MQTT figure scales its service, and silence or nonsense holds the count', async () => {
    await demo.deploy(example('scale-from-mqtt', { broker: { port }, demand: { lifetime: 1.5 } }));
    const publish = (text) =>
      promisify(execFile)('mosquitto_pub', ['-h', '127.0.0.1', '-p', port, '-t', 'edgetide/demand/worker', '-m', text]);
    const publishUntil = (text, check) => until(`${text} has its effect`, () => publish(text).then(check), 60_000, 250);

    await publishUntil('60', async () => (await statusOf('worker')).desired === 3);
    await publishUntil('', () => demo.status('edgetide-scale-from-mqtt-demand').includes('The figure is'));
    await untilWorker('is stale', ({ stale }) => stale);
    assert.deepEqual([(await statusOf('worker')).desired, (await statusOf('web')).stale], [3, false]);
    await publishUntil('0', async () => (await statusOf('worker')).desired === 1);
  });

  await t.test('a Prometheus figure scales its service, and an empty result holds the count', async () => {
    const changes = { ask: { url }, demand: { lifetime: 1.5 } };
    const polling = (poll) => example('scale-from-prometheus', { ...changes, poll: { repeat: '0.25', ...poll } });

    await demo.deploy(polling({ props: [{ p: 'query', v: 'vector(20) + 15', vt: 'str' }] }));
    await untilWorker('has grown', ({ desired, counts }) => desired === 2 && counts?.demand === 35);
    await demo.deploy(polling());
    await until('there is no data', () => demo.status('edgetide-scale-from-prometheus-figure') === 'no data');
    await untilWorker('is stale', ({ stale }) => stale);
    assert.equal((await statusOf('worker')).desired, 2);
  });

  await t.test('a bad query or a bad gateway is shown in red, until a figure comes again', async () => {
    const figure = 'edgetide-scale-from-prometheus-figure';
    const ask = (query, at = url) => {
      const poll = { repeat: '0.25', props: [{ p: 'query', v: query, vt: 'str' }] };
      return demo.deploy(example('scale-from-prometheus', { ask: { url: at }, demand: { lifetime: 1.5 }, poll }));
    };
    for (const [query, at, status] of [
      ['sum(rate(', url, /^HTTP 400: .*parse error/],
      ['vector(35)', await startBadGateway(t), /^HTTP 502: the answer is not JSON$/],
      ['up[1m]', url, /^The query gave a matrix$/],
    ]) {
      await ask(query, at);
      await until(`it shows ${status}`, () => status.test(demo.status(figure)));
      assert.deepEqual([demo.colour(figure), (await statusOf('worker')).desired], ['red', 2]);
    }
    await ask('vector(36)');
    await untilWorker('has the figure', ({ counts }) => counts?.demand === 36);
    await until('the error has gone', () => demo.status(figure) === '');
  });

  await t.test('without its outside demand, a service follows its own counts again', async () => {
    await demo.deploy([]);
    await untilWorker('has shrunk', ({ desired, stale }) => desired === 1 && !stale);
  });

  await t.test('a crash loop sends one alert, with the reason', async () => {
    const flow = example('alert-on-failure', { failed: { wires: [['edgetide-alert-on-failure-once', 'every']] } });
    await demo.deploy([...flow, { id: 'every', type: 'debug', z: flow[0].id, x: 1, y: 1, active: true }]);
    await until('it watches', () => demo.status('edgetide-alert-on-failure-monitor'));
    const builds = { main: { runtime: 'process', command: ['/bin/sh', '-c', 'echo no database; exit 3'] } };
    await demo.client.apply(guestService({ name: 'broken', port: sparePort(), builds }));
    await until('it has failed often', () => demo.debugged('every').length >= 4);
    const alerts = demo.debugged('edgetide-alert-on-failure-alert');
    assert.equal(alerts.length, 1);
    assert.match(alerts[0], /^broken: .* failed on .*no database/s);
  });

  for (const [name, expected] of [
    ['function-predictor', [20, 500, 900, 40]],
    ['predictor-subflow', [22, 550, 990, 33]],
  ]) {
    await t.test(`${name} keeps services and replays apart`, async () => {
      await demo.deploy(example(name));
      for (const message of [
        { topic: 'web', payload: 20 },
        { topic: 'constructor', payload: 500 },
        { topic: 'web', payload: 900, replay: 'a' },
        { topic: 'web', payload: 30 },
      ]) {
        await demo.inject(`edgetide-${name}-high`, message);
      }
      const forecasts = () => demo.debugged(`edgetide-${name}-forecast`).map(Number);
      await until('all are answered', () => forecasts().length === expected.length);
      assert.deepEqual(forecasts(), expected);
      await until('it shows', () => demo.status(`edgetide-${name}-predictor`) === `web 30 → ${expected.at(-1)}`);
    });
  }
});
