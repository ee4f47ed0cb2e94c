import ipaddr from 'ipaddr.js';

// These run for every query, so they read the text that the socket gives instead of parsing an address.

export function isLoopbackClient(address: string): boolean {
  return address.startsWith('127.') || address === '::1' || address.startsWith('::ffff:127.');
}

/** Returns the same text for all addresses in one /24, or in one /56, which is what one customer usually holds. */
export function networkOf(address: string): string {
  const bare = withoutZone(address);
  const lastDot = bare.lastIndexOf('.');
  if (lastDot >= 0) return bare.slice(0, lastDot);
  const group = ipv6Groups(bare);
  return `${group(0)}:${group(1)}:${group(2)}:${group(3).slice(0, -2)}`;
}

/** Returns four bytes for an IPv4 client, even of an IPv6 socket, and otherwise sixteen. */
export function bytesOf(address: string): number[] {
  const bare = withoutZone(address);
  if (bare.includes('.')) return ipv4Bytes(bare, bare.lastIndexOf(':') + 1);
  const group = ipv6Groups(bare);
  const bytes: number[] = [];
  for (let index = 0; index < 8; index++) {
    const word = Number.parseInt(group(index), 16);
    bytes.push(word >> 8, word & 0xff);
  }
  return bytes;
}

function withoutZone(address: string): string {
  const zone = address.indexOf('%');
  return zone < 0 ? address : address.slice(0, zone);
}

function ipv6Groups(address: string): (index: number) => string {
  const [head = [], tail = []] = address.split('::').map((part) => (part ? part.split(':') : []));
  return (index) => head[index] ?? tail[index - 8 + tail.length] ?? '0';
}

const DOT = 0x2e;
const ZERO = 0x30;

function ipv4Bytes(text: string, start: number): number[] {
  const bytes = [0, 0, 0, 0];
  for (let at = start, index = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === DOT) index += 1;
    else bytes[index] = (bytes[index] ?? 0) * 10 + code - ZERO;
  }
  return bytes;
}

interface Branch<Value> {
  value?: Value;
  /** By the next bit. */
  next: [Branch<Value> | undefined, Branch<Value> | undefined];
  /** The longest prefix at or below it. */
  deepest: number;
}

export interface Match<Value> {
  value: Value | undefined;
  /** All addresses that share this many bits with the one asked for have the same value. */
  scope: number;
}

function bitAt(bytes: ArrayLike<number>, at: number): 0 | 1 {
  return (((bytes[at >> 3] ?? 0) >> (7 - (at & 7))) & 1) as 0 | 1;
}

function newBranch<Value>(): Branch<Value> {
  return { next: [undefined, undefined], deepest: 0 };
}

/** A binary trie for longest-prefix matches, whose cost does not depend on the number of networks. */
export class NetworkTree<Value> {
  readonly #ipv4 = newBranch<Value>();
  readonly #ipv6 = newBranch<Value>();

  /** Skips an invalid network, so that it cannot take the others down. */
  add(network: string, value: Value): void {
    if (!ipaddr.isValidCIDR(network)) return;
    const [address, prefix] = ipaddr.parseCIDR(network);
    const bytes = address.toByteArray();
    let branch = this.#rootOf(bytes);
    for (let depth = 0; depth < prefix; depth++) {
      branch.deepest = Math.max(branch.deepest, prefix);
      const bit = bitAt(bytes, depth);
      branch.next[bit] ??= newBranch();
      branch = branch.next[bit];
    }
    branch.deepest = Math.max(branch.deepest, prefix);
    branch.value = value;
  }

  /** Looks only at the first `known` bits. If they do not decide the match, the scope is longer than `known`. */
  match(address: ArrayLike<number>, known: number = address.length * 8): Match<Value> {
    let branch = this.#rootOf(address);
    let { value } = branch;
    for (let depth = 0; depth < known && depth < branch.deepest; depth++) {
      const next = branch.next[bitAt(address, depth)];
      if (!next) return { value, scope: depth + 1 };
      branch = next;
      value = next.value ?? value;
    }
    return { value, scope: branch.deepest };
  }

  #rootOf({ length }: ArrayLike<number>): Branch<Value> {
    return length === 4 ? this.#ipv4 : this.#ipv6;
  }
}
