import ipaddr from 'ipaddr.js';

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

/** Finds the longest prefix that holds an address, in as many steps as that has bits, however many there are. */
export class NetworkTree<Value> {
  readonly #ipv4 = newBranch<Value>();
  readonly #ipv6 = newBranch<Value>();

  /** One bad network must not silence the others, so it is left out. */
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

  /** Only `known` bits are looked at. If they do not settle it, the scope is longer than they are. */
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
