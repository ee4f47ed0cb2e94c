import { Packet } from 'dns2';
import type { Answer } from './answer.ts';
import { withEcho } from './edns-options.ts';
import type { Query, Question } from './read-query.ts';
import { withoutOwner } from './static-data.ts';

export type Transport = 'udp' | 'tcp';

export const PLAIN_UDP_BYTES = 512;
/** The most that crosses any IPv6 path unfragmented. */
export const EDNS_UDP_BYTES = 1232;
const POINTER_TO_QUESTION = Buffer.from([0xc0, Packet.HEADER_SIZE]);
const ANSWER_COUNT_AT = 6;
const AUTHORITY_COUNT_AT = 8;

export function writeReply(query: Query, answer: Answer, transport: Transport): { bytes: Buffer; truncated: boolean } {
  const bytes = encode(query, answer, false);
  const offered = query.edns?.payloadSize ?? 0;
  const udpLimit = Math.min(Math.max(offered, PLAIN_UDP_BYTES), EDNS_UDP_BYTES);
  if (transport === 'tcp' || bytes.length <= udpLimit) return { bytes, truncated: false };
  if (answer.glue) return writeReply(query, { ...answer, glue: undefined }, transport);
  return { bytes: writeTruncated(query, answer), truncated: true };
}

/** The reply without its records, which is no larger than the query. */
export function writeTruncated(query: Query, answer: Answer): Buffer {
  return encode(query, { ...answer, statics: [], answers: [], authorities: [], glue: [] }, true);
}

function encode({ header, question, edns }: Query, answer: Answer, truncated: boolean): Buffer {
  const reply = new Packet();
  // The header starts clear, so RA, AD and Z are never set. dns2 reads and writes CD but leaves it out of its types.
  const { id, opcode, rd, cd } = header as Query['header'] & { cd: number };
  const flags = { qr: 1, aa: Number(answer.authoritative), tc: Number(truncated), rcode: answer.rcode };
  Object.assign(reply.header, { id, opcode, rd, cd }, flags);
  if (question) reply.questions = [new Packet.Question(question.name, question.type, question.class)];
  const hasStatics = (answer.statics?.length ?? 0) > 0;
  const { answers, authorities, glue = [] } = answer;
  if (!hasStatics) Object.assign(reply, { answers, authorities, additionals: [...glue] });
  if (edns) reply.additionals.push(Packet.Resource.EDNS([], { udpPayloadSize: EDNS_UDP_BYTES, doFlag: edns.dnssecOk }));

  const bytes = hasStatics && question ? withRecords(reply.toBuffer(), question, answer) : reply.toBuffer();
  // The normalized name is as long as the one sent, so the original overwrites it. Owner names point at it and share
  // its case.
  question?.bytes.copy(bytes, Packet.HEADER_SIZE);
  return edns?.echo ? withEcho(bytes, edns.echo) : bytes;
}

/** Inserts all records into a reply that has none. dns2 cannot do it, since static records are encoded in advance. */
function withRecords(empty: Buffer, question: Question, { statics = [], answers, authorities }: Answer): Buffer {
  const others = [...answers, ...authorities].map((record) => ({ owner: record.name, body: withoutOwner(record) }));
  const records = [...statics, ...others].flatMap(({ owner, body }) => [
    owner === question.name ? POINTER_TO_QUESTION : Packet.Name.encode(owner),
    body,
  ]);
  const questionEnd = Packet.HEADER_SIZE + question.bytes.length;
  const bytes = Buffer.concat([empty.subarray(0, questionEnd), ...records, empty.subarray(questionEnd)]);
  bytes.writeUInt16BE(statics.length + answers.length, ANSWER_COUNT_AT);
  bytes.writeUInt16BE(authorities.length, AUTHORITY_COUNT_AT);
  return bytes;
}
