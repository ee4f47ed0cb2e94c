import { Packet } from 'dns2';
import type { Finding } from '../../agent/doctor/finding.ts';
import type { Transport } from '../../dns-lb/write-reply.ts';
import { codeOf, messageOf } from '../../lib/model/errors.ts';
import { ask } from './ask.ts';
import type { ListedServer } from './parent.ts';
import type { Subject } from './subject.ts';

const TRANSPORTS: Transport[] = ['udp', 'tcp'];

/** Whether each address that resolvers are sent to answers for the zone. */
export async function examineAnswers(servers: readonly ListedServer[], subject: Subject): Promise<Finding[]> {
  if (servers.length > 0 && !subject.isRunning) {
    const remedy = 'Run `edgetide doctor` again after `edgetide start`.';
    return [{ check: 'answers', status: 'warn', detail: 'Not asked, since Edgetide is not running yet.', remedy }];
  }
  const addresses = new Set(servers.flatMap((server) => server.addresses));
  const asked = [...addresses].flatMap((address) => TRANSPORTS.map((transport) => probe(address, transport, subject)));
  return Promise.all(asked);
}

async function probe(address: string, transport: Transport, { zone, nameServer }: Subject): Promise<Finding> {
  const protocol = transport.toUpperCase();
  const check = `answers by ${protocol}`;
  try {
    const { header, answers } = await ask(address, zone, Packet.TYPE.SOA, transport);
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
    return {
      check,
      status: 'fail',
      detail: `${address} does not answer (${code ?? messageOf(error)}).`,
      remedy: `Open ${protocol} port 53 in the firewall, and forward it if there is NAT. Some routers pass it only from outside.`,
    };
  }
}
