// QEMU and Solo5 share one host, whose agent offers both.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { delimiter, dirname } from 'node:path';
import { after, before, test } from 'node:test';
import { requirePrograms } from '../lab/harness/requirements.ts';
import { kraftkitPackage, uruncImage } from '../repository/published-layouts.ts';
import { startQemuHost } from '../xen/harness/qemu-host.ts';
import { startSite } from '../xen/site.ts';
import { wholeLoop } from '../xen/whole-loop.ts';
import { supplied } from './supplied.ts';

const [tender, spt, virtio, unikraft, kconfig] = supplied(
  ...['solo5-spt', 'test_net.spt', 'test_net.virtio', 'unikraft.qemu', 'unikraft.config'],
);

let site;
before(async () => {
  requirePrograms('ping');
  process.env.PATH = `${dirname(tender)}${delimiter}${process.env.PATH}`;
  site = await startSite('qemu', startQemuHost);
  // The host has a /dev of its own, and no udev to let the guests' users open their taps.
  await site.host.output('chmod', ['666', '/dev/net/tun']);
  await site.joined();
  const [{ info }] = (await site.orchestrator.client.status()).hosts;
  const offered = info.runtimes.map(({ name }) => name);
  assert.ok(offered.includes('solo5'), `The agent finds no solo5. Every user must be able to run ${tender}.`);
});
after(() => site?.lab.close());

/** Solo5's test_net answers pings, and nothing else. */
async function pingLoop(t, runtime, image) {
  await wholeLoop(t, site, {
    build: { runtime, image },
    service: { health: 'ping' },
    most: 3,
    answers: async (address) => (await site.lab.client.run('ping', ['-n', '-c', '1', '-w', '2', address])).code === 0,
    check: async ({ id }) => assert.match((await site.orchestrator.client.logs(id, 50)).log, /Solo5: Bindings version/),
  });
  assert.equal(await site.host.output('sh', ['-c', 'find "$0"/*/solo5 -mindepth 1', site.imageDir]), '');
}

for (const [runtime, hypervisor, kernel] of [
  ['solo5', 'spt', spt],
  ['qemu', 'qemu', virtio],
]) {
  test(`Solo5 on ${hypervisor}, pushed as mirageos, answers pings`, async (t) => {
    const { image } = await site.pushFiles(`pushed-${hypervisor}`, { flavour: 'mirageos', kernel });
    await pingLoop(t, runtime, image);
  });

  test(`Solo5 on ${hypervisor}, in urunc’s layout, answers pings`, async (t) => {
    const packed = await uruncImage({
      keys: { unikernelType: 'mirage', hypervisor, binary: '/.boot/kernel' },
      layers: [{ '/.boot/kernel': readFileSync(kernel) }],
    });
    await pingLoop(t, runtime, await site.publish(`urunc-${hypervisor}`, packed));
  });
}

test('Unikraft in kraftkit’s layout serves its embedded page, and then the owner’s files over it', async (t) => {
  const features = readFileSync(kconfig, 'utf8').match(/^CONFIG_.*/gm);
  const packed = await kraftkitPackage({ kernel: readFileSync(unikraft), features });
  const image = await site.publish('unikraft', packed);
  await site.apply(t, { image });
  const [{ address }] = await site.ready();
  const [embedded, kept] = [await site.get(address), await site.get(address, '/kept.html')];
  assert.ok(embedded && kept, 'the kernel has both pages');
  await site.clear();

  const [page, secret] = ['the owner’s page', randomBytes(16).toString('hex')];
  await site.orchestrator.client.setSecret('key', Buffer.from(secret));
  const files = { '/wwwroot/index.html': page, '/wwwroot/new/folder/key': { secret: 'key', mode: '0600' } };
  await wholeLoop(t, site, {
    build: { image, files },
    most: 3,
    answers: (address) => site.serves(address),
    async check({ address }) {
      const pages = await Promise.all(['/', '/kept.html', '/new/folder/key'].map((path) => site.get(address, path)));
      assert.deepEqual(pages, [page, kept, secret]);
    },
  });
});
