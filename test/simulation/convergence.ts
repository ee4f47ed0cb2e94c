import { learns, namesInUse } from '../../lib/model/capacity.ts';
import { isInService } from '../../lib/model/instance.ts';
import { stopsFirst, warmBeside } from '../../lib/model/service.ts';
import { CAPACITIES, type Owner, SERVICES } from './owner.ts';
import type { World } from './world.ts';

/** What keeps the system from being at rest, and the invariant that it breaks if that lasts. */
type Unrest = [invariant: string, text: string];

const inForce = (entry) => (entry?.rollout?.state === 'rolled-back' ? entry.rollout.base : entry);
const sorted = (texts: string[]): string => texts.toSorted().join(' ') || 'nothing';

/** A command that the fleet has confirmed is never lost. */
export function checkNothingLost({ leader, trace }: World, owner: Owner): void {
  for (const name of SERVICES) {
    const version = leader.viewOf(name).entry?.service.env.VERSION;
    const expected = owner.versions.get(name);
    if (!expected.includes(version))
      trace.violate('durability', `${name} is at version ${version}, not ${expected.map(String).join(' or ')}.`);
  }
}

/** Undoes what the owner has done that no fleet could come to rest with, and returns whether there was any such thing. */
export function repair({ leader, hosts }: World, owner: Owner): boolean {
  const status = leader.status();
  const commands = [
    ...hosts.map(({ name, access }) => {
      const known = status.hosts.find((host) => host.name === name);
      if (!known) return owner.call('addHost', access);
      return (known.draining || known.leaving) && owner.call('drainHost', name, false);
    }),
    ...status.services.map(({ name, hold, rollout }) => {
      if (hold) return owner.call('resume', name);
      // A rollout is left to end by itself.
      const isFlawed = rollout?.state !== 'running' && inForce(leader.viewOf(name).entry).service.env.FLAW;
      return isFlawed && owner.apply(name);
    }),
  ];
  return commands.some(Boolean);
}

/** Returns the first way in which the hosts, the fleet and DNS differ from what the owner and the clients ask for. */
export function unrestIn(world: World, owner: Owner): Unrest | undefined {
  const { leader, hosts, orchestrators } = world;
  if (orchestrators.filter(({ leads }) => leads).length !== 1) return ['convergence', 'There is not just one leader.'];
  const status = leader.status();
  for (const service of status.services) {
    const text = unrestInService(world, owner, service);
    if (text) return ['convergence', `${service.name} ${text}. ${service.problem ?? ''}`];
  }
  const instances = status.services.flatMap((service) => service.instances);
  for (const { name, runtime, agent } of hosts) {
    const wanted = sorted(instances.filter(({ host }) => host === name).map(({ id }) => id));
    const [running, recorded] = [[...runtime.containers.keys()], agent.instances.reports().map(({ id }) => id)].map(
      sorted,
    );
    if (running === wanted && recorded === wanted) continue;
    return ['orphans', `${name} runs ${running}, its agent knows ${recorded}, and the fleet wants ${wanted}.`];
  }
  for (const { name, dns } of orchestrators) {
    for (const service of SERVICES) {
      const ready = sorted(
        instances.filter((each) => each.service === service && each.state === 'ready').map(({ address }) => address),
      );
      const named = sorted(dns.addressesOf(service));
      if (named !== ready) return ['convergence', `${name} names ${named} for ${service}, which is ready at ${ready}.`];
    }
  }
  return undefined;
}

function unrestInService(
  { leader, hosts }: World,
  owner: Owner,
  { name, desired, instances, rollout, stateful },
): string | undefined {
  if (rollout?.state === 'running' || stateful?.movingTo) return 'is still being rolled out or moved';
  const { service } = inForce(leader.viewOf(name).entry);
  // A rollback puts back what runs, and leaves the limits as they were last applied.
  const { replicas } = leader.viewOf(name).entry.service;
  const { min, max } = stateful ? { ...replicas, max: 1 } : replicas;
  const rates = Object.values(owner.demand[name]).filter((rate) => rate > 0);
  const capacities = namesInUse(service).map((build) => CAPACITIES[build]);
  const needs = (capacity, margin, spare) =>
    rates.reduce((sum, rate) => sum + Math.ceil((rate * margin) / capacity) + spare, 0);
  const within = (count) => Math.min(Math.max(count, min), max);
  const least = within(Math.ceil(rates.reduce((a, b) => a + b, 0) / Math.max(...capacities)));
  // Damping may keep one for its margin, and each build of a mix is rounded up.
  const most = within(
    Math.max(needs(Math.min(...capacities), 1.2, capacities.length - 1), min > 0 ? capacities.length : 0),
  );
  // Simulated requests never wait, so any count within its limits suits a service that learns.
  if (!learns(service) && (desired < least || desired > most))
    return `has a target of ${desired}, where its clients need ${least} to ${most}`;

  const warm = stopsFirst(service) ? 0 : warmBeside(desired, { replicas });
  const wanted = sorted([...Array(desired).fill('ready'), ...Array(warm).fill('warm')]);
  const states = sorted(instances.map(({ state }) => state));
  if (states !== wanted) return `has ${states}, and should have ${wanted}`;
  for (const { id, host, build, state } of instances) {
    const container = hosts.find((each) => each.name === host).runtime.containers.get(id);
    if (container?.state !== (state === 'warm' ? 'paused' : 'running'))
      return `has ${id} as ${state}, which is ${container?.state}`;
    const isCurrent = container.env.VERSION === service.env.VERSION && namesInUse(service).includes(build);
    if (!isCurrent) return `still runs ${id}, of ${build} at version ${container.env.VERSION}`;
    if ('PASSWORD' in service.env !== 'PASSWORD' in container.env) return `runs ${id} with the wrong secrets`;
  }
  return undefined;
}

/** Ends the trace of a run that has not come to rest with what `status` says. */
export function noteState({ leader, trace }: World): void {
  const { services = [], hosts = [] } = leader ? leader.status() : {};
  for (const { name, state, site = 'default', problem = '' } of hosts)
    trace.note('status', `${name} at ${site} is ${state}. ${problem}`);
  for (const { name, desired, instances, sites = [], problem = '' } of services) {
    const shares = sites.map(({ site, wanted, desired }) => ` (${site} wants ${wanted} and runs ${desired})`);
    trace.note('status', `${name} has a target of ${desired}${shares.join('')}. ${problem}`);
    for (const { id, build, revision, state, host } of instances)
      trace.note('status', `  ${id} (${build} ${revision}) is ${state} on ${host}`);
  }
}

/**
 * Gives every host more room if a service waits for some that the fleet may not make. Nothing displaces another service,
 * and a change of builds needs room for one more instance, since capacity must not fall.
 */
export function addRoomIfAsked({ leader, hosts, trace }: World): void {
  const isWaiting = ({ stateful, rollout, problem, instances, desired }) => {
    // A rollout's full site borrows room from another. One that runs more than its target, of one build, has the room.
    if (rollout?.state === 'running' && !stateful) {
      const serving = instances.filter(isInService);
      const hasRoom = serving.length > desired && new Set(serving.map(({ build }) => build)).size === 1;
      return !hasRoom && hosts.every(({ runtime, maxInstances }) => runtime.containers.size >= maxInstances);
    }
    return problem?.includes('is full') && (stateful || instances.filter(isInService).length > desired);
  };
  if (!leader?.status().services.some(isWaiting)) return;
  trace.note('owner', 'gives every host more room');
  trace.count('room added');
  for (const host of hosts) {
    host.maxInstances += 3;
    host.killAgent();
  }
}
