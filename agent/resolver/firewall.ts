import { isIPv6 } from 'node:net';
import { hostAndPort } from '../../lib/support/addresses.ts';
import { dropTable } from '../system/nftables.ts';
import { runProgram } from '../system/program.ts';

export const DNS_PORT = 53;
/** Where the resolver listens if it can. Holding port 53 would keep a name server from binding all addresses. */
export const OWN_PORT = 10_053;

/** The UDP header and the DNS header come before the name that is asked for. */
const NAME_AT = 8 + 12;
/** A build's label and a service's, each with its length. */
const LONGEST_PREFIX = 128;
/** Older kernels look no further into a packet. */
const LAST_OFFSET = 255;
const BYTES_PER_MATCH = 16;
const CASE_BIT = 0x20;

export interface Redirect {
  cidr: string;
  gateway: string;
  /** The resolvers that its instances turn to when the agent gives no answer. */
  fallbacks: readonly string[];
}

/** Encodes a name as DNS carries it. */
export function wireName(name: string): Buffer {
  const labels = name.split('.').map((label) => Buffer.concat([Buffer.of(label.length), Buffer.from(label, 'latin1')]));
  return Buffer.concat([...labels, Buffer.of(0)]);
}

const familyOf = (address: string): string => (isIPv6(address) ? 'ip6' : 'ip');

function matchAt(offset: number, name: Buffer): string {
  const matches: string[] = [];
  for (let at = 0; at < name.length; at += BYTES_PER_MATCH) {
    const piece = name.subarray(at, at + BYTES_PER_MATCH);
    const mask = Buffer.from(piece.map((byte) => (byte >= 0x61 ? 0xff ^ CASE_BIT : 0xff)));
    const upper = Buffer.from(piece.map((byte, index) => byte & mask.readUInt8(index)));
    const field = `@th,${(offset + at) * 8},${piece.length * 8}`;
    matches.push(`${field} & 0x${mask.toString('hex')} == 0x${upper.toString('hex')}`);
  }
  return matches.join(' ');
}

/** nftables cannot search a packet, so there is a rule for each place at which the zone can begin. */
function dropsFor(zone: string): string[] {
  const name = wireName(zone);
  const places = Math.min(LONGEST_PREFIX, LAST_OFFSET - NAME_AT - name.length) + 1;
  return Array.from({ length: places }, (_, prefix) => `${matchAt(NAME_AT + prefix, name)} drop;`);
}

/**
 * Leads port 53 of each gateway to the resolver, and keeps questions about `hiddenZones` from the fallbacks, which
 * would deny that their names exist. An instance that hears nothing asks again, and by then the agent may be back.
 */
function tableCommands(table: string, redirects: readonly Redirect[], hiddenZones: readonly string[]): string[] {
  const leads = redirects.map(({ cidr, gateway }) => {
    const ip = familyOf(gateway);
    const match = `${ip} saddr ${cidr} ${ip} daddr ${gateway} meta l4proto { tcp, udp } th dport ${DNS_PORT}`;
    return `${match} dnat ${ip} to ${hostAndPort(gateway, OWN_PORT)};`;
  });
  const detours = redirects.flatMap(({ cidr, gateway, fallbacks }) => {
    const ip = familyOf(gateway);
    return fallbacks
      .filter((address) => familyOf(address) === ip)
      .map((address) => `${ip} saddr ${cidr} ${ip} daddr ${address} udp dport ${DNS_PORT} jump zones;`);
  });
  return [
    `${dropTable(table)};`,
    `table ${table} {`,
    ...['chain zones {', ...(detours.length > 0 ? hiddenZones.flatMap(dropsFor) : []), '};'],
    ...['chain fallbacks { type filter hook prerouting priority -150;', ...detours, '};'],
    ...['chain gateways { type nat hook prerouting priority -101;', ...leads, '};'],
    '}',
  ];
}

/**
 * Whether a firewall, as `nft list ruleset` shows it, drops input by default and has no rule for the resolver's port.
 * Every lookup would then wait for the resolver in vain.
 */
export function shutsOut(ruleset: string): boolean {
  const others = ruleset.split(/^(?=table )/m).filter((table) => !table.startsWith('table inet edgetide_'));
  const dropsInput = others.some((table) => /hook input [^\n]*policy drop/.test(table));
  return dropsInput && !others.some((table) => new RegExp(`dport [^\\n]*\\b${OWN_PORT}\\b`).test(table));
}

export const SHUT_OUT = 'This host’s firewall drops input, and has no rule for the agent’s resolver.';
export const PORT_REMEDY = 'Install nftables and run the agent as root.';

export function firewallRemedy(cidr: string): string {
  return `Let instances reach UDP and TCP port ${OWN_PORT}, as with \`ufw allow from ${cidr} to any port ${OWN_PORT}\`.`;
}

/** Returns undefined without nft, or without the right to use it. */
export function readRuleset(): Promise<string | undefined> {
  return runProgram('nft', ['--terse', 'list', 'ruleset']).catch(() => undefined);
}

export type FirewallState = { isRedirecting: boolean; isShutOut: boolean };

/** The resolver's table in nftables, which stays in force while the agent restarts. */
export class Firewall {
  readonly #table: string;
  #applied: string | undefined;

  constructor(agentId: string) {
    this.#table = `inet edgetide_${agentId}_resolver`;
  }

  /** Brings the table up to date, and makes it again if it was flushed with the host's firewall. */
  async sync(redirects: readonly Redirect[], hiddenZones: readonly string[]): Promise<FirewallState> {
    const ruleset = await readRuleset();
    if (ruleset === undefined) return { isRedirecting: this.#applied !== undefined, isShutOut: false };
    const wanted = JSON.stringify([redirects, hiddenZones]);
    if (wanted !== this.#applied || !ruleset.includes(this.#table)) {
      const applying = runProgram('nft', tableCommands(this.#table, redirects, hiddenZones));
      this.#applied = await applying.then(() => wanted).catch(() => undefined);
    }
    return { isRedirecting: this.#applied !== undefined, isShutOut: shutsOut(ruleset) };
  }

  async remove(): Promise<void> {
    if (this.#applied) await runProgram('nft', [dropTable(this.#table)]).catch(() => undefined);
  }
}
