import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setImmediate as settled } from 'node:timers/promises';
import * as fc from 'fast-check';
import { Campaign, INELIGIBLE_GRACE_MS } from '../../fleet/ha/etcd/campaign.ts';
import { readElection } from '../../fleet/ha/etcd/election-state.ts';
import { EtcdError } from '../../fleet/ha/etcd/errors.ts';

const LEASE_SECONDS = 4;

/** Keys, revisions and leases, as etcd has them. A lease runs out at the earliest moment that etcd allows. */
class Keys {
  now = 0;
  isFull = false;
  #revision = 0;
  #granted = 0;
  #keys = new Map();
  #leases = new Map();

  pass(milliseconds) {
    this.now += milliseconds;
    for (const [lease, end] of this.#leases) if (end <= this.now) this.revoke(lease);
  }

  grant(seconds) {
    const id = String(++this.#granted);
    this.#leases.set(id, this.now + seconds * 1000);
    return { id, seconds };
  }

  keepAlive(lease) {
    if (!this.#leases.has(lease)) return 0;
    this.#leases.set(lease, this.now + LEASE_SECONDS * 1000);
    return LEASE_SECONDS;
  }

  revoke(lease) {
    this.#leases.delete(lease);
    for (const [key, entry] of this.#keys) if (entry.lease === lease) this.#keys.delete(key);
  }

  range() {
    return { entries: [...this.#keys.values()] };
  }

  holds({ key, modRevision, value }) {
    const entry = this.#keys.get(key);
    return value === undefined ? (entry?.modRevision ?? 0) === modRevision : entry?.value === value;
  }

  transact({ guards, operations }) {
    if (this.isFull) throw new EtcdError('full', 'etcd is full.');
    if (!guards.every((guard) => this.holds(guard))) return { succeeded: false, ...this.range() };
    if (operations.some(({ lease }) => lease && !this.#leases.has(lease))) throw new Error('lease not found');
    const modRevision = ++this.#revision;
    for (const { put: key, value, lease, delete: gone } of operations) {
      if (key) this.#keys.set(key, { key, value, lease, modRevision });
      this.#keys.delete(gone);
    }
    return { succeeded: true, ...this.range() };
  }
}

/** Three orchestrators, whose every request, answer and `prepare` waits in `pending` for the test to let it through. */
function world() {
  const keys = new Keys();
  const pending = [];
  const call =
    (method) =>
    (...args) =>
      new Promise((resolve, reject) => {
        const lose = () => reject(new Error('no answer'));
        const arrive = () => {
          try {
            const answer = keys[method](...args);
            pending.push({ arrive: () => resolve(answer), lose });
          } catch (error) {
            reject(error);
          }
        };
        // A request that was given up may still arrive.
        const giveUp = () => [lose(), pending.push({ arrive, lose })];
        pending.push({ arrive, lose: giveUp });
      });
  const client = Object.fromEntries(['grant', 'keepAlive', 'revoke', 'range', 'transact'].map((m) => [m, call(m)]));
  const nodes = ['a', 'b', 'c'].map((name) => {
    const node = {
      name,
      isBusy: false,
      term: undefined,
      ineligibleReason: undefined,
      slept: 0,
      stepped: 0,
      campaign: undefined,
    };
    const participant = {
      self: () => ({ name, url: name, token: name, ineligibleReason: node.ineligibleReason }),
      leaseSeconds: LEASE_SECONDS,
      highestEpoch: 0,
      prepare: (term) =>
        new Promise((resolve, reject) => {
          node.term = term;
          pending.push({ arrive: resolve, lose: () => reject(new Error('cannot prepare')) });
        }),
    };
    const now = () => ({ wall: keys.now - node.stepped, steady: keys.now - node.slept });
    node.campaign = new Campaign(client, participant, now, () => {});
    return node;
  });
  const run = (node, job) => {
    if (node.isBusy) return;
    node.isBusy = true;
    node.campaign[job]()
      .catch(() => {})
      .then(() => (node.isBusy = false));
  };
  const take = (index) => pending.splice(index % pending.length, 1)[0];
  return { keys, nodes, pending, run, take };
}

const weighted = (weight, kind, most) => ({ weight, arbitrary: fc.tuple(fc.constant(kind), fc.nat(most)) });
const step = fc.oneof(
  weighted(12, 'round', 2),
  weighted(60, 'arrive', 5),
  weighted(3, 'lose', 5),
  weighted(6, 'pass', 1500),
  weighted(1, 'suspend', 5000),
  weighted(1, 'step back', 5000),
  weighted(1, 'resign', 2),
  weighted(1, 'abstain', 3),
  weighted(2, 'ineligible', 2),
);

test('whatever is delayed or lost, no two lead at once, the epoch never falls, and in the end one leads', async () => {
  let terms = 0;
  const property = fc.asyncProperty(fc.array(step, { minLength: 100, maxLength: 300, size: 'max' }), async (steps) => {
    const { keys, nodes, pending, run, take } = world();
    const leaders = () => nodes.filter(({ campaign }) => campaign.epoch !== undefined);
    const acts = {
      round: (n) => run(nodes[n], 'round'),
      resign: (n) => run(nodes[n], 'resign'),
      abstain: (n) => n === 0 && nodes[2].campaign.abstain(),
      ineligible: (n) => (nodes[n].ineligibleReason = nodes[n].ineligibleReason ? undefined : 'it reaches no host'),
      arrive: (n) => take(n)?.arrive(),
      lose: (n) => take(n)?.lose(),
      pass: (ms) => keys.pass(ms),
      suspend: (ms) => {
        keys.pass(ms);
        nodes[0].slept += ms;
      },
      'step back': (ms) => (nodes[1].stepped += ms),
    };
    let last = { epoch: 0, term: undefined };
    let stored = 0;
    const act = async (kind, n) => {
      acts[kind](n);
      await settled();
      const { highest } = readElection(keys.range().entries).epoch;
      assert.ok(highest >= stored);
      stored = highest;
      const [leader, second] = leaders();
      assert.equal(second?.name, undefined);
      if (!leader) return;
      const { term, campaign } = leader;
      assert.ok(keys.holds(term.guard) && !term.signal.aborted);
      if (term === last.term) return;
      assert.ok(campaign.epoch > last.epoch);
      assert.ok(!last.term || !keys.holds(last.term.guard));
      last = { epoch: campaign.epoch, term };
      terms += 1;
    };
    for (const [kind, n] of steps) await act(kind, n);
    for (let turn = 0; turn < 30 && leaders().length === 0; turn++) {
      await act('round', turn % nodes.length);
      while (pending.length > 0) await act('arrive', 0);
      await act('pass', 500);
    }
    assert.equal(leaders().length, 1);
  });
  await fc.assert(property, { seed: 11, numRuns: 100 });
  assert.ok(terms > 150, `only ${terms} terms were begun`);
});

/** A world in which nothing is lost, and `a` leads. `after` lets time pass, and returns who then leads. */
async function calmWorld() {
  const { keys, nodes, pending, run, take } = world();
  const after = async (milliseconds, fails = () => false) => {
    for (let passed = 0; passed < milliseconds; passed += 500) {
      keys.pass(500);
      for (const node of nodes.slice(0, 2)) {
        const { term } = node;
        run(node, 'round');
        for (await settled(); pending.length > 0; await settled()) {
          take(0)[node.term !== term && fails(node) ? 'lose' : 'arrive']();
        }
      }
    }
    return nodes.find(({ campaign }) => campaign.epoch !== undefined)?.name;
  };
  assert.equal(await after(1000), 'a');
  return { keys, a: nodes[0], b: nodes[1], after };
}

test('a leader gives way only to one that can do more, and not while it is ineligible for a moment', async () => {
  const { a, b, after } = await calmWorld();
  a.ineligibleReason = 'it reaches no host';
  assert.equal(await after(INELIGIBLE_GRACE_MS / 2), 'a');
  b.ineligibleReason = 'it reaches no host';
  assert.equal(await after(2 * INELIGIBLE_GRACE_MS), 'a');
  b.ineligibleReason = undefined;
  assert.equal(await after(INELIGIBLE_GRACE_MS), 'a');
  assert.equal(await after(1500), 'b');
  a.ineligibleReason = undefined;
  assert.equal(await after(2 * INELIGIBLE_GRACE_MS), 'b');
  assert.equal(b.campaign.epoch, 2);
});

test('an ineligible one leads if the other cannot prepare, or is stopping', async () => {
  const { a, b, after } = await calmWorld();
  a.ineligibleReason = 'its flows are not running';
  assert.equal(await after(INELIGIBLE_GRACE_MS + 2000, (node) => node === b), 'a');
  assert.ok(a.campaign.epoch > 2);
  assert.equal(await after(2 * INELIGIBLE_GRACE_MS), 'b');
  b.campaign.abstain();
  assert.equal(await after(1000), 'a');
});

test('a leader whose news a full etcd refuses still leads', async () => {
  const { keys, a, after } = await calmWorld();
  keys.isFull = true;
  a.ineligibleReason = 'it reaches no host';
  assert.equal(await after(2 * INELIGIBLE_GRACE_MS), 'a');
});

test('a leader whose lease runs out while etcd is silent blames no election', async () => {
  const { keys, a } = await calmWorld();
  keys.pass(LEASE_SECONDS * 1000);
  assert.match(a.campaign.status.problem, /lease in etcd was not renewed/);
});

test('keys of a newer Edgetide, or of something else, are named and not guessed at', () => {
  const stateOf = (value) => () => readElection([{ key: 'election/epoch', value, modRevision: 1 }]);
  assert.throws(stateOf('{"format":2,"epoch":3}'), /newer Edgetide.*Upgrade/);
  for (const value of ['', 'null', '7', '{"format":1}'])
    assert.throws(stateOf(value), /election\/epoch.*--etcd-prefix/);
  assert.equal(stateOf('{"format":1,"epoch":3,"later":true}')().epoch.highest, 3);
});
