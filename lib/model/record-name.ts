import { EdgetideError } from './errors.ts';
import { relativeTo } from './hostname.ts';
import { quote } from './validate.ts';

const LONGEST_NAME = 253;
const NAME = /^(\*\.)?([\w-]{1,63}\.)*[\w-]{1,63}$/;

/** As in a zone file: `@` is the origin, and a name without a final dot is under it. */
export function nameUnder(origin: string, given: string): string {
  const dotted = given.endsWith('.') ? given : `${given}.${origin}`;
  const whole = given === '@' ? origin : dotted.replace(/\.$/, '');
  if (whole.length <= LONGEST_NAME && NAME.test(whole)) return whole.toLowerCase();
  throw new EdgetideError(
    'invalid',
    `${quote(given)} is not a domain name.`,
    `Use labels of up to 63 letters, digits, hyphens and underscores (xn-- for others), ${LONGEST_NAME} characters in all. Only the first label may be *.`,
  );
}

/** As people type a record's name: whole if it ends with a zone, and otherwise under the first. */
export function typedName(zones: readonly string[], given: string): string {
  const isWhole = isInZones(zones, given.toLowerCase());
  return nameUnder(zones[0] ?? '', isWhole ? `${given}.` : given);
}

/** As people type the name that a record points to: whole if it has a dot. */
export function typedTarget(zone: string, given: string): string {
  return nameUnder(zone, /\.[^.]+$/.test(given) ? `${given}.` : given);
}

export function isInZones(zones: readonly string[], name: string): boolean {
  return zones.some((zone) => relativeTo(zone, name) !== undefined);
}
