import type { Socket } from 'node:net';
import ipaddr from 'ipaddr.js';

const SIGNATURE = Buffer.from('\r\n\r\n\0\r\nQUIT\n');
const VERSION_2_PROXY = 0x21;
const TCP_OVER = { ipv4: 0x11, ipv6: 0x21 };

/** What begins a connection in version 2 of the PROXY protocol, naming the socket's own two ends. */
export function proxyHeader({ localAddress = '', localPort = 0, remoteAddress = '', remotePort = 0 }: Socket): Buffer {
  const [from, to] = [ipaddr.parse(localAddress), ipaddr.parse(remoteAddress)];
  const twoBytes = (number: number): number[] => [number >> 8, number & 0xff];
  const ends = [...from.toByteArray(), ...to.toByteArray(), ...twoBytes(localPort), ...twoBytes(remotePort)];
  return Buffer.from([...SIGNATURE, VERSION_2_PROXY, TCP_OVER[to.kind()], ...twoBytes(ends.length), ...ends]);
}
