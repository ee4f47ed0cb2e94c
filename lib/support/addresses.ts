import ipaddr from 'ipaddr.js';
import { EdgetideError } from '../model/errors.ts';

export function isLoopback(host: string): boolean {
  const bare = withoutBrackets(host);
  return bare === 'localhost' || (ipaddr.isValid(bare) && ipaddr.process(bare).range() === 'loopback');
}

/** 0.0.0.0 or ::, which stand for all of a machine's addresses. */
export function isUnspecified(address: string): boolean {
  return ipaddr.isValid(address) && ipaddr.parse(address).range() === 'unspecified';
}

/** The `%eth0` of a link-local address means nothing on another machine. */
export function withoutInterface(address: string): string {
  return address.replace(/%.*/, '');
}

export function withoutBrackets(host: string): string {
  return host.replace(/^\[(.*)\]$/, '$1');
}

export function hostAndPort(host: string, port: number): string {
  return host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`;
}

export interface Subnet {
  /** In canonical form: 10.78.1.0/24. */
  cidr: string;
  gateway: string;
  /** The addresses for instances: all but the network's own, the gateway and the last. */
  addresses: string[];
}

const MOST_ADDRESSES = 4096;

export function parseSubnet(text: string): Subnet {
  const invalid = (cause: string): EdgetideError =>
    new EdgetideError('invalid', `The subnet ${text} ${cause}.`, 'Give one such as 10.78.1.0/24.');
  if (!ipaddr.IPv4.isValidCIDRFourPartDecimal(text) && !ipaddr.IPv6.isValidCIDR(text)) {
    throw invalid('is not an address with a prefix length');
  }
  const [address, prefix] = ipaddr.parseCIDR(text);
  const bytes = address.toByteArray();
  const size = 1n << BigInt(bytes.length * 8 - prefix);
  if (size < 4n) throw invalid('has no room for an instance');

  const network = (bytes.reduce((sum, byte) => sum * 256n + BigInt(byte), 0n) / size) * size;
  const nth = (offset: number): string => {
    const hex = (network + BigInt(offset)).toString(16).padStart(bytes.length * 2, '0');
    return ipaddr.fromByteArray([...Buffer.from(hex, 'hex')]).toString();
  };
  const length = Math.min(Number(size) - 3, MOST_ADDRESSES);
  return { cidr: `${nth(0)}/${prefix}`, gateway: nth(1), addresses: Array.from({ length }, (_, i) => nth(i + 2)) };
}

export function subnetsOverlap(a: string, b: string): boolean {
  const [first, firstPrefix] = ipaddr.parseCIDR(a);
  const [second, secondPrefix] = ipaddr.parseCIDR(b);
  return first.kind() === second.kind() && first.match(second, Math.min(firstPrefix, secondPrefix));
}
