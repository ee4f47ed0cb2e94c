import { isIP } from 'node:net';
import type { Runtime } from '../../lib/model/runtimes.ts';
import { isLoopback } from '../../lib/support/addresses.ts';
import { readIfPresent } from '../drivers/procfs.ts';

/** As many as the C library and Docker use. */
const MOST_RESOLVERS = 3;
const RESOLVED_STUB = '127.0.0.53';
const RESOLVED_UPSTREAMS = '/run/systemd/resolve/resolv.conf';
const DOCKER_SETTINGS = '/etc/docker/daemon.json';
const REREAD_MS = 5000;

export function parseResolvConf(text: string): string[] {
  const named = [...text.matchAll(/^[ \t]*nameserver[ \t]+([^\s#;]+)/gm)].map(([, address = '']) => address);
  return named.filter((address) => isIP(address)).slice(0, MOST_RESOLVERS);
}

function dockerResolvers(): string[] {
  try {
    const { dns } = JSON.parse(readIfPresent(DOCKER_SETTINGS)) as { dns: string[] };
    return dns.filter((address) => isIP(address)).slice(0, MOST_RESOLVERS);
  } catch {
    // Most hosts have no such file, or no `dns` in it.
    return [];
  }
}

/** Where one runtime's instances would look names up if there were no agent. It follows changes to the files. */
export class HostResolvers {
  readonly #runtime: Runtime;
  readonly #file: string | undefined;
  #addresses: string[] = [];
  #readAt = -Infinity;

  /** A `file` takes the place of the host's own settings. */
  constructor(runtime: Runtime, file?: string) {
    this.#runtime = runtime;
    this.#file = file;
  }

  get addresses(): string[] {
    if (performance.now() - this.#readAt < REREAD_MS) return this.#addresses;
    this.#readAt = performance.now();
    const dockers = this.#runtime === 'docker' && !this.#file ? dockerResolvers() : [];
    this.#addresses = dockers.length > 0 ? dockers : parseResolvConf(readIfPresent(this.#file ?? '/etc/resolv.conf'));
    return this.#addresses;
  }

  /** Those that a container can ask by itself while the agent is away. The host's loopback is out of its reach. */
  get fallbacks(): string[] {
    const direct = this.addresses.flatMap((address) =>
      address === RESOLVED_STUB ? parseResolvConf(readIfPresent(RESOLVED_UPSTREAMS)) : address,
    );
    return direct.filter((address) => !isLoopback(address) && !address.includes('%')).slice(0, MOST_RESOLVERS - 1);
  }
}
