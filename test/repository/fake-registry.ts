import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { join } from 'node:path';
import { ImageCache } from '../../repository/cache.ts';
import { digestOf } from '../../repository/digest.ts';
import { layerType, OCI_INDEX, OCI_MANIFEST, UNIKERNEL_CONFIG } from '../../repository/manifest.ts';
import { inspectImage } from '../../repository/resolve.ts';
import { scratchDir } from '../support/scratch.ts';

export const PLAIN = { plainHttp: true };
export const XEN = { hypervisor: 'xen', architecture: 'amd64' } as const;
export const NEVER = new AbortController().signal;

/** A server on loopback until the test ends. Resolves to its host:port. */
export async function serve(t, handler, tls = undefined) {
  const server = tls ? createTlsServer(tls, handler) : createServer(handler);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections());
  return `127.0.0.1:${server.address().port}`;
}

/** Serves whatever it is given, however wrong. `intercept` answers a request instead by returning true. */
export async function fakeRegistry(t, tls = undefined) {
  const registry = {
    stored: new Map(),
    requests: [],
    intercept: (_request, _response) => false,
    asked: (bytes) => registry.requests.filter(({ url }) => url.endsWith(digestOf(bytes))),
    put(mediaType, content) {
      const bytes = Buffer.isBuffer(content) ? content : Buffer.from(JSON.stringify(content));
      registry.stored.set(digestOf(bytes), bytes);
      return { mediaType, digest: digestOf(bytes), size: bytes.length };
    },
    manifest: (config, layers) => registry.put(OCI_MANIFEST, { schemaVersion: 2, config, layers }),
    index: (manifests, type = OCI_INDEX) => registry.put(type, { schemaVersion: 2, manifests }),
    unikernel: (files, config = {}, change = (layer) => layer) =>
      registry.manifest(
        registry.put(UNIKERNEL_CONFIG, { flavour: 'linux', ...XEN, ...config }),
        Object.entries(files).map(([part, bytes]) => change(registry.put(layerType(part), bytes))),
      ),
    container: (platform, size = 100) =>
      registry.manifest(registry.put('application/vnd.docker.container.image.v1+json', platform), [
        { mediaType: 'application/vnd.docker.image.rootfs.diff.tar.gzip', digest: digestOf('layer'), size },
      ]),
    name: ({ digest }) => `${registry.host}/web@${digest}`,
    tag(tag, { digest }) {
      registry.stored.set(tag, registry.stored.get(digest));
      return `${registry.host}/web:${tag}`;
    },
  };
  const answer = (request, response) => {
    registry.requests.push(request);
    if (registry.intercept(request, response)) return;
    const bytes = registry.stored.get(request.url.split('/').at(-1));
    response.statusCode = bytes ? 200 : 404;
    response.end(bytes);
  };
  return Object.assign(registry, { host: await serve(t, answer, tls) });
}

export function newCache({ limitBytes = 2 ** 30, inUse = [], dir = join(scratchDir(), 'images') } = {}) {
  const cache = new ImageCache(dir, { limitBytes, inUse: () => inUse });
  const fetch = (image, signal = NEVER) => cache.fetch(image, XEN, PLAIN, signal);
  return { cache, dir, inUse, fetch, has: (image) => cache.get(image, XEN) !== undefined };
}

export function filesIn(dir) {
  const entries = readdirSync(dir, { recursive: true, withFileTypes: true });
  return entries.filter((entry) => !entry.isDirectory()).map(({ parentPath, name }) => join(parentPath, name));
}

export async function resolveImage(image, access, signal = undefined) {
  return (await inspectImage(image, access, undefined, signal)).resolved;
}
