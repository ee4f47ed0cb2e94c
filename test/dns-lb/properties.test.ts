import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import type { QueryHandler } from '../../dns-lb/query-handler.ts';
import { Rotation } from '../../dns-lb/rotation.ts';
import { decode, pool, serve, tableOf, tally } from './client.ts';
import { observed } from './handler.ts';
import { FLAG, opt, query, TYPE, words } from './wire.ts';

const seed = 8906;
const table = tableOf({ web: [...pool(12), '2001:db8::1'], 'blue.web': [] });

function assertSaneReply(handler: QueryHandler, message: Buffer): void {
  const reply = handler.respond(message, 'udp', '127.0.0.1', 0);
  const isQuery = message.length >= 12 && (message.readUInt16BE(2) & FLAG.QR) === 0;
  assert.equal(reply !== undefined, isQuery);
  if (!reply) return;
  const { header, flags } = decode(reply);
  assert.equal(header.id, message.readUInt16BE(0));
  assert.equal(flags & (FLAG.QR | FLAG.RA | FLAG.AD | FLAG.Z), FLAG.QR);
  assert.ok(reply.length <= 512);
}

test('arbitrary bytes get a well-formed reply or none', async () => {
  const { handler } = observed(table);
  const check = (bytes: Uint8Array): void => assertSaneReply(handler, Buffer.from(bytes));
  await fc.assert(fc.property(fc.uint8Array({ maxLength: 600, size: 'max' }), check), { seed, numRuns: 1000 });
});

test('mutated queries get a well-formed reply or none', async () => {
  const { handler } = observed(table);
  const originals = fc.constantFrom(
    query('web.edge.test'),
    query('blue.web.edge.test', TYPE.AAAA, { additionals: [opt({ data: words(10, 8, 1, 2, 3, 4) })] }),
    query('edge.test', TYPE.SOA, { additionals: [opt()] }),
  );
  const edits = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { maxLength: 4 });
  const property = fc.property(originals, edits, fc.option(fc.nat(60), { freq: 2 }), (original, changes, cut) => {
    const message = Buffer.from(original);
    for (const [at, byte] of changes) message[at % message.length] = byte;
    assertSaneReply(handler, message.subarray(0, cut ?? undefined));
  });
  await fc.assert(property, { seed, numRuns: 3000 });
});

test('first places follow the weights exactly, however often the table is set', async () => {
  const weightLists = fc.array(fc.integer({ min: 1, max: 9 }), { minLength: 1, maxLength: 20, size: 'max' });
  const property = fc.property(weightLists, fc.constantFrom(1, 8), (list, limit) => {
    const weights = new Map(list.map((weight, index) => [`address ${index}`, weight]));
    const rotation = new Rotation();
    const total = list.reduce((sum, weight) => sum + weight);
    for (let round = 0; round < 2; round++) {
      const answers = Array.from({ length: total }, () => {
        rotation.update(weights);
        return rotation.next(limit);
      });
      for (const answer of answers) assert.ok(new Set(answer).size === answer.length && answer.length <= limit);
      assert.deepEqual(tally(answers.flatMap((answer) => answer.slice(0, 1))), weights);
    }
  });
  await fc.assert(property, { seed, numRuns: 100 });
});

test('behind a cache, which spreads its clients evenly over an answer, no address gets over twice its weight', async () => {
  const weightLists = fc.array(fc.oneof(fc.constant(1), fc.integer({ min: 1, max: 30 })), {
    minLength: 1,
    maxLength: 3,
  });
  const property = fc.property(weightLists, (list) => {
    const rotation = new Rotation();
    rotation.update(new Map(list.map((weight, index) => [String(index), weight])));
    const served = list.map(() => 0);
    for (let turn = list.reduce((sum, weight) => sum + weight) * 10; turn > 0; turn--) {
      const answer = rotation.next(8);
      for (const address of answer) served[address] += 0.1 / answer.length;
    }
    for (const [index, weight] of list.entries())
      assert.ok(served[index] <= 2 * weight, `${served[index]} for ${weight}`);
  });
  await fc.assert(property, { seed, numRuns: 500 });
});

test('equal addresses are listed about equally often when an answer cannot hold them all', async () => {
  const property = fc.property(fc.integer({ min: 9, max: 100 }), fc.integer({ min: 1, max: 200 }), (size, answers) => {
    const rotation = new Rotation();
    rotation.update(new Map(pool(size).map((address) => [address, 1])));
    const listed = tally(Array.from({ length: answers }, () => rotation.next(8)).flat());
    for (const address of pool(size)) assert.ok(Math.abs((listed.get(address) ?? 0) - (answers * 8) / size) <= 2);
  });
  await fc.assert(property, { seed, numRuns: 100 });
});

test('an instance that comes and goes does not reset the rotation of the others', async (t) => {
  const { server, ask } = await serve(t, tableOf({ web: pool(4) }), { ttl: 0 });
  const chosen: string[] = [];
  for (let lookup = 0; lookup < 60; lookup++) {
    server.setTable(tableOf({ web: pool(4 + (lookup % 2)).reverse() }));
    chosen.push(...(await ask('web.edge.test')).addresses);
  }
  const shares = pool(4).map((address) => tally(chosen).get(address) ?? 0);
  assert.ok(Math.min(...shares) >= 12 && Math.max(...shares) - Math.min(...shares) <= 1, String(shares));
});
