import type { Machine } from './machine.ts';
import { requirePrograms } from './requirements.ts';
import type { Endpoint } from './unbound.ts';

export interface DigRecord {
  name: string;
  ttl: number;
  type: string;
  data: string;
}

export interface DigReply {
  status: string;
  /** As dig prints them: "qr aa rd". */
  flags: string;
  /** As dig prints it: "version: 0, flags:; udp: 1232". */
  edns: string | undefined;
  answers: DigRecord[];
  authorities: DigRecord[];
  text: string;
}

/** `query` is the rest of dig's command line: "web.edge.test AAAA +tcp". */
export async function dig(machine: Machine, { address, port }: Endpoint, query: string): Promise<DigReply> {
  requirePrograms('dig');
  // -r ignores ~/.digrc. One try, so that a lost reply fails instead of being counted twice.
  const args = ['-r', `@${address}`, '-p', String(port), '+tries=1', '+timeout=10', ...query.split(' ')];
  const text = await machine.output('dig', args);
  return {
    status: /status: (\w+)/.exec(text)?.[1] ?? '',
    flags: /^;; flags: ([^;]*);/m.exec(text)?.[1] ?? '',
    edns: /^; EDNS: (.*)/m.exec(text)?.[1],
    answers: section(text, 'ANSWER'),
    authorities: section(text, 'AUTHORITY'),
    text,
  };
}

/**
 * For a resolver whose zone has a dead server. Unbound picks one at random, drops an answer that took it over 1.9 s
 * (its `discard-timeout`), and expects the client to ask again.
 */
export function digWithRetries(machine: Machine, resolver: Endpoint, query: string): Promise<DigReply> {
  return dig(machine, resolver, `${query} +tries=4 +timeout=3`);
}

function section(text: string, title: string): DigRecord[] {
  const block = text.split('\n\n').find((candidate) => candidate.startsWith(`;; ${title} SECTION:`));
  return (block?.split('\n').slice(1) ?? []).map((line) => {
    const [name = '', ttl, , type = '', ...data] = line.split(/\s+/);
    return { name, ttl: Number(ttl), type, data: data.join(' ') };
  });
}
