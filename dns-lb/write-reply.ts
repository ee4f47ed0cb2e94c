import { Packet } from 'dns2';
import type { Answer } from './answer.ts';
import { withEcho } from './client-subnet.ts';
import type { Query } from './read-query.ts';

export type Transport = 'udp' | 'tcp';

export const PLAIN_UDP_BYTES = 512;
/** The most that crosses any IPv6 path unfragmented. */
export const EDNS_UDP_BYTES = 1232;

export function writeReply(query: Query, answer: Answer, transport: Transport): { bytes: Buffer; truncated: boolean } {
  const bytes = encode(query, answer, false);
  const offered = query.edns?.payloadSize ?? 0;
  const udpLimit = Math.min(Math.max(offered, PLAIN_UDP_BYTES), EDNS_UDP_BYTES);
  if (transport === 'tcp' || bytes.length <= udpLimit) return { bytes, truncated: false };
  return { bytes: writeTruncated(query, answer), truncated: true };
}

/** No larger than the query. */
export function writeTruncated(query: Query, answer: Answer): Buffer {
  return encode(query, { ...answer, answers: [], authorities: [] }, true);
}

function encode({ header, question, edns }: Query, answer: Answer, truncated: boolean): Buffer {
  const reply = new Packet();
  // The header starts clear, so RA, AD and Z are never set. dns2 reads and writes CD but leaves it out of its types.
  const { id, opcode, rd, cd } = header as Query['header'] & { cd: number };
  const flags = { qr: 1, aa: Number(answer.authoritative), tc: Number(truncated), rcode: answer.rcode };
  Object.assign(reply.header, { id, opcode, rd, cd }, flags);
  if (question) reply.questions = [new Packet.Question(question.name, question.type, question.class)];
  reply.answers = answer.answers;
  reply.authorities = answer.authorities;
  if (edns) reply.additionals = [Packet.Resource.EDNS([], { udpPayloadSize: EDNS_UDP_BYTES, doFlag: edns.dnssecOk })];

  const bytes = reply.toBuffer();
  // The cleaned name is as long as the one sent, so the original drops in; owner names point at it and share its case.
  question?.bytes.copy(bytes, Packet.HEADER_SIZE);
  return edns?.echo ? withEcho(bytes, edns.echo) : bytes;
}
