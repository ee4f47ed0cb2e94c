import assert from 'node:assert/strict';
import { test } from 'node:test';
import { isLoopback, parseSubnet, subnetsOverlap } from '../../lib/support/addresses.ts';

test('a subnet keeps its own address, the gateway and the last from instances', () => {
  const addresses = ['10.0.0.10', '10.0.0.11', '10.0.0.12', '10.0.0.13', '10.0.0.14'];
  assert.deepEqual(parseSubnet('10.0.0.9/29'), { cidr: '10.0.0.8/29', gateway: '10.0.0.9', addresses });
  assert.deepEqual(parseSubnet('fd00:1::/64').addresses.slice(0, 2), ['fd00:1::2', 'fd00:1::3']);
  for (const bad of ['10.0.0.0', '10.0/24', '10.0.0.0/31', 'lan'])
    assert.throws(() => parseSubnet(bad), /Give one such as/);
});

test('subnets overlap when one holds the other', () => {
  assert.ok(subnetsOverlap('10.0.0.0/8', '10.78.1.0/24'));
  assert.ok(!subnetsOverlap('10.78.2.0/24', '10.78.1.0/24'));
  assert.ok(!subnetsOverlap('fd00::/8', '10.78.1.0/24'));
});

test('only loopback addresses count as loopback', () => {
  assert.deepEqual(['127.9.9.9', '[::1]', 'localhost'].map(isLoopback), [true, true, true]);
  assert.deepEqual(['0.0.0.0', '::', '', '127.0.0.1.example.com'].map(isLoopback), [false, false, false, false]);
});
