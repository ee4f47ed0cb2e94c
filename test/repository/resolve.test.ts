import assert from 'node:assert/strict';
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { test } from 'node:test';
import { listImages } from '../../repository/list.ts';
import { fakeRegistry, PLAIN, resolveImage, XEN } from './fake-registry.ts';

const kernel = Buffer.from('kernel');
const on = (descriptor, os, architecture) => ({ ...descriptor, platform: { os, architecture } });

test('a tag resolves to its digest, platform and size', async (t) => {
  const registry = await fakeRegistry(t);
  const unikernel = registry.unikernel({ kernel });
  assert.deepEqual(await resolveImage(registry.tag('u', unikernel), PLAIN), {
    reference: registry.name(unikernel),
    kind: 'unikernel',
    platforms: [{ architecture: 'amd64', size: 6, unikernel: { flavour: 'linux', ...XEN } }],
  });
  const container = registry.container({ os: 'linux', architecture: 'arm64' });
  const { kind, platforms } = await resolveImage(registry.tag('c', container), PLAIN);
  assert.deepEqual([kind, platforms], ['container', [{ architecture: 'arm64', size: 100 }]]);
  assert.equal(registry.asked(kernel).length, 0);
  assert.ok(registry.requests.every(({ headers }) => headers.accept));
});

test('an index gives its Linux platforms once each, without attestations or absent entries', async (t) => {
  const registry = await fakeRegistry(t);
  const entry = (os, architecture, size) => on(registry.container({ os, architecture }, size), os, architecture);
  const absent = entry('linux', 's390x', 6);
  registry.stored.delete(absent.digest);
  const linux = [entry('linux', 'amd64', 1), entry('linux', 'arm', 2), entry('linux', 'arm', 3)];
  const index = registry.index([entry('windows', 'amd64', 4), ...linux, entry('unknown', 'unknown', 5), absent]);
  assert.deepEqual(await resolveImage(registry.tag('1', index), PLAIN), {
    reference: registry.name(index),
    kind: 'container',
    platforms: [
      { architecture: 'amd64', size: 1 },
      { architecture: 'arm', size: 2 },
    ],
  });
});

test('what cannot run is refused with the reason', async (t) => {
  const registry = await fakeRegistry(t);
  const unikernel = registry.unikernel({ kernel });
  const container = on(registry.container({}), 'linux', 'amd64');
  for (const [image, message] of [
    [registry.container({ os: 'windows', architecture: 'amd64' }), /neither a Linux container nor a unikernel/],
    [registry.manifest(registry.put('application/vnd.cncf.helm.config.v1+json', {}), []), /neither/],
    [registry.manifest(registry.put('application/vnd.edgetide.unikernel.config.v2+json', {}), []), /Upgrade/],
    [registry.unikernel({ kernel, firmware: kernel }), /Upgrade/],
    [registry.unikernel({ kernel }, { flavour: 'clickos' }), /needs a click file/],
    [registry.unikernel({ kernel }, { cmdline: 'a\nb' }), /its field cmdline/],
    [registry.index([on(unikernel, 'qemu', 'amd64')]), /for xen\/amd64 under qemu\/amd64/],
    [registry.index([on(unikernel, 'xen', 'amd64'), container]), /both containers and unikernels/],
    [registry.put('', Buffer.from('<html>')), /not JSON/],
    [registry.put('', Buffer.alloc(5 * 2 ** 20)), /more than 4Mi/],
  ]) {
    await assert.rejects(resolveImage(registry.name(image), PLAIN), { kind: 'invalid', message });
  }
  await assert.rejects(resolveImage(`${registry.host}/web:none`, PLAIN), { kind: 'not-found', message: /web:none/ });
});

test('a manifest or config that does not match its digest is refused', async (t) => {
  const registry = await fakeRegistry(t);
  const [first, second, third] = [1, 2, 3].map((memory) => registry.unikernel({ kernel }, { memory }));
  const configOf = ({ digest }) => JSON.parse(registry.stored.get(digest)).config.digest;
  registry.stored.set(first.digest, registry.stored.get(third.digest));
  registry.stored.set(configOf(second), registry.stored.get(configOf(third)));
  await assert.rejects(resolveImage(registry.name(first), PLAIN), /manifest of .* has the wrong digest/);
  await assert.rejects(resolveImage(registry.name(second), PLAIN), /config of .* has the wrong digest/);
  registry.intercept = (_, response) => void response.setHeader('docker-content-digest', first.digest);
  await assert.rejects(resolveImage(registry.tag('1', third), PLAIN), /manifest of .* has the wrong digest/);
});

test('a silent registry is given up on, or left sooner when the caller says', async (t) => {
  const registry = await fakeRegistry(t);
  registry.intercept = () => true;
  const image = `${registry.host}/web:1`;
  await assert.rejects(resolveImage(image, PLAIN, AbortSignal.abort()), { kind: 'unavailable', message: /cancelled/ });
  // No mock reaches a socket's idle timer, so this fires it by hand. The download tests wait for a real one.
  const fireTimer = ({ request }) =>
    request.once('finish', () => request.socket.timeout === 10_000 && request.socket.emit('timeout'));
  subscribe('http.client.request.start', fireTimer);
  t.after(() => unsubscribe('http.client.request.start', fireTimer));
  await assert.rejects(resolveImage(image, PLAIN), { kind: 'unavailable', message: /silent for 10 s/ });
});

test('a listing follows pages, ends if they repeat, and keeps going past a tag that it cannot read', async (t) => {
  const registry = await fakeRegistry(t);
  for (const tag of ['10', '9']) registry.tag(tag, registry.unikernel({ kernel }));
  registry.tag('junk', registry.put('', {}));
  const pages = {
    '/v2/_catalog': [{ repositories: ['empty', '../x'] }, '?last=empty'],
    '/v2/_catalog?last=empty': [{ repositories: ['web'] }],
    '/v2/web/tags/list': [{ tags: ['10', 'junk'] }, '/v2/web/tags/list?last=junk'],
    '/v2/web/tags/list?last=junk': [{ tags: ['9'] }, '/v2/web/tags/list'],
  };
  registry.intercept = ({ url }, response) => {
    const [page, next] = pages[url] ?? [];
    return page && response.writeHead(200, next && { link: `<${next}>; rel="next"` }).end(JSON.stringify(page));
  };
  const images = await listImages(registry.host, undefined, PLAIN);
  const rows = images.map(({ name, kind }) => `${name.split('/')[1]} ${kind}`);
  assert.deepEqual(rows, ['web:9 unikernel', 'web:10 unikernel', 'web:junk undefined']);
});
