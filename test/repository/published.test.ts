import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { readFileSync, statSync } from 'node:fs';
import { test } from 'node:test';
import { planBoot } from '../../agent/guests/boot-plan.ts';
import { pinImages } from '../../fleet/control/pin-images.ts';
import { specsOf } from '../../fleet/state/specs.ts';
import { parseService } from '../../lib/model/service.ts';
import { digestOf } from '../../repository/digest.ts';
import { memoryFor } from '../../repository/published.ts';
import { fakeRegistry, filesIn, NEVER, newCache, PLAIN, resolveImage } from './fake-registry.ts';
import { kraftkitPackage, storeIn, UNIKRAFT_FEATURES, uruncImage } from './published-layouts.ts';

const MIB = 2 ** 20;
const kernel = randomBytes(3000);
const initrd = randomBytes(500);
const QEMU = { hypervisor: 'qemu', architecture: 'amd64' };
const SOLO5 = { hypervisor: 'hvt', secondChoice: 'spt', architecture: 'amd64' };
const NETWORK = 'netdev.ip=10.79.0.9/24:10.79.0.1';
const ROOT = 'vfs.fstab=initrd0:/:extract::ramfs=2:';
const without = (word) => UNIKRAFT_FEATURES.filter((line) => !line.includes(word));
const urunc = (keys, rest = {}) =>
  uruncImage({
    keys: { unikernelType: 'mirage', hypervisor: 'spt', binary: '/.boot/kernel', ...keys },
    layers: [{ '/.boot/kernel': kernel, '/.boot/rootfs': initrd }],
    ...rest,
  });

async function open(t) {
  const registry = await fakeRegistry(t);
  const store = async (packed) => registry.name(storeIn(registry, await packed));
  async function apply(packed, build = {}) {
    const builds = { main: { runtime: 'qemu', image: await store(packed), ...build } };
    const service = parseService({ name: 'web', port: 80, capacity: 20, builds });
    const { images } = await pinImages(service, undefined, new Map([[registry.host, PLAIN]]));
    return { spec: specsOf({ service, images, revision: 1 })[0], resolved: images.main };
  }
  /** Goes from `apply` to what the agent would boot. */
  async function boot(packed, build = {}, contents = {}) {
    const { spec, resolved } = await apply(packed, build);
    const { cache, dir } = newCache();
    const platform = spec.runtime === 'solo5' ? SOLO5 : QEMU;
    await cache.fetch(spec.image, platform, PLAIN, NEVER);
    const { config, files } = cache.get(spec.image, platform);
    assert.ok(resolved.platforms.some(({ unikernel }) => JSON.stringify(unikernel) === JSON.stringify(config)));
    const { cmdline } = planBoot(
      { id: 'web-1', address: '10.79.0.9', spec },
      { config, hasDisk: 'disk' in files, hasInitrd: 'initrd' in files, ...contents },
      { gateway: '10.79.0.1', prefix: 24 },
    );
    const read = Object.entries(files).map(([part, path]) => [part, readFileSync(path)]);
    return { spec, config, cmdline, files: Object.fromEntries(read), dir };
  }
  return { registry, store, apply, boot };
}

test('a kraftkit package boots with its Cmd and Env, and only its kernel and initrd are fetched and kept', async (t) => {
  const { registry, boot } = await open(t);
  const program = { cmd: ['/usr/bin/nginx', '-g', 'daemon off;'], env: ['A=1', 'B=2'] };
  const others = [{ os: 'fc' }, { architecture: 'arm64' }, { os: 'xen' }].map((each) => ({ kernel: initrd, ...each }));
  const packed = await kraftkitPackage(...others, { kernel, initrd, debug: randomBytes(90_000), ...program });
  const { spec, cmdline, files, dir } = await boot(packed, { env: { B: 'own' } });
  assert.deepEqual(files, { kernel, initrd });
  assert.equal(cmdline, `app ${NETWORK} ${ROOT} env.vars=A=1 env.vars=B=own -- /usr/bin/nginx -g "daemon off;"`);
  assert.deepEqual([spec.memory, spec.architectures], [256 * MIB, ['arm64', 'amd64']]);
  assert.deepEqual(registry.asked(packed.find(({ bytes }) => bytes.length > 90_000).bytes), []);
  const blobs = filesIn(dir).filter((path) => path.includes('/blobs/'));
  assert.deepEqual(blobs.map((path) => statSync(path).size).sort(), [3000, 500]);
  assert.match((await boot(packed, { command: ['/bin/other'] })).cmdline, / -- \/bin\/other$/);
});

test('an empty initrd counts as none, and files get one of their own', async (t) => {
  const { boot } = await open(t);
  const packed = kraftkitPackage({ kernel, initrd: Buffer.alloc(0) });
  const plain = await boot(packed);
  assert.deepEqual([plain.files, plain.cmdline], [{ kernel }, `app ${NETWORK} --`]);
  const files = { '/wwwroot/index.html': 'hello' };
  assert.equal((await boot(packed, { files })).cmdline, `app ${NETWORK} ${ROOT} --`);
  const features = [...UNIKRAFT_FEATURES, 'CONFIG_LIBVFSCORE_AUTOMOUNT_FB_EINITRD=y'];
  const { cmdline } = await boot(kraftkitPackage({ kernel, features }), { files });
  assert.equal(cmdline, `app ${NETWORK} vfs.fstab=embedded:/:extract::ramfs=2: ${ROOT} --`);
});

test('of two kernels for one platform, apply and the agent both take the one that can be told its address', async (t) => {
  const { boot } = await open(t);
  const packed = kraftkitPackage({ kernel: initrd, features: without('EINFO') }, { kernel });
  assert.deepEqual((await boot(packed)).files, { kernel });
});

test('a package takes as many variables as its kernel has room for', async (t) => {
  const { apply, boot } = await open(t);
  const env = Object.fromEntries(Array.from({ length: 9 }, (_, i) => [`V${i}`, '1']));
  await assert.rejects(apply(kraftkitPackage({ kernel }), { env }), /at most 8 entries in env/);
  const features = [...UNIKRAFT_FEATURES, 'CONFIG_LIBPOSIX_ENVIRON_LIBPARAM_MAXCOUNT=64'];
  assert.match((await boot(kraftkitPackage({ kernel, features }), { env })).cmdline, /env.vars=V8=1 --$/);
  const deaf = kraftkitPackage({ kernel, features: without('ENVIRON'), env: ['PATH=/bin'] });
  assert.equal((await boot(deaf)).cmdline, `app ${NETWORK} --`);
  await assert.rejects(apply(deaf, { env: { A: '1' } }), /takes no env.*LIBPOSIX_ENVIRON_LIBPARAM/);
});

test('a urunc image is known by its annotations, labels or file, however their values are written', async (t) => {
  const { boot } = await open(t);
  for (const place of ['annotations', 'labels', 'file']) {
    for (const encoding of ['plain', 'base64', 'prefixed']) {
      // Both "qemu" and "main" are valid base64 themselves.
      const packed = urunc({ hypervisor: 'qemu', cmdline: 'main' }, { places: [place], encoding, env: ['PATH=/bin'] });
      const { config, cmdline, files } = await boot(packed);
      assert.deepEqual([config.flavour, files], ['mirageos', { kernel }], `${place} in ${encoding}`);
      assert.equal(cmdline, '--ipv4=10.79.0.9/24 --ipv4-gateway=10.79.0.1 main');
    }
  }
});

test('urunc’s Unikraft, Rumprun and MirageOS get the command lines that urunc gives them', async (t) => {
  const { boot } = await open(t);
  const unikraft = {
    unikernelType: 'unikraft',
    hypervisor: 'qemu',
    initrd: '/.boot/rootfs',
    cmdline: 'nginx -c /n.conf',
  };
  assert.equal((await boot(urunc(unikraft))).cmdline, `app ${NETWORK} ${ROOT} -- -c /n.conf`);
  assert.equal(
    (await boot(urunc(unikraft, { entrypoint: ['nginx'], cmd: ['-t'] }))).cmdline,
    `app ${NETWORK} ${ROOT} -- -t`,
  );
  assert.equal(
    (await boot(urunc({ ...unikraft, unikernelVersion: '0.15.0' }))).cmdline,
    'app netdev.ipv4_addr=10.79.0.9 netdev.ipv4_gw_addr=10.79.0.1 netdev.ipv4_subnet_mask=255.255.255.0 vfs.rootfs=initrd -- -c /n.conf',
  );
  const solo5 = { runtime: 'solo5' };
  const keys = {
    unikernelType: 'rumprun',
    block: '/.boot/rootfs',
    blkMntPoint: '/srv',
    cmdline: 'redis-server /srv/r',
  };
  const rumprun = await boot(urunc(keys), solo5);
  const { cmdline, net, blk } = JSON.parse(rumprun.cmdline);
  assert.deepEqual(
    [cmdline, net.if, blk.path, blk.mountpoint],
    ['redis-server /srv/r', 'ukvmif0', '/dev/ld0a', '/srv'],
  );
  assert.deepEqual(rumprun.files, { kernel, disk: initrd });
  const named = await boot(urunc({}), solo5, { netName: 'public' });
  assert.equal(named.cmdline, '--public-ipv4=10.79.0.9/24 --public-ipv4-gateway=10.79.0.1');
});

test('a urunc image stays a container for a runtime that runs containers, and is listed as a unikernel', async (t) => {
  const { apply, store } = await open(t);
  const { resolved } = await apply(urunc({ unikernelType: 'mewz' }), { runtime: 'docker', ociRuntime: 'urunc' });
  assert.equal(resolved.kind, 'container');
  assert.equal((await resolveImage(await store(urunc({})), PLAIN)).kind, 'unikernel');
});

test('apply refuses a published image that could not work, with the cause', async (t) => {
  const { apply } = await open(t);
  const files = { files: { '/a': 'b' } };
  for (const [packed, build, message] of [
    [kraftkitPackage({ kernel, features: without('EINFO') }), {}, /cannot be told its address.*EINFO_LIBPARAM/],
    [kraftkitPackage({ kernel, features: without('_UP') }), files, /takes no files.*AUTOMOUNT_UP/],
    [kraftkitPackage({ kernel }), { files: { '/a': { text: 'b', owner: 5 } } }, /has no users/],
    [
      kraftkitPackage({ kernel, features: [...without('_UP'), 'CONFIG_LIBPOSIX_VFS_FSTAB=y'] }),
      files,
      /takes no files/,
    ],
    [urunc({ initrd: '/.boot/rootfs' }), { runtime: 'solo5' }, /for spt cannot load an initrd/],
    [kraftkitPackage({ kernel, os: 'fc' }), {}, /for Firecracker/],
    [kraftkitPackage({ kernel }), { runtime: 'docker' }, /Use `runtime: qemu`/],
    [kraftkitPackage({ kernel }), { runtime: 'xen' }, /Use `runtime: qemu`/],
    [kraftkitPackage({ kernel, cmd: ['say "a"'] }), {}, /cannot be given command.0/],
    [urunc({}), {}, /Use `runtime: solo5`/],
    [urunc({ hypervisor: 'qemu' }), files, /mirageos guest takes no files/],
    [urunc({ hypervisor: 'firecracker' }), {}, /for Firecracker/],
    [urunc({ unikernelType: 'linux' }), {}, /not of MirageOS, Rumprun or Unikraft/],
    [urunc({ binary: '' }), {}, /does not name its kernel/],
    [urunc({ unikernelType: 'rumprun', useDMBlock: 'true' }), {}, /needs the container’s own file system/],
    [urunc({}, { places: [] }), {}, /is a container image/],
  ]) {
    await assert.rejects(apply(packed, build), { kind: 'invalid', message });
  }
});

test('a layer that is damaged, lacks the kernel or unpacks past the limit leaves nothing in the cache', async (t) => {
  const { registry, store } = await open(t);
  const zeros = Buffer.alloc(3 * MIB);
  const damaged = await urunc({}, { layers: [{ '/.boot/kernel': randomBytes(200) }] });
  const damagedImage = await store(damaged);
  registry.stored.set(digestOf(damaged[0].bytes), randomBytes(damaged[0].bytes.length));
  for (const [image, message] of [
    [damagedImage, /wrong digest/],
    [await store(urunc({ binary: '/elsewhere' })), /has no kernel file at "\/elsewhere"/],
    [await store(urunc({}, { layers: [{ '/.boot/kernel': zeros }] })), /needs 3.*may hold 1Mi/],
    [await store(urunc({}, { layers: [{ '/.boot/kernel': kernel, '/zeros': zeros }] })), /unpacks to more than 1Mi/],
  ]) {
    const { cache, dir } = newCache({ limitBytes: MIB });
    await assert.rejects(cache.fetch(image, SOLO5, PLAIN, NEVER), { kind: 'invalid', message });
    assert.deepEqual(filesIn(dir), []);
  }
});

test('a package that cannot fit beside its layer evicts nothing, and is not downloaded', async (t) => {
  const { registry, store } = await open(t);
  const { cache } = newCache({ limitBytes: 100_000 });
  const small = await store(kraftkitPackage({ kernel: randomBytes(40_000) }));
  const large = await kraftkitPackage({ kernel: randomBytes(70_000) });
  await cache.fetch(small, QEMU, PLAIN, NEVER);
  await assert.rejects(cache.fetch(await store(large), QEMU, PLAIN, NEVER), /Raise the agent’s --image-cache-size/);
  assert.ok(cache.get(small, QEMU));
  assert.deepEqual(registry.asked(large[0].bytes), []);
});

test('a platform that cannot be booted does not spoil the rest of its index', async (t) => {
  const { registry } = await open(t);
  const entry = async (hypervisor, architecture) => ({
    ...storeIn(registry, await urunc({ hypervisor }, { architecture })),
    platform: { os: 'linux', architecture },
  });
  const [spt, firecracker] = [await entry('spt', 'amd64'), await entry('firecracker', 'arm64')];
  const resolve = (...entries) => resolveImage(registry.name(registry.index(entries)), PLAIN);
  assert.equal((await resolve(firecracker, spt)).platforms[0].unikernel.hypervisor, 'spt');
  await assert.rejects(resolve(firecracker), /for Firecracker/);
});

test('the memory of a published image grows with its size', () => {
  assert.deepEqual(
    [0, 15, 40, 200, 400].map((size) => memoryFor(size * MIB) / MIB),
    [256, 256, 512, 1024, 2048],
  );
});
