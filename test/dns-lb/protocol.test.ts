import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { serve, tableOf } from './client.ts';
import { FLAG, opt, query, RCODE, TYPE, words } from './wire.ts';

const { QR, AA, RD, CD, AD, Z } = FLAG;
const DO = 0x8000;
const soa = (flags: number, ...additionals: Buffer[]): Buffer => query('edge.test', TYPE.SOA, { flags, additionals });
const unknownOption = words(100, 0);
const knownOptions = Buffer.concat([words(3, 0), words(10, 8, 1, 2, 3, 4), words(8, 4, 1, 0), words(9, 0)]);
const subnet56 = Buffer.concat([words(8, 11, 2, 56 << 8), Buffer.from('20010db8000001', 'hex')]);

interface Expected {
  rcode: number;
  flags: number;
  answers: number;
  /** The reply's OPT record; absent if it must have none. */
  opt?: Buffer;
}
const answered = { rcode: RCODE.NOERROR, flags: QR | AA, answers: 1 };
const rejected = (rcode: number): Expected => ({ rcode, flags: QR, answers: 0 });
const withEdns = { ...answered, opt: opt() };
// The high bits of the response code share a word with the version.
const badVersion = { ...rejected(RCODE.BADVERS), opt: opt({ version: 0x100 }) };
const badFormat = rejected(RCODE.FORMERR);

// The first two groups are the tests of RFC 8906, sections 8.1 and 8.2.
const cases: [string, Buffer, Expected][] = [
  ['a plain query is answered with authority', soa(0), answered],
  ['an unknown type gets an empty answer', query('edge.test', 1000), { ...answered, answers: 0 }],
  ['CD is copied', soa(CD), { ...answered, flags: QR | AA | CD }],
  ['AD is cleared', soa(AD), answered],
  ['the reserved flag is cleared', soa(Z), answered],
  ['RD is copied and recursion is not offered', soa(RD), { ...answered, flags: QR | AA | RD }],
  ['an unknown opcode gets NOTIMP', words(1, 15 << 11, 0, 0, 0, 0), rejected(RCODE.NOTIMP)],

  ['EDNS is answered with EDNS', soa(0, opt()), withEdns],
  ['EDNS version 1 gets BADVERS', soa(0, opt({ version: 1 })), badVersion],
  ['an unknown EDNS option is ignored', soa(0, opt({ data: unknownOption })), withEdns],
  ['an unknown EDNS flag is cleared', soa(0, opt({ flags: 0x40 })), withEdns],
  ['version 1 with an unknown flag gets BADVERS', soa(0, opt({ version: 1, flags: 0x40 })), badVersion],
  ['version 1 with an unknown option gets BADVERS', soa(0, opt({ version: 1, data: unknownOption })), badVersion],
  ['DO is copied', soa(0, opt({ flags: DO })), { ...answered, opt: opt({ flags: DO }) }],
  [
    'DO is copied into BADVERS',
    soa(0, opt({ version: 1, flags: DO })),
    { ...badVersion, opt: opt({ version: 0x100, flags: DO }) },
  ],
  ['several defined options are ignored', soa(0, opt({ data: knownOptions })), withEdns],

  ['a client subnet of 56 bits is ignored', soa(0, opt({ data: subnet56 })), withEdns],
  ['a payload size under 512 counts as 512', soa(0, opt({ size: 1 })), withEdns],
  ['UPDATE gets NOTIMP, with EDNS', soa(5 << 11, opt()), { ...rejected(RCODE.NOTIMP), opt: opt() }],
  ['two OPT records get FORMERR', soa(0, opt(), opt()), { ...badFormat, opt: opt() }],
  ['an option that overruns gets FORMERR', soa(0, opt({ data: words(100, 9) })), { ...badFormat, opt: opt() }],
  ['a named OPT gets FORMERR', soa(0, Buffer.concat([Buffer.of(1, 97), opt()])), { ...badFormat, opt: opt() }],
  ['no question gets FORMERR', words(1, 0, 0, 0, 0, 0), badFormat],
  ['two questions get FORMERR', Buffer.concat([soa(0).fill(2, 5, 6), soa(0).subarray(12)]), badFormat],
  ['a cut-off question gets FORMERR', soa(0).subarray(0, -1), badFormat],
  ['trailing bytes get FORMERR', Buffer.concat([soa(0), words(0)]), badFormat],
  ['a label of 64 bytes gets FORMERR', query(['a'.repeat(64)]), badFormat],
  ['a name of 257 bytes gets FORMERR', query(Array(4).fill('a'.repeat(63))), badFormat],
];

const { send } = await serve({ after }, tableOf({}));
for (const [title, message, expected] of cases) {
  test(title, async () => {
    const { rcode, flags, answers, additionals, header, bytes } = await send(message);
    const edns = additionals.length > 0 && { opt: bytes.subarray(-opt().length) };
    assert.deepEqual({ rcode, flags, answers: answers.length, ...edns }, expected);
    assert.deepEqual([header.id, header.opcode], [1, message.readUInt8(2) >> 3]);
  });
}
