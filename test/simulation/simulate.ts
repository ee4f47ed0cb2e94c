import { addRoomIfAsked, checkNothingLost, noteState, repair, unrestIn } from './convergence.ts';
import { FAULTS } from './faults.ts';
import { LOOK_EVERY_MS } from './invariants.ts';
import { checkBarsHaveLines } from './lines.ts';
import { Owner, SERVICES } from './owner.ts';
import { Random } from './random.ts';
import type { Trace } from './trace.ts';
import { World } from './world.ts';

// Most runs are short, since a run's cost goes by its length, and many short ones find more.
const TROUBLE_MS = [6000, 10_000, 14_000, 30_000];
// An address is held for a minute, and a host that has failed is tried again within another.
const CONVERGENCE_LIMIT_MS = 180_000;
const VISIT_EVERY_MS = 500;
const ROOM_WAIT_MS = 40_000;
const REST_MS = 1000;

/** Runs the story that the seed tells: a fleet is set up, meets commands and faults, and must then come to rest. */
export async function simulate(seed: number): Promise<Trace> {
  const random = new Random(seed);
  const world = new World(random.fork());
  const { clock, trace, invariants } = world;
  const owner = new Owner(world, random.fork());
  const crashed = (error) => trace.violate('no crash', String(error?.stack ?? error));
  // The test runner's own listeners would blame whichever test is running, and name no seed.
  const listeners = process.listeners('unhandledRejection');
  process.removeAllListeners('unhandledRejection').on('unhandledRejection', crashed);
  try {
    clock.every(LOOK_EVERY_MS, () => invariants.look());
    clock.every(VISIT_EVERY_MS, () => owner.visit(VISIT_EVERY_MS));
    await setUp(world, owner);
    await makeTrouble(world, owner, random);
    await comeToRest(world, owner);
  } catch (error) {
    crashed(error);
  } finally {
    process.off('unhandledRejection', crashed);
    for (const listener of listeners) process.on('unhandledRejection', listener);
    world.close();
  }
  return trace;
}

/** Lets time pass until the work is done. */
async function finish({ clock }: World, work: Promise<unknown>): Promise<void> {
  let isDone = false;
  const done = work.finally(() => (isDone = true));
  await clock.run(CONVERGENCE_LIMIT_MS, () => isDone);
  if (!isDone) throw new Error('The set-up hangs.');
  await done;
}

async function setUp(world: World, owner: Owner): Promise<void> {
  const { hosts, orchestrators, clock } = world;
  await finish(world, Promise.all([...hosts, ...orchestrators].map((machine) => machine.start())));
  await clock.run(CONVERGENCE_LIMIT_MS, () => world.leader);
  const commands = async () => {
    if (world.hasSites) await owner.addSite();
    for (const [at, { access }] of hosts.entries()) {
      await owner.call('addHost', world.hasSites && at === 1 ? { ...access, site: 'north' } : access);
    }
    await owner.setSecret();
    for (const service of SERVICES) {
      await owner.apply(service);
      owner.changeDemand(service);
    }
  };
  await finish(world, commands());
  await clock.run(1500);
}

async function makeTrouble(world: World, owner: Owner, random: Random): Promise<void> {
  const { clock, trace } = world;
  // Each seed has only some kinds of fault, so that no kind always hides what another would show.
  const kinds = Object.keys(FAULTS).filter(() => random.chance(0.4));
  const endings = new Set<() => void>();
  const strike = (kind: string) => {
    const [victim, end] = FAULTS[kind](world, random) ?? [];
    if (!victim) return;
    trace.note('FAULT', `${kind}: ${victim}`);
    trace.count(kind);
    if (!end) return;
    const ending = () => {
      if (!endings.delete(ending)) return;
      trace.note('mended', `${kind}: ${victim}`);
      end();
    };
    endings.add(ending);
    clock.after(random.between(50, random.pick([1000, 6000, 16_000])), ending);
  };
  for (const end = clock.monotonic() + random.pick(TROUBLE_MS); clock.monotonic() < end && !trace.violation; ) {
    if (kinds.length > 0 && random.chance(0.4)) strike(random.pick(kinds));
    else random.pick(owner.actions)();
    // Races need events that are milliseconds apart.
    await clock.run(random.between(0, random.pick([10, 300, 2000, 3000])), () => trace.violation);
  }
  for (const ending of endings) ending();
}

async function comeToRest(world: World, owner: Owner): Promise<void> {
  const { clock, trace, hosts, orchestrators } = world;
  trace.note('world', 'has no more faults');
  let unrest;
  let restMs = 0;
  clock.every(ROOM_WAIT_MS, () => addRoomIfAsked(world));
  for (const end = clock.monotonic() + CONVERGENCE_LIMIT_MS; restMs <= REST_MS; restMs = unrest ? 0 : restMs + 1000) {
    // One that was struck again as it stopped is still down.
    for (const machine of [...hosts, ...orchestrators]) machine.start();
    await clock.run(1000, () => trace.violation);
    if (trace.violation) return;
    if (!world.leader) unrest = ['convergence', 'Nobody leads.'];
    else if (owner.isWaiting || repair(world, owner))
      unrest = ['convergence', 'The owner’s commands do not get through.'];
    else unrest = unrestIn(world, owner);
    if (!unrest || clock.monotonic() < end) continue;
    noteState(world);
    return trace.violate(...unrest);
  }
  checkNothingLost(world, owner);
  checkBarsHaveLines(world);
  trace.count('at rest');
}
