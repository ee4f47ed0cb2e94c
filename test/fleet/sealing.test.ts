import assert from 'node:assert/strict';
import { readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { openValue, sealValue } from '../../fleet/ha/replica/layout.ts';
import { ALONE_MS, AWAY_MS, sealingNeeds } from '../../fleet/ha/replica/sealer.ts';
import { Keyring, keyPath, SealingKey } from '../../fleet/ha/replica/sealing-key.ts';
import { scratchDir } from '../support/scratch.ts';

const SEEDED = { seed: 15, numRuns: 200 };
const [key, other] = [1, 2].map((byte) => new SealingKey(Buffer.alloc(32, byte)));

test('a sealed value opens only whole, in its own place and with its own key', () => {
  const json = fc.oneof(fc.json(), fc.constant(JSON.stringify('é'.repeat(5000))));
  const property = fc.property(json, fc.string(), fc.nat(), (text, place, at) => {
    const value = sealValue(place, text, key);
    assert.equal(openValue(place, value, { key }), text);
    assert.notEqual(sealValue(place, text, key), value);
    const bytes = Buffer.from(value.slice('sealed1:'.length), 'base64');
    const cut = `sealed1:${bytes.toString('base64', 0, at % bytes.length)}`;
    bytes[at % bytes.length] ^= 1;
    for (const bad of [cut, `sealed1:${bytes.toString('base64')}`, text]) {
      assert.equal(openValue(place, bad, { key }), undefined);
    }
    assert.equal(openValue(`${place}x`, value, { key }), undefined);
    for (const seal of [{ key: other }, {}]) assert.equal(openValue(place, value, seal), undefined);
    assert.equal(openValue(place, text, { key, isPartial: true }), text);
  });
  fc.assert(property, SEEDED);
});

test('a key and a value in format 1 still open', () => {
  const stored = SealingKey.parse(
    'edgetide-sealing-key-1:AQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQE:a2095a2ecc0f\r\n',
  );
  assert.equal(
    openValue('access', 'sealed1:EtsvfaNtEN2LAWTrS1S3tmU9or4MP7ou27m1+Byd65E207LrOHbRtB8=', { key: stored }),
    '"hunter2"',
  );
});

test('a key that is cut short or mistyped is no key', () => {
  const property = fc.property(fc.nat(key.text.length - 1), fc.constantFrom('', 'A', ':', '0', 'é'), (at, typed) => {
    const changed = key.text.slice(0, at) + typed + key.text.slice(at + 1);
    assert.equal(SealingKey.parse(changed)?.id, changed === key.text ? key.id : undefined);
    assert.equal(SealingKey.parse(key.text.slice(0, at)), undefined);
  });
  fc.assert(property, SEEDED);
});

test('a key’s file is private, is never overwritten, and is missed once it is gone', () => {
  const dataDir = scratchDir();
  const [keyring, path] = [new Keyring(dataDir), keyPath(dataDir)];
  const marker = { fleet: 'f', keyId: keyring.ensureKey().id };
  assert.equal(statSync(path).mode & 0o777, 0o600);
  assert.equal(new Keyring(dataDir).ensureKey().id, keyring.keyFor(marker).id);
  rmSync(path);
  keyring.reload();
  assert.equal(keyring.keyFor(marker).id, marker.keyId);
  assert.match(keyring.warning, /no longer holds the fleet’s key/);
  writeFileSync(path, 'cut sho');
  assert.throws(() => new Keyring(dataDir).ensureKey(), /sealing.key is damaged/);
  assert.throws(() => new Keyring(dataDir).keyFor(marker), /is sealed with the key .*sealing.key is damaged.*key set/);
  assert.equal(readFileSync(path, 'utf8'), 'cut sho');
});

test('a fleet is sealed only once that locks no orchestrator out', () => {
  const needs = (more) =>
    sealingNeeds({ self: { name: 'a', keyId: 'k' }, present: [], away: [], watchedMs: 0, ...more }).join(' ');
  assert.match(needs({ present: [{ name: 'b' }] }), /^b runs an older Edgetide/);
  assert.match(needs({ present: [{ name: 'b', keyId: '' }] }), /^b lacks the key: run `ssh a edgetide etcd key show/);
  assert.match(needs({ present: [{ name: 'b', keyId: 'j' }] }), /^b has another key than a/);
  assert.match(needs({ self: { name: 'a', keyId: '' }, present: [{ name: 'b', keyId: 'k' }] }), /^a lacks.*ssh b/);
  assert.match(needs({ away: [{ name: 'b', awayMs: AWAY_MS - 1 }], watchedMs: AWAY_MS }), /^b is away/);
  assert.match(needs({}), /ten minutes/);
  for (const ready of [
    { present: [{ name: 'b', keyId: 'k' }] },
    { away: [{ name: 'b', keyId: 'k', awayMs: 0 }] },
    { away: [{ name: 'b', awayMs: AWAY_MS }] },
    { watchedMs: ALONE_MS },
  ]) {
    assert.equal(needs(ready), '');
  }
});
