import { execFile } from 'node:child_process';
import { Resolver } from 'node:dns/promises';
import { isIP } from 'node:net';
import { promisify } from 'node:util';
import type { Finding } from '../../agent/doctor/finding.ts';
import { examine, miss } from '../../agent/doctor/finding.ts';
import { listenTcp, listenUdp } from '../../dns-lb/listeners.ts';
import { nameServerOf, parseDnsSettings } from '../../dns-lb/settings.ts';
import { codeOf, EdgetideError } from '../../lib/model/errors.ts';
import type { FollowerStatus } from '../../lib/model/name-servers.ts';
import { followerTrouble } from '../../lib/model/status-text.ts';
import { quote } from '../../lib/model/validate.ts';
import { hostAndPort } from '../../lib/support/addresses.ts';
import { listenError } from '../../lib/support/listen.ts';
import { findLocalOrchestrator } from '../support/local-orchestrator.ts';
import { clientOf } from '../support/options.ts';
import type { CheckedServer } from './checked-server.ts';
import { isReserved, rangeOf } from './checked-server.ts';
import { examineDelegation } from './delegation.ts';

export interface NameFlags {
  zone?: string;
  dnsAddress?: string;
  dnsPort?: number;
  publicAddress?: string;
  resolver?: string;
  url?: string;
}

/** Checks the name servers that the flags name, or else those of this account's running orchestrator, if any. */
export async function examineNames(flags: NameFlags, isAsked: boolean): Promise<Finding[]> {
  if (flags.publicAddress !== undefined && !isIP(flags.publicAddress)) throw notAnAddress(flags.publicAddress);
  const resolver = resolverAt(flags.resolver);
  const findings: Finding[] = [];
  for (const checked of await serversToCheck(flags, isAsked)) {
    // Nobody can delegate a reserved zone, so it may be served on any address and port.
    const isPublic = flags.resolver !== undefined || !isReserved(checked.zone);
    findings.push(await examinePort(checked, isPublic));
    findings.push(...checked.followers.flatMap((follower) => examineFollower(follower, checked.zone, isPublic)));
    findings.push(...(isPublic ? await examineDelegation(checked, resolver) : [reservedZoneFinding(checked.zone)]));
  }
  return findings;
}

async function serversToCheck(flags: NameFlags, isAsked: boolean): Promise<CheckedServer[]> {
  const { publicAddress, dnsAddress, dnsPort = 53 } = flags;
  const settings = parseDnsSettings({ zone: flags.zone, address: dnsAddress, port: dnsPort });
  const url = flags.url ?? findLocalOrchestrator()?.url;
  const all = await (url === undefined ? Promise.resolve([]) : runningServers(url, flags)).catch((error: unknown) => {
    // An orchestrator that was not asked about must not keep the other checks from running.
    if (flags.url === undefined) return [];
    throw error;
  });
  const running = all.filter(({ zone }) => flags.zone === undefined || zone === settings.zone);
  if (running.length > 0 || !isAsked) return running;
  if (flags.zone === undefined || dnsAddress === undefined) {
    const problem = `No running name server was found${flags.zone === undefined ? '' : ` for ${settings.zone}`}.`;
    const remedy = 'Name an orchestrator that runs one with --url, or give the --zone and --dns-address to start with.';
    throw new EdgetideError('unavailable', problem, remedy);
  }
  const nameServer = nameServerOf(settings);
  return [{ ...settings, nameServer, isRunning: false, publicAddress, records: [], followers: [] }];
}

async function runningServers(url: string, { publicAddress }: NameFlags): Promise<CheckedServer[]> {
  const client = clientOf({ url });
  const [{ nameServers, followers = [] }, { zones, records }] = await Promise.all([client.status(), client.records()]);
  return nameServers.map(({ zone, address, port }) => {
    const nameServer = nameServerOf({ zone, ...zones.find((served) => served.zone === zone) });
    return { zone, nameServer, address, port, isRunning: true, publicAddress, records, followers };
  });
}

function resolverAt(address: string | undefined): Resolver {
  const resolver = new Resolver({ timeout: 2000, tries: 2 });
  if (address === undefined) return resolver;
  // Node aborts on port 0, rather than throw.
  if (!isIP(address) && /:0+$/.test(address)) throw notAnAddress(address);
  try {
    resolver.setServers([address]);
  } catch {
    throw notAnAddress(address);
  }
  return resolver;
}

function notAnAddress(given: string): EdgetideError {
  return new EdgetideError('invalid', `${quote(given)} is not an IP address.`, 'Give one such as 203.0.113.10.');
}

function reservedZoneFinding(zone: string): Finding {
  const detail = `Not checked: ${zone} is a reserved name, which public resolvers never reach.`;
  const remedy = 'Use a domain of your own, or name your private resolver with --resolver.';
  return { check: 'delegation', status: 'warn', detail, remedy };
}

function examineFollower(follower: FollowerStatus, zone: string, isPublic: boolean): Finding[] {
  const listener = follower.listeners.find((each) => each.zone === zone);
  if (!listener) return [];
  const check = `name server ${follower.name}`;
  const { hostname, address, port } = listener;
  const place = hostAndPort(address, port);
  const trouble = followerTrouble(follower);
  if (trouble && follower.withheld) return [{ check, status: 'warn', detail: `${place} lags.`, remedy: trouble }];
  if (trouble) return [{ check, status: 'fail', detail: `${place} is out of touch.`, remedy: trouble }];
  if (!hostname) {
    const detail = 'It listens on all addresses, so the NS records leave it out.';
    return [{ check, status: 'warn', detail, remedy: 'Start it with --public-address.' }];
  }
  if (isPublic && !resolversCanReach(address, port)) {
    const detail = `It is on ${place}, but resolvers ask only port 53 of a public address.`;
    const remedy = 'Start it with --dns-address ADDRESS --dns-port 53, unless that is forwarded there.';
    return [{ check, status: 'warn', detail, remedy }];
  }
  return [{ check, status: 'ok', detail: `${hostname} follows, at ${place}` }];
}

async function examinePort({ address, port, isRunning }: CheckedServer, isPublic: boolean): Promise<Finding> {
  const place = hostAndPort(address, port);
  const found = await examine('port 53', 'fail', async () => {
    if (isRunning) return `Edgetide listens on ${place}`;
    await tryToListen(address, port);
    return `this account can listen on ${place}`;
  });
  if (found.status !== 'ok' || !isPublic || resolversCanReach(address, port)) return found;
  const detail = `The name server is on ${place}, but resolvers ask only port 53 of a public address.`;
  const remedy = 'Start with --dns-address ADDRESS --dns-port 53, unless that is forwarded here.';
  return { check: found.check, status: 'warn', detail, remedy };
}

function resolversCanReach(address: string, port: number): boolean {
  return port === 53 && rangeOf(address) !== 'loopback';
}

async function tryToListen(address: string, port: number): Promise<void> {
  try {
    for (const listen of [listenTcp, listenUdp]) await (await listen(address, port, () => undefined)).close();
  } catch (error) {
    if (codeOf(error) === 'EADDRINUSE') await failWithPortHolder(address, port);
    if (codeOf(error) === 'EACCES') {
      const remedy =
        'Run Edgetide from its systemd unit, which grants CAP_NET_BIND_SERVICE (docs/guides/operations.md), or as root.';
      miss(`This account may not listen on port ${port}.`, remedy);
    }
    throw listenError(error, { who: 'The name server', address, port, setting: '--dns-port' });
  }
}

async function failWithPortHolder(address: string, port: number): Promise<never> {
  const listed = await promisify(execFile)('ss', ['-Hlntup', `sport = :${port}`]).catch(() => ({ stdout: '' }));
  const isOnAll = rangeOf(address) === 'unspecified';
  const overlapping = [hostAndPort(address, port), `0.0.0.0:${port}`, `*:${port}`, `[::]:${port}`];
  const overlaps = (line: string): boolean => isOnAll || overlapping.includes(line.split(/\s+/)[4] ?? '');
  const lines = listed.stdout.split('\n').filter((line) => line && overlaps(line));
  // Without root, ss names no program, but only systemd-resolved uses these addresses.
  const others = lines.filter((line) => !/127\.0\.0\.5[34]\b|systemd-resolve/.test(line));
  if (lines.length > 0 && others.length === 0) {
    miss(
      `systemd-resolved holds port ${port}.`,
      'Give --dns-address this machine’s own address, or set DNSStubListener=no in /etc/systemd/resolved.conf, link /etc/resolv.conf to /run/systemd/resolve/resolv.conf and restart it.',
    );
  }
  const [, program, pid] = /\("([^"]+)",pid=(\d+)/.exec(others.join('\n')) ?? [];
  return miss(
    `${program ? `${program} (process ${pid})` : 'Another program'} holds port ${port}.`,
    `Stop it, or bind it to another address; \`sudo ss -lntup sport = :${port}\` shows it. If it is Edgetide, give --url.`,
  );
}
