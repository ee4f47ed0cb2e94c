import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';

// These only end a test that hangs; they are no measure of speed.
export const PATIENCE_MS = 90_000;
export const INSTALL_PATIENCE_MS = 400_000;

/** A child in a process group of its own, as a shell starts one. */
export class Program {
  stdout = '';
  stderr = '';
  /** The exit code or the signal, once it has ended. */
  ending;
  #child;

  constructor(command, args, { cwd, env }) {
    this.name = [command, ...args].join(' ');
    this.#child = spawn(command, args, { cwd, env, detached: true, stdio: ['ignore', 'pipe', 'pipe'] });
    for (const stream of ['stdout', 'stderr']) {
      this.#child[stream].setEncoding('utf8').on('data', (text) => {
        this[stream] += text;
      });
    }
    this.#child.on('error', (error) => {
      this.stderr += error.message;
    });
    this.#child.on('close', (code, signal) => {
      this.ending = code ?? signal;
    });
  }

  get transcript() {
    return `$ ${this.name}\n${this.stdout.slice(-4000)}\n${this.stderr.slice(-4000)}`;
  }

  /** Resolves to the first truthy result of `look`. Fails, with the program's output, if the program ends first. */
  async until(what, look, patience = PATIENCE_MS) {
    const deadline = performance.now() + patience;
    for (;;) {
      const found = await look();
      if (found) return found;
      if (this.ending !== undefined) assert.fail(`It ended (${this.ending}) before ${what}.\n${this.transcript}`);
      if (performance.now() > deadline) assert.fail(`Gave up waiting for ${what}.\n${this.transcript}`);
      await sleep(50);
    }
  }

  async ended(patience) {
    await this.until('its end', () => this.ending !== undefined, patience);
    return this.ending;
  }

  /** A terminal sends Ctrl-C to the whole group. */
  pressCtrlC() {
    process.kill(-this.#child.pid, 'SIGINT');
    return this.ended();
  }
}

export async function run(command, args, place) {
  const program = new Program(command, args, place);
  assert.equal(await program.ended(INSTALL_PATIENCE_MS), 0, program.transcript);
  return program.stdout;
}
