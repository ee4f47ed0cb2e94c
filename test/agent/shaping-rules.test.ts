import assert from 'node:assert/strict';
import { test } from 'node:test';
import { clientRules } from '../../agent/controls/shaping-rules.ts';
import { nextSettings } from '../../cli/provision/settings.ts';

const link = (ifname, { local, master } = {}) => ({
  ifname,
  master,
  mtu: 1500,
  flags: ['LOWER_UP', ...(ifname === 'lo' ? ['LOOPBACK'] : [])],
  addr_info: local ? [{ local, prefixlen: 24, scope: 'global' }] : [],
  linkinfo: { info_kind: ifname.includes('br') ? 'bridge' : undefined },
});
const rulesOf = (subnet, interfaces, advertise) =>
  clientRules({ advertise, runtimes: [{ subnet }] }, [80], interfaces).map((rule) => Object.values(rule).join(' '));

test('traffic to clients is caught once, where it leaves the host', () => {
  const bonded = [
    link('lo'),
    link('eth0', { master: 'bond0' }),
    link('bond0', { local: '192.0.2.1' }),
    link('br-1', { local: '10.78.1.1' }),
    link('veth1', { master: 'br-1' }),
  ];
  assert.deepEqual(rulesOf('10.78.1.0/24', bonded), ['bond0 10.78.1.0/24']);
  assert.deepEqual(rulesOf('127.3.1.0/24', bonded), ['lo 127.3.1.0/24']);
  assert.deepEqual(rulesOf('10.78.1.0/24', bonded, '127.0.0.9'), ['lo 127.0.0.9 80']);
  assert.deepEqual(rulesOf('10.78.1.0/24', bonded, '203.0.113.7'), ['bond0 0.0.0.0/0 80', 'bond0 ::/0 80']);
});

test('domains that are bridged to the LAN are caught at the bridge’s own port, even before there is one', () => {
  const bridged = [link('eth0', { master: 'xenbr0' }), link('xenbr0', { local: '192.0.2.1' })];
  assert.deepEqual(rulesOf('192.0.2.128/25', bridged), ['eth0 192.0.2.128/25']);
  assert.deepEqual(rulesOf('192.0.2.128/25', [...bridged, link('vif1.0', { master: 'xenbr0' })]), [
    'eth0 192.0.2.128/25',
  ]);
});

test('an installed agent keeps its leave to shape, until that is taken back', () => {
  const next = (earlier, flags) => nextSettings(earlier, { flags }, { reachedAt: '192.0.2.1', hostname: 'a' });
  const shapingFlags = ({ flags }) => Object.keys(flags).filter((flag) => flag.includes('shaping'));
  const allowed = next(next(undefined, { '--allow-shaping': true }), {});
  assert.deepEqual(shapingFlags(allowed), ['--allow-shaping']);
  assert.deepEqual(shapingFlags(next(allowed, { '--no-allow-shaping': true })), []);
});
