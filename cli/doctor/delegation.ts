import type { Resolver } from 'node:dns/promises';
import { examine, type Finding } from '../../agent/doctor/finding.ts';
import { relativeTo } from '../../lib/model/hostname.ts';
import { examineAnswers } from './answers.ts';
import { type ListedServer, type Referral, referralFor } from './parent.ts';
import { addressType, listedServers, ownAddresses, ownAnswer, type Subject } from './subject.ts';

type Verdict = Omit<Finding, 'check'>;

export async function examineDelegation(subject: Subject, resolver: Resolver): Promise<Finding[]> {
  let referral: Referral | undefined;
  const asked = await examine('delegation', 'fail', async () => {
    referral = await referralFor(subject.zone, resolver);
    return referral.parent;
  });
  if (!referral) return [asked];
  const { parent, servers } = referral;
  const ours = servers.filter((server) => isOurs(server, subject));
  const glue = ours.filter(({ needsGlue }) => needsGlue).map((server) => judgeGlue(server, parent, subject));
  return [
    { check: 'delegation', ...judgeListing(referral, subject) },
    ...glue.map((verdict) => ({ check: 'glue', ...verdict })),
    ...(servers.length > 0 ? [{ check: 'DNSSEC', ...judgeSigning(referral, subject) }] : []),
    ...(await examineAnswers(ours, subject)),
  ];
}

/** Only we can answer for a name inside the zone, so if that leads elsewhere, it is the glue that is wrong. */
function isOurs({ name, needsGlue, addresses }: ListedServer, subject: Subject): boolean {
  const own = ownAddresses(subject);
  const isListed = listedServers(subject).some(({ hostname }) => hostname === name);
  return needsGlue || isListed || addresses.some((address) => own.includes(address));
}

/** What the parent zone needs for one server. */
function recordsFor(zone: string, hostname: string, address = 'ADDRESS'): string {
  const glue = relativeTo(zone, hostname) === undefined ? '' : ` and "${hostname}. ${addressType(address)} ${address}"`;
  return `"${zone}. NS ${hostname}."${glue}`;
}

function judgeListing({ parent, servers, isUnanimous }: Referral, subject: Subject): Verdict {
  const { zone, nameServer } = subject;
  const wanted = recordsFor(zone, nameServer, ownAddresses(subject)[0]);
  const where = `in ${parent} (for a registered domain, at its registrar)`;
  const names = servers.map(({ name }) => name);
  const others = servers.filter((server) => !isOurs(server, subject)).map(({ name }) => name);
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
  const unlisted = listedServers(subject).find(({ hostname }) => !names.includes(hostname));
  if (unlisted) {
    const remedy = `Add ${recordsFor(zone, unlisted.hostname, ownAnswer(subject, unlisted.hostname)[0])} ${where}.`;
    return { status: 'warn', detail: `${parent} does not list ${unlisted.hostname}.`, remedy };
  }
  if (!isUnanimous) {
    const remedy = 'Wait until a change has reached them all, and run this again.';
    return { status: 'warn', detail: `The servers of ${parent} disagree about ${zone}.`, remedy };
  }
  return { status: 'ok', detail: `${parent} delegates ${zone} to ${names.join(', ')}` };
}

function judgeGlue({ name, addresses }: ListedServer, parent: string, subject: Subject): Verdict {
  const own = ownAnswer(subject, name);
  const isOther = name !== subject.nameServer && own.length > 0;
  const [likeliest = 'ADDRESS'] =
    subject.publicAddress && !isOther ? [subject.publicAddress] : [...own, ...ownAddresses(subject)];
  const setGlue = `Set "${name}. ${addressType(likeliest)} ${likeliest}" in ${parent}`;
  if (addresses.length === 0) {
    const remedy = `${setGlue}. Registrars call it a glue or host record.`;
    return { status: 'fail', detail: `${parent} gives no address for ${name}.`, remedy };
  }
  const unknown = addresses.filter((address) => !own.includes(address));
  const unglued = own.filter((address) => !addresses.includes(address));
  if (unknown.length + unglued.length === 0) return { status: 'ok', detail: `${name} is at ${addresses.join(', ')}` };

  const gives = subject.isRunning ? 'gives' : 'will give';
  const detail = `${parent} has ${name} at ${addresses.join(', ')}, but Edgetide ${gives} ${own.join(', ') || 'no address'}.`;
  if (unknown.length === 0) return { status: 'warn', detail, remedy: `Add ${unglued.join(', ')} to the glue too.` };
  const commands = unknown.map((address) => `\`edgetide record add ${name} ${addressType(address)} ${address}\``);
  const add = `run ${commands.join(' and ')}`;
  if (!unknown.every((address) => ownAddresses(subject).includes(address))) {
    return { status: 'fail', detail, remedy: `${setGlue}. If the glue is right, as behind NAT, ${add}.` };
  }
  if (subject.isRunning) return { status: 'fail', detail, remedy: `Resolvers trust that above the glue, so ${add}.` };
  return { status: 'warn', detail, remedy: `Once it has started, ${add}.` };
}

function judgeSigning({ parent, hasDs }: Referral, { zone }: Subject): Verdict {
  if (!hasDs) return { status: 'ok', detail: `${parent} has no DS record for ${zone}` };
  return {
    status: 'fail',
    detail: `${parent} has a DS record for ${zone}, which is not signed, so validating resolvers refuse its answers.`,
    remedy: 'Remove the DS record; at a registrar, turn DNSSEC off.',
  };
}
