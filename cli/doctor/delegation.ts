import type { Resolver } from 'node:dns/promises';
import { Packet } from 'dns2';
import { examine, type Finding } from '../../agent/doctor/finding.ts';
import type { Transport } from '../../dns-lb/write-reply.ts';
import { codeOf, messageOf } from '../../lib/model/errors.ts';
import { relativeTo } from '../../lib/model/hostname.ts';
import { addressType, type CheckedServer, listedServers, ownAddresses, ownAnswer } from './checked-server.ts';
import { type ListedServer, queryDns, type Referral, referralFor } from './query.ts';

type CheckResult = Omit<Finding, 'check'>;

export async function examineDelegation(checked: CheckedServer, resolver: Resolver): Promise<Finding[]> {
  let referral: Referral | undefined;
  const asked = await examine('delegation', 'fail', async () => {
    referral = await referralFor(checked.zone, resolver);
    return referral.parent;
  });
  if (!referral) return [asked];
  const { parent, servers } = referral;
  const ours = servers.filter((server) => isOurs(server, checked));
  const glue = ours.filter(({ needsGlue }) => needsGlue).map((server) => judgeGlue(server, parent, checked));
  return [
    { check: 'delegation', ...judgeListing(referral, checked) },
    ...glue.map((verdict) => ({ check: 'glue', ...verdict })),
    ...(servers.length > 0 ? [{ check: 'DNSSEC', ...judgeSigning(referral, checked) }] : []),
    ...(await examineAnswers(ours, checked)),
  ];
}

/** Whether a listed server is Edgetide's. One that is named inside the zone always is, even if its glue is wrong. */
function isOurs({ name, needsGlue, addresses }: ListedServer, checked: CheckedServer): boolean {
  const own = ownAddresses(checked);
  const isListed = listedServers(checked).some(({ hostname }) => hostname === name);
  return needsGlue || isListed || addresses.some((address) => own.includes(address));
}

/** Returns the records that the parent zone needs for one server. */
function recordsFor(zone: string, hostname: string, address = 'ADDRESS'): string {
  const glue = relativeTo(zone, hostname) === undefined ? '' : ` and "${hostname}. ${addressType(address)} ${address}"`;
  return `"${zone}. NS ${hostname}."${glue}`;
}

function judgeListing({ parent, servers, isUnanimous }: Referral, checked: CheckedServer): CheckResult {
  const { zone, nameServer } = checked;
  const wanted = recordsFor(zone, nameServer, ownAddresses(checked)[0]);
  const where = `in ${parent} (for a registered domain, at its registrar)`;
  const names = servers.map(({ name }) => name);
  const others = servers.filter((server) => !isOurs(server, checked)).map(({ name }) => name);
  const lost = servers.find(({ needsGlue, addresses }) => !needsGlue && addresses.length === 0);
  if (servers.length === 0) {
    return { status: 'fail', detail: `${parent} does not delegate ${zone}.`, remedy: `Add ${wanted} ${where}.` };
  }
  if (others.length > 0) {
    const detail = `${parent} sends resolvers to ${others.join(', ')}, not known to be Edgetide.`;
    return { status: 'fail', detail, remedy: `List only ${wanted} ${where}. Behind NAT, give --public-address.` };
  }
  if (lost) return { status: 'fail', detail: `${lost.name} has no address.`, remedy: 'Add one in its own zone.' };
  if (!names.includes(nameServer)) {
    const detail = `${parent} lists ${names.join(', ')}, but Edgetide calls itself ${nameServer}.`;
    return { status: 'warn', detail, remedy: `Set NS name to ${names[0]} in the balancer’s form.` };
  }
  const unlisted = listedServers(checked).find(({ hostname }) => !names.includes(hostname));
  if (unlisted) {
    const remedy = `Add ${recordsFor(zone, unlisted.hostname, ownAnswer(checked, unlisted.hostname)[0])} ${where}.`;
    return { status: 'warn', detail: `${parent} does not list ${unlisted.hostname}.`, remedy };
  }
  if (!isUnanimous) {
    const remedy = 'Wait until a change has reached them all, and run this again.';
    return { status: 'warn', detail: `The servers of ${parent} disagree about ${zone}.`, remedy };
  }
  return { status: 'ok', detail: `${parent} delegates ${zone} to ${names.join(', ')}` };
}

function judgeGlue({ name, addresses }: ListedServer, parent: string, checked: CheckedServer): CheckResult {
  const own = ownAnswer(checked, name);
  const isOtherServer = name !== checked.nameServer && own.length > 0;
  const [likeliest = 'ADDRESS'] =
    checked.publicAddress && !isOtherServer ? [checked.publicAddress] : [...own, ...ownAddresses(checked)];
  const setGlue = `Set "${name}. ${addressType(likeliest)} ${likeliest}" in ${parent}`;
  if (addresses.length === 0) {
    const remedy = `${setGlue}. Registrars call it a glue or host record.`;
    return { status: 'fail', detail: `${parent} gives no address for ${name}.`, remedy };
  }
  const unknown = addresses.filter((address) => !own.includes(address));
  const unglued = own.filter((address) => !addresses.includes(address));
  if (unknown.length + unglued.length === 0) return { status: 'ok', detail: `${name} is at ${addresses.join(', ')}` };

  const gives = checked.isRunning ? 'gives' : 'will give';
  const detail = `${parent} has ${name} at ${addresses.join(', ')}, but Edgetide ${gives} ${own.join(', ') || 'no address'}.`;
  if (unknown.length === 0) return { status: 'warn', detail, remedy: `Add ${unglued.join(', ')} to the glue too.` };
  const commands = unknown.map((address) => `\`edgetide record add ${name} ${addressType(address)} ${address}\``);
  const add = `run ${commands.join(' and ')}`;
  if (!unknown.every((address) => ownAddresses(checked).includes(address))) {
    return { status: 'fail', detail, remedy: `${setGlue}. If the glue is right, as behind NAT, ${add}.` };
  }
  if (checked.isRunning) return { status: 'fail', detail, remedy: `Resolvers trust that above the glue, so ${add}.` };
  return { status: 'warn', detail, remedy: `Once it has started, ${add}.` };
}

function judgeSigning({ parent, hasDs }: Referral, { zone }: CheckedServer): CheckResult {
  if (!hasDs) return { status: 'ok', detail: `${parent} has no DS record for ${zone}` };
  const detail = `${parent} has a DS record for ${zone}, which is not signed, so validating resolvers refuse its answers.`;
  return { status: 'fail', detail, remedy: 'Remove the DS record; at a registrar, turn DNSSEC off.' };
}

/** Checks that each address to which resolvers are sent answers for the zone, by UDP and by TCP. */
async function examineAnswers(servers: readonly ListedServer[], checked: CheckedServer): Promise<Finding[]> {
  if (servers.length > 0 && !checked.isRunning) {
    const remedy = 'Run `edgetide doctor` again after `edgetide start`.';
    return [{ check: 'answers', status: 'warn', detail: 'Not asked, since Edgetide is not running yet.', remedy }];
  }
  const addresses = new Set(servers.flatMap((server) => server.addresses));
  return Promise.all([...addresses].flatMap((each) => [probe(each, 'udp', checked), probe(each, 'tcp', checked)]));
}

async function probe(address: string, transport: Transport, { zone, nameServer }: CheckedServer): Promise<Finding> {
  const protocol = transport.toUpperCase();
  const check = `answers by ${protocol}`;
  try {
    const { header, answers } = await queryDns(address, zone, Packet.TYPE.SOA, transport);
    const primary = header.aa ? answers.find(({ type }) => type === Packet.TYPE.SOA)?.primary : undefined;
    if (primary?.toLowerCase() === nameServer) return { check, status: 'ok', detail: `${address}, with authority` };
    const how = primary ? `as ${primary}, and not as ${nameServer}` : `without authority for ${zone}`;
    const remedy = 'Another server has that address and port: correct the parent’s records, or the port forwarding.';
    return { check, status: 'fail', detail: `${address} answers ${how}.`, remedy };
  } catch (error) {
    const code = codeOf(error);
    if (address.includes(':') && ['ENETUNREACH', 'EADDRNOTAVAIL', 'EAFNOSUPPORT'].includes(code ?? '')) {
      const remedy = 'Check from a machine that has IPv6, with --url.';
      return { check, status: 'warn', detail: `This machine has no route to ${address}.`, remedy };
    }
    const remedy = `Open ${protocol} port 53 in the firewall, and forward it if there is NAT. Some routers pass it only from outside.`;
    return { check, status: 'fail', detail: `${address} does not answer (${code ?? messageOf(error)}).`, remedy };
  }
}
