import { isLoopback } from '../../lib/support/addresses.ts';
import type { Fleet } from '../index.ts';
import { restoreWarnings } from '../hosts/restore.ts';

/** What `status` must say about a restore, and about hosts that no client can reach. */
export function hostWarnings(fleet: Fleet): string[] {
  const servesOthers = fleet.nameServers.status().some(({ address }) => !isLoopback(address));
  const misplaced = fleet.hosts
    .all()
    .flatMap(({ name, ssh, info }) =>
      servesOthers && ssh && info?.advertise && isLoopback(info.advertise)
        ? `DNS gives ${info.advertise} for ${name}, which clients on other machines cannot reach. Add the host again, with --advertise if it has several addresses.`
        : [],
    );
  return [...restoreWarnings(fleet), ...misplaced];
}
