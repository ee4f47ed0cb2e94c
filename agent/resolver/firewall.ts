import { runProgram } from '../drivers/program.ts';
import { OWN_PORT, type Redirect, removalCommands, shutsOut, tableCommands } from './rules.ts';

export const SHUT_OUT = 'This host’s firewall drops input, and has no rule for the agent’s resolver.';
export const PORT_REMEDY = 'Install nftables and run the agent as root.';

export function firewallRemedy(cidr: string): string {
  return `Let instances reach UDP and TCP port ${OWN_PORT}, as with \`ufw allow from ${cidr} to any port ${OWN_PORT}\`.`;
}

/** Undefined without nft, or without the right to use it. */
export function readRuleset(): Promise<string | undefined> {
  return runProgram('nft', ['--terse', 'list', 'ruleset']).catch(() => undefined);
}

/** The resolver's table in nftables, which stays in force while the agent restarts. */
export class Firewall {
  readonly #table: string;
  #applied: string | undefined;

  constructor(agentId: string) {
    this.#table = `inet edgetide_${agentId}_resolver`;
  }

  /** Also makes the table again if it was flushed with the host's firewall. */
  async bringInStep(
    redirects: readonly Redirect[],
    hiddenZones: readonly string[],
  ): Promise<{ isRedirecting: boolean; isShutOut: boolean }> {
    const ruleset = await readRuleset();
    if (ruleset === undefined) return { isRedirecting: this.#applied !== undefined, isShutOut: false };
    const commands = tableCommands(this.#table, redirects, hiddenZones);
    const wanted = JSON.stringify([redirects, hiddenZones]);
    if (wanted !== this.#applied || !ruleset.includes(this.#table)) {
      this.#applied = await runProgram('nft', commands).then(
        () => wanted,
        () => undefined,
      );
    }
    return { isRedirecting: this.#applied !== undefined, isShutOut: shutsOut(ruleset) };
  }

  async remove(): Promise<void> {
    if (this.#applied) await runProgram('nft', removalCommands(this.#table)).catch(() => undefined);
  }
}
