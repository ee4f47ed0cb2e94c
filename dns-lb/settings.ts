import { isIP } from 'node:net';
import { inspect } from 'node:util';
import { EdgetideError } from '../lib/model/errors.ts';

export interface DnsSettings {
  zone: string;
  address: string;
  /** 0 takes any port that is free on both UDP and TCP. */
  port: number;
  /** Seconds. */
  ttl: number;
  /** The host name in the SOA and NS records; `ns.<zone>` by default. */
  nameServer?: string;
  /** Whole UDP replies a second, of one kind, to one network; 0 for no limit. */
  rateLimit?: number;
}

export const DNS_DEFAULTS: Readonly<DnsSettings> = { zone: 'edge.test', address: '127.0.0.1', port: 5300, ttl: 5 };

export const NAME_SERVER_LABEL = 'ns';

/** With eight addresses in each reply, that is under 2 Mbit/s towards a forged address. */
export const DEFAULT_RATE_LIMIT = 1000;

const MAX_RATE_LIMIT = 1_000_000;
const MAX_NAME_LENGTH = 253;
/** Leaves room for `<build>.<service>.`, each a label of up to 63 characters. */
const MAX_ZONE_LENGTH = MAX_NAME_LENGTH - 2 * 64;
const MAX_TTL = 86_400;
const LABEL = /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/i;

/** Takes typed values or an editor's strings. A missing or blank field gets its default. */
export function parseDnsSettings(input: Partial<Record<keyof DnsSettings, unknown>>): DnsSettings {
  const nameServer = given(input.nameServer);
  const rateLimit = given(input.rateLimit);
  return {
    zone: domainName('zone', given(input.zone) ?? DNS_DEFAULTS.zone, MAX_ZONE_LENGTH, 'edge.example.com'),
    address: ipAddress(given(input.address) ?? DNS_DEFAULTS.address),
    port: wholeNumber('port', given(input.port) ?? DNS_DEFAULTS.port, 65_535, '0 takes any free port'),
    ttl: wholeNumber('TTL', given(input.ttl) ?? DNS_DEFAULTS.ttl, MAX_TTL, 'it is in seconds'),
    ...(nameServer !== undefined && {
      nameServer: domainName("server's name", nameServer, MAX_NAME_LENGTH, 'ns1.example.com'),
    }),
    ...(rateLimit !== undefined && {
      rateLimit: wholeNumber('rate limit', rateLimit, MAX_RATE_LIMIT, 'it is in replies a second, and 0 turns it off'),
    }),
  };
}

export function nameServerOf({ zone, nameServer }: Pick<DnsSettings, 'zone' | 'nameServer'>): string {
  return nameServer ?? `${NAME_SERVER_LABEL}.${zone}`;
}

function given(value: unknown): unknown {
  return typeof value === 'string' ? value.trim() || undefined : (value ?? undefined);
}

function domainName(field: string, value: unknown, maxLength: number, example: string): string {
  const name = typeof value === 'string' ? value.replace(/\.$/, '') : '';
  if (isIP(name) || !name.split('.').every((label) => LABEL.test(label))) {
    const remedy = `Use labels of up to 63 letters, digits and inner hyphens, joined by dots, such as ${example}.`;
    throw invalid(field, value, 'is not a domain name', remedy);
  }
  if (name.length > maxLength) throw invalid(field, value, 'is too long', `Use at most ${maxLength} characters.`);
  return name.toLowerCase();
}

function ipAddress(value: unknown): string {
  if (typeof value === 'string' && isIP(value)) return value.toLowerCase();
  const remedy = 'Use an address of this machine, such as 127.0.0.1, or 0.0.0.0 for all of them.';
  throw invalid('address', value, 'is not an IP address', remedy);
}

function wholeNumber(field: string, value: unknown, max: number, hint: string): number {
  const number = typeof value === 'string' && /^\d+$/.test(value) ? Number(value) : value;
  if (typeof number === 'number' && Number.isInteger(number) && number >= 0 && number <= max) return number;
  throw invalid(field, value, 'is not valid', `Use a whole number from 0 to ${max}; ${hint}.`);
}

function invalid(field: string, value: unknown, fault: string, remedy: string): EdgetideError {
  const shown = typeof value === 'string' ? JSON.stringify(value) : inspect(value);
  return new EdgetideError('invalid', `The DNS ${field} ${shown} ${fault}.`, remedy);
}
