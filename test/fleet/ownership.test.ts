import assert from 'node:assert/strict';
import { cpSync, readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { describe, test } from 'node:test';
import { fleetStatus } from '../../fleet/api/status.ts';
import { AgentClient } from '../../fleet/hosts/agent-client.ts';
import { isSpared, MIGRATIONS, repairStore, Store } from '../../fleet/state/index.ts';
import { startBench } from '../support/bench.ts';
import { goneCommand } from '../support/samples.ts';
import { scratchDir } from '../support/scratch.ts';
import { until } from '../support/until.ts';
import { virtualBench } from '../support/virtual-bench.ts';

const running = (...hosts) => hosts.flatMap((host) => host.ids()).sort();
const warningsOf = ({ fleet }) => fleetStatus(fleet.modules).warnings;
const sender = (run, epoch = 0, fleet = 'ours') => ({ fleet, run, epoch, require: () => epoch });

/** Copies the data directory as it is now, and starts the bench's own fleet again. */
async function copyOf(bench) {
  const copy = scratchDir();
  await bench.stop();
  cpSync(bench.dataDir, copy, { recursive: true });
  await bench.start();
  await bench.allUp();
  return copy;
}

async function withOneInstance(t, names = ['a']) {
  const parts = await virtualBench(t, names);
  await parts.bench.apply();
  const [{ id }] = await parts.bench.settled(1);
  return { ...parts, id };
}

describe('an agent', () => {
  test('belongs to one fleet, over its own restart too, until `host rm` frees it', async (t) => {
    const { lab, bench: first, a } = await virtualBench(t);
    const second = await lab.orchestrator();
    await assert.rejects(second.add(a), /a belongs to another fleet.*--force/);
    const mend = first.cutOff();
    a.killAgent();
    await a.start();
    await assert.rejects(second.add(a), /belongs to another fleet/);
    mend();
    await lab.wait(5);
    await first.fleet.links.forget('a');
    await second.add(a);
    await assert.rejects(first.add(a), /belongs to another fleet/);
  });

  test('that is taken by force leaves its old fleet, which says so, replaces it once and cannot free it', async (t) => {
    const { lab, bench: loser, a, b } = await virtualBench(t, ['a', 'b']);
    const winner = await lab.orchestrator();
    const ids = new Set();
    for (const { agent } of [a, b]) agent.instances.on('event', ({ instance }) => instance && ids.add(instance.id));
    await loser.apply({ replicas: { min: 2, max: 2 } });
    await loser.settled(2);
    await winner.add(a, { force: true });
    await lab.until('it says why', () => /belongs to another fleet/.test(loser.fleet.hosts.get('a').problem));
    await lab.until('b has both', () => loser.ready().filter(({ host }) => host === 'b').length === 2);
    await lab.until('a is empty', () => a.ids().length === 0);
    await assert.rejects(loser.fleet.links.client('a').call('reportNow'), /belongs to another fleet/);
    await loser.fleet.links.forget('a');
    await assert.rejects(loser.add(a), /belongs to another fleet/);
    assert.equal(ids.size, 3);
  });

  test('that has no fleet, as after an upgrade, joins the one that lists it', async (t) => {
    const { lab, bench } = await virtualBench(t, []);
    const [a, other] = [await lab.host('a'), await lab.orchestrator()];
    await bench.fleet.catalogue.putHost({ ...a.access, leaving: false });
    await bench.restart();
    await bench.allUp();
    await assert.rejects(other.add(a), /belongs to another fleet/);
  });

  test('refuses a second orchestrator of its fleet, and obeys a higher epoch of that fleet alone', async (t) => {
    const bench = await startBench(t);
    const agent = bench.agents.get('a');
    const { fleet } = await new AgentClient(agent).state();
    const twin = new AgentClient(agent, undefined, sender('twin', 0, fleet));
    for (const change of [
      () => twin.command('web-1', goneCommand()),
      () => twin.call('reportNow'),
      () => twin.call('fronts', { format: 1, epoch: 0, sender: 'twin', version: 1, zones: [], fronts: [] }),
      () => twin.call('resolver', { epoch: 0, zones: [] }),
      () => twin.call('release'),
    ]) {
      await assert.rejects(change, /obeys another orchestrator/);
    }
    await assert.rejects(
      new AgentClient(agent, undefined, sender('x', 9, 'theirs')).call('reportNow'),
      /another fleet/,
    );
    await assert.rejects(new AgentClient(agent, undefined, sender('a b')).call('reportNow'), /header edgetide-run/);
    await new AgentClient(agent, undefined, sender('twin', 1, fleet)).call('reportNow');
    await until('the first has stopped', () => !bench.fleet.leadership.leads);
  });

  test('obeys its orchestrator again after a power cut that left the connection half open', async (t) => {
    const { lab, bench, a, id } = await withOneInstance(t);
    await bench.cutPower();
    const again = await lab.orchestrator({ dataDir: bench.dataDir });
    await again.scale(2);
    await again.settled(2);
    assert.deepEqual([a.ids()[0], again.fleet.leadership.epoch, warningsOf(again)], [id, 0, undefined]);
  });
});

describe('a copy of a data directory', () => {
  test('changes nothing beside the original, even while that is cut off, until it is forced to', async (t) => {
    const { lab, bench, a, b } = await withOneInstance(t, ['a', 'b']);
    const fences = [a, b].map(({ agent }) => agent.instances.fence);
    const dataDir = await copyOf(bench);
    await bench.scale(3);
    await bench.settled(3);
    const three = running(a, b);

    const copy = await lab.orchestrator({ dataDir });
    const { leadership, hosts } = copy.fleet;
    await lab.until('it says why', () => /a copy, and another orchestrator.*--force/.test(leadership.problem));
    await assert.rejects(copy.add(a), /another orchestrator of this fleet/);
    const mend = bench.cutOff();
    for (const host of [a, b]) for (const connection of host.process.connections) connection.close();
    await lab.until('both have been left for longer than a copy waits', () =>
      fences.every(({ unledMs }) => unledMs > 12_000),
    );
    assert.deepEqual([leadership.leads, ...hosts.all().map(({ state }) => state)], [false, 'up', 'up']);
    assert.deepEqual(running(a, b), three);
    mend();
    await bench.allUp();
    await bench.scale(4);
    await bench.settled(4);

    await copy.add(a, { force: true });
    await lab.until('the original has stopped', () => /obeys a leader of epoch 1/.test(bench.fleet.leadership.problem));
    await lab.until('the copy has both hosts', () => fences.every(({ epoch }) => epoch === 1));
    assert.equal(leadership.leads, true);
  });

  test('takes over from an original that lost power, and spares what it does not know over a restart', async (t) => {
    const { lab, bench, a, id } = await withOneInstance(t);
    const dataDir = await copyOf(bench);
    await bench.apply({ name: 'later' });
    await bench.apply({ env: { GREETING: 'later' }, rollout: { steps: [] } });
    await lab.until('the release is out', () => !bench.fleet.instances.get(id));
    await Promise.all([bench.settled(1), bench.settled(1, 'later')]);
    const unknown = running(a);
    await bench.cutPower();

    const copy = await lab.orchestrator({ dataDir });
    const ownReady = () => copy.ready().filter((each) => !unknown.includes(each.id));
    await lab.until('its own release runs', () => copy.fleet.leadership.leads && ownReady().length === 1);
    await copy.restart();
    assert.equal(copy.fleet.leadership.leads, true);
    await copy.scale(2);
    await lab.until('it has grown', () => ownReady().length === 2);
    await copy.scale(1);
    await lab.until('it removes what it started itself', () => running(a).length === 3);
    assert.deepEqual(
      unknown.map((each) => copy.fleet.instances.get(each)?.state),
      ['ready', 'ready'],
    );
  });

  test('that is put back in the place of an emptied store spares what it does not know', async (t) => {
    const { lab, bench } = await virtualBench(t);
    const older = readFileSync(join(await copyOf(bench), 'fleet.db'));
    await bench.apply();
    const [{ id }] = await bench.settled(1);
    const { path } = bench.fleet.store;
    await bench.stop();
    truncateSync(path, 0);
    await assert.rejects(bench.start(), /put the file back/);
    writeFileSync(path, older);
    await bench.start();
    await lab.until(
      'it leads, and asks',
      () => bench.fleet.leadership.leads && /confirm-restore/.test(warningsOf(bench)),
    );
    await lab.wait(10);
    const [kept] = await bench.settled(1);
    assert.deepEqual([kept.id, isSpared(kept, bench.fleet.catalogue.hosts.get('a'))], [id, true]);
  });

  test('that has only been moved needs no confirming', async (t) => {
    const { lab, bench, a, id } = await withOneInstance(t);
    const dataDir = await copyOf(bench);
    await bench.stop();
    const moved = await lab.orchestrator({ dataDir });
    await lab.until('it leads, with no warning', () => moved.fleet.leadership.leads && !warningsOf(moved));
    assert.deepEqual(running(a), [id]);
  });

  test('that cannot be told from the original, as in a cloned machine, gives way to the one that answers', async (t) => {
    const { lab, bench, a } = await withOneInstance(t);
    const dataDir = await copyOf(bench);
    await bench.scale(2);
    await bench.settled(2);
    const two = running(a);
    const unmarked = new Store(dataDir);
    unmarked.replica.delete('provenance/1');
    unmarked.close();

    const clone = await lab.orchestrator({ dataDir });
    await lab.until('it says why', () =>
      /another orchestrator of this fleet leads/.test(clone.fleet.leadership.problem),
    );
    await bench.scale(3);
    const three = (await bench.settled(3)).map(({ id }) => id);
    await clone.settled(3);
    assert.ok(two.every((id) => three.includes(id)));
  });
});

describe('a rebuilt store', () => {
  async function rebuiltWithout(t, table) {
    const { lab, bench } = await withOneInstance(t);
    const { path } = bench.fleet.store;
    await bench.stop();
    const database = new DatabaseSync(path);
    const { rootpage } = database.prepare('SELECT rootpage FROM sqlite_schema WHERE name = ?').get(table);
    database.close();
    writeFileSync(path, readFileSync(path).fill(0xa5, (rootpage - 1) * 4096, rootpage * 4096));
    assert.deepEqual(repairStore(path, MIGRATIONS, true).lost, [table]);
    await bench.start();
    return { lab, bench };
  }

  test('that lost only history is no copy, and leads at once', async (t) => {
    const { bench } = await rebuiltWithout(t, 'deploys');
    assert.equal(bench.fleet.leadership.leads, true);
    assert.doesNotMatch(`${warningsOf(bench)}`, /restored|revoked/);
  });

  test('that lost its fleet’s ID takes it from its agents', async (t) => {
    const { lab, bench } = await rebuiltWithout(t, 'replica');
    await lab.until('it leads', () => bench.fleet.leadership.leads);
    await bench.scale(2);
    await bench.settled(2);
  });
});
