import { Resolver } from 'node:dns/promises';
import { isIP } from 'node:net';
import type { Finding } from '../../agent/doctor/finding.ts';
import { nameServerOf, parseDnsSettings } from '../../dns-lb/settings.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { quote } from '../../lib/model/validate.ts';
import { findLocalOrchestrator } from '../support/local-orchestrator.ts';
import { clientOf } from '../support/options.ts';
import { examineDelegation } from './delegation.ts';
import { examineFollower } from './followers.ts';
import type { NameFlags } from './name-options.ts';
import { examinePort } from './port.ts';
import { isReserved, type Subject } from './subject.ts';

/** Nothing, unless the flags name a zone or an orchestrator, or this account runs one. */
export async function examineNames(flags: NameFlags, isAsked: boolean): Promise<Finding[]> {
  if (flags.publicAddress !== undefined && !isIP(flags.publicAddress)) throw notAnAddress(flags.publicAddress);
  const resolver = resolverAt(flags.resolver);
  const findings: Finding[] = [];
  for (const subject of await subjectsOf(flags, isAsked)) {
    const isPublic = flags.resolver !== undefined || !isReserved(subject.zone);
    findings.push(await examinePort(subject, isPublic));
    findings.push(...subject.followers.flatMap((follower) => examineFollower(follower, subject.zone, isPublic)));
    findings.push(...(isPublic ? await examineDelegation(subject, resolver) : [unasked(subject.zone)]));
  }
  return findings;
}

async function subjectsOf(flags: NameFlags, isAsked: boolean): Promise<Subject[]> {
  const { publicAddress, dnsAddress, dnsPort = 53 } = flags;
  const settings = parseDnsSettings({ zone: flags.zone, address: dnsAddress, port: dnsPort });
  const url = flags.url ?? findLocalOrchestrator()?.url;
  const all = await (url === undefined ? Promise.resolve([]) : runningAt(url, flags)).catch((error: unknown) => {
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
  return [
    { ...settings, nameServer: nameServerOf(settings), isRunning: false, publicAddress, records: [], followers: [] },
  ];
}

async function runningAt(url: string, { publicAddress }: NameFlags): Promise<Subject[]> {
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

function unasked(zone: string): Finding {
  return {
    check: 'delegation',
    status: 'warn',
    detail: `Not checked: ${zone} is a reserved name, which public resolvers never reach.`,
    remedy: 'Use a domain of your own, or name your private resolver with --resolver.',
  };
}
