import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { statusText } from '../../cli/support/status-text.ts';
import { fleetStatus } from '../../fleet/api/status.ts';
import { instancesIn, settled } from '../support/bench.ts';
import { launch } from '../support/command.ts';
import { seriesIn } from '../support/metrics.ts';
import { moods } from '../support/moods.ts';
import { startQuickBench } from '../support/quick-time.ts';
import { GUEST_PORT, guestService } from '../support/samples.ts';
import { pidOfInstance } from '../support/scratch.ts';
import { until } from '../support/until.ts';
import { virtualBench } from '../support/virtual-bench.ts';

async function serve(t, changes = {}) {
  const bench = await startQuickBench(t);
  const guest = moods();
  const service = guestService({ builds: { main: guest.run }, ...changes });
  const shown = (id) => bench.status().instances.find((instance) => instance.id === id);
  return Object.assign(bench, {
    guest,
    shown,
    apply: (more = {}) => bench.fleet.apply({ ...service, ...more }),
    async start() {
      await bench.apply();
      return settled(bench.fleet, service.replicas.min);
    },
    /** Resolves to the instance in its next state, however briefly that lasts. */
    leaves(id, state) {
      let next = shown(id)?.state === state ? undefined : (shown(id) ?? {});
      bench.fleet.events.on('instance', (instance) => {
        if (instance.id === id && instance.state !== state) next ??= instance;
      });
      return bench.time.skipUntil(`${id} is no longer ${state}`, () => next);
    },
    /** The name server learns of a change a moment after the status shows it. */
    dnsGives: (instances) =>
      until(
        'DNS gives just those',
        async () => `${await bench.lookUp()}` === `${instances.map(({ address }) => address).sort()}`,
      ),
    text: () => statusText(fleetStatus(bench.fleet.modules)),
    problems: () => bench.fleet.modules.problems.list(),
  });
}

async function gaugeOf({ fleet }, state) {
  return seriesIn(String(await fleet.metrics.encoded(true))).get(
    `edgetide_service_instances{service="web",state="${state}"}`,
  );
}

const urlOf = ({ address }, path) => `http://${address}:${GUEST_PORT}${path}`;

/** Waits until the guest's one thread is held by a job, and then lets time skip over its probes. */
async function untilHung(bench, { id }) {
  await until('the job has begun', () => bench.guest.has(`${id}.working`));
  bench.time.isHung = true;
}
const idsOf = (instances) => instances.map(({ id }) => id).sort();

describe('with real processes', { concurrency: true }, () => {
  describe('an instance that misses its probes', { concurrency: true }, () => {
    test('leaves DNS with its clients, says why, stays so over its agent’s restart, and comes back', async (t) => {
      const bench = await serve(t, { replicas: { min: 2 } });
      const [sick, well] = await bench.start();
      const client = (await fetch(urlOf(sick, '/stream'))).body.getReader();
      t.after(() => client.cancel().catch(() => undefined));
      bench.guest.set(`${sick.id}.sick`);
      const { state, reason } = await bench.leaves(sick.id, 'ready');
      assert.deepEqual([state, reason], ['unready', 'It misses its probes: / answered 503.']);
      await bench.dnsGives([well]);
      assert.match(bench.text(), /web: 1 of 2 ready\. .* is unready\. .*answered 503\. No new client is sent to it/);
      assert.match(bench.problems()[0].text, /1 of 2 ready\. .* is unready\. .*503/);
      assert.deepEqual([await gaugeOf(bench, 'ready'), await gaugeOf(bench, 'unready')], [1, 1]);

      await (await bench.stopAgent('a'))();
      assert.equal(
        bench.agents
          .get('a')
          .instances.reports()
          .find(({ id }) => id === sick.id).state,
        'unready',
      );
      await until('its client is counted again', () => bench.shown(sick.id).connections?.open === 1);
      bench.guest.clear(`${sick.id}.sick`);
      assert.deepEqual(idsOf(await settled(bench.fleet, 2)), idsOf([sick, well]));
      await bench.dnsGives([sick, well]);
    });

    test('is still sent clients while all the others miss theirs too', async (t) => {
      const bench = await serve(t, { replicas: { min: 3 } });
      const before = await bench.start();
      bench.guest.set('sick');
      await bench.time.skipUntil('none is ready', () => instancesIn(bench.fleet, 'ready').length === 0);
      assert.equal(instancesIn(bench.fleet, 'unready').length, 3);
      await bench.dnsGives(before);
      assert.match(bench.text(), /0 of 3 ready\. .*With none ready, clients are still sent to them/);
      bench.guest.clear('sick');
      assert.deepEqual(idsOf(await settled(bench.fleet, 3)), idsOf(before));
    });

    test('finishes the long request that holds its only thread, and the queue behind it', async (t) => {
      const bench = await serve(t);
      const [worker] = await bench.start();
      bench.guest.set('busy');
      const clients = Promise.allSettled([1, 2, 3].map(async () => (await fetch(urlOf(worker, '/job'))).status));
      await untilHung(bench, worker);
      const { state } = await bench.leaves(worker.id, 'ready');
      await bench.time.skip(5);
      const answer = await bench.lookUp();
      bench.guest.clear('busy');
      assert.deepEqual([state, answer], ['unready', [worker.address]]);
      assert.deepEqual(
        (await clients).map(({ value }) => value),
        [200, 200, 200],
      );
      assert.deepEqual(idsOf(await settled(bench.fleet, 1)), [worker.id]);
    });

    test('is not replaced while its answers come, however late', async (t) => {
      const bench = await serve(t, { restartAfter: 13 });
      const [{ id }] = await bench.start();
      bench.time.answerDelay = 5;
      await bench.time.skipUntil(
        'an answer is late',
        () => /takes more than 3 s/.test(bench.shown(id)?.reason) || !bench.shown(id),
      );
      assert.equal(bench.shown(id)?.state, 'unready');
    });

    test('is replaced after restartAfter, or at once if it exits', async (t) => {
      const [brief, patient] = [await serve(t, { restartAfter: 4 }), await serve(t)];
      const [[hopeless], [dying]] = await Promise.all([brief.start(), patient.start()]);
      const endOf = async (bench, { id }, meanwhile) => {
        bench.guest.set(`${id}.sick`);
        await bench.leaves(id, 'ready');
        meanwhile?.();
        return bench.leaves(id, 'unready');
      };
      const kill = () => process.kill(pidOfInstance(dying.id), 'SIGKILL');
      const ends = await Promise.all([endOf(brief, hopeless), endOf(patient, dying, kill)]);
      assert.match(ends[0].reason, /^It failed every probe for 4 s: \/ answered 503\./);
      assert.match(ends[1].reason, /^It was killed by SIGKILL\./);
      await Promise.all([settled(brief.fleet, 1), settled(patient.fleet, 1)]);
    });

    test('is not killed by startTimeout when it is taken back from draining', async (t) => {
      const bench = await serve(t, { replicas: { min: 1 }, startTimeout: 6 });
      const [worker] = await bench.start();
      const { instances } = bench.agents.get('a');
      const [supervisor] = instances.supervisors;
      bench.guest.set('busy');
      const client = fetch(urlOf(worker, '/job')).catch(() => ({}));
      await untilHung(bench, worker);
      supervisor.update({ ...supervisor.record, stage: 'draining' });
      await until('it is taken back', () => supervisor.record.stage === 'probing');
      await bench.time.skip(7);
      bench.guest.clear('busy');
      assert.equal((await client).status, 200);
      assert.deepEqual(idsOf(await settled(bench.fleet, 1)), [worker.id]);
    });

    test('has missed none when its agent has no files left to probe or watch it with', async (t) => {
      const bench = await serve(t, { restartAfter: 1 });
      const [{ id }] = await bench.start();
      const [{ dataDir, port }, { info }] = [bench.agents.get('a').options, bench.fleet.hosts.get('a')];
      const pid = pidOfInstance(id);
      t.after(() => pidOfInstance(id) && process.kill(pid, 'SIGKILL'));
      // An agent watches a process that it did not start through /proc.
      await bench.stopAgent('a');
      const agent = await launch(t, [
        'agent',
        '--runtime',
        'process',
        '--data-dir',
        dataDir,
        '--port',
        port,
        '--ephemeral',
      ]);
      await until('the agent reports again', () => bench.fleet.hosts.get('a').info !== info);

      const limitFiles = (count) => execFileSync('prlimit', ['--pid', `${agent.child.pid}`, `--nofile=${count}:`]);
      limitFiles(1);
      // Three missed probes would have made it unready by then.
      await sleep(4000);
      const meanwhile = bench.shown(id)?.state;
      limitFiles(1024);
      const probed = bench.guest.probes().length;
      await until('probes pass again', () => bench.guest.probes().length > probed + 1);
      assert.deepEqual([meanwhile, bench.shown(id)?.state, pidOfInstance(id)], ['ready', 'ready', pid]);
      await until('it has said why', () =>
        /left as it is, since the agent could not probe.*EMFILE/.test(agent.errors()),
      );
    });
  });

  describe('a probe', { concurrency: true }, () => {
    test('has the name that clients use as its Host', async (t) => {
      const [plain, named] = [await serve(t), await serve(t, { hostnames: ['shop.example'] })];
      await Promise.all([plain.start(), named.start()]);
      assert.deepEqual([plain.guest.probes().at(-1), named.guest.probes().at(-1)], ['web.edge.test', 'shop.example']);
    });

    test('of an HTTP service with no `health` needs a status under 500, and says how to choose another', async (t) => {
      const bench = await serve(t, { health: undefined, protocol: 'http', startTimeout: 8 });
      bench.guest.set('sick');
      await bench.apply();
      await until('it has been probed', () => bench.guest.probes().length > 0);
      const { state, reason } = await bench.time.skipUntil('it has been judged', () =>
        bench.status().instances.find((each) => each.state !== 'starting'),
      );
      assert.equal(state, 'failed');
      assert.match(reason, /no probe in 8 s: \/ answered 503\. To probe in another way, set `health: /);
      bench.guest.set('lost');
      bench.guest.clear('sick');
      await settled(bench.fleet, 1);
    });

    test('of that kind resumes a warm instance, and is never counted as a client', async (t) => {
      const bench = await serve(t, { health: undefined, protocol: 'http', replicas: { min: 1, max: 2, warm: 1 } });
      await bench.apply();
      const [warm] = await until(
        'one is warm',
        () => instancesIn(bench.fleet, 'warm')[0] && instancesIn(bench.fleet, 'warm'),
      );
      bench.guest.set(`${warm.id}.sick`);
      bench.scale(2);
      await until('it is resumed', () => bench.shown(warm.id).phase !== 'resuming');
      const probed = bench.guest.probes().length;
      await until('it has been asked', () => bench.guest.probes().length > probed + 5);
      assert.equal(bench.shown(warm.id).state, 'starting');
      bench.guest.clear(`${warm.id}.sick`);
      await bench.leaves(warm.id, 'starting');
      const before = bench.guest.probes().length;
      await until('more probes have passed', () => bench.guest.probes().length > before + 6);
      assert.deepEqual(bench.shown(warm.id).connections, { opened: 0, open: 0 });
    });
  });
});

test('an instance on a lost host is unknown, even while DNS keeps its address', async (t) => {
  const { lab, bench, a } = await virtualBench(t);
  await bench.apply();
  const [{ address }] = await bench.settled(1);
  const stateOf = () => bench.status().instances[0].state;
  a.killAgent();
  await lab.until('the host is lost', () => bench.fleet.hosts.get('a').state === 'unreachable');
  const status = fleetStatus(bench.fleet.modules);
  assert.deepEqual([stateOf(), bench.lookUp()], ['unknown', [address]]);
  assert.deepEqual([await gaugeOf(bench, 'ready'), await gaugeOf(bench, 'unknown')], [0, 1]);
  assert.match(
    statusText(status),
    /web: 0 of 1 ready\. .*1 instance is unknown, since a is unreachable.*still sent to it/,
  );
  assert.ok(
    status.problems.some(({ severity, text }) => severity === 'danger' && /^web: 0 of 1 ready.*unknown/.test(text)),
  );
  await a.start();
  await lab.until('it is known again', () => stateOf() !== 'unknown');
  assert.equal(stateOf(), 'ready');
});
