import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { EdgetideError } from '../../lib/model/errors.ts';
import { readElf } from '../../repository/elf.ts';
import { checkKernel, checkPlatform, platformFor, readKernel } from '../../repository/kernel-headers.ts';
import { pushImage } from '../../repository/push.ts';
import { elfKernel, elfNote, multibootKernel, words } from '../support/kernels.ts';
import { seeded } from '../support/random.ts';
import { scratchDir } from '../support/scratch.ts';

const path = join(scratchDir(), 'kernel');
function fileOf(bytes) {
  writeFileSync(path, bytes);
  return path;
}

const signed = (offset, text) => Buffer.concat([Buffer.alloc(offset), Buffer.from(text, 'latin1')], 1024);
const [PV, PVH] = [elfNote('Xen', 8, Buffer.from('generic\0')), elfNote('Xen', 18)];
const device = (name, type) => Buffer.concat([Buffer.concat([Buffer.from(name)], 68), words(type)], 104);
const DEVICES = [words(0, 1, 3), device('', 2 ** 30), device('service', 2), device('storage', 1)];
const solo5 = (target, ...more) => [
  elfNote('Solo5', 0x31494241, words(target, 2, 0, 0)),
  elfNote('Solo5', 0x3154464d, Buffer.concat(DEVICES)),
  ...more,
];

/** Each with its targets and its architecture. */
const KERNELS = {
  pv: [elfKernel({ notes: [PV] }), 'xen-pv', 'amd64'],
  pvInSection: [elfKernel({ notes: [PV], notesIn: 'section' }), 'xen-pv', 'amd64'],
  oldPv: [elfKernel({ section: '__xen_guest' }), 'xen-pv', 'amd64'],
  gzippedPv: [gzipSync(elfKernel({ notes: [PV] })), 'xen-pv', 'amd64'],
  pvh: [elfKernel({ bits: 32, machine: 3, notes: [PVH] }), 'xen-pvh qemu', 'amd64'],
  vmlinux: [elfKernel({ notes: [elfNote('GNU', 3), PV, PVH] }), 'xen-pv xen-pvh qemu', 'amd64'],
  unikraft: [elfKernel({ bits: 32, machine: 3, multiboot: true }), 'qemu', 'amd64'],
  flat: [multibootKernel(), 'qemu', 'amd64'],
  gzippedFlat: [gzipSync(multibootKernel()), 'qemu', 'amd64'],
  bzImage: [signed(0x202, 'HdrS'), 'xen-pv xen-pvh qemu', 'amd64'],
  arm64: [gzipSync(signed(0x38, 'ARMd')), 'xen-pv xen-pvh qemu', 'arm64'],
  armElf: [elfKernel({ machine: 183, notes: [PV] }), '', 'arm64'],
  program: [elfKernel(), '', 'amd64'],
  hvt: [elfKernel({ notes: solo5(1) }), 'hvt', 'amd64'],
  spt: [elfKernel({ machine: 183, notes: solo5(2) }), 'spt', 'arm64'],
  virtio: [elfKernel({ notes: solo5(3), multiboot: true }), 'qemu', 'amd64'],
  muen: [elfKernel({ notes: solo5(4) }), 'muen', 'amd64'],
  solo5Xen: [elfKernel({ notes: solo5(6, PVH), multiboot: true }), 'xen-pvh', 'amd64'],
};
const read = (name) => readKernel(fileOf(KERNELS[name][0]));
const platform = (changes) => ({ flavour: 'custom', hypervisor: 'xen', architecture: 'amd64', ...changes });

test('the headers give a kernel’s targets and architecture, and Solo5’s devices', async () => {
  for (const [name, [, ...expected]] of Object.entries(KERNELS)) {
    const { targets, architecture } = await read(name);
    assert.deepEqual([targets.join(' '), architecture], expected, name);
  }
  const devices = [
    { name: 'service', type: 'net' },
    { name: 'storage', type: 'block' },
  ];
  assert.deepEqual((await read('hvt')).solo5, { abiVersion: 2, devices });
  await assert.rejects(checkKernel(fileOf('words'), platform()), /is not a kernel/);
});

test('a push is refused before it reaches a registry, with the flags that would be right', async () => {
  for (const [name, changes, message] of [
    ['pv', { hypervisor: 'qemu' }, /is for Xen PV, not QEMU\. Push it with `--hypervisor xen --mode pv`/],
    ['oldPv', { flavour: 'mirageos' }, /is for Xen PV, not Xen PVH\. .*--mode pv`/],
    ['solo5Xen', { hypervisor: 'qemu' }, /is for Xen PVH, not QEMU/],
    ['unikraft', {}, /is for QEMU, not Xen PV\. Push it with `--hypervisor qemu`/],
    ['spt', { hypervisor: 'hvt' }, /solo5-spt on arm64, not solo5-hvt on amd64\. .*`--hypervisor spt --arch arm64`/],
    ['arm64', {}, /is for arm64, not amd64\. Push it with `--arch arm64`/],
    ['hvt', { flavour: 'unikraft' }, /is for solo5-hvt, where no unikraft image runs\. Build it for Xen PV/],
    ['muen', {}, /is for Muen/],
    ['gzippedFlat', { hypervisor: 'qemu' }, /compressed.*gunzip/],
  ]) {
    const push = { config: platform({ cmdline: 'a', ...changes }), files: { kernel: fileOf(KERNELS[name][0]) } };
    await assert.rejects(pushImage('127.0.0.1:1/web:1', undefined, push), message);
  }
});

test('a kernel that could boot is not refused', async () => {
  for (const [name, changes] of [
    ['bzImage', { mode: 'pvh' }],
    ['pvh', { hypervisor: 'qemu' }],
    ['gzippedPv', {}],
    ['arm64', { hypervisor: 'qemu', architecture: 'arm64' }],
    ['armElf', { hypervisor: 'qemu', architecture: 'arm64' }],
    ['unikraft', { hypervisor: 'qemu', architecture: '386' }],
  ]) {
    await assert.doesNotReject(checkKernel(fileOf(KERNELS[name][0]), platform(changes)), name);
  }
});

test('the headers settle what is left out, but change no flag, and no default that could boot', async () => {
  for (const [name, given, expected] of [
    ['bzImage', { flavour: 'linux' }, 'xen  amd64'],
    ['vmlinux', { flavour: 'osv' }, 'qemu  amd64'],
    ['pvh', { flavour: 'linux' }, 'xen pvh amd64'],
    ['unikraft', { flavour: 'unikraft' }, 'qemu  amd64'],
    ['unikraft', { flavour: 'unikraft', hypervisor: 'xen' }, 'xen  amd64'],
    ['oldPv', { flavour: 'mirageos' }, 'xen pv amd64'],
    ['oldPv', { flavour: 'mirageos', mode: 'pvh' }, 'xen pvh amd64'],
    ['spt', { flavour: 'mirageos' }, 'spt  arm64'],
    ['spt', { flavour: 'mirageos', architecture: 'amd64' }, 'spt  amd64'],
  ]) {
    const { hypervisor, mode, architecture } = platformFor(await read(name), given, 'amd64');
    assert.equal([hypervisor, mode, architecture].join(' '), expected, name);
  }
});

test('damaged headers are read within bounds, and give an answer or a refusal', async () => {
  const random = seeded(19);
  const below = (limit) => Math.floor(random() * limit);
  const samples = Object.values(KERNELS).map(([bytes]) => bytes);
  for (let round = 0; round < 800; round++) {
    const whole = Buffer.from(samples[below(samples.length)]);
    for (let left = 1 + below(8); left > 0; left--) {
      const at = below(Math.min(whole.length, random() < 0.5 ? 128 : 800));
      whole.fill([0, 255, below(256)][below(3)], at, Math.min(whole.length, at + 1 + below(8)));
    }
    const bytes = random() < 0.2 ? whole.subarray(0, below(whole.length)) : whole;
    let asked = 0;
    await readElf(async (offset, length) => {
      asked += length;
      return bytes.subarray(offset, offset + length);
    });
    assert.ok(asked < 4 * 2 ** 20, `round ${round}`);
    const kernel = await readKernel(fileOf(bytes));
    try {
      if (kernel) checkPlatform(kernel, platformFor(kernel, { flavour: 'custom' }, 'amd64'));
    } catch (error) {
      assert.ok(
        error instanceof EdgetideError && /compressed|Muen|Genode/.test(error.message),
        `round ${round}: ${error}`,
      );
    }
  }
});

test('only the start of a huge gzip is unpacked, and what lies past it is not guessed', async () => {
  const far = elfKernel({ notes: [PV], multiboot: true });
  far.writeUInt32LE(2 ** 30, 72);
  const zeros = gzipSync(Buffer.alloc(2 ** 24));
  const kernel = await readKernel(fileOf(Buffer.concat([gzipSync(far), ...Array(512).fill(zeros)])));
  assert.deepEqual(kernel, { targets: [], architecture: 'amd64', gzipped: true });
});
