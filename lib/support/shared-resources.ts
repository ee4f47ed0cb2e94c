interface Closable {
  close(): Promise<void>;
}

interface Entry<Resource> {
  resource: Resource;
  holders: Set<string>;
}

/**
 * Resources that outlive the nodes that hold them. A redeploy closes nodes and then makes new ones, so `release` closes
 * nothing, and a sweep after the deploy closes what no node has taken again.
 */
export class SharedResources<Resource extends Closable> {
  readonly #entries = new Map<string, Entry<Resource>>();

  all(): Resource[] {
    return [...this.#entries.values()].map(({ resource }) => resource);
  }

  holders(key: string): string[] {
    return [...(this.#entries.get(key)?.holders ?? [])];
  }

  take(key: string, holder: string, open: () => Resource): Resource {
    const entry = this.#entries.get(key) ?? { resource: open(), holders: new Set<string>() };
    this.#entries.set(key, entry);
    entry.holders.add(holder);
    return entry.resource;
  }

  release(holder: string): void {
    for (const { holders } of this.#entries.values()) holders.delete(holder);
  }

  /** Closes what nobody holds, or only the part of that which `matches`. */
  sweep(matches: (resource: Resource) => boolean = () => true): Promise<void> {
    return this.#close(({ resource, holders }) => holders.size === 0 && matches(resource));
  }

  /** Closes one resource whoever holds it, as when it has failed. */
  revoke(resource: Resource): Promise<void> {
    return this.#close((entry) => entry.resource === resource);
  }

  closeAll(): Promise<void> {
    return this.#close(() => true);
  }

  async #close(matches: (entry: Entry<Resource>) => boolean): Promise<void> {
    const closing = [...this.#entries].filter(([, entry]) => matches(entry));
    for (const [key] of closing) this.#entries.delete(key);
    await Promise.all(closing.map(([, { resource }]) => resource.close()));
  }
}
