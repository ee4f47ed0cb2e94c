import { isIP } from 'node:net';
import ipaddr from 'ipaddr.js';
import type { Shell } from './ssh/shell.ts';

// The third word of SSH_CONNECTION is where sshd took the call. Looking a route up sends no packet.
const OWN_ADDRESSES = `set -- \${SSH_CONNECTION:-}; echo "\${3:-}"
  for outside in 192.0.2.1 2001:db8::1; do
    ip route get $outside 2>/dev/null | sed -n 's/.* src \\([^ ]*\\).*/\\1/p'
  done`;

/** Whether a client on another machine could reach a host at this address. */
export function isForClients(address: string): boolean {
  if (!isIP(address) || address.includes('%')) return false;
  return !['loopback', 'linkLocal', 'unspecified', 'multicast', 'broadcast'].includes(ipaddr.process(address).range());
}

/**
 * The host's address, as far as SSH can tell: the one that was dialled, which behind NAT is the outer one; or else the
 * one at which its SSH server took the call; or else that of its default route. Through a forwarded port or a reverse
 * tunnel the first two are loopback, which is never the answer.
 */
export async function addressOf(user: Shell): Promise<string | undefined> {
  const dialled = user.session.peer ?? user.session.hop.host;
  if (isForClients(dialled)) return dialled;
  return (await user.run('find its address', OWN_ADDRESSES)).split('\n').find(isForClients);
}
