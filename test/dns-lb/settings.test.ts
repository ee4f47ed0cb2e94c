import assert from 'node:assert/strict';
import { test } from 'node:test';
import { DNS_DEFAULTS, parseDnsSettings } from '../../dns-lb/settings.ts';

test('missing and blank settings get their defaults', () => {
  assert.deepEqual(parseDnsSettings({}), { zone: 'edge.test', address: '127.0.0.1', port: 5300, ttl: 5 });
  assert.deepEqual(parseDnsSettings({ zone: '', address: ' ', port: '', ttl: null, nameServer: '' }), DNS_DEFAULTS);
});

test("an editor's strings are normalised, and zero is a value", () => {
  assert.deepEqual(
    parseDnsSettings({ zone: ' Edge.Example. ', address: '::', port: '0', ttl: 0, nameServer: 'NS1.Example.' }),
    { zone: 'edge.example', address: '::', port: 0, ttl: 0, nameServer: 'ns1.example' },
  );
});

const bad: [Parameters<typeof parseDnsSettings>[0], RegExp][] = [
  [{ zone: 'edge..test' }, /zone "edge..test" is not a domain name\. Use labels/],
  [{ zone: '.' }, /not a domain name/],
  [{ zone: '-edge.test' }, /not a domain name/],
  [{ zone: 7 }, /zone 7 is not a domain name/],
  [{ zone: `${'a'.repeat(63)}.${'b'.repeat(63)}` }, /too long\. Use at most 125/],
  [{ nameServer: '192.0.2.1' }, /server's name "192.0.2.1" is not a domain name/],
  [{ address: 'localhost' }, /not an IP address\. Use an address of this machine/],
  [{ port: 65_536 }, /port 65536 is not valid\. Use a whole number from 0 to 65535/],
  [{ port: '0x35' }, /port "0x35" is not valid/],
  [{ rateLimit: 'fast' }, /rate limit "fast" is not valid\. .* 0 turns it off/],
  [{ ttl: -1 }, /TTL -1 is not valid/],
  [{ ttl: 1.5 }, /TTL 1.5 is not valid/],
  [{ ttl: '5s' }, /it is in seconds/],
];
for (const [input, message] of bad) {
  test(`${JSON.stringify(input).slice(0, 40)} is refused with a remedy`, () => {
    assert.throws(() => parseDnsSettings(input), { name: 'EdgetideError', kind: 'invalid', message });
  });
}
