import { closeSync, openSync, rmSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf, EdgetideError, messageOf } from '../../model/errors.ts';
import { checkPortIsFree } from '../../support/listen.ts';
import { readIfPresent } from '../drivers/procfs.ts';
import { runProgram } from '../drivers/program.ts';
import { commandsFor, parseStats, type ServerStat, SHOW_SERVERS } from './haproxy-commands.ts';
import { proxyConfig, type Server, serverLines, socketName } from './haproxy-config.ts';

const ANSWER_LIMIT_MS = 5000;
// A line of commands must fit one of HAProxy's 16 KiB buffers.
const COMMANDS_PER_LINE = 50;

/**
 * The HAProxy process for one port. It is a daemon, so it and its connections outlive the agent. With a process for
 * each port, adding a service never means reloading another's.
 */
export class Haproxy {
  readonly #folder: string;
  readonly #port: number;

  constructor(folder: string, port: number) {
    this.#folder = folder;
    this.#port = port;
  }

  /** Undefined if it is not running. */
  async stats(): Promise<Map<string, ServerStat> | undefined> {
    const csv = await this.#ask(SHOW_SERVERS);
    return csv === undefined ? undefined : parseStats(csv);
  }

  /** Starts it if need be, and resolves once it listens on `address` and passes clients to just these servers. */
  async serve(address: string, servers: readonly Server[]): Promise<void> {
    const config = proxyConfig({ address, port: this.#port }, process.getuid?.() === 0);
    const present = await this.stats();
    if (!present || !readIfPresent(this.#configPath).startsWith(config)) {
      return this.#start(address, config + serverLines(servers));
    }
    const commands = commandsFor(servers, present);
    if (commands.length === 0) return;
    let answers = '';
    for (let at = 0; at < commands.length; at += COMMANDS_PER_LINE) {
      // HAProxy 2.4 calls dynamic servers experimental.
      answers += await this.#ask(['experimental-mode on', ...commands.slice(at, at + COMMANDS_PER_LINE)].join('; '));
    }
    const now = await this.stats();
    if (servers.every(({ id, takesNew }) => now?.get(id)?.takesNew === takesNew)) return;
    const problem = `HAProxy did not take its servers: ${answers.trim().replace(/\s+/g, ' ')}`;
    throw new EdgetideError('unavailable', problem, 'Install HAProxy 2.4 or later.');
  }

  /** It lets go of the port at once, and ends with its last connection. */
  async stop(): Promise<void> {
    const pid = await this.#pid();
    if (pid !== undefined) process.kill(pid, 'SIGUSR1');
    const deadline = performance.now() + ANSWER_LIMIT_MS;
    while (performance.now() < deadline && (await this.#pid().catch(() => undefined))) await sleep(10);
    rmSync(join(this.#folder, socketName(this.#port)), { force: true });
    rmSync(this.#configPath, { force: true });
  }

  get #configPath(): string {
    return join(this.#folder, `${this.#port}.cfg`);
  }

  /** One that runs with other settings hands over its listener, and keeps its connections until they end. */
  async #start(address: string, config: string): Promise<void> {
    const port = this.#port;
    const old = await this.#pid();
    if (old === undefined) await checkPortIsFree({ who: 'HAProxy', address, port, setting: '`port` in the service' });
    writeFileSync(this.#configPath, config);
    const handOver = old === undefined ? [] : ['-x', socketName(port), '-sf', String(old)];
    try {
      await runProgram('haproxy', ['-D', '-C', this.#folder, '-f', this.#configPath, ...handOver]);
    } catch (error) {
      writeFileSync(this.#configPath, '');
      if (error instanceof EdgetideError) throw error;
      const alerts = messageOf(error).replace(/^.*?\[ALERT\]\s+\(\d+\) : /, '');
      throw new EdgetideError('unavailable', `HAProxy did not start: ${alerts}`, 'Run `edgetide doctor` on the host.');
    }
  }

  /** Asked of the process itself, since a number in a file may be another's by now. */
  async #pid(): Promise<number | undefined> {
    return Number(/^Pid: (\d+)/m.exec((await this.#ask('show info')) ?? '')?.[1]) || undefined;
  }

  async #ask(line: string): Promise<string | undefined> {
    // A socket's path may have only 107 bytes, which a data directory can outgrow.
    const folder = openSync(this.#folder, 'r');
    try {
      const path = `/proc/self/fd/${folder}/${socketName(this.#port)}`;
      const socket = connect({ path, timeout: ANSWER_LIMIT_MS });
      socket.on('timeout', () => socket.destroy(new Error('HAProxy gave no answer in time'))).write(`${line}\n`);
      return await text(socket);
    } catch (error) {
      if (codeOf(error) === 'ENOENT' || codeOf(error) === 'ECONNREFUSED') return undefined;
      throw error;
    } finally {
      closeSync(folder);
    }
  }
}
