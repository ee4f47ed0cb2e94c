import { messageOf } from '../../lib/model/errors.ts';
import { dropTable } from '../system/nftables.ts';
import { runProgram } from '../system/program.ts';
import type { ConnectionCounter, Listener, Readings } from './counter.ts';

const RETRY_MS = 30_000;

interface ListedSet {
  name: string;
  elem?: { elem: { val: { concat: [string, number] }; counter?: { packets: number } } }[];
}

/** The rules count, and never drop a packet. A flow is noted at its first SYN, and kept only while packets follow. */
function ruleset(table: string, gateway: string): string {
  const [ip, type] = gateway.includes(':') ? ['ip6', 'ipv6_addr'] : ['ip', 'ipv4_addr'];
  const server = `${ip} daddr . tcp dport`;
  const flow = `${server} . ${ip} saddr . tcp sport`;
  return `table ${table} {
    set servers { type ${type} . inet_service; counter; }
    set flows { type ${type} . inet_service . ${type} . inet_service; flags dynamic, timeout; size 65535; }
    chain count {
      type filter hook postrouting priority 0;
      ${ip} saddr ${gateway} return
      tcp flags & (syn | ack) == syn ${flow} @flows return
      tcp flags & (syn | ack) == syn ${server} @servers update @flows { ${flow} timeout 10s } return
      tcp flags & (fin | rst) != 0 delete @flows { ${flow} } return
      ${flow} @flows update @flows { ${flow} timeout 5m }
    }
  }`;
}

/** Parses the output of `nft --json list table` into readings by "address . port". */
function readingsIn(listing: string): Readings {
  const sets = (JSON.parse(listing) as { nftables: { set?: ListedSet }[] }).nftables.flatMap(({ set }) => set ?? []);
  const elements = (wanted: string): { server: string; packets: number }[] =>
    (sets.find(({ name }) => name === wanted)?.elem ?? []).map(({ elem: { val, counter } }) => ({
      server: val.concat.slice(0, 2).join(' . '),
      packets: counter?.packets ?? 0,
    }));
  const flows = Map.groupBy(elements('flows'), ({ server }) => server);
  const open = (server: string): number => flows.get(server)?.length ?? 0;
  return new Map(elements('servers').map(({ server, packets }) => [server, { accepted: packets, open: open(server) }]));
}

/**
 * Counts connections as they cross a bridge, with an nftables table of its own, for guests whose sockets the host
 * cannot see. What the host itself sends is left out, and with it the probes.
 */
export class BridgeCounter implements ConnectionCounter {
  readonly #table: string;
  readonly #gateway: string;
  readonly #warn: (message: string) => void;
  /** The servers that the table counts, or undefined if the table must be made again. */
  #servers: string[] | undefined;
  #failure: { at: number; message: string } | undefined;

  constructor(name: string, gateway: string, warn: (message: string) => void) {
    this.#table = `bridge edgetide_${name}`;
    this.#gateway = gateway;
    this.#warn = warn;
  }

  async countConnections(listeners: readonly Listener[]): Promise<Readings> {
    const resting = this.#failure && performance.now() - this.#failure.at < RETRY_MS;
    if (resting || (listeners.length === 0 && !this.#servers)) return new Map();
    const ids = new Map(listeners.map(({ id, address, spec }) => [`${address} . ${spec.port}`, id]));
    try {
      await this.#follow([...ids.keys()]);
      if (ids.size === 0) return new Map();
      const readings = readingsIn(await runProgram('nft', ['--json', `list table ${this.#table}`]));
      return new Map([...readings].map(([server, reading]) => [ids.get(server) ?? '', reading]));
    } catch (error) {
      const message = `Connections on the bridge cannot be counted, so lookups stand in: ${messageOf(error)}`;
      // A table that worked has most likely been flushed with the firewall, and is made again at once.
      if (!this.#servers) {
        if (message !== this.#failure?.message) this.#warn(message);
        this.#failure = { at: performance.now(), message };
      }
      this.#servers = undefined;
      return new Map();
    }
  }

  async #follow(servers: string[]): Promise<void> {
    const table = this.#table;
    const known = this.#servers ?? [];
    const change = (verb: string, these: string[], notThose: string[]): string[] => {
      const elements = these.filter((server) => !notThose.includes(server));
      return elements.length > 0 ? [`${verb} element ${table} servers { ${elements.join(', ')} }`] : [];
    };
    const script = [...change('delete', known, servers), ...change('add', servers, known)];
    if (!this.#servers) script.unshift(dropTable(table), ruleset(table, this.#gateway));
    if (servers.length === 0) script.push(dropTable(table));
    if (script.length > 0) await runProgram('nft', [script.join('\n')]);
    this.#servers = servers.length > 0 ? servers : undefined;
  }
}
