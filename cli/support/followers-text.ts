import { followerTrouble } from '../../lib/model/name-server-text.ts';
import type { FollowerStatus } from '../../lib/model/name-servers.ts';
import { hostAndPort } from '../../lib/support/addresses.ts';
import { table } from './output.ts';

export function followersText(followers: readonly FollowerStatus[]): string {
  const rows = followers.map(({ name, kind, state, listeners }) => [
    kind === 'dns' ? name : `${name} (orchestrator)`,
    state,
    listeners.map(({ address, port }) => hostAndPort(address, port)).join(', ') || '-',
    listeners.flatMap(({ hostname }) => hostname ?? []).join(', ') || '-',
  ]);
  const troubles = followers.flatMap((follower) => followerTrouble(follower) ?? []);
  return [table([['NAME SERVER', 'STATE', 'ADDRESS', 'NS NAME'], ...rows]), ...troubles].join('\n');
}
