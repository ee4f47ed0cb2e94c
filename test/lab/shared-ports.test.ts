import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { connect } from 'node:tls';
import { promisify } from 'node:util';
import { scratchDir } from '../support/scratch.ts';
import { until } from '../support/until.ts';
import { askOver, CLIENT, keyPairFor, startFrontBench } from './harness/front-bench.ts';
import { requirePrograms } from './harness/requirements.ts';

test('services share port 80 by Host, and one that is alone there gets every name but another’s', async (t) => {
  const { run, ask, fleet, serviceOf, address } = await startFrontBench(t);
  const reached = async (host: string): Promise<string | number> => {
    const { echo, status } = await ask(80, host);
    return echo.service ?? status;
  };
  const [shop] = await run('shop', { hostnames: ['shop.example'] });
  assert.deepEqual(await Promise.all([address, 'other.example'].map(reached)), ['shop', 'shop']);
  await fleet.apply(serviceOf('far', { hostLabels: { place: 'far' } }));
  await until('a service on another host is known', async () => (await reached('far.edge.test')) === 421);

  const socket = new WebSocket(`ws://${address}/`);
  t.after(() => socket.close());
  await once(socket, 'open');
  await run('blog', { hostnames: ['blog.example', 'www.blog.example'] });
  const hosts = ['shop.example', 'BLOG.Example.:80', 'www.blog.example', 'shop.edge.test', 'main.blog.edge.test'];
  assert.deepEqual(await Promise.all(hosts.map(reached)), ['shop', 'blog', 'blog', 'shop', 'blog']);
  assert.deepEqual(await Promise.all(['shop', 'blog'].map(reached)), ['shop', 'blog'], 'as instances call them');
  const strangers = [address, 'other.example', '*', 'http-0', 'blog.example,shop.example'];
  assert.deepEqual(await Promise.all(strangers.map(reached)), [404, 404, 404, 404, 404]);
  socket.send('who');
  assert.equal((await once(socket, 'message'))[0].data, 'shop');

  const forged = { 'x-forwarded-for': '192.0.2.1', 'x-forwarded-proto': 'https', forwarded: 'for=192.0.2.1' };
  const { headers = {} } = (await ask(80, 'shop.example', { headers: forged })).echo;
  assert.deepEqual(
    Object.keys(forged).map((name) => headers[name]),
    [CLIENT, 'http', undefined],
  );

  await run('shop', { hostnames: ['store.example'] });
  await until('it has its new name', async () => (await reached('store.example')) === 'shop');
  assert.equal((await ask(80, 'store.example')).echo.instance, shop.id);
  assert.equal(await reached('shop.example'), 404);
});

test('port 443 has services with their own certificates beside one that ends TLS itself', async (t) => {
  requirePrograms('curl');
  const { run, ask, certify, http2, address } = await startFrontBench(t);
  const [shop, blog, raw] = [await certify('shop'), await certify('blog'), await certify('raw')];
  await run('shop', shop.fields);
  const alone = await ask(443, address);
  assert.deepEqual([alone.subject, alone.echo.service], ['shop', 'shop']);

  const own = await keyPairFor('bank', ['bank.example']);
  await Promise.all([
    run('blog', { ...blog.fields, proxyProtocol: true, env: { PROXIED: 'yes', ONLY_HOST: 'blog.example' } }),
    run('raw', { ...raw.fields, protocol: 'tcp', proxyProtocol: true, env: { PROXIED: 'yes' } }),
    run('bank', { port: 443, hostnames: ['bank.example'], health: 'tcp', env: { PEM: own.chain + own.key } }),
  ]);
  const seen = async (name: string): Promise<unknown[]> => {
    const { subject, echo } = await ask(443, `${name}.example`);
    return [subject, echo.service, echo.headers?.['x-forwarded-for'], echo.headers?.['x-forwarded-proto'], echo.client];
  };
  assert.deepEqual(await Promise.all(['shop', 'blog', 'raw', 'bank'].map(seen)), [
    ['shop', 'shop', CLIENT, 'https', undefined],
    ['blog', 'blog', CLIENT, 'https', CLIENT],
    ['raw', 'raw', undefined, undefined, CLIENT],
    ['bank', 'bank', undefined, undefined, undefined],
  ]);
  for (const name of [address, 'other.example']) await assert.rejects(ask(443, name), { code: 'ECONNRESET' });
  const dated = connect({
    host: address,
    port: 443,
    servername: 'shop.example',
    minVersion: 'TLSv1',
    maxVersion: 'TLSv1.1',
    ciphers: 'ALL@SECLEVEL=0',
  });
  await assert.rejects(once(dated, 'secureConnect'), /protocol version/);

  const session = http2('shop.example');
  const names = ['shop.example', 'blog.example', 'bank.example', 'raw.example', 'other.example'];
  const replies = await Promise.all(names.map((name) => askOver(session, name)));
  assert.deepEqual(
    replies.map(({ echo, status }) => echo.service ?? status),
    ['shop', 'blog', 421, 421, 404],
  );

  const upgrade = {
    connection: 'Upgrade',
    upgrade: 'websocket',
    'sec-websocket-key': 'dGhlIHNhbXBsZSBub25jZQ==',
    'sec-websocket-version': 13,
  };
  const tunnel = connect({ host: address, port: 443, servername: 'shop.example', rejectUnauthorized: false });
  t.after(() => tunnel.destroy());
  tunnel.write(
    `GET / HTTP/1.1\r\nhost: shop.example\r\n${Object.entries(upgrade)
      .map((line) => `${line.join(': ')}\r\n`)
      .join('')}\r\n`,
  );
  assert.match(String(await once(tunnel, 'data')), /^HTTP\/1.1 101/);
  tunnel.write(Buffer.from([0x81, 0x80, 0, 0, 0, 0]));
  assert.match(String(await once(tunnel, 'data')), /shop$/);

  const trusted = join(scratchDir(), 'shop.pem');
  writeFileSync(trusted, shop.chain);
  const resolve = [80, 443].flatMap((port) => ['--resolve', `shop.example:${port}:${address}`]);
  const flags = [
    '-sSL',
    '--noproxy',
    '*',
    '--cacert',
    trusted,
    '-o',
    '/dev/null',
    '-w',
    '%{http_code} %{http_version} %{url_effective}',
  ];
  const { stdout } = await promisify(execFile)('curl', [...flags, ...resolve, 'http://shop.example:80/a?b=c']);
  assert.equal(stdout, '200 2 https://shop.example/a?b=c');
  assert.equal((await ask(80, 'bank.example')).status, 404);
});
