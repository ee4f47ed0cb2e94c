import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import ipaddr from 'ipaddr.js';
import { networkOf } from '../../dns-lb/client-network.ts';
import { BURST_SECONDS, RateLimiter, SLIPS_PER_ANSWER } from '../../dns-lb/rate-limiter.ts';
import { decode, pool, tableOf, tally } from './client.ts';
import { observed } from './handler.ts';
import { FLAG, opt, query, TYPE } from './wire.ts';

const SEEDED = { seed: 53, numRuns: 200 };
const CLIENT = '198.51.100.7';
const repeat = (count, act) => Array.from({ length: count }, (_, index) => act(index));

test('two addresses are one network exactly when they share a /24 or a /56', async () => {
  // Mostly zeros, so that "::" falls everywhere.
  const byte = fc.constantFrom(0, 0, 0, 0, 0, 1, 16, 255);
  for (const [length, prefix] of [
    [4, 24],
    [16, 56],
  ]) {
    const bytes = fc.array(byte, { minLength: length, maxLength: length });
    const property = fc.property(bytes, fc.nat(length - 1), byte, (first, at, value) => {
      const [a, b] = [first, first.with(at, value)].map((list) => ipaddr.fromByteArray(list));
      assert.equal(networkOf(a.toString()) === networkOf(b.toString()), a.match(b, prefix), `${a} ${b}`);
    });
    await fc.assert(property, { ...SEEDED, numRuns: 2000 });
  }
  assert.notEqual(networkOf('::ffff:192.0.2.1'), networkOf('::ffff:192.0.3.1'));
  assert.equal(networkOf('fe80::1%eth0.5'), networkOf('fe80::2%eth0.5'));
});

test('however queries are spaced, a network gets no more than the rate and the burst', async () => {
  const gaps = fc.array(fc.nat(40), { minLength: 200, maxLength: 600 });
  const property = fc.property(fc.integer({ min: 1, max: 30 }), gaps, (rate, waits) => {
    const limiter = new RateLimiter(1);
    let [now, answered] = [0, 0];
    for (const [index, wait] of waits.entries()) {
      now += wait;
      if (limiter.judge(`198.51.100.${index % 256}`, 'addresses', rate, now) === 'answer') answered++;
      assert.ok(answered <= rate * (now / 1000 + BURST_SECONDS) + 1);
    }
  });
  await fc.assert(property, SEEDED);
});

test('a resolver within the rate is always answered, and one within five times the rate is never dropped', async () => {
  const property = fc.property(fc.integer({ min: 1, max: 50 }), (rate) => {
    const verdicts = (pace) => {
      const limiter = new RateLimiter(1);
      return new Set(repeat(pace * 20, (index) => limiter.judge(CLIENT, 'addresses', rate, (index * 1000) / pace)));
    };
    assert.deepEqual(verdicts(rate), new Set(['answer']));
    assert.deepEqual(verdicts(rate * (1 + SLIPS_PER_ANSWER)), new Set(['answer', 'slip']));
  });
  await fc.assert(property, { ...SEEDED, numRuns: 20 });
});

test('a flood costs no other network or kind of reply anything, spares loopback, and is soon forgotten', () => {
  const limiter = new RateLimiter(1);
  const flood = (client, rate = 10) =>
    Object.fromEntries(tally(repeat(1100, () => limiter.judge(client, 'missing', rate, 0))));
  assert.deepEqual(flood(CLIENT), { answer: 20, slip: 580, drop: 500 });
  for (const client of ['127.0.0.1', '127.8.8.8', '::1', '::ffff:127.0.0.1'])
    assert.deepEqual(flood(client), { answer: 1100 });
  assert.deepEqual(flood(CLIENT, 0), { answer: 1100 });
  assert.equal(limiter.judge(CLIENT, 'addresses', 10, 0), 'answer');
  assert.equal(limiter.judge('198.51.101.7', 'missing', 10, 0), 'answer');
  assert.equal(limiter.judge(CLIENT, 'missing', 10, 100), 'answer');
});

test('queries forged from 200,000 networks neither free a limited one nor limit a new one', () => {
  const limiter = new RateLimiter(1);
  repeat(200, () => limiter.judge(CLIENT, 'addresses', 100, 0));
  repeat(200_000, (n) => limiter.judge(`${n >> 16}.${(n >> 8) & 255}.${n & 255}.1`, 'addresses', 100, 0));
  assert.notEqual(limiter.judge(CLIENT, 'addresses', 100, 0), 'answer');
  assert.equal(limiter.judge('203.0.113.1', 'addresses', 100, 0), 'answer');
});

test('a limited query is not demand, takes no turn, and gets a reply no larger than itself', () => {
  const { handler, counts, limited } = observed(tableOf({ web: pool(2) }), { ttl: 0, rateLimit: 1 });
  const message = query('web.edge.test', TYPE.A, { additionals: [opt()] });
  const replies = repeat(200, (index) => handler.respond(message, 'udp', CLIENT, index * 100));
  const sent = replies.filter(Boolean).map(decode);
  const slipped = sent.filter(({ flags }) => flags & FLAG.TC);
  assert.ok(slipped.every(({ bytes, addresses }) => bytes.length <= message.length && addresses.length === 0));
  assert.deepEqual([...tally(sent.flatMap(({ addresses }) => addresses)).values()], [11, 11]);
  assert.equal(counts().web, 22);
  assert.deepEqual(limited, { slip: slipped.length, drop: 200 - sent.length });
  assert.ok(limited.drop > 0);
});
