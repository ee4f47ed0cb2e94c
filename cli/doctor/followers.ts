import type { Finding } from '../../agent/doctor/finding.ts';
import { followerTrouble } from '../../lib/model/name-server-text.ts';
import type { FollowerStatus } from '../../lib/model/name-servers.ts';
import { hostAndPort } from '../../lib/support/addresses.ts';
import { rangeOf } from './subject.ts';

/** `isPublic` is false for a zone that nobody can delegate, which may be served anywhere. */
export function examineFollower(follower: FollowerStatus, zone: string, isPublic: boolean): Finding[] {
  const listener = follower.listeners.find((each) => each.zone === zone);
  if (!listener) return [];
  const check = `name server ${follower.name}`;
  const { hostname, address, port } = listener;
  const place = hostAndPort(address, port);
  const trouble = followerTrouble(follower);
  if (trouble && follower.withheld) return [{ check, status: 'warn', detail: `${place} lags.`, remedy: trouble }];
  if (trouble) return [{ check, status: 'fail', detail: `${place} is out of touch.`, remedy: trouble }];
  if (!hostname) {
    const detail = 'It listens on all addresses, so the NS records leave it out.';
    return [{ check, status: 'warn', detail, remedy: 'Start it with --public-address.' }];
  }
  if (isPublic && (port !== 53 || rangeOf(address) === 'loopback')) {
    const detail = `It is on ${place}, but resolvers ask only port 53 of a public address.`;
    const remedy = 'Start it with --dns-address ADDRESS --dns-port 53, unless that is forwarded there.';
    return [{ check, status: 'warn', detail, remedy }];
  }
  return [{ check, status: 'ok', detail: `${hostname} follows, at ${place}` }];
}
