import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { get, type IncomingMessage } from 'node:http';
import { connect, type Socket } from 'node:net';
import { finished } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { codeOf, messageOf } from '../lib/model/errors.ts';
import type { InstanceSpec } from '../lib/model/instance.ts';
import { hostAndPort } from '../lib/support/addresses.ts';
import { pause } from '../lib/support/clock.ts';
import type { Launch } from './drivers/driver.ts';
import { afterProbe, type Health, PROBE_EVERY_MS, PROMPT_MS, patienceAfter, type Verdict } from './health.ts';
import { proxyHeader } from './proxy-header.ts';

// Waiting a tenth of the time so far delays a quick start by little, and leaves a slow one the processor.
const READINESS_PAUSE = { share: 0.1, shortestMs: 3, longestMs: 100 };
const QUIET_FOR_MS = 1000;
const TICK_MS = 250;
const BODY_WAIT_MS = 100;
// The agent's host is short of files, memory, ports or processes, or forbids the probe.
const OWN_FAULTS = [
  'EMFILE',
  'ENFILE',
  'ENOMEM',
  'ENOBUFS',
  'EADDRNOTAVAIL',
  'EADDRINUSE',
  'EAGAIN',
  'EACCES',
  'EPERM',
];
const PING_GOT_NO_REPLY = 1;
const OTHER_PROBES = 'To probe in another way, set `health: {path: /PATH}` or `health: tcp`';

export interface ProbeTarget extends Launch {
  /** The address to connect from, if it matters. */
  from?: string;
}

/** Of the probes of a ready instance, which never overlap. */
export interface ProbeCount {
  begun: number;
  ended: number;
  /** The milliseconds that the last one took, if it passed. */
  latency?: number;
}

/** Undefined for a probe that sends no request. */
function requestOf({ health, httpProbe }: InstanceSpec): { path: string; leastBadStatus: number } | undefined {
  if (typeof health === 'object') return { path: health.path, leastBadStatus: 400 };
  return httpProbe ? { path: '/', leastBadStatus: 500 } : undefined;
}

async function statusOf(socket: Socket, path: string, target: ProbeTarget, signal: AbortSignal): Promise<number> {
  const { spec, zone } = target;
  const host = spec.probeHost ?? (zone ? `${spec.service}.${zone}` : spec.service);
  const request = get({ path, headers: { host, 'user-agent': 'edgetide-probe' }, createConnection: () => socket });
  request.on('error', () => undefined);
  const [response] = (await once(request, 'response', { signal })) as [IncomingMessage];
  // Closing with a page unread resets the connection, which many servers log as an error.
  await finished(response.resume(), { signal: AbortSignal.timeout(BODY_WAIT_MS) }).catch(() => undefined);
  return response.statusCode ?? 0;
}

async function ask(target: ProbeTarget, signal: AbortSignal, onConnect?: () => void): Promise<void> {
  const { address, from: localAddress, spec } = target;
  if (spec.health === 'ping') {
    await promisify(execFile)('ping', ['-n', '-c', '1', '-i', '0.1', '-w', '2', address], { signal });
    return;
  }
  const socket = connect({ host: address, port: spec.port, localAddress }).on('error', () => undefined);
  try {
    await once(socket, 'connect', { signal });
    onConnect?.();
    if (spec.proxyProtocol) socket.write(proxyHeader(socket));
    const request = requestOf(spec);
    if (!request) return;
    const status = await statusOf(socket, request.path, target, signal);
    if (status >= request.leastBadStatus) throw new Error(`${request.path} answered ${status}`);
  } finally {
    socket.destroy();
  }
}

/** Why the agent could not probe, if the error is its own. */
function ownFaultIn(error: unknown, { health }: InstanceSpec): string | undefined {
  const { code, stderr } = error as { code?: unknown; stderr?: string };
  if (code === 'ENOENT') return 'the ping program is not installed on the host';
  const isOwn = health === 'ping' ? code !== PING_GOT_NO_REPLY : OWN_FAULTS.includes(String(code));
  return isOwn ? `the agent could not probe it (${stderr?.trim() || messageOf(error)})` : undefined;
}

async function probe(
  target: ProbeTarget,
  patienceMs: number,
  cancel: AbortSignal,
  onConnect?: () => void,
): Promise<Verdict> {
  const { address, spec } = target;
  const where = hostAndPort(address, spec.port);
  const limit = new AbortController();
  // The wait is counted in ticks, so that a stall of the agent itself, however long, is only one.
  let waitedMs = 0;
  const ticker = setInterval(() => {
    waitedMs += TICK_MS;
    if (waitedMs >= patienceMs) limit.abort();
  }, TICK_MS);
  const failed = (kind: 'late' | 'missed', fault: string): Verdict => {
    // Its owner chose no probe, and may not know that there is one.
    return { kind, waitedMs, fault: spec.httpProbe ? `${fault}. ${OTHER_PROBES}` : fault };
  };
  try {
    await ask(target, AbortSignal.any([cancel, limit.signal]), onConnect);
    if (waitedMs < PROMPT_MS) return { kind: 'passed' };
    return failed('late', `${where} takes more than ${PROMPT_MS / 1000} s to answer`);
  } catch (error) {
    if (limit.signal.aborted) return failed('missed', `no answer from ${where}`);
    const ownFault = ownFaultIn(error, spec);
    if (ownFault) return { kind: 'void', waitedMs, fault: ownFault };
    if (spec.health === 'ping') return failed('missed', `no reply to a ping of ${address}`);
    if (codeOf(error) === 'ECONNREFUSED') return { kind: 'missed', waitedMs, fault: `nothing listens on ${where}` };
    return failed('missed', messageOf(error));
  } finally {
    clearInterval(ticker);
  }
}

/** One probe of an instance that may still be paused. Its kernel accepts connections, so only HTTP proves anything. */
export async function answersOverHttp(target: ProbeTarget, signal: AbortSignal): Promise<boolean> {
  return requestOf(target.spec) !== undefined && (await probe(target, PROMPT_MS, signal)).kind === 'passed';
}

function readinessPause(probeEvery: number | undefined, waitedMs: number): number {
  const { share, shortestMs, longestMs } = READINESS_PAUSE;
  return probeEvery === undefined ? Math.min(Math.max(waitedMs * share, shortestMs), longestMs) : probeEvery * 1000;
}

export interface Wait {
  seconds: number;
  /** It may have clients, so the agent's own faults must not use up its time. */
  hasServed: boolean;
  onFault(fault: string): void;
}

/**
 * Probes overlap, so that one whose first packet was lost does not hold up the next. But none is sent while the instance
 * holds one, or a server with one thread would begin life behind a queue of them. Throws at the time limit.
 */
export async function untilReady(target: ProbeTarget, wait: Wait, signal: AbortSignal): Promise<void> {
  const { health, probeEvery } = target.spec;
  const passed = new AbortController();
  const over = AbortSignal.any([signal, passed.signal]);
  const began = performance.now();
  let deadline = began + wait.seconds * 1000;
  let lastFault = 'no answer';
  const held = new Set<Promise<void>>();
  const send = (): Promise<void> => {
    const patienceMs = patienceAfter(performance.now() - began);
    const probing: Promise<void> = probe(target, patienceMs, over, () => held.add(probing)).then((verdict) => {
      held.delete(probing);
      if (verdict.kind === 'passed' || verdict.kind === 'late') return passed.abort();
      lastFault = verdict.fault;
      if (verdict.kind === 'void' && wait.hasServed) deadline = performance.now() + wait.seconds * 1000;
    });
    return probing;
  };
  try {
    while (!over.aborted && performance.now() < deadline) {
      const probing = held.size === 0 ? send() : undefined;
      if (performance.now() - began > QUIET_FOR_MS) wait.onFault(lastFault);
      // One ping repeats by itself, and is a whole process.
      if (health === 'ping') await probing;
      const now = performance.now();
      await pause(Math.max(Math.min(readinessPause(probeEvery, now - began), deadline - now), 1), over);
    }
    signal.throwIfAborted();
    if (!passed.signal.aborted) throw new Error(`It passed no probe in ${wait.seconds} s: ${lastFault}.`);
  } finally {
    passed.abort();
  }
}

/** Probes an instance that has become ready, until `signal`, and yields its health after each probe. */
export async function* healthOf(
  target: () => ProbeTarget,
  unready: string | undefined,
  count: ProbeCount,
  signal: AbortSignal,
): AsyncGenerator<[Health, Verdict], never> {
  let health: Health = { misses: 0, unready };
  let wellAt = performance.now();
  for (;;) {
    await sleep(PROBE_EVERY_MS, undefined, { signal });
    count.begun += 1;
    const began = performance.now();
    const verdict = await probe(target(), patienceAfter(health.unready === undefined ? 0 : began - wellAt), signal);
    count.ended += 1;
    count.latency = verdict.kind === 'passed' ? Number((performance.now() - began).toFixed(2)) : undefined;
    signal.throwIfAborted();
    if (verdict.kind === 'passed') wellAt = performance.now();
    health = afterProbe(health, verdict);
    yield [health, verdict];
  }
}
