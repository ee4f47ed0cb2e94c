import assert from 'node:assert/strict';
import { test } from 'node:test';
import { domainXml } from '../../agent/drivers/libvirt/domain-xml.ts';

test('virtio devices are put on the root bus of an arm64 QEMU guest, and left to libvirt elsewhere', () => {
  const addressesOn = (domainType, machine) => {
    const guest = { name: 'a', labels: {}, mode: 'pv', memory: 2 ** 20, cpus: 1, disk: { path: '/disk' } };
    return domainXml({ ...guest, domainType, machine }).match(/<address [^>]*><\/\w+>/g);
  };
  assert.deepEqual(addressesOn('kvm', 'aarch64'), [
    '<address type="pci" bus="0" slot="3"/></disk>',
    '<address type="pci" bus="0" slot="2"/></interface>',
  ]);
  assert.deepEqual([addressesOn('kvm', 'x86_64'), addressesOn('xen', 'aarch64')], [null, null]);
});
