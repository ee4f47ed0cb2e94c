import assert from 'node:assert/strict';
import { randomUUID, sign, X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { listImages } from '../../repository/list.ts';
import { pushImage } from '../../repository/push.ts';
import { Registry } from '../../repository/registry.ts';
import { NEVER, newCache, resolveImage, serve, XEN } from '../repository/fake-registry.ts';
import { fileOf, loopbackMachine } from '../repository/real-registry.ts';
import { isListening, startDaemon } from './harness/daemon.ts';
import { requirePrograms } from './harness/requirements.ts';
import { certificateFor } from './harness/secure-registry.ts';

const PORT = 5000;
const WRITER = { username: 'writer', password: 'secret', plainHttp: true };
const ANONYMOUS = { plainHttp: true };
const image = { config: { flavour: 'linux', ...XEN }, files: { kernel: fileOf('kernel') } };

/** Grants the writer all that it asks for, and strangers only pulls from `public`. */
function tokenService({ cert, key }, issued) {
  const encode = (value) => Buffer.from(JSON.stringify(value)).toString('base64url');
  return ({ url, headers: { authorization } }, response) => {
    if (authorization && authorization !== `Basic ${btoa('writer:secret')}`) return response.writeHead(401).end();
    const query = new URLSearchParams(url.split('?')[1]);
    const access = query.getAll('scope').map((scope) => {
      const [type, name, actions] = scope.split(':');
      return { type, name, actions: authorization ? actions.split(',') : name === 'public' ? ['pull'] : [] };
    });
    const now = Math.floor(Date.now() / 1000);
    const exp = issued.push(url) === issued.expired ? now - 3600 : now + 3600;
    const header = { typ: 'JWT', alg: 'ES256', x5c: [new X509Certificate(cert).raw.toString('base64')] };
    const claims = { iss: 'lab', aud: query.get('service'), exp, nbf: now - 7200, jti: randomUUID(), access };
    const signed = `${encode(header)}.${encode(claims)}`;
    const signature = sign('sha256', Buffer.from(signed), { key, dsaEncoding: 'ieee-p1363' }).toString('base64url');
    response.end(JSON.stringify({ token: `${signed}.${signature}`, expires_in: 3600 }));
  };
}

test('a registry with a token service', async (t) => {
  requirePrograms('docker-registry', 'ss');
  const machine = loopbackMachine();
  const host = `${machine.address}:${PORT}`;
  const certificate = await certificateFor(machine.address);
  const issued = [];
  const realm = `http://${await serve(t, tokenService(certificate, issued))}/token`;
  const config = {
    version: '0.1',
    storage: { filesystem: { rootdirectory: machine.dir } },
    http: { addr: host },
    auth: { token: { realm, service: 'depot', issuer: 'lab', rootcertbundle: fileOf(certificate.cert) } },
  };
  const daemon = await startDaemon(machine, {
    name: 'registry',
    command: ['docker-registry', 'serve', fileOf(JSON.stringify(config))],
    isReady: () => isListening(machine, machine.address, PORT),
  });
  t.after(() => daemon.kill());

  await t.test('checks a login', async () => {
    await new Registry(host, WRITER).check();
    await assert.rejects(new Registry(host, { ...WRITER, password: 'x' }).check(), { kind: 'unauthorized' });
  });

  await t.test('takes a whole push with one token, and serves pulls and lists', async () => {
    issued.length = 0;
    const { reference } = await pushImage(`${host}/private:1`, WRITER, image);
    assert.equal(issued.length, 1);
    const { cache } = newCache();
    await cache.fetch(reference, XEN, WRITER, NEVER);
    assert.equal(readFileSync(cache.get(reference, XEN).files.kernel, 'utf8'), 'kernel');
    assert.equal((await listImages(host, undefined, WRITER))[0].reference, reference);
  });

  await t.test('lets a stranger do only what the token allows', async () => {
    await pushImage(`${host}/public:1`, WRITER, image);
    assert.equal((await resolveImage(`${host}/public:1`, ANONYMOUS)).kind, 'unikernel');
    await assert.rejects(resolveImage(`${host}/private:1`, ANONYMOUS), { kind: 'unauthorized' });
    await assert.rejects(pushImage(`${host}/public:2`, ANONYMOUS, image), { kind: 'unauthorized' });
  });

  await t.test('is sent a fresh token in place of one that has expired', async () => {
    // A listing takes one token for the catalogue, and then one for each repository.
    Object.assign(issued, { length: 0, expired: 2 });
    assert.equal((await listImages(host, undefined, WRITER)).length, 2);
    assert.equal(issued.length, 4);
  });
});
