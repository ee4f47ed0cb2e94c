/** These run for every query, so they read the text that the socket gives instead of parsing an address. */

export function isLoopbackClient(address: string): boolean {
  return address.startsWith('127.') || address === '::1' || address.startsWith('::ffff:127.');
}

/** The same text for all addresses in one /24, or in one /56, which is what one customer usually holds. */
export function networkOf(address: string): string {
  const zone = address.indexOf('%');
  const bare = zone < 0 ? address : address.slice(0, zone);
  const lastDot = bare.lastIndexOf('.');
  if (lastDot >= 0) return bare.slice(0, lastDot);

  const [head = [], tail = []] = bare.split('::').map((part) => (part ? part.split(':') : []));
  const group = (index: number): string => head[index] ?? tail[index - 8 + tail.length] ?? '0';
  return `${group(0)}:${group(1)}:${group(2)}:${group(3).slice(0, -2)}`;
}

const DOT = 0x2e;
const ZERO = 0x30;

/** An IPv4 client of an IPv6 socket is an IPv4 client. */
export function bytesOf(address: string): number[] {
  const zone = address.indexOf('%');
  const bare = zone < 0 ? address : address.slice(0, zone);
  if (bare.includes('.')) return ipv4Bytes(bare, bare.lastIndexOf(':') + 1);
  const [head = [], tail = []] = bare.split('::').map((part) => (part ? part.split(':') : []));
  const bytes: number[] = [];
  for (let index = 0; index < 8; index++) {
    const group = Number.parseInt(head[index] ?? tail[index - 8 + tail.length] ?? '0', 16);
    bytes.push(group >> 8, group & 0xff);
  }
  return bytes;
}

function ipv4Bytes(text: string, start: number): number[] {
  const bytes = [0, 0, 0, 0];
  for (let at = start, index = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === DOT) index += 1;
    else bytes[index] = (bytes[index] ?? 0) * 10 + code - ZERO;
  }
  return bytes;
}
