import assert from 'node:assert/strict';
import { test } from 'node:test';
import { devicesFor, tenderArguments } from '../../agent/drivers/solo5/arguments.ts';
import { uidOf } from '../../agent/drivers/solo5/users.ts';

const net = (name) => ({ name, type: 'net' });
const block = (name) => ({ name, type: 'block' });

test('a guest is refused if it declares a device that it cannot have', () => {
  assert.throws(() => devicesFor([net('a'), net('b')], ['kernel']), /2 network devices \(a, b\)/);
  assert.throws(() => devicesFor([block('a'), block('b')], ['kernel', 'disk']), /2 block devices/);
  assert.throws(() => devicesFor([net('a'), block('storage')], ['kernel']), /storage, and its image has no disk/);
});

test('a tender gets just the devices that the guest declares, and the guest’s line is never taken for options', () => {
  const boot = { memory: 5e6, tap: 'tap0', mac: '02:ed:0a:00:00:02', disk: 'disk', kernel: '/k', cmdline: '--mem=9 x' };
  const words = (...declared) => tenderArguments({ ...boot, devices: devicesFor(declared, ['kernel', 'disk']) });
  assert.deepEqual(words(), ['--mem=5', '--', '/k', '--mem=9 x']);
  assert.deepEqual(words(block('rootfs'), net('tap')).slice(1, -3), [
    '--net:tap=tap0',
    '--net-mac:tap=02:ed:0a:00:00:02',
    '--block:rootfs=disk',
  ]);
});

test('guests in different private ranges have different users, all below 2³¹', () => {
  const uids = ['10.16.0.2', '172.16.0.2', '10.168.0.2', '192.168.0.2', '10.64.0.2', '100.64.0.2'].map(uidOf);
  assert.equal(new Set(uids).size, uids.length);
  assert.ok(uids.every((uid) => uid > 65_535 && uid < 2 ** 31));
});
