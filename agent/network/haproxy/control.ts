import { closeSync, mkdirSync, openSync, rmSync, writeFileSync } from 'node:fs';
import { connect, type OnReadOpts, type Socket } from 'node:net';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { codeOf, EdgetideError } from '../../../lib/model/errors.ts';
import { readIfPresent } from '../../system/procfs.ts';

export const ANSWER_LIMIT_MS = 5000;
// A line of commands must fit one of HAProxy's buffers, and the longest has a host name of 253 bytes.
const COMMANDS_PER_LINE = 40;

export function refusal(what: string, answers: string | undefined): EdgetideError {
  const problem = `HAProxy did not take ${what}: ${answers?.trim().replace(/\s+/g, ' ') ?? 'it has ended'}`;
  return new EdgetideError('unavailable', problem, 'Install HAProxy 2.4 or later.');
}

export function textOf(lines: readonly string[]): string {
  return `${lines.join('\n')}\n`;
}

/** The two ways to control one HAProxy process: the files in its folder, and its runtime API. */
export class HaproxyControl {
  readonly folder: string;
  readonly #socket: string;

  constructor(folder: string, socket: string) {
    this.folder = folder;
    this.#socket = socket;
  }

  read(file: string): string {
    return readIfPresent(join(this.folder, file));
  }

  write(file: string, content: string): void {
    mkdirSync(dirname(join(this.folder, file)), { recursive: true, mode: 0o700 });
    writeFileSync(join(this.folder, file), content, { mode: 0o600 });
  }

  remove(file: string): void {
    rmSync(join(this.folder, file), { recursive: true, force: true });
  }

  /** Returns undefined if HAProxy is not running. A payload must end with a line break, and have no empty line. */
  async ask(command: string, payload?: string): Promise<string | undefined> {
    const socket = this.open(payload === undefined ? command : `${command} <<\n${payload}`);
    socket.setTimeout(ANSWER_LIMIT_MS, () => socket.destroy(new Error('HAProxy gave no answer in time')));
    try {
      return await text(socket);
    } catch (error) {
      if (codeOf(error) === 'ENOENT' || codeOf(error) === 'ECONNREFUSED') return undefined;
      throw error;
    }
  }

  /** Sends the command, and returns the socket that its answer comes on. */
  open(command: string, onread?: OnReadOpts): Socket {
    // A socket's path may have only 107 bytes, which a data directory can outgrow.
    const folder = openSync(this.folder, 'r');
    const socket = connect({ path: `/proc/self/fd/${folder}/${this.#socket}`, onread });
    socket.once('close', () => closeSync(folder)).write(`${command}\n`);
    return socket;
  }

  /** Runs the commands, and returns all their answers. */
  async run(commands: readonly string[]): Promise<string> {
    let answers = '';
    for (let at = 0; at < commands.length; at += COMMANDS_PER_LINE) {
      // HAProxy 2.4 calls dynamic servers experimental.
      answers += await this.ask(['experimental-mode on', ...commands.slice(at, at + COMMANDS_PER_LINE)].join('; '));
    }
    return answers;
  }

  /** Replaces the map atomically, so clients meet all the old lines or all the new. */
  async replaceMap(map: string, lines: readonly string[]): Promise<void> {
    const prepared = await this.ask(`prepare map ${map}`);
    const version = /created: (\d+)/.exec(prepared ?? '')?.[1];
    if (version === undefined) throw refusal('its routes', prepared);
    const added = await this.run(lines.map((line) => `add map @${version} ${map} ${line}`));
    const answer = added.trim() || (await this.ask(`commit map @${version} ${map}`));
    if (answer?.trim() !== '') throw refusal('its routes', answer);
  }
}
