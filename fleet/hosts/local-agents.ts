import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { EdgetideError } from '../../lib/model/errors.ts';
import { programPath } from '../../lib/support/paths.ts';
import type { State } from '../state/index.ts';
import type { Links } from './links.ts';

/** Agents on this machine that run processes, for trying Edgetide out. They end, with their instances, when the orchestrator does. */
export class LocalHosts {
  readonly #state: State;
  readonly #links: Links;
  readonly #agents = new Map<string, ChildProcess>();

  constructor(state: State, links: Links) {
    this.#state = state;
    this.#links = links;
  }

  async start(count: number): Promise<void> {
    this.#state.leadership.require();
    const names = Array.from({ length: count }, (_, at) => `local-${at + 1}`);
    const started = await Promise.allSettled(names.map((name) => this.#startAgent(name)));
    const failure = started.find((result) => result.status === 'rejected');
    if (failure) throw failure.reason;
  }

  async close(): Promise<void> {
    // If this orchestrator does not lead, the next leader forgets them.
    if (this.#state.leadership.leads) for (const name of this.#agents.keys()) await this.#links.forget(name);
    const living = [...this.#agents.values()].filter((agent) => agent.exitCode === null && agent.signalCode === null);
    await Promise.all(living.map((agent) => agent.kill() && once(agent, 'exit')));
  }

  async #startAgent(name: string): Promise<void> {
    const dataDir = join(this.#state.dataDir, 'agents', name);
    const flags = ['--name', name, '--data-dir', dataDir, '--runtime', 'process', '--port', '0', '--ephemeral'];
    // Detached, so that Ctrl-C reaches only the orchestrator. Even a kill closes the IPC channel, which ends the agent.
    const agent = spawn(process.execPath, [programPath('cli/bin'), 'agent', ...flags, '--json'], {
      detached: true,
      stdio: ['ignore', 'pipe', 'pipe', 'ipc'],
    });
    this.#agents.set(name, agent);
    let errors = '';
    agent.stderr?.on('data', (chunk: Buffer) => {
      errors = (errors + chunk.toString()).slice(-2000);
    });
    const announced = once(createInterface({ input: agent.stdout as NodeJS.ReadableStream }), 'line');
    const [line] = await Promise.race([announced, once(agent, 'close').then(() => [])]);
    if (line === undefined) throw new EdgetideError('unavailable', `The agent ${name} did not start.`, errors.trim());

    const { url, tokenFile } = JSON.parse(line) as { url: string; tokenFile: string };
    const token = (await readFile(tokenFile, 'utf8')).trim();
    await this.#links.add({ name, url, token }, { transient: true, force: true });
  }
}
