import type { Advice, DemandUnit } from './demand.ts';
import type { Instance } from './instance.ts';
import type { LeadershipStatus } from './leadership.ts';
import type { Learned } from './load.ts';
import type { FollowerStatus } from './name-servers.ts';
import { figureText } from './profile.ts';
import type { Rollout } from './rollout.ts';
import { formatNumber, plural } from './units.ts';

/** An instance's state as the dashboard shows it, with `starting` split into pulling and booting. */
export const STAGES = ['pulling', 'booting', 'ready', 'unready', 'draining', 'warm', 'failed', 'unknown'] as const;
export type Stage = (typeof STAGES)[number];

export function stageOf({ state, phase }: Pick<Instance, 'state' | 'phase'>): Stage {
  if (state !== 'starting') return state;
  return phase === 'pulling' ? 'pulling' : 'booting';
}

type Shown = Pick<Instance, 'id' | 'host' | 'state' | 'reason' | 'lastResort'>;

function rotationText(some: readonly Shown[]): string {
  const them = some.length === 1 ? 'it' : 'them';
  if (some.some(({ lastResort }) => lastResort)) return `With none ready, clients are still sent to ${them}.`;
  return `No new client is sent to ${them}.`;
}

/** Describes one service's unready instances in one line, and those of unknown state in another, if it has any. */
export function healthLines(instances: readonly Shown[]): string[] {
  const unready = instances.filter(({ state }) => state === 'unready');
  const unknown = instances.filter(({ state }) => state === 'unknown');
  const [first] = unready;
  const more = unready.length > 1 ? `, as with ${plural(unready.length - 1, 'other')}` : '';
  const hosts = [...new Set(unknown.map(({ host }) => host))];
  const lost = hosts.length === 1 ? `${hosts[0]} is` : `${hosts.length} hosts are`;
  return [
    ...(first ? [`${first.id} is unready${more}. ${first.reason} ${rotationText(unready)}`] : []),
    ...(unknown.length > 0
      ? [
          `The state of ${plural(unknown.length, 'instance')} is unknown, since ${lost} unreachable. ${rotationText(unknown)}`,
        ]
      : []),
  ];
}

/** The words that follow a figure of demand. */
export const UNIT_NAMES: Record<DemandUnit, string> = {
  requests: 'requests',
  connections: 'connections',
  mixed: 'requests and connections',
  lookups: 'lookups',
  cpu: 'millicores of CPU',
  outside: 'by an outside figure',
};

/** Returns one line of advice on capacity for each build. */
export function adviceLines(advice: readonly Advice[] = []): string[] {
  return advice.map(({ build, capacity, basis }) => {
    const whose = advice.length > 1 ? ` for build ${build}` : '';
    return capacity
      ? `Suggested${whose}: \`capacity: ${capacity}\`. ${basis}`
      : `No capacity to suggest${whose} yet. ${basis}`;
  });
}

/** Says what a service with no `capacity` has learned. A `request` is a connection where requests are not seen. */
export function learnedText({ concurrency, handled, serviceMs, rate }: Learned, unit: DemandUnit): string {
  const noun = unit === 'connections' ? 'connection' : 'request';
  const time = serviceMs === undefined ? '' : `, in ${figureText('boot', serviceMs)} each`;
  if (concurrency && rate) {
    const each = `about ${formatNumber(Number(rate.toPrecision(2)))} ${noun}s a second`;
    // Until the concurrency is exact, the time of a request may include a wait.
    const how = concurrency > handled ? `at most ${concurrency} at a time` : `${concurrency} at a time${time}`;
    return `Learned: an instance serves ${each}, ${how}.`;
  }
  if (handled === 1 && !time) return 'Learning: no instance has been seen at its limit yet.';
  return `Learning: an instance has taken ${plural(handled, noun)} at a time${time}, and not yet been seen at its limit.`;
}

export const NO_HOST_TEXT: string =
  'There is no host to run anything on. Add one over SSH with `edgetide host add USER@HOST`. ' +
  'Or run `edgetide agent` on a machine, and then the `host add` line that it prints.';

export function rolloutText({ from, to, revision, state, share, reason }: Rollout): string {
  const next = from === to ? `revision ${revision} of ${to}` : to;
  const change = from === to ? `rollout of ${next}` : `swap from ${from} to ${to}`;
  if (state === 'running') return `The ${change} is running: ${next} has ${Math.round(share * 100)}% of the traffic.`;
  return [`The ${change} ${state === 'done' ? 'is done' : 'was rolled back'}.`, reason].filter(Boolean).join(' ');
}

/** Says who leads and who stands by, as one orchestrator sees it. */
export function leadershipText({ role, self, leader, epoch, orchestrators }: LeadershipStatus): string {
  if (role === 'stalled' && leader)
    return `This is ${self.name}, which cannot stand by. ${leader.name} leads, at ${leader.url}.`;
  if (role === 'stalled') return `This is ${self.name}, which knows of no leader.`;
  const term = epoch === undefined ? '' : ` in epoch ${epoch}`;
  if (role === 'standby') return `This is ${self.name}, a standby. ${leader?.name} leads${term}, at ${leader?.url}.`;
  const others = orchestrators.map(({ name }) => name).filter((name) => name !== self.name);
  return `This is ${self.name}, which leads${term}. ${others.length > 0 ? `Standing by: ${others.join(', ')}.` : 'It has no standby.'}`;
}

/**
 * Says what is wrong with another name server, and the remedy. A stopped one counts, since it is still in the NS
 * records.
 */
export function followerTrouble({ name, kind, state, missed, withheld }: FollowerStatus): string | undefined {
  if (state === 'live' && !withheld) return undefined;
  const subject = kind === 'dns' ? `The name server ${name}` : `The name server of the orchestrator ${name}`;
  if (state === 'live') {
    const remedy = kind === 'dns' ? ' If those are gone for good, stop it, delete its table.json and start it.' : '';
    return `${subject} keeps an earlier table, which has names that this orchestrator lacks.${remedy}`;
  }
  const forget = `or if it is gone for good, run \`edgetide dns forget ${name}\`.`;
  if (state === 'stopped') return `${subject} has stopped. Start it, ${forget}`;
  const effect = missed ? 'Its lookups go uncounted, and it may give old addresses.' : 'It may give old addresses.';
  return `${subject} is silent. ${effect} Look at its log, ${forget}`;
}

export function readyCount(instances: readonly Pick<Instance, 'state'>[]): number {
  return instances.filter(({ state }) => state === 'ready').length;
}
