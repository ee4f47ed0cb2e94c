import assert from 'node:assert/strict';
import { test } from 'node:test';
import { register } from 'prom-client';
import { settled, startBench } from '../support/bench.ts';
import { seriesIn } from '../support/metrics.ts';
import { guestService } from '../support/samples.ts';
import { pidOfInstance } from '../support/scratch.ts';
import { until } from '../support/until.ts';

test('metrics follow a service through scaling, a failure and its removal', async (t) => {
  const bench = await startBench(t, { hosts: ['a', 'b'], ttl: 0 });
  const { fleet } = bench;
  const scrape = async () => seriesIn(String(await fleet.metrics.encoded(true)));
  const value = async (series) => (await scrape()).get(`edgetide_${series}`);
  const mentions = async (text) => [...(await scrape()).keys()].filter((series) => series.includes(text));

  await fleet.apply(guestService());
  assert.equal(await value('service_demand{service="web"}'), undefined);
  assert.equal(await value('instance_failures_total{service="web"}'), 0);
  bench.scale(3);
  bench.scale(3);
  const [first] = await settled(fleet, 3);
  for (const [series, expected] of Object.entries({
    'service_desired_instances{service="web"}': 3,
    'service_instances{service="web",state="ready"}': 3,
    'service_instances{service="web",state="failed"}': 0,
    'decisions_total{service="web",change="up"}': 1,
    'decisions_total{service="web",change="none"}': 1,
    'deploy_duration_seconds_count{service="web",image="local"}': 3,
    'hosts{state="up"}': 2,
  })) {
    assert.equal(await value(series), expected, series);
  }
  await until('use is known', async () => (await value('instances_memory_bytes{service="web",host="a"}')) > 1e6);
  assert.deepEqual(await mentions(first.id), []);

  fleet.interval = 0.2;
  await until('a gap is counted', async () => (await value('gaps_total{service="web"}')) > 0);
  await until('demand is counted', async () => (await bench.lookUp()) && value('demand_total{service="web"}'));
  process.kill(pidOfInstance(first.id), 'SIGKILL');
  await until('the failure is counted', async () => (await value('instance_failures_total{service="web"}')) === 1);

  await fleet.deleteService('web');
  await settled(fleet, 0);
  await fleet.links.forget('b');
  assert.deepEqual([...(await mentions('"web"')), ...(await mentions('host="b"'))], []);

  await bench.stopAgent('a');
  await until('the host is down', async () => (await value('host_up{host="a"}')) === 0);
  assert.equal(await value('host_memory_bytes{host="a"}'), undefined);
  assert.deepEqual(register.getMetricsAsArray(), []);
});
