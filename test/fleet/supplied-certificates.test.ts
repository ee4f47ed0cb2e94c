import assert from 'node:assert/strict';
import { createPrivateKey, generateKeyPairSync, X509Certificate } from 'node:crypto';
import { join } from 'node:path';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { pairOf, readChain, readKey } from '../../fleet/dns/certificates/pem.ts';
import { CertificateStore } from '../../fleet/dns/certificates/store.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import type { KeyPair } from '../../lib/model/ingress.ts';
import { parseService } from '../../lib/model/service.ts';
import { startBench } from '../support/bench.ts';
import { pairFor } from '../support/certificates.ts';
import { sparePort } from '../support/scratch.ts';

const NAMES = ['shop.edge.test', 'web.edge.test'];
const WEB = {
  name: 'web',
  port: sparePort(),
  capacity: 10,
  hostnames: ['shop.edge.test'],
  tls: { certificate: { secret: 'crt' }, key: { secret: 'key' } },
  builds: {
    main: { runtime: 'process', command: [process.execPath, join(import.meta.dirname, '../support/guest.js')] },
  },
};

function serialOf({ chain, key }: KeyPair): string {
  const leaf = new X509Certificate(chain);
  assert.ok(leaf.checkPrivateKey(createPrivateKey(key)));
  return leaf.serialNumber;
}

async function startRig(t) {
  const bench = await startBench(t, { hosts: [] });
  return {
    bench,
    set: (name: string, text: string) => bench.fleet.secrets.set(name, Buffer.from(text)),
    apply: (changes = {}) => bench.fleet.apply(parseService({ ...WEB, ...changes })),
    served: () => serialOf(bench.fleet.certificates.keyPairOf('web')),
  };
}

test('the two secrets are replaced in either order, across a restart, with no new revision', async (t) => {
  const { bench, set, apply, served } = await startRig(t);
  const [a, b, c] = await Promise.all([pairFor(NAMES), pairFor(['*.edge.test']), pairFor(NAMES)]);
  await set('crt', a.chain);
  await set('key', a.key);
  const { revision } = await apply();

  const half = await set('crt', b.chain);
  assert.deepEqual([half.usedBy, half.restarted], [['web'], []]);
  assert.match(half.certificates[0].problem, /is not that of the first certificate/);
  await bench.restartFleet();
  assert.equal(served(), serialOf(a));
  assert.match((await apply()).warnings.join(), /is not that of/);

  const heard: string[] = [];
  const unsubscribe = bench.fleet.certificates.onChange(() => heard.push(served()));
  await set('key', b.key);
  await set('key', c.key);
  await set('crt', c.chain);
  assert.deepEqual(heard, [serialOf(b), serialOf(c)]);
  assert.deepEqual([bench.status().revision, bench.status().certificate.problem], [revision, undefined]);
  await assert.rejects(bench.fleet.secrets.remove('key'), /used by web/);
  await assert.rejects(bench.fleet.certificates.renew('web'), /secret set/);

  unsubscribe();
  await bench.fleet.deleteService('web');
  await bench.restartFleet();
  assert.equal(bench.fleet.store.catalogue.certificates.size, 0);
});

test('what could not be served is refused, and changes nothing', async (t) => {
  const { set, apply, served } = await startRig(t);
  const [good, other] = await Promise.all([pairFor(NAMES), pairFor(['other.edge.test'])]);
  await assert.rejects(apply(), /There is no secret crt/);
  await set('crt', good.chain);
  await set('key', other.key);
  await assert.rejects(apply(), /is not that of/);
  await set('key', good.key);
  await assert.rejects(apply({ hostnames: ['blog.edge.test'] }), /does not cover blog\.edge\.test/);
  await apply();

  const pem = { type: 'pkcs8', format: 'pem' } as const;
  const refusals = [
    ['crt', good.key, /holds no certificate/],
    ['crt', good.chain.slice(0, 200), /cut short/],
    ['crt', other.chain, /does not cover shop/],
    ['crt', (await pairFor(NAMES, [-9, -1])).chain, /expired on/],
    ['crt', (await pairFor(NAMES, [1, 9])).chain, /not valid until/],
    ['key', good.chain, /holds no private key/],
    ['key', createPrivateKey(good.key).export({ ...pem, cipher: 'aes-128-cbc', passphrase: 'word' }), /passphrase/],
    ['key', generateKeyPairSync('rsa', { modulusLength: 1024 }).privateKey.export(pem), /at least 2048/],
  ] as const;
  for (const [name, text, reason] of refusals) await assert.rejects(set(name, String(text)), reason);
  assert.equal(served(), serialOf(good));
});

test('one secret may hold both, and its coming expiry is told', async (t) => {
  const { bench, set, apply, served } = await startRig(t);
  const [old, other] = await Promise.all([pairFor(['shop.edge.test'], [-80, 10]), pairFor(NAMES)]);
  await set('both', `${old.key}\n${old.chain}`);
  const { warnings } = await apply({ tls: { certificate: { secret: 'both' }, key: { secret: 'both' } } });
  assert.match(warnings.join(), /expires soon.*does not cover web\.edge\.test/);
  await assert.rejects(set('both', `${old.key}\n${other.chain}`), /is not that of/);
  assert.equal(served(), serialOf(old));
  assert.equal(bench.fleet.certificates.status('web', Date.now() + 11 * 86_400_000).state, 'expired');
});

test('nothing of the owner’s text is handed on but the pair itself', async () => {
  const { chain, key } = await pairFor(NAMES);
  const read = (text: string): KeyPair => pairOf(readChain(text, 'It'), readKey(text, 'It'));
  const whole = `${chain}\n${key}`;
  const property = fc.property(fc.nat(whole.length), fc.string({ unit: 'binary' }), (at, junk) => {
    try {
      const pair = read(`${whole.slice(0, at)}\n${junk}\n${whole.slice(at)}`);
      if (pair)
        assert.match(pair.chain + pair.key, /^(-----BEGIN [A-Z ]+-----\n([\w+/=]+\n)+-----END [A-Z ]+-----\n){2}$/);
    } catch (error) {
      if (!(error instanceof EdgetideError)) throw error;
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 200 });
  assert.deepEqual(read(`Bag Attributes\r\n${whole.replace(/\r?\n/g, '\r\n')}\r\nbind :80`), read(whole));
});

test('what cannot be stored holds, and is stored later', async () => {
  const all = new Map();
  let isFull = true;
  const put = async (key, value) => void (isFull ? assert.fail('The disk is full.') : all.set(key, value));
  const vault = new CertificateStore({ get: (key) => all.get(key), put });
  const supplied = { chain: 'chain', key: 'key' };
  vault.change('web', { supplied });
  await assert.rejects(vault.save(), /full/);
  assert.deepEqual(vault.get('web'), { supplied });
  isFull = false;
  await vault.save();
  assert.deepEqual(all.get('web'), { supplied });
});
