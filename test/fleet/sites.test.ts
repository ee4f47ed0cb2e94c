import assert from 'node:assert/strict';
import { Resolver } from 'node:dns/promises';
import { describe, it } from 'node:test';
import { decide } from '../../lib/optimizer/decide.ts';
import { instancesIn, startBench } from '../support/bench.ts';
import { GUEST_PORT, guestService } from '../support/samples.ts';
import { until } from '../support/until.ts';
import { containerService, virtualBench, virtualSites } from '../support/virtual-bench.ts';

const CLIENTS = { north: '127.0.1.1', south: '127.0.2.1' };

const networksOf = (site) => ({ networks: [`${CLIENTS[site]}/32`] });

/** One host in each of two sites, which have the same name. */
async function twoSites(t, replicas, { northHolds = 250 } = {}) {
  const { bench, north } = await virtualSites(t, { north: northHolds, south: 250 }, networksOf);
  await bench.apply({ replicas });
  const lookUp = async (site) => (await bench.resolve('web.edge.test', CLIENTS[site]))[0];
  return Object.assign(withSiteChecks(bench, bench.until, lookUp), { north });
}

async function twoRealSites(t, replicas, { northHolds = 250 } = {}) {
  const bench = await startBench(t, { hosts: [], ttl: 0 });
  for (const site of Object.keys(CLIENTS)) {
    await bench.fleet.sites.set(site, networksOf(site));
    const { url, token } = await bench.startAgent(site, { maxInstances: site === 'north' ? northHolds : 250 });
    await bench.fleet.links.add({ url, token, site });
  }
  await until('the hosts are up', () => bench.fleet.hosts.settled);
  await bench.fleet.apply(guestService({ replicas }));
  async function lookUp(site) {
    const resolver = new Resolver({ tries: 1 });
    resolver.setServers([`127.0.0.1:${bench.fleet.nameServers.status()[0].port}`]);
    resolver.setLocalAddress(CLIENTS[site]);
    return (await resolver.resolve4('web.edge.test'))[0];
  }
  return withSiteChecks(bench, until, lookUp);
}

function withSiteChecks(bench, waitUntil, lookUp) {
  const ready = () => instancesIn(bench.fleet, 'ready');
  const countsOf = (instances) => Object.keys(CLIENTS).map((site) => instances.filter((it) => it.site === site).length);
  return Object.assign(bench, {
    lookUpFrom: lookUp,
    want: (site, count) => bench.fleet.scale('web', count, 'A test asks.', site),
    /** Waits until north and south run just these, and DNS has followed. */
    async runs(...counts) {
      const isThere = () =>
        [ready(), bench.fleet.instances.ofService('web')].every((all) => `${countsOf(all)}` === `${counts}`);
      await waitUntil(`north and south run ${counts}`, isThere);
      await new Promise(setImmediate);
    },
    /** How many of a site's lookups lead to north, and to south. */
    async answers(site, times) {
      const found = [];
      while (found.length < times) found.push(await lookUp(site));
      return countsOf(found.map((address) => ready().find((instance) => instance.address === address)));
    },
    /** Returns what gives the fewest that have been ready since. */
    watchReady() {
      let least = ready().length;
      bench.fleet.subscribe(() => {
        least = Math.min(least, ready().length);
      });
      return () => least;
    },
  });
}

describe('sites of real processes and clients', { concurrency: 2 }, () => {
  it('runs a full site’s excess at its fallback, and counts its connections there as its own', async (t) => {
    const bench = await twoRealSites(t, { max: 8 }, { northHolds: 1 });
    const { fleet } = bench;
    bench.want('south', 1);
    const { decision } = decide(undefined, { payload: 40 }, fleet.scaling.input('web@north'), {}, Date.now());
    assert.match(
      (await fleet.setTarget(decision)).reason,
      /needs 2 .* The hosts of north can hold 1, so it runs 1 at south\./,
    );
    await bench.runs(1, 2);
    const [home] = await bench.answers('north', 20);
    assert.ok(home >= 9 && home <= 11, `${home} of 20 stayed at home`);
    assert.deepEqual(await bench.answers('south', 4), [0, 4]);

    await fleet.nameServers.claim(
      'test',
      { zone: 'edge.test', address: '127.0.0.1', port: 0, ttl: 0 },
      'connections',
      false,
    );
    const connected = { default: 0, north: 0, south: 0 };
    fleet.subscribe((event) => {
      if (event.type === 'sample') connected[event.site] += event.demand;
    });
    fleet.interval = 0.5;
    await until('an interval is whole', () => bench.status().counts);
    await until('many are counted', async () => {
      const address = await bench.lookUpFrom('north');
      await (await fetch(`http://${address}:${GUEST_PORT}/`, { headers: { connection: 'close' } })).text();
      return connected.north >= 60;
    });
    assert.deepEqual([connected.default, connected.south], [0, 0]);
  });

  it('wakes where the client is, keeps its last instance until it is unused, and then sleeps', async (t) => {
    const bench = await twoRealSites(t, { min: 0, idle: 60 });
    const { fleet } = bench;
    await bench.lookUpFrom('south').catch(() => undefined);
    await bench.runs(0, 1);
    const after = (site, payload) =>
      decide(undefined, { payload }, fleet.scaling.input(`web@${site}`), {}, 0).decision.after;
    assert.deepEqual([after('south', 0), after('north', 0.01), after('north', 1)], [1, 0, 1]);
    for (const later of [120_000, 240_000]) fleet.scaleToZero.check(performance.now() + later);
    await bench.runs(0, 0);
    assert.equal(bench.status().asleep, true);
  });
});

describe('a fleet with sites', () => {
  it('moves a drained site’s instances to its fallback and back, and recounts a moved host’s, without a dip', async (t) => {
    const bench = await twoSites(t, {});
    const { fleet } = bench;
    bench.want('north', 2);
    await bench.runs(2, 0);
    assert.deepEqual(await bench.answers('south', 2), [2, 0]);
    const least = bench.watchReady();
    await fleet.links.setDraining('north', true);
    await bench.runs(0, 2);
    assert.deepEqual(await bench.answers('north', 2), [0, 2]);
    await fleet.links.setDraining('north', false);
    await bench.runs(2, 0);

    const ids = () =>
      fleet.instances
        .ofService('web')
        .map(({ id }) => id)
        .sort();
    const before = ids();
    await fleet.links.move('north', 'south');
    await bench.runs(0, 2);
    await fleet.sites.remove('north');
    assert.equal(least(), 2);
    await bench.restart();
    await bench.until('the hosts are up', () => bench.fleet.hosts.settled);
    assert.deepEqual(await bench.answers('north', 2), [0, 2]);
    assert.deepEqual([ids(), bench.status().desired], [before, 2]);
    assert.deepEqual(bench.fleet.store.catalogue.sites.names, ['default', 'south']);
  });

  it('takes its excess home when another service makes room', async (t) => {
    const bench = await twoSites(t, { min: 0 }, { northHolds: 1 });
    const { fleet } = bench;
    await fleet.apply(containerService({ name: 'other', replicas: { min: 0 } }));
    fleet.scale('other', 1, 'A test asks.', 'north');
    await bench.settled(1, 'other');
    bench.want('north', 1);
    await bench.runs(0, 1);
    assert.equal(fleet.targets.lastDecision('web', 'north').runs, 0);
    await fleet.deleteService('other');
    await bench.runs(1, 0);
  });

  it('rolls a new release out at every site, also a full one, without a dip', async (t) => {
    const bench = await twoSites(t, {}, { northHolds: 2 });
    bench.want('north', 2);
    bench.want('south', 1);
    await bench.runs(2, 1);
    const least = bench.watchReady();
    const { revision } = await bench.fleet.apply(
      containerService({ env: { RELEASE: 'next' }, rollout: { stepTime: 0 } }),
    );
    await bench.until('all are new', () =>
      bench.fleet.instances.ofService('web').every((it) => it.revision === revision),
    );
    await bench.runs(2, 1);
    assert.equal(least(), 3);
  });

  it('tells a burst and a seed of the site that they are for', async (t) => {
    const bench = await twoSites(t, {});
    const { fleet } = bench;
    await bench.runs(1, 0);
    const events = [];
    fleet.subscribe((event) => events.push(event));
    const { added } = await fleet.seed('web', { site: 'south', interval: 30, demand: [1, 2, 3] });
    const stored = ['default', 'south'].map((site) => fleet.store.history.samples({ service: 'web', site }, 9));
    assert.deepEqual([added, ...stored.map((all) => all.filter(({ demand }) => demand > 0).length)], [3, 0, 3]);
    await bench.until('a burst is told', async () => {
      for (let clients = 0; clients < 10; clients++) bench.north.runtime.at(await bench.lookUpFrom('south')).accepted++;
      return events.some(({ type }) => type === 'burst');
    });
    const told = events.filter(({ type }) => type === 'burst' || type === 'service');
    assert.deepEqual([...new Set(told.map(({ site }) => site))], ['south']);
  });

  it('holds the maximum and a pin over all sites', async (t) => {
    const bench = await twoSites(t, { max: 3 });
    bench.want('north', 3);
    bench.want('south', 1);
    await bench.runs(2, 1);
    assert.equal((await bench.fleet.scaling.hold('web', { kind: 'pinned', count: 2 })).desired, 2);
    bench.propose(3, 'web@south');
    await bench.runs(1, 1);
    await bench.fleet.scaling.hold('web', { kind: 'pinned', count: 2, core: { host: 'south', count: 2 } });
    await bench.runs(0, 2);
  });

  it('refuses a bad site, and stores nothing', async (t) => {
    const { bench } = await virtualBench(t);
    const { fleet } = bench;
    await fleet.sites.set('north', { networks: ['2001:DB8:0::/32'] });
    for (const [name, site, message] of [
      ['south', { networks: ['2001:db8::/32'] }, /2001:db8::\/32 belongs to north/],
      ['south', { networks: ['10.1.2.3/16'] }, /bits set past its prefix.*10\.1\.0\.0\/16/],
      ['south', { networks: ['10.1/16'] }, /not an address with a prefix length/],
      ['south', { networks: ['::ffff:10.0.0.0/104'] }, /Write it as IPv4/],
      ['south', { networks: Array(1025).fill('10.0.0.0/8') }, /at most 1024/],
      ['south', { fallback: ['south'] }, /cannot fall back on itself/],
      ['default', { networks: ['10.0.0.0/8'] }, /takes no networks/],
      ['a@b', {}, /lower-case letters/],
    ]) {
      await assert.rejects(fleet.sites.set(name, site), message);
    }
    await assert.rejects(fleet.links.move('a', 'south'), /There is no site "south"/);
    await fleet.links.move('a', 'north');
    await assert.rejects(fleet.sites.remove('north'), /still has the host a/);
    assert.deepEqual(fleet.store.catalogue.sites.names, ['default', 'north']);
    for (let site = 1; site < 32; site++) await fleet.sites.set(`s${site}`, {});
    await assert.rejects(fleet.sites.set('south', {}), /at most 32 sites/);
  });

  it('take each step of a swap together, also after a restart', async (t) => {
    const bench = await twoSites(t, { min: 1 });
    bench.want('north', 1);
    bench.want('south', 2);
    await bench.runs(1, 2);
    const { service } = bench.fleet.service('web');
    const builds = { ...service.builds, green: service.builds.main };
    await bench.fleet.apply({ ...service, builds, rollout: { steps: [25], stepTime: 3600 } });
    await bench.fleet.services.swap('web', 'green');
    await bench.until('the step is taken', () => bench.status().rollout.share === 0.25);
    await bench.restart();
    await bench.until('the hosts are up', () => bench.fleet.hosts.settled);
    await bench.runs(2, 3);
    for (const site of Object.keys(CLIENTS)) {
      const { address } = instancesIn(bench.fleet, 'ready').find((it) => it.site === site && it.build === 'green');
      let green = 0;
      for (let asked = 0; asked < 40; asked++) green += Number((await bench.lookUpFrom(site)) === address);
      assert.ok(Math.abs(green - 10) <= 1, `${green} of 40 at ${site}`);
    }
    await bench.fleet.apply({ ...service, builds, use: 'green', rollout: { stepTime: 0 } });
    await bench.runs(1, 2);
    assert.ok(bench.status().instances.every(({ build }) => build === 'green'));
  });
});
