import ipaddr from 'ipaddr.js';
import { EdgetideError } from '../../lib/model/errors.ts';
import { quote } from '../../lib/model/validate.ts';

/** In one spelling, so that two sites cannot hold the same network. */
export function canonicalNetwork(text: string): string {
  const invalid = (cause: string, remedy: string): EdgetideError =>
    new EdgetideError('invalid', `The network ${quote(text)} ${cause}.`, remedy);
  const isIpv4 = ipaddr.IPv4.isValidCIDRFourPartDecimal(text);
  if (!isIpv4 && (text.includes('%') || !ipaddr.IPv6.isValidCIDR(text))) {
    throw invalid('is not an address with a prefix length', 'Give one such as 10.1.0.0/16 or 2001:db8::/32.');
  }
  const [address, prefix] = ipaddr.parseCIDR(text);
  if (address.range() === 'ipv4Mapped') throw invalid('holds IPv4 addresses', 'Write it as IPv4, such as 10.1.0.0/16.');
  const first = (isIpv4 ? ipaddr.IPv4 : ipaddr.IPv6).networkAddressFromCIDR(text);
  const network = `${first.toString()}/${prefix}`;
  if (first.toString() !== address.toString())
    throw invalid('has bits set past its prefix', `Write ${network}, or lengthen the prefix.`);
  return network;
}
