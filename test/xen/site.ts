import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { serialize } from 'node:v8';
import { stringify } from 'yaml';
import { launchOn, startOrchestrator } from '../lab/harness/deployment.ts';
import { dig } from '../lab/harness/dig.ts';
import { startLab } from '../lab/harness/lab.ts';
import { startSecureRegistry } from '../lab/harness/secure-registry.ts';
import { BIN } from '../support/command.ts';
import { until } from '../support/until.ts';
import { contractGuest } from './harness/contract-guest.ts';

/** Emulation on a busy machine is slow. This only ends a test that would hang. */
export const PATIENCE = 240_000;

/** Pinned addresses, but for those of the solo5 runtime's spare taps, whose names end in their address in hex. */
async function strayNeighbours(host) {
  const listed = async (...args) => JSON.parse(await host.output('ip', ['-json', ...args]));
  // Spares come and go meanwhile, so the links are listed both before and after.
  const links = await listed('link', 'show');
  const pinned = await listed('neighbour', 'show', 'nud', 'permanent', 'dev', 'edgetide0');
  links.push(...(await listed('link', 'show')));
  const hexOf = (address) => Buffer.from(address.split('.').map(Number)).toString('hex');
  return pinned.filter(({ dst }) => !links.some(({ ifname }) => ifname.endsWith(hexOf(dst))));
}

/** A hypervisor's host, a Docker host, a registry with TLS and a password, and an orchestrator that is logged in. */
export async function startSite(hypervisor, startHost) {
  const lab = await startLab({ hosts: 1 });
  const [host, registry] = await Promise.all([startHost(lab), startSecureRegistry(lab.core)]);
  const orchestrator = await startOrchestrator(lab.core, { flow: 'paper-ema', interval: 2, ttl: 1 });
  const imageDir = host.imageDir ?? join(host.dir, 'images');
  const { client, started } = orchestrator;

  async function edgetide(args, input = undefined) {
    const options = { input, env: { XDG_CONFIG_HOME: join(lab.dir, 'config') } };
    return lab.core.output(process.execPath, [BIN, ...args.map(String)], options);
  }
  const login = ['--username', registry.username, '--password-stdin', '--ca-file', registry.caFile];
  await edgetide(['registry', 'login', registry.host, ...login, '--url', started.editorUrl], registry.password);

  const service = async () => (await client.status()).services[0];
  const untilOne = (what, matches) =>
    until(`one ${what}`, async () => (await service()).instances.find(matches), PATIENCE, 300);

  const site = {
    hypervisor,
    lab,
    host,
    registry,
    imageDir,
    orchestrator,
    edgetide,
    service,
    access: { username: registry.username, password: registry.password, ca: readFileSync(registry.caFile, 'utf8') },
    addresses: async () =>
      (await dig(lab.client, orchestrator.nameServer, 'web.edge.test A')).answers.map(({ data }) => data).sort(),
    virsh: (...args) => host.output('virsh', ['-q', '-c', `${hypervisor}:///system`, ...args]),
    domains: async () =>
      (await site.virsh('list', '--all', '--name')).split('\n').filter((name) => name.startsWith('edgetide-')),

    /** The body, or undefined if nothing answers in time. */
    async get(address, path = '/', seconds = 30) {
      const { code, stdout } = await lab.client.run('busybox', [
        'timeout',
        `${seconds}`,
        'busybox',
        'wget',
        '-qO-',
        `http://${address}${path}`,
      ]);
      return code === 0 ? stdout : undefined;
    },

    serves: async (address) => (await site.get(address, '/', 3)) !== undefined,

    /** Pushes the flavour's contract guest, and returns its tag and its reference by digest. */
    async push(flavour, name = flavour, changes = {}) {
      const { memory, ...parts } = { ...(await contractGuest(flavour)), ...changes };
      return site.pushFiles(name, { flavour, hypervisor, memory: `${memory / 2 ** 20}Mi`, ...parts });
    },

    /** Runs `image push` with those of the options that have a value. */
    async pushFiles(name, options) {
      const flags = Object.entries(options).flatMap(([flag, value]) => (value ? [`--${flag}`, value] : []));
      const image = `${registry.host}/${name}:1`;
      return { image, ...JSON.parse(await edgetide(['image', 'push', image, ...flags, '--json'])) };
    },

    /** Stores an image that is packed in another tool's layout, and returns its tag. */
    async publish(name, packed) {
      const image = `${registry.host}/${name}:1`;
      const input = serialize({ image, access: site.access, packed });
      await lab.core.output(process.execPath, [join(import.meta.dirname, 'publish-main.ts')], { input });
      return image;
    },

    async startAgent() {
      const flags = [
        '--name',
        hypervisor,
        '--address',
        host.address,
        '--data-dir',
        join(host.dir, 'agent'),
        '--image-dir',
        imageDir,
      ];
      site.agent = await launchOn(host, ['agent', ...flags], {}, PATIENCE);
      const tokenFile = join(lab.dir, 'agent.token');
      writeFileSync(tokenFile, await host.output('cat', [site.agent.started.tokenFile]));
      await orchestrator.addHost({ ...site.agent.started, tokenFile });
    },

    /** The agent starts with the first test that needs it. */
    joined: async () => site.agent ?? site.startAgent(),

    /** Applies the service `web`, which is deleted, and must leave nothing behind, when the test ends. */
    async apply(t, build, changes = {}) {
      await site.joined();
      const file = join(lab.dir, 'web.yaml');
      const builds = { guest: { runtime: hypervisor, ...build } };
      const basics = { name: 'web', port: 80, capacity: 10_000, health: { path: '/' }, startTimeout: PATIENCE / 1000 };
      writeFileSync(file, stringify({ ...basics, drainTimeout: 0, builds, ...changes }));
      t.after(site.clear);
      return edgetide(['apply', file, '--url', started.editorUrl]);
    },

    ready: (count = 1) =>
      until(
        `${count} are ready`,
        async () => {
          const { instances } = await service();
          assert.equal(
            instances.find(({ state, reason }) => state === 'failed' && !/unreachable/.test(reason))?.reason,
            undefined,
          );
          return instances.length === count && instances.every(({ state }) => state === 'ready') && instances;
        },
        PATIENCE,
        300,
      ),

    failed: () => untilOne('has failed', ({ state }) => state === 'failed'),

    /** A failure is reported at once, and keeps its address until it has been cleaned up. */
    failedAndFreed: () =>
      untilOne('has failed and its address is free', ({ state, address }) => state === 'failed' && address === null),

    async clear() {
      if (await service()) await client.deleteService('web');
      await until(
        'all are gone',
        async () => (await client.status()).hosts.every(({ instances }) => instances === 0),
        PATIENCE,
        300,
      );
      assert.deepEqual(await site.domains(), []);
      assert.deepEqual(await strayNeighbours(host), []);
      assert.equal(await host.output('sh', ['-c', 'find "$0"/*/"$1" -mindepth 1', imageDir, hypervisor]), '');
    },
  };
  return site;
}
