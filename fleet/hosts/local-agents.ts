import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { EdgetideError } from '../../lib/model/errors.ts';
import { programPath } from '../../lib/support/paths.ts';
import type { State } from '../state/index.ts';
import type { Links } from './links.ts';

/** Agents on this machine that run processes, for trying Edgetide out. They end, with their instances, when we do. */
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
    const started = await Promise.allSettled(
      Array.from({ length: count }, (_, i) => this.#startAgent(`local-${i + 1}`)),
    );
    const failure = started.find((result) => result.status === 'rejected');
    if (failure) throw failure.reason;
  }

  async close(): Promise<void> {
    // Otherwise the next leader forgets them.
    if (this.#state.leadership.leads) for (const name of this.#agents.keys()) await this.#links.forget(name);
    const living = [...this.#agents.values()].filter(
      ({ exitCode, signalCode }) => exitCode === null && signalCode === null,
    );
    await Promise.all(living.map((agent) => agent.kill() && once(agent, 'exit')));
  }

  async #startAgent(name: string): Promise<void> {
    const dataDir = join(this.#state.dataDir, 'agents', name);
    const flags = [
      '--name',
      name,
      '--data-dir',
      dataDir,
      '--runtime',
      'process',
      '--port',
      '0',
      '--ephemeral',
      '--json',
    ];
    // Detached, so that Ctrl-C reaches only us; the IPC channel closes even if we are killed, which ends the agent.
    const agent = spawn(process.execPath, [programPath('cli/bin'), 'agent', ...flags], {
      detached: true,
      stdio: ['ignore', 'pipe', 'pipe', 'ipc'],
    });
    this.#agents.set(name, agent);
    let complaint = '';
    agent.stderr?.on('data', (chunk: Buffer) => {
      complaint = (complaint + chunk.toString()).slice(-2000);
    });
    const announced = once(createInterface({ input: agent.stdout as NodeJS.ReadableStream }), 'line');
    const [line] = await Promise.race([announced, once(agent, 'close').then(() => [])]);
    if (line === undefined)
      throw new EdgetideError('unavailable', `The agent ${name} did not start.`, complaint.trim());

    const { url, tokenFile } = JSON.parse(line) as { url: string; tokenFile: string };
    await this.#links.add(
      { name, url, token: (await readFile(tokenFile, 'utf8')).trim() },
      { transient: true, force: true },
    );
  }
}
