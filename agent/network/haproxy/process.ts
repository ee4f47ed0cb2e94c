import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { EdgetideError, messageOf } from '../../../lib/model/errors.ts';
import { checkPortIsFree } from '../../../lib/support/listen.ts';
import { readIfPresent } from '../../system/procfs.ts';
import { runProgram } from '../../system/program.ts';
import type { ForwardedPort } from '../forwarded-ports.ts';
import { HaproxyKeys, type Keys, keysFor } from './certificates.ts';
import { type Frontend, filesOf, innerSockets, proxyConfig, withoutInstances } from './config.ts';
import { placePools, routeLines, unwelcomeNames } from './routes.ts';
import { commandsFor, parseStats, type ServerStat, SHOW_SERVERS } from './servers.ts';
import { ANSWER_LIMIT_MS, HaproxySocket, refusal } from './socket.ts';

/**
 * HAProxy says GOAWAY to an HTTP/2 client only once its frontend has been shut, which is for good. So there are many
 * alike, the doors, and new clients come in by the first that is open.
 */
export const HTTP2_DOORS = 32;
export const TO_DOORS = 'to-h2';

export type Door = `h2-${number}`;
export const DOORS: readonly Door[] = Array.from({ length: HTTP2_DOORS }, (_, at): Door => `h2-${at}`);

/** Sends one process's HTTP/2 clients to look their names up again. Their requests in flight finish. */
export class HaproxyDoors {
  readonly #socket: HaproxySocket;

  constructor(socket: HaproxySocket) {
    this.#socket = socket;
  }

  /** Shuts the door in use if a client there asked for a name that `mustGo`. False if that takes a new process. */
  async sendAway(mustGo: (name: string) => boolean): Promise<boolean> {
    const servers = (await this.#socket.ask(`show stat ${TO_DOORS} 4 -1`)) ?? '';
    const [door, next] = DOORS.filter((each) => !new RegExp(`,_${each},.*,MAINT,`).test(servers));
    const table = (await this.#socket.ask(`show table ${door} data.conn_cur gt 0`)) ?? '';
    if (![...table.matchAll(/ key=(\S+)/g)].some(([, name = '']) => mustGo(name))) return true;
    if (!next) return false;
    await this.#socket.run([`set server ${TO_DOORS}/_${door} state maint`]);
    // Asked apart, so that a client who was on the way in has been accepted.
    await this.#socket.run([`shutdown frontend ${door}`]);
    return true;
  }
}

const AS_ROOT = process.getuid?.() === 0;

/**
 * The HAProxy process for one port. It is a daemon, so it and its connections outlive the agent. Services, names and
 * certificates come and go by commands, so none of that replaces the process until its doors are spent.
 */
export class Haproxy {
  readonly #folder: string;
  readonly #port: number;
  readonly #files: ReturnType<typeof filesOf>;
  readonly #socket: HaproxySocket;
  readonly #keys: HaproxyKeys;

  constructor(folder: string, port: number) {
    this.#folder = folder;
    this.#port = port;
    this.#files = filesOf(port);
    this.#socket = new HaproxySocket(folder, this.#files.socket);
    this.#keys = new HaproxyKeys(folder, port, this.#socket);
  }

  /** Undefined if it is not running. */
  async stats(): Promise<Map<string, ServerStat> | undefined> {
    const csv = await this.#socket.ask(SHOW_SERVERS);
    return csv === undefined ? undefined : parseStats(csv);
  }

  /** Starts it if need be, and resolves once it listens on `address` and does just this. TLS needs a `placeholder`. */
  async serve(address: string, forwarded: ForwardedPort, placeholder = ''): Promise<void> {
    const frontend = { address, port: this.#port, kind: forwarded.kind };
    const keys = forwarded.kind === 'tls' ? keysFor(this.#port, forwarded.pools, placeholder) : undefined;
    const present = await this.stats();
    if (!present || withoutInstances(this.#read(this.#files.config)) !== proxyConfig(frontend, AS_ROOT, [])) {
      return this.#start(frontend, forwarded, keys);
    }
    const pools = placePools(forwarded.pools, present);
    const { opening, closing } = commandsFor(pools, present);
    let answers = await this.#socket.run(opening);
    let isSpent = false;
    try {
      if (keys) await this.#keys.update(keys);
      if (forwarded.kind !== 'tcp') {
        await this.#route(routeLines(forwarded, pools), async () => {
          if (keys) isSpent = !(await new HaproxyDoors(this.#socket).sendAway(unwelcomeNames(forwarded, pools)));
        });
      }
    } finally {
      answers += await this.#socket.run(closing);
    }
    if (isSpent) return this.#start(frontend, forwarded, keys);
    const now = opening.length + closing.length > 0 ? await this.stats() : present;
    const servers = forwarded.pools.flatMap((pool) => pool.servers);
    if (!servers.every(({ id, takesNew }) => now?.get(id)?.takesNew === takesNew))
      throw refusal('its servers', answers);
  }

  /** It lets go of the port at once, and ends with its last connection. */
  async stop(): Promise<void> {
    const pid = await this.#pid();
    if (pid !== undefined) process.kill(pid, 'SIGUSR1');
    const deadline = performance.now() + ANSWER_LIMIT_MS;
    while (performance.now() < deadline && (await this.#pid().catch(() => undefined))) await sleep(10);
    const { socket, routes, config } = this.#files;
    this.#keys.remove();
    for (const file of [socket, ...innerSockets(this.#port), routes, config]) {
      rmSync(join(this.#folder, file), { force: true });
    }
  }

  async #route(lines: readonly string[], onChange: () => Promise<void>): Promise<void> {
    const { routes } = this.#files;
    if (this.#read(routes) === `${lines.join('\n')}\n`) return;
    // Until it is written again, the file must not claim to know what HAProxy has.
    this.#write(routes, '');
    await this.#socket.replaceMap(routes, lines);
    await onChange();
    this.#write(routes, `${lines.join('\n')}\n`);
  }

  /** One that runs with other settings hands over its listener, finishes its requests and keeps its connections. */
  async #start(frontend: Frontend, forwarded: ForwardedPort, keys: Keys | undefined): Promise<void> {
    const { address, port } = frontend;
    const { config, socket, routes } = this.#files;
    const old = await this.#pid();
    if (old === undefined) await checkPortIsFree({ who: 'HAProxy', address, port, setting: '`port` in the service' });
    const pools = placePools(forwarded.pools, new Map());
    if (keys) this.#keys.write(keys);
    else this.#keys.remove();
    this.#write(routes, `${routeLines(forwarded, pools).join('\n')}\n`);
    this.#write(config, proxyConfig(frontend, AS_ROOT, pools));
    const handOver = old === undefined ? [] : ['-x', socket, '-sf', String(old)];
    try {
      await runProgram('haproxy', ['-D', '-C', this.#folder, '-f', join(this.#folder, config), ...handOver]);
    } catch (error) {
      this.#write(config, '');
      if (error instanceof EdgetideError) throw error;
      const alerts = messageOf(error).replace(/^.*?\[ALERT\]\s+\(\d+\) : /, '');
      throw new EdgetideError('unavailable', `HAProxy did not start: ${alerts}`, 'Run `edgetide doctor` on the host.');
    }
  }

  /** Asked of the process itself, since a number in a file may be another's by now. */
  async #pid(): Promise<number | undefined> {
    return Number(/^Pid: (\d+)/m.exec((await this.#socket.ask('show info')) ?? '')?.[1]) || undefined;
  }

  #read(file: string): string {
    return readIfPresent(join(this.#folder, file));
  }

  #write(file: string, text: string): void {
    writeFileSync(join(this.#folder, file), text, { mode: 0o600 });
  }
}
