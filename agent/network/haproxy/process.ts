import type { Socket } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { EdgetideError, messageOf } from '../../../lib/model/errors.ts';
import { checkPortIsFree } from '../../../lib/support/listen.ts';
import { statOf } from '../../system/procfs.ts';
import { runProgram } from '../../system/program.ts';
import type { ForwardedPort } from '../forwarded-ports.ts';
import type { Backlog } from '../rations.ts';
import { type Keys, keysFor, updateCertificates } from './certificates.ts';
import {
  AS_ROOT,
  type Frontend,
  filesOf,
  HTTP2_FRONTENDS,
  innerSockets,
  proxyConfig,
  TO_HTTP2,
  withoutInstances,
} from './config.ts';
import { ANSWER_LIMIT_MS, HaproxyControl, refusal, textOf } from './control.ts';
import { followRequests, type LoggedRequest } from './request-log.ts';
import { homeOf, type PlacedPool, placePools, routeLines, unwelcomeNames } from './routes.ts';
import {
  byInstance,
  commandsFor,
  loosened,
  parseBacklogs,
  parseServers,
  type ServerStat,
  SHOW_SERVERS,
  showBackend,
} from './servers.ts';

/**
 * The HAProxy process for one port. It is a daemon, so it and its connections outlive the agent. Services, names and
 * certificates change by commands, so the process is replaced only when its HTTP/2 frontends are used up.
 */
export class Haproxy {
  readonly #port: number;
  readonly #files: ReturnType<typeof filesOf>;
  readonly #control: HaproxyControl;
  readonly #onRequest: ((service: string, request: LoggedRequest) => void) | undefined;
  #log: Socket | undefined;
  #pools: readonly PlacedPool[] = [];
  /** The service that each backend last had, since requests may end after their pool has gone. */
  readonly #services = new Map<string, string>();

  /** `onRequest` is told of each HTTP request for a service as it ends. */
  constructor(folder: string, port: number, onRequest?: (service: string, request: LoggedRequest) => void) {
    this.#onRequest = onRequest;
    this.#port = port;
    this.#files = filesOf(port);
    this.#control = new HaproxyControl(folder, this.#files.socket);
  }

  /** Returns statistics by instance, or undefined if HAProxy is not running. */
  async stats(): Promise<Map<string, ServerStat> | undefined> {
    const servers = await this.#servers();
    return servers && byInstance(servers);
  }

  /** Returns the backlogs of those of the services that are on this port. A service has one for each of its pools. */
  async backlogs(services: readonly string[]): Promise<(Backlog & { service: string })[]> {
    const pools = this.#pools.filter(({ service }) => services.includes(service));
    const backlogs = await this.#backlogs(pools.map(({ backend }) => backend));
    return pools.flatMap(({ service, backend }) => {
      const backlog = backlogs.get(backend);
      return backlog ? { ...backlog, service } : [];
    });
  }

  /** Whether a process that this one replaced still has connections, which no statistics show. */
  get hasPredecessor(): boolean {
    return this.#predecessors().length > 0;
  }

  /** Starts or updates HAProxy, and resolves once it forwards exactly this on `address`. TLS needs a `placeholder`. */
  async serve(address: string, forwarded: ForwardedPort, placeholder = ''): Promise<void> {
    await this.#update(address, forwarded, placeholder);
    if (!this.#onRequest || forwarded.kind === 'tcp' || this.#log?.destroyed === false) return;
    this.#log = followRequests(this.#control, (requests) => {
      for (const request of requests) {
        const service = this.#services.get(homeOf(request.backend));
        if (service !== undefined) this.#onRequest?.(service, request);
      }
    });
  }

  /** Stops following HAProxy's requests, and leaves it running. */
  release(): void {
    this.#log?.destroy();
  }

  async #update(address: string, forwarded: ForwardedPort, placeholder: string): Promise<void> {
    const frontend = { address, port: this.#port, kind: forwarded.kind };
    const keys = forwarded.kind === 'tls' ? keysFor(this.#port, forwarded.pools, placeholder) : undefined;
    const present = await this.#servers();
    if (!present || withoutInstances(this.#control.read(this.#files.config)) !== proxyConfig(frontend, AS_ROOT, [])) {
      return this.#start(frontend, forwarded, keys);
    }
    const pools = this.#place(forwarded, present);
    const { opening, closing } = commandsFor(pools, present, await this.#backlogs(loosened(pools, present)));
    let answers = await this.#control.run(opening);
    let isSpent = false;
    try {
      if (keys) await updateCertificates(this.#control, this.#port, keys);
      const routes = routeLines(forwarded, pools);
      if (this.#control.read(this.#files.routes) !== textOf(routes)) {
        // Until it is written again, the file must not claim to know what HAProxy has.
        this.#control.write(this.#files.routes, '');
        await this.#control.replaceMap(this.#files.routes, routes);
        if (keys) isSpent = !(await this.#sendAway(unwelcomeNames(forwarded, pools)));
        this.#control.write(this.#files.routes, textOf(routes));
      }
    } finally {
      answers += await this.#control.run(closing);
    }
    if (isSpent) return this.#start(frontend, forwarded, keys);
    const now = opening.length + closing.length > 0 ? await this.stats() : byInstance(present);
    const servers = forwarded.pools.flatMap((pool) => pool.servers);
    if (!servers.every(({ id, takesNew }) => now?.get(id)?.takesNew === takesNew))
      throw refusal('its servers', answers);
  }

  /** HAProxy releases the port at once, and exits with its last connection. */
  async stop(): Promise<void> {
    this.release();
    const pid = await this.#pid();
    // Clients that wait in a queue would otherwise go on trying it.
    await this.#control.run(commandsFor([], (await this.#servers()) ?? []).closing);
    if (pid !== undefined) process.kill(pid, 'SIGUSR1');
    const deadline = performance.now() + ANSWER_LIMIT_MS;
    while (performance.now() < deadline && (await this.#pid().catch(() => undefined))) await sleep(10);
    const { socket, routes, config, keys, replaced } = this.#files;
    for (const file of [keys, replaced, socket, ...innerSockets(this.#port), routes, config])
      this.#control.remove(file);
  }

  /**
   * Shuts down the HTTP/2 frontend in use if a client there asked for a name that `mustGo`, so that its clients finish
   * their requests and look their names up again. Returns false if no other is left, and a new process is needed.
   */
  async #sendAway(mustGo: (name: string) => boolean): Promise<boolean> {
    const servers = (await this.#control.ask(`show stat ${TO_HTTP2} 4 -1`)) ?? '';
    const [inUse, next] = HTTP2_FRONTENDS.filter((name) => !new RegExp(`,_${name},.*,MAINT,`).test(servers));
    const table = (await this.#control.ask(`show table ${inUse} data.conn_cur gt 0`)) ?? '';
    if (![...table.matchAll(/ key=(\S+)/g)].some(([, name = '']) => mustGo(name))) return true;
    if (!next) return false;
    await this.#control.run([`set server ${TO_HTTP2}/_${inUse} state maint`]);
    // A separate request, so that a client who was on the way in has been accepted.
    await this.#control.run([`shutdown frontend ${inUse}`]);
    return true;
  }

  /** A process that runs with other settings hands over its listener, and keeps its connections until they end. */
  async #start(frontend: Frontend, forwarded: ForwardedPort, keys: Keys | undefined): Promise<void> {
    const { address, port } = frontend;
    const { config, socket, routes } = this.#files;
    const old = await this.#pid();
    if (old === undefined) await checkPortIsFree({ who: 'HAProxy', address, port, setting: '`port` in the service' });
    const pools = this.#place(forwarded, []);
    this.release();
    if (old !== undefined) this.#control.write(this.#files.replaced, [...this.#predecessors(), old].join(' '));
    this.#control.remove(this.#files.keys);
    for (const [file, pem] of keys?.files ?? []) this.#control.write(file, pem);
    if (keys) this.#control.write(this.#files.certificates, textOf(keys.list));
    this.#control.write(routes, textOf(routeLines(forwarded, pools)));
    this.#control.write(config, proxyConfig(frontend, AS_ROOT, pools));
    const { folder } = this.#control;
    const handOver = old === undefined ? [] : ['-x', socket, '-sf', String(old)];
    try {
      await runProgram('haproxy', ['-D', '-C', folder, '-f', join(folder, config), ...handOver]);
    } catch (error) {
      this.#control.write(config, '');
      if (error instanceof EdgetideError) throw error;
      const alerts = messageOf(error).replace(/^.*?\[ALERT\]\s+\(\d+\) : /, '');
      throw new EdgetideError('unavailable', `HAProxy did not start: ${alerts}`, 'Run `edgetide doctor` on the host.');
    }
  }

  #place(forwarded: ForwardedPort, present: readonly ServerStat[]): readonly PlacedPool[] {
    this.#pools = placePools(forwarded.pools, byInstance(present));
    for (const { backend, service } of this.#pools) this.#services.set(backend, service);
    return this.#pools;
  }

  async #servers(): Promise<ServerStat[] | undefined> {
    const csv = await this.#control.ask(SHOW_SERVERS);
    return csv === undefined ? undefined : parseServers(csv);
  }

  async #backlogs(backends: readonly string[]): Promise<Map<string, Backlog>> {
    return parseBacklogs(await this.#control.run(backends.map(showBackend)));
  }

  /** A PID that has since gone to another program only makes instances drain for longer. */
  #predecessors(): number[] {
    const pids = this.#control.read(this.#files.replaced).split(' ').map(Number);
    return pids.filter((pid) => pid > 0 && statOf(pid)?.zombie === false);
  }

  /** Asks the process itself, since a PID in a file may be another process's by now. */
  async #pid(): Promise<number | undefined> {
    return Number(/^Pid: (\d+)/m.exec((await this.#control.ask('show info')) ?? '')?.[1]) || undefined;
  }
}
