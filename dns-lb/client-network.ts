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
