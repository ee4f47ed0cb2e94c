import { crc32 } from 'node:zlib';
import { type CertificateStatus, certificateTrouble } from '../../../lib/model/certificate.ts';
import { reportsFullDisk } from '../../../lib/model/full-disk.ts';
import type { Hold } from '../../../lib/model/hold.ts';
import type { Host } from '../../../lib/model/host.ts';
import type { Instance } from '../../../lib/model/instance.ts';
import { type FollowerStatus, keyOfFollower } from '../../../lib/model/name-servers.ts';
import type { Problem } from '../../../lib/model/problem.ts';
import type { PullAheadStatus } from '../../../lib/model/pull-ahead.ts';
import type { Rollout } from '../../../lib/model/rollout.ts';
import { followerTrouble, healthLines, NO_HOST_TEXT, readyCount, rolloutText } from '../../../lib/model/status-text.ts';
import { formatNames, plural } from '../../../lib/model/units.ts';
import type { Stateful } from '../../../lib/model/volume.ts';

/** What is wrong at one moment. */
export interface Finding extends Omit<Problem, 'since'> {
  /** It is ordinary until it has lasted this long. */
  graceMs?: number;
}

export interface FleetFacts {
  flowTrouble?: string;
  /** Why nobody leads. */
  leaderTrouble?: string;
  hasNameServer: boolean;
  followers: readonly FollowerStatus[];
  hosts: readonly Pick<Host, 'name' | 'state' | 'problem'>[];
}

export interface ServiceFacts {
  name: string;
  desired: number;
  instances: readonly Instance[];
  /** Why fewer instances run than desired. */
  obstacle?: string;
  stale?: boolean;
  outgrown?: boolean;
  /** The count beyond which more instances did not help. */
  ceiling?: number;
  /** The hosts that cannot count the clients from which it would learn. */
  uncountedAt?: readonly string[];
  hold?: Hold;
  rollout?: Rollout;
  stateful?: Stateful;
  /** Why its forecasts cannot be used. */
  forecastFault?: string;
}

/** The facts that cost more to gather, and change slowly. */
export interface UpkeepFacts {
  warnings: readonly string[];
  services: readonly { name: string; certificate?: CertificateStatus; pullAhead?: PullAheadStatus }[];
}

const GRACE_MS = { noneReady: 10_000, someReady: 30_000, uncounted: 10_000 };

const danger = (kind: Problem['kind'], text: string): Finding => ({ id: kind, kind, severity: 'danger', text });

function ofService(service: string, kind: Problem['kind'], text: string, more?: Partial<Finding>): Finding {
  return { id: `${kind}/${service}`, kind, severity: 'warning', text: `${service}: ${text}`, service, ...more };
}

function* hostFindings(hosts: FleetFacts['hosts']): Generator<Finding> {
  const isAnyUp = hosts.some(({ state }) => state === 'up');
  if (hosts.length === 0) {
    yield danger('no-host', NO_HOST_TEXT);
  } else if (hosts.every(({ state }) => state === 'connecting')) {
    yield danger('no-host', 'No host is up. The orchestrator is connecting to their agents.');
  }
  for (const { name: host, state, problem } of hosts) {
    if (state === 'unreachable') {
      const text = `Host ${host} is unreachable. ${problem ?? 'Check that its agent runs.'}`;
      yield { id: `host-lost/${host}`, kind: 'host-lost', severity: isAnyUp ? 'warning' : 'danger', text, host };
    } else if (state === 'up' && problem) {
      const kind = reportsFullDisk(problem) ? 'disk-full' : 'host-fault';
      yield { id: `${kind}/${host}`, kind, severity: 'warning', text: `${host}: ${problem}`, host };
    }
  }
}

export function* fleetFindings(facts: FleetFacts): Generator<Finding> {
  const { flowTrouble, leaderTrouble, hasNameServer, followers, hosts } = facts;
  if (leaderTrouble) yield danger('no-leader', leaderTrouble);
  if (flowTrouble) yield danger('flows-stopped', flowTrouble);
  else if (!hasNameServer) {
    yield danger('no-name-server', 'No name server is listening. Look at the balancer node in the editor.');
  }
  for (const follower of followers) {
    const text = followerTrouble(follower);
    if (text) yield { id: `name-server/${keyOfFollower(follower)}`, kind: 'name-server', severity: 'warning', text };
  }
  yield* hostFindings(hosts);
}

/** The four kinds share one ID, so that a service which goes from down to starting has not recovered. */
function instancesFinding({ name, desired, instances, obstacle, stateful }: ServiceFacts): Finding | undefined {
  const ready = readyCount(instances);
  const isShort = ready < desired;
  // An instance on a lost host is that host's problem, once it has been replaced.
  const ailing = instances.filter(
    ({ state }) => state === 'failed' || state === 'unready' || (state === 'unknown' && isShort),
  );
  if (!isShort && !obstacle && ailing.length === 0) return undefined;

  const failed = ailing.findLast(({ state }) => state === 'failed');
  const failure = failed && `An instance failed. ${failed.reason ?? 'Its agent gave no reason.'}`;
  const causes = [obstacle ?? failure, ...healthLines(ailing)].filter(Boolean);
  const isMoving = stateful?.movingTo || instances.some(({ state }) => state === 'starting' || state === 'draining');
  const finding = (kind: Problem['kind'], more?: Partial<Finding>): Finding => {
    const why = causes.join(' ') || 'It is waiting for instances to start.';
    return ofService(name, kind, `${ready} of ${desired} ready. ${why}`, { id: `instances/${name}`, ...more });
  };
  if (causes.length === 0) return finding('service-starting', { graceMs: GRACE_MS[ready ? 'someReady' : 'noneReady'] });
  if (ailing.length === 0 && isMoving) return finding('service-starting');
  if (!isShort) return finding('service-degraded');
  return ready === 0 ? finding('service-down', { severity: 'danger' }) : finding('service-short');
}

export function* serviceFindings(facts: ServiceFacts): Generator<Finding> {
  const { name, desired, stale, outgrown, ceiling, uncountedAt = [], hold, rollout, stateful, forecastFault } = facts;
  const instances = instancesFinding(facts);
  if (instances) yield instances;
  if (rollout?.state === 'rolled-back') {
    yield ofService(name, 'rollback', rolloutText(rollout), { id: `rollback/${name}/${rollout.since}` });
  }
  if (forecastFault) {
    yield ofService(name, 'predictor', `Its predictor is failing. ${forecastFault}. Look at that node in the editor.`);
  }
  const volume = [stateful?.moveFailure, stateful?.notice].filter(Boolean).join(' ');
  if (volume) yield ofService(name, 'volume', volume);
  if (outgrown) {
    const limit = hold ? `it is ${hold.kind} there` : stateful ? 'it is stateful' : 'that is its maximum';
    yield ofService(name, 'outgrown', `Demand is more than ${plural(desired, 'instance')} can serve, and ${limit}.`);
  }
  if (ceiling !== undefined && !hold) {
    const text = `More than ${plural(ceiling, 'instance')} answered no more requests, so it stays there for now.`;
    yield ofService(name, 'stalled', `${text} Look for what they share, such as a database or a full host.`);
  }
  if (uncountedAt.length > 0) {
    const text = `${formatNames(uncountedAt, 3)} cannot count its connections, so it learns nothing and stays at ${desired}.`;
    yield ofService(name, 'uncounted', `${text} Give it a \`capacity\`.`, { graceMs: GRACE_MS.uncounted });
  }
  if (stale) yield ofService(name, 'stale', `Counts have stopped arriving, so it stays at ${desired}.`);
}

/** A warning is known by its first clause without any times, since the rest may change while it lasts. */
function warningId(text: string): string {
  const [subject = ''] = text.replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, '').split(/[.,] /);
  return `orchestrator/${crc32(subject).toString(16)}`;
}

export function* upkeepFindings({ warnings, services }: UpkeepFacts): Generator<Finding> {
  for (const [id, texts] of Map.groupBy(warnings, warningId)) {
    const text = texts.join(' ');
    yield { id, kind: reportsFullDisk(text) ? 'disk-full' : 'orchestrator', severity: 'warning', text };
  }
  for (const { name, certificate, pullAhead } of services) {
    const tls = certificate && certificateTrouble(certificate);
    if (tls) yield ofService(name, 'certificate', tls.text, { severity: tls.tone });
    const [pull] = pullAhead?.failures ?? [];
    if (pull)
      yield ofService(name, 'pull', `${plural(pull.hosts.length, 'host')} could not pull its image. ${pull.reason}`);
  }
}
