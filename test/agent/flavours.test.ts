import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { domainXml } from '../../agent/drivers/libvirt/domain-xml.ts';
import { xenstoreEscaped } from '../../agent/drivers/libvirt/xen.ts';
import { planBoot } from '../../agent/guests/boot-plan.ts';
import { checkImageDir } from '../../agent/guests/images.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { checkUnikernel } from '../../lib/model/flavour-rules.ts';
import { guestSpec } from '../support/samples.ts';
import { scratchDir } from '../support/scratch.ts';

function boot(flavour, given = {}) {
  const { cmdline, hypervisor = 'xen', mode, hasDisk, hasInitrd, click, diskCmdline, resolver, ...spec } = given;
  const launch = {
    id: 'web-1',
    address: '10.79.0.9',
    resolver,
    spec: guestSpec({ command: undefined, port: 80, ...spec }),
  };
  const config = { flavour, hypervisor, mode, architecture: 'amd64', cmdline };
  return planBoot(launch, { config, hasDisk, hasInitrd, click, diskCmdline }, { gateway: '10.79.0.1', prefix: 24 });
}

const NET =
  '"net":{"if":"xenif0","cloner":"true","type":"inet","method":"static","addr":"10.79.0.9","mask":"24","gw":"10.79.0.1"}';
const BLK = '"blk":{"source":"etfs","path":"xvda","fstype":"blk","mountpoint":"/data"}';
const resolver = { address: '10.79.0.1', port: 53, fallbacks: [] };
for (const [flavour, given, expected] of [
  ['unikraft', { resolver }, 'app netdev.ip=10.79.0.9/24:10.79.0.1:10.79.0.1 --'],
  ['osv', { resolver }, '--ip=eth0,10.79.0.9,255.255.255.0 --defaultgw=10.79.0.1 --nameserver=10.79.0.1'],
  ['linux', { resolver }, 'console=hvc0 panic=-1 ip=10.79.0.9::10.79.0.1:255.255.255.0::eth0:off:10.79.0.1'],
  ['custom', { resolver, cmdline: 'dns=$(EDGETIDE_RESOLVER)' }, 'dns=10.79.0.1'],
  ['minicache', {}, '-i 10.79.0.9/24 -g 10.79.0.1 -b 51712'],
  ['mirageos', { cmdline: '--port=$(EDGETIDE_PORT)' }, '--ipv4=10.79.0.9/24 --ipv4-gateway=10.79.0.1 --port=80'],
  ['mirageos', { mode: 'pv' }, 'ipv4=10.79.0.9/24 ipv4-gateway=10.79.0.1'],
  [
    'mirageos',
    { mode: 'pv', command: ['--port=80', '-l=*:info', '--motd=a --b', 'host=c'] },
    'ipv4=10.79.0.9/24 ipv4-gateway=10.79.0.1 port=80 "l=*:info" "motd=a --b" host=c',
  ],
  ['mirageos', { mode: 'pv', cmdline: 'ipv4=$(EDGETIDE_ADDRESS)/16' }, 'ipv4-gateway=10.79.0.1 ipv4=10.79.0.9/16'],
  ['unikraft', {}, 'app netdev.ip=10.79.0.9/24:10.79.0.1 --'],
  ['unikraft', { hasInitrd: true }, 'app netdev.ip=10.79.0.9/24:10.79.0.1 vfs.fstab=initrd0:/:extract::ramfs=2: --'],
  [
    'rumprun',
    { cmdline: 'httpd', hasDisk: true, env: { A: '1', B: '2' } },
    `{"cmdline":"httpd",${NET},${BLK},"env":"A=1","env":"B=2"}`,
  ],
  [
    'osv',
    { diskCmdline: '--rootfs=zfs /hello', env: { A: '1' } },
    '--ip=eth0,10.79.0.9,255.255.255.0 --defaultgw=10.79.0.1 --env=A=1 --rootfs=zfs /hello',
  ],
  [
    'linux',
    { hypervisor: 'qemu', cmdline: 'quiet -- serve', command: ['a b'] },
    'console=ttyS0 panic=-1 ip=10.79.0.9::10.79.0.1:255.255.255.0::eth0:off quiet -- "a b"',
  ],
  [
    'custom',
    { cmdline: '$(EDGETIDE_ADDRESS) $(EDGETIDE_NETMASK) $(EDGETIDE_MAC) $(A) $(OTHER)', env: { A: '1' } },
    '10.79.0.9 255.255.255.0 02:ed:0a:4f:00:09 1 $(OTHER)',
  ],
]) {
  test(`${flavour} has the command line of its boot contract`, () =>
    assert.equal(boot(flavour, given).cmdline, expected));
}

test('a Click configuration is cut into chunks of at most 512 bytes, not characters', () => {
  const click = `${'é'.repeat(600)} $(EDGETIDE_ADDRESS)`;
  const [name, ...chunks] = boot('clickos', { click }).xenstore;
  assert.equal(name[0], 'data/clickos/0/config_name');
  assert.deepEqual(
    chunks.map(([path, { length }]) => [path.split('/').at(-1), length]),
    [
      ['0', 512],
      ['1', 512],
      ['2', 186],
    ],
  );
  assert.equal(Buffer.concat(chunks.map(([, bytes]) => bytes)).toString(), `${'é'.repeat(600)} 10.79.0.9`);
});

for (const [flavour, given, cause] of [
  ['mirageos', { env: { A: '1' } }, /takes no env/],
  ['linux', { env: { ip: 'dhcp' } }, /Name it in capitals/],
  ['custom', { cmdline: '--motd=$(M)', env: { M: 'hi --admin' } }, /unquoted, so use no spaces/],
  ['clickos', { command: ['a'] }, /takes no command/],
  ['osv', { env: { A: 'b --nomount' } }, /splits options at every space/],
  ['unikraft', { env: Object.fromEntries([...'ABCDEFGHI'].map((name) => [name, '1'])) }, /at most 8 entries in env/],
  ['unikraft', { env: { A: '1' }, command: Array(55).fill('a') }, /at most 55 entries in env and command/],
  ['mirageos', { mode: 'pv', command: ['--port', '80'] }, /would drop the word --port/],
  ['linux', { env: { A: 'x'.repeat(1000) } }, /the limit is 1023/],
]) {
  test(`${flavour} refuses what it would lose: ${cause.source}`, () =>
    assert.throws(() => boot(flavour, given), cause));
}

test('Rumprun is given a configuration that fills xenstore’s ring, and refused one byte more', () => {
  const room = 1008 - boot('rumprun', { env: { A: '' } }).cmdline.length;
  const [[path, config]] = boot('rumprun', { env: { A: 'x'.repeat(room) } }).xenstore;
  assert.deepEqual([path, config.length], ['rumprun/cfg', 1008]);
  assert.throws(() => boot('rumprun', { env: { A: 'x'.repeat(room + 1) } }), /1009 bytes, and it would hang.* by 1,/);
});

test('any value reaches a guest as one word, or is refused', async () => {
  const wordsOf = (line) => line.match(/(?:"[^"]*"|[^\s"])+/g).map((word) => word.replaceAll('"', ''));
  const text = fc.string({ unit: fc.constantFrom(...'ab "\'\\\n=-]<&$é'), maxLength: 6 });
  const property = fc.property(text, text, (value, word) => {
    try {
      const words = wordsOf(boot('unikraft', { env: { A: value }, command: [word] }).cmdline);
      assert.deepEqual(words.slice(2), [`env.vars=A=${value}`, '--', word]);
    } catch (error) {
      assert.ok(error instanceof EdgetideError && (word === '' || /["'\\\né]/.test(value + word)), error);
    }
  });
  await fc.assert(property, { seed: 8, numRuns: 1000 });
});

test('no text can add markup to a domain’s XML, or be changed by it', async () => {
  const xmlWith = (text) => {
    const files = { kernel: text, initrd: text, disk: { path: text, readOnly: true }, consoleLog: text };
    const hardware = { domainType: 'qemu', machine: 'x86_64', mode: 'pv', memory: 2 ** 20, cpus: 1, mac: text };
    return domainXml({ ...files, ...hardware, name: text, labels: { build: text }, cmdline: text, bridge: text });
  };
  const markupOf = (xml) => xml.replace(/[^<>"]/g, '');
  const property = fc.property(fc.string({ unit: fc.constantFrom(...'<>&"\'/a#;]\n'), minLength: 1 }), (text) => {
    assert.equal(markupOf(xmlWith(text)), markupOf(xmlWith('a')));
    const written = /<cmdline>([^<]*)/.exec(xmlWith(text))[1];
    assert.equal(
      written.replace(/&#(\d+);/g, (_, code) => String.fromCharCode(code)),
      text,
    );
  });
  await fc.assert(property, { seed: 9 });
});

test('any bytes survive xenstore-write’s escapes, and are never an option', async () => {
  const property = fc.property(fc.uint8Array(), (bytes) => {
    const written = xenstoreEscaped(Buffer.from(bytes));
    assert.match(written, /^(?!-)[ -~]*$/);
    const read = written.replace(/\\(\d{3})?/g, (_, octal) => String.fromCharCode(parseInt(octal, 8)));
    assert.deepEqual(Buffer.from(read, 'latin1'), Buffer.from(bytes));
  });
  await fc.assert(property, { seed: 10, examples: [[new TextEncoder().encode('-s \\101')]] });
});

test('a misspelt name in a template is refused at the push', () => {
  const config = { flavour: 'custom', hypervisor: 'xen', architecture: 'amd64', cmdline: 'ip=$(EDGETIDE_ADRESS)' };
  assert.throws(() => checkUnikernel(config, ['kernel']), /cannot fill in \$\(EDGETIDE_ADRESS\)/);
  checkUnikernel({ ...config, cmdline: '$(EDGETIDE_ZONE) $(EDGETIDE_RESOLVER):$(EDGETIDE_RESOLVER_PORT)' }, ['kernel']);
});

test('an image folder that QEMU’s user cannot reach is refused with the folder that bars it', () => {
  const closed = scratchDir();
  assert.throws(() => checkImageDir(`${closed}/images`, 'QEMU'), new RegExp(`chmod o\\+x ${closed}`));
  assert.equal(checkImageDir(`${closed}/images`), `${closed}/images`);
});
