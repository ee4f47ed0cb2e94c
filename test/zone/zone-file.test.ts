import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { EdgetideError } from '../../lib/model/errors.ts';
import { parseZoneFile } from '../../lib/model/zone-file.ts';

const EXPORT = readFileSync(join(import.meta.dirname, 'registrar.zone'), 'utf8');
const read = (text: string): string[] =>
  parseZoneFile(text, 'example.com').records.map(({ name, ttl, type, value }) => `${name} ${ttl} ${type} ${value}`);

test('a registrar’s export is read whole, and says what it passes over', () => {
  assert.deepEqual(read(EXPORT), [
    'example.com 300 MX 10 mail.example.com',
    'example.com 300 MX 20 backup.example.net',
    'example.com 3600 TXT v=spf1 mx -all',
    'example.com 3600 CAA 0 issue "letsencrypt.org; validationmethods=dns-01"',
    'mail.example.com 3600 A 192.0.2.25',
    'mail.example.com 3600 AAAA 2001:db8::25',
    'www.example.com 3600 CNAME example.com',
    '_dmarc.example.com 3600 TXT v=DMARC1; p=reject; note="café"',
    '_xmpp-client._tcp.example.com 3600 SRV 5 0 5222 mail.example.com',
    '*.parked.example.com 3600 MX 0 .',
  ]);
  assert.match(parseZoneFile(EXPORT, 'example.com').warnings.join(), /^Line 4: .* SOA .*Line 7: .* NS /);
  assert.deepEqual(read(`\uFEFF${EXPORT.replaceAll('\n', '\r\n')}`), read(EXPORT));
  assert.deepEqual(read('$ORIGIN .\nexample.com 60 MX 1 mx.example.net'), ['example.com 60 MX 1 mx.example.net']);
});

for (const [line, fault] of [
  ['a SSHFP 1 1 abcd', /no records of the type "SSHFP"/],
  ['sub NS ns.example.net.', /cannot delegate sub\.example\.com/],
  ['a A 192.0.2.01', /not a value/],
  ['a MX mail', /such as 10 mail/],
  ['a CNAME 192.0.2.1', /not a value/],
  ['a.*.b A 192.0.2.1', /Only the first label may be \*/],
  ['@ MX 1 mx.example.net', /no final dot, so it means mx\.example\.net\.example\.com/],
  ['www.example.com A 192.0.2.1', /no final dot/],
  ['a TXT v=spf1 -all', /not in quotes/],
  ['a TXT "\\255"', /in UTF-8/],
  ['a TXT "open', /quote that is not closed/],
  ['a TXT ( "x"', /\( that is not closed/],
  ['a 9999999 A 192.0.2.1', /TTL/],
  ['$INCLUDE other.zone', /cannot be followed/],
] as const) {
  test(`${line} is refused with its line`, () => {
    assert.throws(() => read(`ok A 192.0.2.1\n${line}`), new RegExp(`Line 2.*${fault.source}`));
  });
}

test('any text survives being escaped and cut into strings anywhere', async () => {
  const property = fc.asyncProperty(fc.string({ unit: 'binary', minLength: 1 }), fc.nat(), async (text, cut) => {
    const bytes = [...Buffer.from(text)].map((byte) => `\\${String(byte).padStart(3, '0')}`);
    const pieces = [bytes.slice(0, cut % bytes.length), bytes.slice(cut % bytes.length)];
    const file = `a 60 TXT ( ; first\n${pieces.map((piece) => `"${piece.join('')}"`).join('\n')} )`;
    assert.deepEqual(read(file), [`a.example.com 60 TXT ${text}`]);
  });
  await fc.assert(property, { seed: 1 });
});

test('a damaged file is read, or refused in words', async () => {
  const scrap = fc.string({ unit: fc.constantFrom(...'"\\();.$*@ \n0a'), maxLength: 3 });
  const property = fc.asyncProperty(fc.nat(EXPORT.length), fc.nat(5), scrap, async (at, length, put) => {
    try {
      for (const record of read(EXPORT.slice(0, at) + put + EXPORT.slice(at + length))) {
        assert.match(record, /^[a-z0-9_*.-]+ (\d+|undefined) [A-Z]+ /);
      }
    } catch (error) {
      if (!(error instanceof EdgetideError)) throw error;
      assert.match(error.message, /Line \d+/);
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 1000 });
});
