import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { get, type IncomingMessage } from 'node:http';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { codeOf, messageOf } from '../model/errors.ts';
import { HTTP_PORT } from '../model/front.ts';
import { hostAndPort } from '../support/addresses.ts';
import { pause } from '../support/pause.ts';
import type { Launch } from './drivers/driver.ts';
import { proxyHeader } from './proxy-header.ts';

// Waiting a tenth of the time so far delays a quick start by little, and leaves a slow one the processor.
const READINESS_PAUSE = { share: 0.1, shortestMs: 3, longestMs: 100 };
const QUIET_FOR_MS = 1000;
const LIVENESS_EVERY_MS = 1000;
const PROBE_LIMIT_MS = 3000;
const MISSES_TO_FAIL = 3;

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

async function ask(
  { address, from: localAddress, spec: { port, health, probeHost, proxyProtocol } }: ProbeTarget,
  signal: AbortSignal,
): Promise<void> {
  if (health === 'ping') {
    await promisify(execFile)('ping', ['-n', '-c', '1', '-i', '0.1', '-w', '2', address], { signal });
    return;
  }
  const socket = connect({ host: address, port, localAddress }).on('error', () => undefined);
  try {
    await once(socket, 'connect', { signal });
    if (proxyProtocol) socket.write(proxyHeader(socket));
    if (health === 'tcp') return;
    const headers = { 'user-agent': 'edgetide-probe', ...(probeHost && { host: probeHost }) };
    const request = get({
      host: address,
      port,
      defaultPort: HTTP_PORT,
      path: health.path,
      headers,
      createConnection: () => socket,
    });
    request.on('error', () => undefined);
    const [{ statusCode = 0 }] = (await once(request, 'response', { signal })) as [IncomingMessage];
    if (statusCode >= 400) throw new Error(`${health.path} answered ${statusCode}`);
  } finally {
    socket.destroy();
  }
}

/** Resolves to why the probe failed, or to undefined if it passed. */
async function probe(launch: ProbeTarget, cancel: AbortSignal): Promise<string | undefined> {
  const limit = AbortSignal.timeout(PROBE_LIMIT_MS);
  try {
    await ask(launch, AbortSignal.any([cancel, limit]));
    return undefined;
  } catch (error) {
    const target = hostAndPort(launch.address, launch.spec.port);
    if (limit.aborted) return `no answer from ${target}`;
    if (codeOf(error) === 'ENOENT') return 'the ping program is not installed on the host';
    if (launch.spec.health === 'ping') return `no reply to a ping of ${launch.address}`;
    return codeOf(error) === 'ECONNREFUSED' ? `nothing listens on ${target}` : messageOf(error);
  }
}

/** One probe of an instance that may still be paused. Its kernel accepts connections, so only HTTP proves anything. */
export async function answersOverHttp(launch: ProbeTarget, signal: AbortSignal): Promise<boolean> {
  return typeof launch.spec.health === 'object' && (await probe(launch, signal)) === undefined;
}

function readinessPause(probeEvery: number | undefined, waitedMs: number): number {
  const { share, shortestMs, longestMs } = READINESS_PAUSE;
  return probeEvery === undefined ? Math.min(Math.max(waitedMs * share, shortestMs), longestMs) : probeEvery * 1000;
}

/** Probes overlap, so that one whose first packet was lost does not hold up the next. Throws at the time limit. */
export async function untilReady(
  launch: ProbeTarget,
  signal: AbortSignal,
  onFault: (fault: string) => void,
): Promise<void> {
  const passed = new AbortController();
  const over = AbortSignal.any([signal, passed.signal]);
  const began = performance.now();
  const deadline = began + launch.spec.startTimeout * 1000;
  let lastFault = 'no answer';
  try {
    while (!over.aborted && performance.now() < deadline) {
      const probing = probe(launch, over).then((fault) => {
        if (fault === undefined) passed.abort();
        else lastFault = fault;
      });
      if (performance.now() - began > QUIET_FOR_MS) onFault(lastFault);
      // One ping repeats by itself, and is a whole process.
      if (launch.spec.health === 'ping') await probing;
      const now = performance.now();
      const waitMs = Math.max(Math.min(readinessPause(launch.spec.probeEvery, now - began), deadline - now), 1);
      await pause(waitMs, over);
    }
    signal.throwIfAborted();
    if (!passed.signal.aborted) throw new Error(`It passed no probe in ${launch.spec.startTimeout} s: ${lastFault}.`);
  } finally {
    passed.abort();
  }
}

/** Throws once the instance has stopped answering. */
export async function whileAlive(launch: ProbeTarget, count: ProbeCount, signal: AbortSignal): Promise<never> {
  for (let misses = 0; ; ) {
    await sleep(LIVENESS_EVERY_MS, undefined, { signal });
    count.begun += 1;
    const began = performance.now();
    const fault = await probe(launch, signal);
    count.ended += 1;
    count.latency = fault === undefined ? Number((performance.now() - began).toFixed(2)) : undefined;
    misses = fault === undefined ? 0 : misses + 1;
    if (misses === MISSES_TO_FAIL) throw new Error(`It failed ${misses} probes in a row: ${fault}.`);
  }
}
