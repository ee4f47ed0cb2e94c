import { once } from 'node:events';
import { get, type IncomingMessage } from 'node:http';
import { connect, type Socket } from 'node:net';
import { finished } from 'node:stream/promises';
import ipaddr from 'ipaddr.js';
import { codeOf, messageOf } from '../lib/model/errors.ts';
import type { InstanceSpec } from '../lib/model/instance.ts';
import { hostAndPort } from '../lib/support/addresses.ts';
import type { Clock } from '../lib/support/clock.ts';
import type { Launch } from './drivers/driver.ts';
import { Pinger } from './system/pinger.ts';

/** An answer that takes longer is late. */
export const PROMPT_MS = 3000;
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
const PING_IS_MISSING = 127;
// A guest that boots in milliseconds may just miss the first ping. `ping` repeats no faster than this.
const PING_EVERY_SECONDS = { first: 0.01, later: 0.1 };
const OTHER_PROBES = 'To probe in another way, set `health: {path: /PATH}` or `health: tcp`';

export interface ProbeTarget extends Launch {
  /** The address to connect from, if it matters. */
  from?: string;
  /** This is the first probe of a start. */
  isFirst?: boolean;
}

/** Asks an instance once, and throws unless it answers well. */
export type Probe = (target: ProbeTarget, signal: AbortSignal, onConnect?: () => void) => Promise<void>;

export interface Prober {
  probe: Probe;
  clock: Clock;
}

/**
 * How one probe ended. A `late` one got a good answer, which shows life but no readiness. A `void` one failed through
 * the agent's own fault, and shows nothing.
 */
export type Verdict = { kind: 'passed' } | { kind: 'late' | 'missed' | 'void'; fault: string; waitedMs: number };

/** Undefined for a probe that sends no request. */
function requestOf({ health, httpProbe }: InstanceSpec): { path: string; leastBadStatus: number } | undefined {
  if (typeof health === 'object') return { path: health.path, leastBadStatus: 400 };
  return httpProbe ? { path: '/', leastBadStatus: 500 } : undefined;
}

const SIGNATURE = Buffer.from('\r\n\r\n\0\r\nQUIT\n');
const VERSION_2_PROXY = 0x21;
const TCP_OVER = { ipv4: 0x11, ipv6: 0x21 };

/** The header of version 2 of the PROXY protocol, which names the socket's own two ends. */
function proxyHeader({ localAddress = '', localPort = 0, remoteAddress = '', remotePort = 0 }: Socket): Buffer {
  const [from, to] = [ipaddr.parse(localAddress), ipaddr.parse(remoteAddress)];
  const twoBytes = (number: number): number[] => [number >> 8, number & 0xff];
  const ends = [...from.toByteArray(), ...to.toByteArray(), ...twoBytes(localPort), ...twoBytes(remotePort)];
  return Buffer.from([...SIGNATURE, VERSION_2_PROXY, TCP_OVER[to.kind()], ...twoBytes(ends.length), ...ends]);
}

async function statusOf(socket: Socket, path: string, target: ProbeTarget, signal: AbortSignal): Promise<number> {
  const { spec, zone } = target;
  const host = spec.probeHost ?? (zone ? `${spec.service}.${zone}` : spec.service);
  const request = get({ path, headers: { host, 'user-agent': 'edgetide-probe' }, createConnection: () => socket });
  request.on('error', () => undefined);
  const [response] = (await once(request, 'response', { signal })) as [IncomingMessage];
  response.resume();
  // Closing with a page unread resets the connection, which many servers log as an error.
  if (!response.complete)
    await finished(response, { signal: AbortSignal.timeout(BODY_WAIT_MS) }).catch(() => undefined);
  return response.statusCode ?? 0;
}

const pinger = new Pinger();

async function ping({ address, isFirst }: ProbeTarget, signal: AbortSignal): Promise<void> {
  const { code, complaint } = await pinger.ping(address, PING_EVERY_SECONDS[isFirst ? 'first' : 'later'], signal);
  if (code !== 0) throw Object.assign(new Error(complaint || `ping exited with code ${code}`), { code });
}

export async function probeOverNetwork(
  target: ProbeTarget,
  signal: AbortSignal,
  onConnect?: () => void,
): Promise<void> {
  const { address, from: localAddress, spec } = target;
  if (spec.health === 'ping') return ping(target, signal);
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
  const { code } = error as { code?: unknown };
  if (code === PING_IS_MISSING) return 'the ping program is not installed on the host';
  const isOwn = health === 'ping' ? code !== PING_GOT_NO_REPLY : OWN_FAULTS.includes(String(code));
  return isOwn ? `the agent could not probe it (${messageOf(error)})` : undefined;
}

/** Probes once, and waits at most `patienceMs` for the answer. */
export async function verdictOn(
  { probe, clock }: Prober,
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
  const stopTicking = clock.every(TICK_MS, () => {
    waitedMs += TICK_MS;
    if (waitedMs >= patienceMs) limit.abort();
  });
  const failed = (kind: 'late' | 'missed', fault: string): Verdict => {
    // With `httpProbe` the service names no probe, so its owner may not know that there is one.
    return { kind, waitedMs, fault: spec.httpProbe ? `${fault}. ${OTHER_PROBES}` : fault };
  };
  try {
    await probe(target, AbortSignal.any([cancel, limit.signal]), onConnect);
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
    stopTicking();
  }
}

/** One probe of an instance that may still be paused. Its kernel accepts connections, so only HTTP proves anything. */
export async function answersOverHttp(prober: Prober, target: ProbeTarget, signal: AbortSignal): Promise<boolean> {
  return requestOf(target.spec) !== undefined && (await verdictOn(prober, target, PROMPT_MS, signal)).kind === 'passed';
}
