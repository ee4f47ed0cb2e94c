import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Registry } from '../../repository/registry.ts';
import { certificateFor } from '../lab/harness/secure-registry.ts';
import { PLAIN, serve } from './fake-registry.ts';

const LOGIN = { username: 'me', password: 'hunter2' };
const BASIC = `Basic ${btoa('me:hunter2')}`;
const tls = await certificateFor('127.0.0.1');
const ask = (response, challenge) => response.writeHead(401, { 'www-authenticate': challenge }).end();

async function witness(t, answer = (response) => response.end('{}')) {
  const seen = [];
  const host = await serve(t, ({ headers }, response) => {
    seen.push(headers.authorization);
    answer(response);
  });
  return { host, seen };
}

test('TLS is the default, and each way that it fails names its remedy', async (t) => {
  const plain = await witness(t);
  await assert.rejects(new Registry(plain.host, LOGIN).check(), {
    kind: 'unavailable',
    message: new RegExp(`edgetide registry login ${plain.host} --plain-http`),
  });
  assert.deepEqual(plain.seen, []);
  const secure = await serve(t, (_, response) => response.end(), tls);
  await assert.rejects(new Registry(secure).check(), { kind: 'unavailable', message: /--ca-file/ });
  await new Registry(secure, { ca: tls.cert }).check();
  const other = await certificateFor('127.0.0.2');
  const misnamed = await serve(t, (_, response) => response.end(), other);
  await assert.rejects(new Registry(misnamed, { ca: other.cert }).check(), /certificate for another name/);
});

test('a redirect to another origin carries no login, and cannot ask for one', async (t) => {
  const tokens = await witness(t);
  const store = await witness(t, (response) => ask(response, `Bearer realm="http://${tokens.host}/"`));
  const host = await serve(t, ({ headers, url }, response) => {
    if (headers.authorization !== BASIC) return ask(response, 'Basic realm="r"');
    response.writeHead(307, { location: url === '/v2/' ? '/own' : `http://${store.host}/blob` }).end();
  });
  await assert.rejects(new Registry(host, { ...PLAIN, ...LOGIN }).check(), { kind: 'unauthorized' });
  assert.deepEqual([store.seen, tokens.seen], [[undefined], []]);
});

test('neither a redirect nor a token service leads from TLS to plain HTTP', async (t) => {
  const plain = await witness(t);
  for (const answer of [
    (_, response) => response.writeHead(302, { location: `http://${plain.host}/` }).end(),
    (_, response) => ask(response, `Bearer realm="http://${plain.host}/"`),
  ]) {
    const registry = new Registry(await serve(t, answer, tls), { ...LOGIN, ca: tls.cert });
    await assert.rejects(registry.check(), /from TLS to plain HTTP/);
  }
  assert.deepEqual(plain.seen, []);
});

test('redirects in a circle end', async (t) => {
  const host = await serve(t, (_, response) => response.writeHead(302, { location: '/v2/' }).end());
  await assert.rejects(new Registry(host, PLAIN).check(), /redirects without end/);
});

test('a token is used until the registry refuses it, and is then replaced', async (t) => {
  let issued = 0;
  let valid = 1;
  const tokens = await witness(t, (response) => response.end(JSON.stringify({ access_token: `t${++issued}` })));
  const host = await serve(t, ({ headers }, response) =>
    headers.authorization === `Bearer t${valid}`
      ? response.end()
      : ask(response, `Bearer realm="http://${tokens.host}"`),
  );
  const registry = new Registry(host, { ...PLAIN, ...LOGIN });
  await registry.check();
  await registry.check();
  valid = 2;
  await registry.check();
  assert.deepEqual(tokens.seen, [BASIC, BASIC]);
});

test('an error quotes the registry, unless it repeats the password', async (t) => {
  for (const [said, shown] of [
    ['out of\x1b space', ' (out of  space)'],
    ['bad password hunter2', ''],
    [`bad header ${BASIC}`, ''],
  ]) {
    const host = await serve(t, (_, response) =>
      response.writeHead(500).end(JSON.stringify({ errors: [{ message: said }] })),
    );
    const problem = `The registry ${host} answered 500${shown} for its API.`;
    await assert.rejects(new Registry(host, { ...PLAIN, ...LOGIN }).check(), { kind: 'unavailable', problem });
  }
});
