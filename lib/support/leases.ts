interface Closable {
  close(): Promise<void>;
}

interface Lease<Resource> {
  resource: Resource;
  holders: Set<string>;
}

/**
 * Resources that outlive the nodes that use them. A redeploy closes nodes and then makes new ones, so letting go
 * closes nothing; a sweep after the deploy closes what nobody took up again.
 */
export class Leases<Resource extends Closable> {
  readonly #leases = new Map<string, Lease<Resource>>();

  all(): Resource[] {
    return [...this.#leases.values()].map(({ resource }) => resource);
  }

  holders(key: string): string[] {
    return [...(this.#leases.get(key)?.holders ?? [])];
  }

  take(key: string, holder: string, open: () => Resource): Resource {
    const lease = this.#leases.get(key) ?? { resource: open(), holders: new Set<string>() };
    this.#leases.set(key, lease);
    lease.holders.add(holder);
    return lease.resource;
  }

  release(holder: string): void {
    for (const { holders } of this.#leases.values()) holders.delete(holder);
  }

  /** Closes what nobody holds, or only the part of that which `matches`. */
  sweep(matches: (resource: Resource) => boolean = () => true): Promise<void> {
    return this.#close(({ resource, holders }) => holders.size === 0 && matches(resource));
  }

  /** Closes one resource whoever holds it, as when it has failed. */
  revoke(resource: Resource): Promise<void> {
    return this.#close((lease) => lease.resource === resource);
  }

  closeAll(): Promise<void> {
    return this.#close(() => true);
  }

  async #close(matches: (lease: Lease<Resource>) => boolean): Promise<void> {
    const closing = [...this.#leases].filter(([, lease]) => matches(lease));
    for (const [key] of closing) this.#leases.delete(key);
    await Promise.all(closing.map(([, { resource }]) => resource.close()));
  }
}
