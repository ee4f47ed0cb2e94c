import { z } from 'zod';

const MOST_HOSTNAMES = 32;
const LONGEST_HOSTNAME = 253;

export const DNS_LABEL = '[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?';
// The last label has a letter, which tells a name from an IPv4 address.
const HOSTNAME = new RegExp(`^(${DNS_LABEL}\\.)+(?=[0-9-]*[a-z])${DNS_LABEL}$`);
const HOSTNAME_RULE =
  'must be a whole host name such as www.example.com, in ASCII (xn-- for others), with no wildcard, port or path';

/** These reach HAProxy's files, DNS and certificates, so nothing passes but letters, digits, hyphens and dots. */
export const hostnameSchema = z
  .string(HOSTNAME_RULE)
  .max(LONGEST_HOSTNAME + 1, `must be at most ${LONGEST_HOSTNAME} characters`)
  .overwrite((name) => name.replace(/[A-Z]/g, (letter) => letter.toLowerCase()).replace(/\.$/, ''))
  .refine((name) => name.length <= LONGEST_HOSTNAME && HOSTNAME.test(name), HOSTNAME_RULE);

export const hostnamesSchema = z
  .array(hostnameSchema, 'must be a list such as [example.com, www.example.com]')
  .max(MOST_HOSTNAMES, `must have at most ${MOST_HOSTNAMES} names`)
  .refine((names) => new Set(names).size === names.length, 'must not have a name twice');

/** Returns a name without its zone: empty for the apex, and undefined for a name outside the zone. */
export function relativeTo(zone: string, name: string): string | undefined {
  if (name === zone) return '';
  return name.endsWith(`.${zone}`) ? name.slice(0, -zone.length - 1) : undefined;
}
