import assert from 'node:assert/strict';
import { once } from 'node:events';
import { cpSync, readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { describe, test } from 'node:test';
import { fleetStatus } from '../../fleet/api/status.ts';
import { AgentClient } from '../../fleet/hosts/agent-client.ts';
import { MIGRATIONS } from '../../fleet/state/store/migrations.ts';
import { repairStore } from '../../fleet/state/store/repair.ts';
import { Store } from '../../fleet/state/store/store.ts';
import { instancesIn, settled, startBench } from '../support/bench.ts';
import { openFleet } from '../support/fleet.ts';
import { idsOn } from '../support/pair.ts';
import { goneCommand, guestService } from '../support/samples.ts';
import { scratchDir } from '../support/scratch.ts';
import { until } from '../support/until.ts';

const accessTo = ({ url, token }) => ({ url, token });
const running = ({ agents }) => [...agents.values()].flatMap(idsOn).sort();
const allUp = (fleet) => until('the hosts are up', () => fleet.hosts.all().every(({ state }) => state === 'up'));
const sender = (run, epoch = 0, fleet = 'ours') => ({ fleet, run, epoch, require: () => epoch });

function open(t, dataDir) {
  const fleet = openFleet(dataDir);
  t.after(() => fleet.close());
  return fleet;
}

/** Copies the data directory as it is now, and starts the bench's own fleet again. */
async function copyOf(bench) {
  const [copy, { dataDir }] = [scratchDir(), bench.fleet];
  await bench.fleet.close();
  cpSync(dataDir, copy, { recursive: true });
  bench.fleet = openFleet(dataDir);
  await allUp(bench.fleet);
  return copy;
}

/** Cuts one fleet's links, and returns the function that mends them. */
function cutLinks(fleet) {
  const clients = fleet.hosts.all().map(({ name }) => fleet.links.client(name));
  for (const client of clients) client.events = () => assert.fail('It is cut off.');
  fleet.links.claimAll();
  return () => {
    for (const client of clients) delete client.events;
  };
}

/** Passes connections to an agent. After `powerCut` those so far stay open at the agent's end, and carry nothing. */
async function relayTo(t, agent) {
  const pairs = [];
  const server = createServer((near) => {
    const far = connect(new URL(agent.url).port, '127.0.0.1');
    for (const socket of [near, far]) socket.on('error', () => undefined);
    near.pipe(far).pipe(near);
    pairs.push([near, far]);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  t.after(() => {
    server.close();
    for (const socket of pairs.flat()) socket.destroy();
  });
  return {
    access: { url: `http://127.0.0.1:${server.address().port}`, token: agent.token },
    powerCut() {
      for (const [near, far] of pairs) {
        near.unpipe(far);
        far.unpipe(near).resume();
      }
    },
  };
}

describe('an agent', { concurrency: true }, () => {
  test('belongs to one fleet, over its own restart too, until `host rm` frees it', async (t) => {
    const [first, second] = [await startBench(t), await startBench(t, { hosts: [] })];
    const access = accessTo(first.agents.get('a'));
    await assert.rejects(second.fleet.links.add(access), /a belongs to another fleet.*--force/);
    const mend = cutLinks(first.fleet);
    await (await first.stopAgent('a'))();
    await assert.rejects(second.fleet.links.add(access), /belongs to another fleet/);
    mend();
    await allUp(first.fleet);
    await first.fleet.links.forget('a');
    await second.fleet.links.add(access);
    await assert.rejects(first.fleet.links.add(access), /belongs to another fleet/);
  });

  test('that is taken by force leaves its old fleet, which says so, replaces it once and cannot free it', async (t) => {
    const [loser, winner] = [await startBench(t, { hosts: ['a', 'b'] }), await startBench(t, { hosts: [] })];
    const ids = new Set();
    for (const { instances } of loser.agents.values()) {
      instances.on('event', ({ instance }) => instance && ids.add(instance.id));
    }
    await loser.fleet.apply(guestService({ replicas: { min: 2, max: 2 } }));
    await settled(loser.fleet, 2);
    const taken = loser.agents.get('a');
    await winner.fleet.links.add(accessTo(taken), { force: true });
    await until('it says why', () => /belongs to another fleet/.test(loser.fleet.hosts.get('a').problem), 20_000);
    await until('b has both', () => instancesIn(loser.fleet, 'ready').filter(({ host }) => host === 'b').length === 2);
    await until('a is empty', () => idsOn(taken).length === 0);
    await assert.rejects(loser.fleet.links.client('a').hurry(), /belongs to another fleet/);
    await loser.fleet.links.forget('a');
    await assert.rejects(loser.fleet.links.add(accessTo(taken)), /belongs to another fleet/);
    assert.equal(ids.size, 3);
  });

  test('that has no fleet, as after an upgrade, joins the one that lists it', async (t) => {
    const [bench, other] = [await startBench(t, { hosts: [] }), await startBench(t, { hosts: [] })];
    const access = accessTo(await bench.startAgent('a'));
    await bench.fleet.store.catalogue.putHost({ name: 'a', ...access, leaving: false });
    await bench.restartFleet();
    await allUp(bench.fleet);
    await assert.rejects(other.fleet.links.add(access), /belongs to another fleet/);
  });

  test('refuses a second orchestrator of its fleet, and obeys a higher epoch of that fleet alone', async (t) => {
    const bench = await startBench(t);
    const agent = bench.agents.get('a');
    const { fleet } = await new AgentClient(agent).state();
    const twin = new AgentClient(agent, undefined, sender('twin', 0, fleet));
    for (const change of [
      () => twin.command('web-1', goneCommand()),
      () => twin.hurry(),
      () => twin.holdFronts({ format: 1, epoch: 0, sender: 'twin', version: 1, zones: [], fronts: [] }),
      () => twin.control('resolver', { method: 'PUT', body: { epoch: 0, zones: [] } }),
      () => twin.release(),
    ]) {
      await assert.rejects(change, /obeys another orchestrator/);
    }
    await assert.rejects(new AgentClient(agent, undefined, sender('x', 9, 'theirs')).hurry(), /another fleet/);
    await assert.rejects(new AgentClient(agent, undefined, sender('a b')).hurry(), /header edgetide-run/);
    await new AgentClient(agent, undefined, sender('twin', 1, fleet)).hurry();
    await until('the first has stopped', () => !bench.fleet.leadership.leads);
  });

  test('obeys its orchestrator again after a power cut that left the connection half open', async (t) => {
    const bench = await startBench(t, { hosts: [] });
    const relay = await relayTo(t, await bench.startAgent('a'));
    await bench.fleet.links.add(relay.access);
    await bench.fleet.apply(guestService());
    const [first] = await settled(bench.fleet, 1);
    relay.powerCut();
    await bench.restartFleet();
    bench.scale(2);
    assert.ok((await settled(bench.fleet, 2)).some(({ id }) => id === first.id));
    assert.deepEqual([bench.fleet.leadership.epoch, fleetStatus(bench.fleet.modules).warnings], [0, undefined]);
  });
});

describe('a copy of a data directory', { concurrency: true }, () => {
  test('changes nothing beside the original, even while that is cut off, until it is forced to', async (t) => {
    const bench = await startBench(t, { hosts: ['a', 'b'] });
    await bench.fleet.apply(guestService());
    await settled(bench.fleet, 1);
    const dataDir = await copyOf(bench);
    bench.scale(3);
    await settled(bench.fleet, 3);
    const three = running(bench);

    const copy = open(t, dataDir);
    await until('it says why', () => /a copy, and another orchestrator.*--force/.test(copy.leadership.problem), 20_000);
    await assert.rejects(copy.links.add(accessTo(bench.agents.get('a'))), /another orchestrator of this fleet/);
    const mend = cutLinks(bench.fleet);
    await until('both have been left for longer than a copy waits', () =>
      [...bench.agents.values()].every(({ instances }) => instances.fence.unledMs > 12_000),
    );
    assert.deepEqual([copy.leadership.leads, ...copy.hosts.all().map(({ state }) => state)], [false, 'up', 'up']);
    assert.deepEqual(running(bench), three);
    mend();
    await allUp(bench.fleet);
    bench.scale(4);
    await settled(bench.fleet, 4);

    await copy.links.add(accessTo(bench.agents.get('a')), { force: true });
    await until('the original has stopped', () => /obeys a leader of epoch 1/.test(bench.fleet.leadership.problem));
    await until('the copy has both hosts', () =>
      [...bench.agents.values()].every(({ instances }) => instances.fence.epoch === 1),
    );
    assert.equal(copy.leadership.leads, true);
  });

  test('takes over from an original that lost power, and spares what it does not know over a restart', async (t) => {
    const bench = await startBench(t, { hosts: [] });
    const relay = await relayTo(t, await bench.startAgent('a'));
    await bench.fleet.links.add(relay.access);
    await bench.fleet.apply(guestService());
    await settled(bench.fleet, 1);
    const dataDir = await copyOf(bench);
    await bench.fleet.apply(guestService({ name: 'later' }));
    await bench.fleet.apply(guestService({ env: { GREETING: 'later' }, rollout: { steps: [] } }));
    await until('the release is out', () =>
      bench.fleet.instances.ofService('web').every(({ revision }) => revision === 2),
    );
    await Promise.all([settled(bench.fleet, 1), settled(bench.fleet, 1, 'later')]);
    const unknown = running(bench);
    relay.powerCut();
    await bench.fleet.close();

    bench.fleet = openFleet(dataDir);
    const ownReady = () => instancesIn(bench.fleet, 'ready').filter(({ id }) => !unknown.includes(id));
    await until('its own release runs', () => bench.fleet.leadership.leads && ownReady().length === 1);
    await bench.restartFleet();
    assert.equal(bench.fleet.leadership.leads, true);
    bench.scale(2);
    await until('it has grown', () => ownReady().length === 2);
    bench.scale(1);
    await until('it removes what it started itself', () => running(bench).length === 3);
    assert.deepEqual(
      unknown.map((id) => bench.fleet.instances.get(id)?.state),
      ['ready', 'ready'],
    );
  });

  test('that is put back in the place of an emptied store spares what it does not know', async (t) => {
    const bench = await startBench(t);
    const older = readFileSync(join(await copyOf(bench), 'fleet.db'));
    await bench.fleet.apply(guestService());
    const [{ id }] = await settled(bench.fleet, 1);
    const { dataDir, store } = bench.fleet;
    await bench.fleet.close();
    truncateSync(store.path, 0);
    assert.throws(() => openFleet(dataDir), /put the file back/);
    writeFileSync(store.path, older);
    bench.fleet = openFleet(dataDir);
    await until(
      'it leads, and asks',
      () => bench.fleet.leadership.leads && /confirm-restore/.test(fleetStatus(bench.fleet.modules).warnings),
    );
    assert.equal((await settled(bench.fleet, 1))[0].id, id);
    assert.equal(bench.fleet.instances.isSpared(bench.fleet.instances.get(id)), true);
  });

  test('that has only been moved needs no confirming', async (t) => {
    const bench = await startBench(t);
    await bench.fleet.apply(guestService());
    const [{ id }] = await settled(bench.fleet, 1);
    const dataDir = await copyOf(bench);
    await bench.fleet.close();
    bench.fleet = openFleet(dataDir);
    await until(
      'it leads, with no warning',
      () => bench.fleet.leadership.leads && !fleetStatus(bench.fleet.modules).warnings,
    );
    assert.deepEqual(running(bench), [id]);
  });

  test('that cannot be told from the original, as in a cloned machine, gives way to the one that answers', async (t) => {
    const bench = await startBench(t);
    await bench.fleet.apply(guestService());
    await settled(bench.fleet, 1);
    const dataDir = await copyOf(bench);
    bench.scale(2);
    await settled(bench.fleet, 2);
    const two = running(bench);
    const unmarked = new Store(dataDir);
    unmarked.replica.delete('provenance/1');
    unmarked.close();

    const clone = open(t, dataDir);
    await until('it says why', () => /another orchestrator of this fleet leads/.test(clone.leadership.problem), 20_000);
    bench.scale(3);
    const three = (await settled(bench.fleet, 3)).map(({ id }) => id);
    await settled(clone, 3);
    assert.ok(two.every((id) => three.includes(id)));
  });
});

describe('a rebuilt store', { concurrency: true }, () => {
  async function rebuiltWithout(t, table) {
    const bench = await startBench(t);
    await bench.fleet.apply(guestService());
    await settled(bench.fleet, 1);
    const { dataDir, store } = bench.fleet;
    await bench.fleet.close();
    const database = new DatabaseSync(store.path);
    const { rootpage } = database.prepare('SELECT rootpage FROM sqlite_schema WHERE name = ?').get(table);
    database.close();
    writeFileSync(store.path, readFileSync(store.path).fill(0xa5, (rootpage - 1) * 4096, rootpage * 4096));
    assert.deepEqual(repairStore(store.path, MIGRATIONS, true).lost, [table]);
    bench.fleet = openFleet(dataDir);
    return bench;
  }

  test('that lost only history is no copy, and leads at once', async (t) => {
    const { fleet } = await rebuiltWithout(t, 'deploys');
    assert.equal(fleet.leadership.leads, true);
    assert.doesNotMatch(`${fleetStatus(fleet.modules).warnings}`, /restored|revoked/);
  });

  test('that lost its fleet’s ID takes it from its agents', async (t) => {
    const bench = await rebuiltWithout(t, 'replica');
    await until('it leads', () => bench.fleet.leadership.leads);
    bench.scale(2);
    await settled(bench.fleet, 2);
  });
});
