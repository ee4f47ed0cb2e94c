import type { Command, KeepCommand } from '../lib/model/agent-wire.ts';
import { refuseConflict } from '../lib/model/errors.ts';
import type { PullProgress } from '../lib/model/image.ts';
import {
  type ImageSource,
  type InstanceReport,
  type InstanceSpec,
  labelsOf,
  type Startup,
} from '../lib/model/instance.ts';
import type { SecretValues } from '../lib/model/secret.ts';
import type { Subnet } from '../lib/support/addresses.ts';

/** Each stage is the work that comes next. `cleaning` and `failed` are a failure before and after its clean-up. */
export type Stage =
  | 'pulling'
  | 'booting'
  | 'probing'
  | 'ready'
  | 'draining'
  | 'pausing'
  | 'warm'
  | 'resuming'
  | 'stopping'
  | 'cleaning'
  | 'failed'
  | 'gone';

export interface InstanceRecord {
  id: string;
  spec: InstanceSpec;
  /** Kept for as long as the instance, so that they can be hidden in its output. */
  secrets?: SecretValues;
  stage: Stage;
  /** Its goal is to be warm. */
  standby?: boolean;
  version: number;
  /** Seconds, both from the latest command. */
  ttl: number;
  drainTimeout: number;
  /** Seconds, if the command that removes it gave them. They override its spec's. */
  stopTimeout?: number;
  address?: string;
  /** Its weight in HAProxy, once the fleet has sent one. */
  weight?: number;
  reason?: string;
  /** Why the last probe of a slow start failed. */
  probeFault?: string;
  /** Why its probes fail, while it is out of rotation. It stays in the stage `ready` meanwhile, with its clients. */
  unready?: string;
  /** A failure's last output, kept because cleaning up removes the log. */
  lastLog?: string;
  createdAt: number;
  /** When it passed its first probe. */
  startedAt?: number;
  /** Once set, the address may be in resolvers' caches. */
  readyAt?: number;
  startup?: Startup;
  progress?: PullProgress;
  /** Once it is gone: the milliseconds that `stopping` took. */
  removal?: number;
}

/**
 * How the work of one stage ended. `took` is in milliseconds, and `pullMs` is the part of a boot that was a pull. A
 * resume `isServing` if the instance has passed a probe, and clients can already reach it.
 */
export type Result = { from: Stage } & (
  | { done: true; took: number; image?: ImageSource; pullMs?: number; isServing?: boolean }
  | { done: false; reason: string; lastLog?: string }
);

export function createRecord(id: string, command: KeepCommand, now: number): InstanceRecord {
  const { goal, spec, secrets, version, ttl } = command;
  const standby = goal === 'warm';
  return { id, spec, secrets, stage: 'pulling', standby, version, ttl, drainTimeout: 0, createdAt: now };
}

/** Whether it is paused, or may be. */
export function isPaused({ stage }: InstanceRecord): boolean {
  return stage === 'pausing' || stage === 'warm' || stage === 'resuming';
}

export function mayHaveClients({ stage, readyAt }: InstanceRecord): boolean {
  return readyAt !== undefined && (stage === 'probing' || stage === 'ready' || stage === 'draining');
}

function stageTowards(goal: Command['goal'], record: InstanceRecord): Stage {
  const { stage } = record;
  if (goal === 'ready') {
    // It has not been probed while it drained or stood still, so it must answer before it is named in DNS again.
    if (stage === 'draining') return 'probing';
    return isPaused(record) ? 'resuming' : stage;
  }
  if (mayHaveClients(record)) return 'draining';
  if (goal === 'warm') return stage === 'resuming' ? 'pausing' : stage;
  return stage === 'gone' ? stage : 'stopping';
}

/** It is probed afresh on its way back to `ready`, so what earlier probes found is dropped as it leaves. */
function inStage(record: InstanceRecord, stage: Stage): InstanceRecord {
  return { ...record, stage, unready: stage === 'ready' ? record.unready : undefined };
}

/** `unready` is why its probes have taken it out of rotation, or undefined if they have found it well. */
export function afterHealth(record: InstanceRecord, unready: string | undefined): InstanceRecord {
  return record.stage === 'ready' && unready !== record.unready ? { ...record, unready } : record;
}

export function afterCommand(record: InstanceRecord, command: Command): InstanceRecord {
  if (command.version <= record.version) return record;
  return {
    ...inStage(record, stageTowards(command.goal, record)),
    ...(command.goal === 'gone' && { stopTimeout: command.stopTimeout ?? record.stopTimeout }),
    standby: command.goal === 'warm',
    version: command.version,
    ttl: Math.max(record.ttl, command.ttl),
    drainTimeout: command.goal === 'ready' ? record.drainTimeout : command.drainTimeout,
  };
}

const STAGE_AFTER: Partial<Record<Stage, Stage>> = {
  pulling: 'booting',
  booting: 'probing',
  probing: 'ready',
  draining: 'stopping',
  pausing: 'warm',
  resuming: 'probing',
  stopping: 'gone',
  cleaning: 'failed',
};

function stageAfter({ stage, standby }: InstanceRecord, { isServing }: Result & { done: true }): Stage {
  if (standby && (stage === 'probing' || stage === 'draining')) return 'pausing';
  return stage === 'resuming' && isServing ? 'ready' : (STAGE_AFTER[stage] ?? stage);
}

const LOG_LINES_IN_REASON = 5;

function lastOutput(log = ''): string {
  const lines = log.replaceAll('\0', '').trim().split('\n').slice(-LOG_LINES_IN_REASON).join(' | ').slice(-600);
  return lines && ` Last output: ${lines}`;
}

/** Gives a failure its last output, in place of what was read earlier. An empty log changes nothing. */
export function withLastLog(record: InstanceRecord, lastLog: string | undefined): InstanceRecord {
  if (!lastLog || lastLog === record.lastLog) return record;
  const { reason = '' } = record;
  const cause = reason.slice(0, reason.length - lastOutput(record.lastLog).length);
  return { ...record, reason: `${cause}${lastOutput(lastLog)}`, lastLog };
}

const CANNOT_FAIL: readonly Stage[] = ['draining', 'stopping', 'cleaning', 'failed', 'gone'];

export function afterResult(record: InstanceRecord, result: Result, now: number): InstanceRecord {
  const from = record.stage;
  // A command moved it on while the work was running.
  if (result.from !== from) return record;
  if (!result.done) {
    if (CANNOT_FAIL.includes(from)) return record;
    return withLastLog({ ...inStage(record, 'cleaning'), reason: result.reason }, result.lastLog);
  }
  const stage = stageAfter(record, result);
  const next = { ...inStage(record, stage), startup: startupAfter(record, result) };
  if (from === 'probing') next.startedAt ??= now;
  if (from === 'stopping') next.removal = Math.round(result.took);
  if (stage === 'ready') next.readyAt ??= now;
  if (stage === 'failed' || stage === 'gone') next.address = undefined;
  return next;
}

const TIMED_AS: Partial<Record<Stage, keyof Startup>> = { pulling: 'pull', booting: 'boot', probing: 'probe' };

/** Only the first start is timed, not the probe after it has been resumed or taken back from draining. */
function startupAfter(
  { stage, startup, startedAt }: InstanceRecord,
  { took, image, pullMs }: Result & { done: true },
): Startup | undefined {
  const part = TIMED_AS[stage];
  if (!part || startedAt !== undefined) return startup;
  if (pullMs !== undefined) {
    const pull = Math.round(Math.min(pullMs, took));
    return { image: 'pulled', pull, boot: Math.round(took) - pull, probe: 0 };
  }
  return {
    pull: 0,
    boot: 0,
    probe: 0,
    ...startup,
    image: image ?? startup?.image ?? 'local',
    [part]: Math.round(took),
  };
}

const REPORTED_AS: Record<Stage, Pick<InstanceReport, 'state' | 'phase'>> = {
  pulling: { state: 'starting', phase: 'pulling' },
  booting: { state: 'starting', phase: 'booting' },
  probing: { state: 'starting', phase: 'probing' },
  ready: { state: 'ready' },
  draining: { state: 'draining' },
  pausing: { state: 'starting', phase: 'pausing' },
  warm: { state: 'warm' },
  resuming: { state: 'starting', phase: 'resuming' },
  stopping: { state: 'draining', phase: 'stopping' },
  gone: { state: 'draining', phase: 'stopping' },
  cleaning: { state: 'failed' },
  failed: { state: 'failed' },
};

export function reportOf(record: InstanceRecord): InstanceReport {
  const { id, spec, stage, standby, version, address, reason, createdAt, readyAt } = record;
  const unready = stage === 'ready' && record.unready ? `It misses its probes: ${record.unready}.` : undefined;
  return {
    id,
    ...labelsOf(spec),
    ...REPORTED_AS[stage],
    ...(stage === 'pausing' && readyAt !== undefined && { state: 'draining' }),
    ...(unready !== undefined && { state: 'unready' }),
    ...(reason !== undefined && REPORTED_AS.failed),
    standby: standby || undefined,
    address,
    reason: reason ?? unready ?? (stage === 'probing' && !record.startedAt ? record.probeFault : undefined),
    version,
    createdAt,
    readyAt,
    progress: stage === 'pulling' ? record.progress : undefined,
    startup: record.startedAt === undefined ? undefined : record.startup,
  };
}

/** The last use of an address that was in DNS. */
export interface PastUse {
  service: string;
  /** No other service gets the address before this time. */
  heldUntil: number;
}

// Some resolvers keep an address for three times its TTL, and some clients for half a minute whatever the TTL.
const HOLD_TTLS = 4;
const LEAST_HOLD_SECONDS = 60;

export function pastUseOf(record: InstanceRecord, now: number): PastUse | undefined {
  if (record.readyAt === undefined) return undefined;
  return { service: record.spec.service, heldUntil: now + 1000 * Math.max(HOLD_TTLS * record.ttl, LEAST_HOLD_SECONDS) };
}

export function isHeld(past: PastUse | undefined, now: number): boolean {
  return past !== undefined && past.heldUntil > now;
}

/**
 * Prefers an address with a spare network, and then the one that has been free longest. One that resolvers may still
 * name goes only to its own service, whose late clients lose nothing by reaching another instance of it.
 */
export function chooseAddress(
  subnet: Subnet,
  taken: ReadonlySet<string | undefined>,
  pastUses: ReadonlyMap<string, PastUse>,
  service: string,
  now: number,
  spares: readonly string[] = [],
): string {
  const free = freeAddresses(subnet, taken, pastUses);
  const allowed = free.filter((address) => {
    const past = pastUses.get(address);
    return !isHeld(past, now) || past?.service === service;
  });
  const chosen = allowed.find((address) => spares.includes(address)) ?? allowed[0];
  if (chosen !== undefined) return chosen;
  const why = free.length > 0 ? 'in use, or held because resolvers may still name it for another service' : 'in use';
  refuseConflict(`Every address in ${subnet.cidr} is ${why}.`, 'Give the agent a larger subnet.');
}

/** Those that have been free for longest come first. */
export function freeAddresses(
  subnet: Subnet,
  taken: ReadonlySet<string | undefined>,
  pastUses: ReadonlyMap<string, PastUse>,
): string[] {
  const heldUntil = (address: string): number => pastUses.get(address)?.heldUntil ?? 0;
  return subnet.addresses.filter((address) => !taken.has(address)).sort((a, b) => heldUntil(a) - heldUntil(b));
}
