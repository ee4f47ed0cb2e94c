import type { Command } from '../model/agent-wire.ts';
import type { PullProgress } from '../model/image.ts';
import { type ImageSource, type InstanceReport, type InstanceSpec, labelsOf, type Startup } from '../model/instance.ts';
import type { SecretValues } from '../model/secret.ts';

/** Each stage is the work that comes next. `cleaning` and `failed` are a failure before and after its clean-up. */
export type Stage =
  'pulling' | 'booting' | 'probing' | 'ready' | 'draining' | 'stopping' | 'cleaning' | 'failed' | 'gone';

export interface InstanceRecord {
  id: string;
  spec: InstanceSpec;
  /** Kept for as long as the instance, so that they can be hidden in its output. */
  secrets?: SecretValues;
  stage: Stage;
  version: number;
  /** Seconds, both from the latest command. */
  ttl: number;
  drainTimeout: number;
  address?: string;
  reason?: string;
  /** What a slow start's probes last met. */
  probeFault?: string;
  /** A failure's last output, kept because cleaning up removes the log. */
  lastLog?: string;
  createdAt: number;
  /** Once set, the address may be in resolvers' caches. */
  readyAt?: number;
  startup?: Startup;
  progress?: PullProgress;
}

/** How the work of one stage ended. `took` is in milliseconds. */
export type Result = { from: Stage } & (
  | { done: true; took: number; image?: ImageSource }
  | { done: false; reason: string; lastLog?: string }
);

export function createRecord(id: string, command: Command & { goal: 'ready' }, now: number): InstanceRecord {
  const { spec, secrets, version, ttl } = command;
  return { id, spec, secrets, stage: 'pulling', version, ttl, drainTimeout: 0, createdAt: now };
}

export function afterCommand(record: InstanceRecord, command: Command): InstanceRecord {
  if (command.version <= record.version) return record;
  const next = { ...record, version: command.version, ttl: Math.max(record.ttl, command.ttl) };
  if (command.goal === 'ready') {
    // Probes pause while it drains, so it must answer one before it is named in DNS again.
    return record.stage === 'draining' ? { ...next, stage: 'probing' } : next;
  }
  if (record.stage === 'gone' || record.stage === 'stopping') return next;
  const mayHaveClients = record.readyAt !== undefined && record.reason === undefined;
  return { ...next, stage: mayHaveClients ? 'draining' : 'stopping', drainTimeout: command.drainTimeout };
}

const STAGE_AFTER: Record<Stage, Stage> = {
  pulling: 'booting',
  booting: 'probing',
  probing: 'ready',
  ready: 'ready',
  draining: 'stopping',
  stopping: 'gone',
  cleaning: 'failed',
  failed: 'failed',
  gone: 'gone',
};

export function afterResult(record: InstanceRecord, result: Result, now: number): InstanceRecord {
  // A command moved it on while the work was running.
  if (result.from !== record.stage) return record;
  if (!result.done) {
    const canFail = ['pulling', 'booting', 'probing', 'ready'].includes(record.stage);
    return canFail ? { ...record, stage: 'cleaning', reason: result.reason, lastLog: result.lastLog } : record;
  }
  const stage = STAGE_AFTER[record.stage];
  const startup = startupAfter(record, result);
  if (stage === 'ready') return { ...record, stage, startup, readyAt: record.readyAt ?? now };
  if (stage === 'failed' || stage === 'gone') return { ...record, stage, address: undefined };
  return { ...record, stage, startup };
}

const TIMED_AS: Partial<Record<Stage, keyof Startup>> = { pulling: 'pull', booting: 'boot', probing: 'probe' };

/** Only the first start is timed, not the probe after it has been taken back from draining. */
function startupAfter(
  { stage, startup, readyAt }: InstanceRecord,
  { took, image }: Result & { done: true },
): Startup | undefined {
  const part = TIMED_AS[stage];
  if (!part || readyAt !== undefined) return startup;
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
  stopping: { state: 'draining', phase: 'stopping' },
  gone: { state: 'draining', phase: 'stopping' },
  cleaning: { state: 'failed' },
  failed: { state: 'failed' },
};

export function reportOf(record: InstanceRecord): InstanceReport {
  const { id, spec, stage, version, address, reason, createdAt, readyAt } = record;
  const state = { ...REPORTED_AS[stage], ...(reason !== undefined && REPORTED_AS.failed) };
  return {
    id,
    ...labelsOf(spec),
    ...state,
    address,
    reason: reason ?? (stage === 'probing' ? record.probeFault : undefined),
    version,
    createdAt,
    readyAt,
    progress: stage === 'pulling' ? record.progress : undefined,
    startup: readyAt === undefined ? undefined : record.startup,
  };
}
