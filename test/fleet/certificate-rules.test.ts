import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { obstacleTo, stagingObstacle } from '../../fleet/dns/certificates/obstacles.ts';
import { afterFailure, dueAt, retryAfterOf } from '../../fleet/dns/certificates/schedule.ts';
import { parseAcmeSettings } from '../../fleet/dns/certificates/settings.ts';
import type { OrderFailures } from '../../fleet/state/entries.ts';
import { pairFor } from '../support/certificates.ts';

const HOUR = 3_600_000;
const DAY = 24 * HOUR;
const START = Date.UTC(2030, 0);
const lives = fc.integer({ min: 60, max: 400 * 86_400 }).map((seconds) => seconds * 3000);
const termFor = (life: number) => ({ notBefore: START, notAfter: START + life });
const holds = (property) => fc.assert(property, { seed: 1 });

test('a renewal is due at two thirds of the life, whatever the clock says now', () =>
  holds(
    fc.property(lives, fc.maxSafeNat(), (life, now) => {
      assert.equal(dueAt({ ...termFor(life), obtainedAt: START }, undefined, now), START + (2 * life) / 3);
    }),
  ));

test('a clock far ahead starts no stream of orders, and delays no renewal once it is corrected', () =>
  holds(
    fc.property(lives, fc.nat(), (life, ahead) => {
      const held = { ...termFor(life), obtainedAt: START + life + ahead };
      assert.equal(dueAt(held, undefined, held.obtainedAt), held.obtainedAt + life / 10);
      assert.equal(dueAt(held, undefined, START), START + (2 * life) / 3);
    }),
  ));

test('failures leave several tries before expiry, with waits that never shrink', () =>
  holds(
    fc.property(lives, (life) => {
      let setback: OrderFailures | undefined;
      for (let now = START + (2 * life) / 3; now < START + life; now = dueAt(undefined, setback, now)) {
        const next = afterFailure(setback, termFor(life), 0, now);
        assert.ok(next.wait >= (setback?.wait ?? 1000) && next.wait <= 6 * HOUR);
        setback = next;
      }
      assert.ok(setback.count >= 5);
    }),
  ));

test('a first certificate is tried five times in its first hour', () => {
  let setback: OrderFailures | undefined;
  for (let now = 0; now < HOUR; now = dueAt(undefined, setback, now))
    setback = afterFailure(setback, undefined, 0, now);
  assert.equal(setback.count, 5);
});

test('Retry-After is honoured, and a clock set back does not lengthen the wait', () =>
  holds(
    fc.property(fc.nat(7 * DAY), fc.nat(), (asked, step) => {
      const setback = afterFailure(undefined, undefined, asked, START);
      assert.ok(dueAt(undefined, setback, START) >= START + asked);
      assert.ok(dueAt(undefined, setback, START - step) <= START - step + setback.wait);
    }),
  ));

test('Retry-After is seconds or a date', () => {
  const headers = ['90', new Date(START + HOUR).toUTCString(), new Date(0).toUTCString(), 'soon', undefined];
  assert.deepEqual(
    headers.map((header) => retryAfterOf(header, START)),
    [90_000, HOUR, 0, 0, 0],
  );
});

test('what keeps an authority from being asked', () => {
  const own = { directory: 'https://ca.corp.net/dir' };
  const cases: [zone: string, settings: object, caa: Record<string, string[]>, reason: RegExp][] = [
    ['shop.net', {}, {}, /^$/],
    ['shop.net', { agree: false }, {}, /terms of Let’s Encrypt.*--acme-agree/],
    ['edge.test', {}, {}, /reserved/],
    ['edge.test', { ca: 'any' }, {}, /reserved/],
    ['a.example.com', own, {}, /reserved/],
    ['edge.test', { ...own, ca: 'any' }, {}, /^$/],
    ['edge.test', { directory: 'https://10.0.0.1/dir' }, {}, /^$/],
    ['edge.test', { directory: 'https://ca.internal/dir' }, {}, /^$/],
    ['shop.net', {}, { 'shop.net': ['other.example'] }, /CAA records of shop\.net.*letsencrypt\.org/],
    ['shop.net', {}, { 'shop.net': ['other.example', 'LetsEncrypt.org; validationmethods=dns-01'] }, /^$/],
    ['shop.net', {}, { 'shop.net': [';'], 'web.shop.net': [] }, /^$/],
    ['shop.net', own, { 'shop.net': ['other.example'] }, /^$/],
    ['shop.net', own, { 'web.shop.net': [';'] }, /CAA/],
  ];
  for (const [zone, changes, caa, reason] of cases) {
    const settings = { ...parseAcmeSettings({ agree: true }), ...changes };
    const obstacle = obstacleTo([`web.${zone}`], settings, { zones: [zone], issuersAt: (name) => caa[name] });
    assert.match(obstacle?.message ?? '', reason, JSON.stringify([zone, changes, caa]));
  }
});

test('settings', () => {
  assert.equal(parseAcmeSettings().agree, false);
  assert.match(parseAcmeSettings({ directory: 'staging' }).directory, /^https:\/\/acme-staging/);
  const refusals: [object, RegExp][] = [
    [{ agree: 'no' }, /agree must be true or false/],
    [{ directory: 'http://ca.test/dir' }, /https URL/],
    [{ email: 'me' }, /e-mail/],
    [{ caFile: `${import.meta.filename}.absent` }, /ENOENT/],
    [{ caFile: import.meta.filename }, /holds no certificate/],
    [{ eabId: 'id' }, /needs an ID, and a key/],
    [{ emial: 'me@ca.test' }, /not a known field/],
  ];
  for (const [given, reason] of refusals) assert.throws(() => parseAcmeSettings(given), reason);
});

test('the staging authority replaces only its own certificates, and those that have expired', async () => {
  const [staging, real] = ['staging', 'letsencrypt'].map((directory) => parseAcmeSettings({ directory }));
  const [pair, expired] = await Promise.all([pairFor(['a.test']), pairFor(['a.test'], [-9, -1])]);
  const isKept = (settings, entry) => stagingObstacle(settings, entry, Date.now()) !== undefined;
  const from = ({ directory }, pair) => ({ issued: { pair, directory } });
  assert.deepEqual(
    [from(real, pair), { supplied: pair }].map((entry) => isKept(staging, entry)),
    [true, true],
  );
  for (const entry of [{}, from(staging, pair), from(real, expired)]) assert.equal(isKept(staging, entry), false);
  assert.equal(isKept(real, from(staging, pair)), false);
});
