import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { Command } from 'commander';
import * as fc from 'fast-check';
import { etcdOf, withFailoverOptions } from '../../cli/support/etcd-options.ts';
import { abandonedEpoch, disagreements } from '../../fleet/ha/etcd/election-state.ts';
import { advertisedUrl, parseFailoverSettings } from '../../fleet/ha/settings.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { pairFor } from '../support/certificates.ts';
import { scratchDir } from '../support/scratch.ts';

const parse = (given) => parseFailoverSettings({ endpoints: 'https://127.0.0.1:2379', name: 'a', ...given });

test('endpoints may be listed in either way, and a prefix gets its last slash', () => {
  const endpoints = ['https://a.test:2379/, https://b.test:2379,', 'https://a.test:2379'];
  const { etcd, leaseSeconds } = parse({ endpoints, prefix: '/edge', lease: '10' });
  assert.deepEqual(
    [etcd.endpoints, etcd.prefix, leaseSeconds],
    [['https://a.test:2379', 'https://b.test:2379'], '/edge/', 10],
  );
  assert.deepEqual([parse({}).etcd.prefix, parse({}).leaseSeconds], ['/edgetide/', 4]);
});

test('a bad setting is named with its remedy, and no password is quoted', async () => {
  const dir = scratchDir();
  const file = (name, text) => {
    writeFileSync(join(dir, name), text);
    return join(dir, name);
  };
  const [one, two] = [await pairFor(['one.test']), await pairFor(['two.test'])];
  const [certFile, keyFile] = [file('one.pem', one.chain), file('two.key', two.key)];
  for (const [given, said] of [
    [{ endpoints: undefined }, /No member of etcd is named.*--etcd/],
    [{ endpoints: 'localhost:2379' }, /not a plain http or https URL.*https:\/\/10/],
    [{ endpoints: 'https://a.test/edge' }, /has a path.*--etcd-prefix/],
    [{ endpoints: 'https://me:hunter2@a.test' }, /holds a user or a password/],
    [{ advertiseUrl: 'https://a.test/?x' }, /--advertise-url is not a plain/],
    [{ lease: '1' }, /lease must be a whole number from 2 to 300/],
    [{ lease: '4s' }, /lease must be a whole number.*"4s"/],
    [{ name: 'a/b' }, /name must be/],
    [{ prefix: '' }, /prefix must be a path/],
    [{ endpoint: 'x' }, /endpoint is not a known field/],
    [{ user: 'me' }, /EDGETIDE_ETCD_PASSWORD/],
    [{ password: 'hunter2' }, /needs a user and a password/],
    [{ certFile }, /needs its key/],
    [{ certFile, keyFile }, /is not the key of/],
    [{ caFile: keyFile }, /holds no certificate.*--etcd-ca/],
    [{ caFile: join(dir, 'none') }, /Cannot read.*ENOENT/],
    [{ caFile: certFile, endpoints: 'http://a.test' }, /has no TLS.*https/],
  ]) {
    assert.throws(
      () => parse(given),
      ({ message }) => said.test(message) && !message.includes('hunter2'),
      `${said}`,
    );
  }
});

test('any settings are either taken or refused in words', async () => {
  const keys = ['endpoints', 'advertiseUrl', 'prefix', 'name', 'lease', 'user', 'password'];
  const values = fc.oneof(fc.jsonValue(), fc.webUrl());
  const property = fc.property(fc.dictionary(fc.constantFrom(...keys), values, { maxKeys: 2 }), (given) => {
    try {
      assert.ok(parse(given).etcd.prefix.endsWith('/'));
    } catch (error) {
      assert.ok(error instanceof EdgetideError, error);
    }
  });
  await fc.assert(property, { seed: 3, numRuns: 500 });
});

test('an orchestrator advertises only a URL that the others can use', () => {
  const [near, far] = [parse({}), parse({ endpoints: 'https://etcd.test:2379' })];
  assert.equal(advertisedUrl(near, 'http://127.0.0.1:1880/ops/'), 'http://127.0.0.1:1880/ops');
  assert.equal(advertisedUrl({ ...far, advertiseUrl: 'https://a.test/' }, 'http://0.0.0.0:1880/'), 'https://a.test');
  assert.throws(() => advertisedUrl(far, 'http://127.0.0.1:1880/'), /other machines cannot reach.*--address/);
  assert.throws(() => advertisedUrl(far, 'http://a.test:1880/'), /plain HTTP.*--tls/);
  for (const listening of ['https://0.0.0.0:1880/', 'https://[::]:1880/', undefined]) {
    assert.throws(() => advertisedUrl(far, listening), /one address.*--advertise-url/);
  }
});

test('orchestrators are warned of each difference, but not of what one has yet to say', () => {
  const a = { name: 'a', url: 'https://a.test', flows: 'x', interval: 30 };
  assert.deepEqual(disagreements(a, [{ name: 'b', url: 'https://b.test' }]), []);
  const said = disagreements(a, [{ name: 'b', url: a.url, flows: 'y', interval: 2 }]);
  assert.match(said.join('\n'), /^a and b run different flows.*\n.*30 s and b every 2 s.*\n.*--advertise-url\.$/);
});

test('an ineligible orchestrator is warned of once, and only if another is eligible', () => {
  const [a, b, c] = ['a', 'b', 'c'].map((name) => ({ name, url: name }));
  const cutOff = (member) => ({ ...member, ineligibleReason: 'it reaches no host' });
  const said = ['a could not scale as leader, since it reaches no host. Look at its log.'];
  assert.deepEqual([disagreements(cutOff(a), [b, c]), disagreements(b, [cutOff(a), c])], [said, said]);
  assert.deepEqual(disagreements(cutOff(a), [cutOff(b)]), []);
});

test('compaction is on unless the flag or the settings turn it off', () => {
  const flagsOf = (...args) => withFailoverOptions(new Command()).parse(args, { from: 'user' }).opts();
  assert.equal(etcdOf(flagsOf()), undefined);
  const compacts = (settings, ...args) => parse(etcdOf(flagsOf(...args), settings)).compacts;
  assert.deepEqual(
    [compacts({}), compacts({}, '--no-etcd-compaction'), compacts({ compaction: false }, '--name', 'b')],
    [true, false, false],
  );
});

test('a leader rises above agents only if nobody leads them and it would remove nothing', () => {
  const left = { epoch: 9, unledMs: 12_000, runsUnknownService: false };
  const rise = (...agents) => abandonedEpoch(3, agents, 12_000);
  assert.equal(rise(left, { ...left, epoch: 7 }, { epoch: 3, runsUnknownService: true }), 9);
  assert.equal(rise({ ...left, epoch: 3 }), undefined);
  for (const doubt of [{ unledMs: 11_000 }, { unledMs: undefined }, { runsUnknownService: true }]) {
    assert.equal(rise(left, { ...left, epoch: 7, ...doubt }), undefined);
  }
});
