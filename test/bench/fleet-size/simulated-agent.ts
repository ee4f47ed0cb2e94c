import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import { json } from 'node:stream/consumers';
import { AGENT_API, type AgentEvent, type AgentState, type Command } from '../../../lib/model/agent-wire.ts';
import type { HostInfo } from '../../../lib/model/host.ts';
import { AGENT_PROTOCOL } from '../../../lib/model/host.ts';
import { type InstanceReport, labelsOf } from '../../../lib/model/instance.ts';
import { listen } from '../../../lib/support/listen.ts';

const BOOT_MS = 300;
const ROOM = 250;
const USAGE = { cpu: 0.1, memory: 2 ** 24 };

/** An instance with this command passes its probe, and then fails. */
export const FAILING_COMMAND = 'false';

/** By resource, the answers of a host that has sampled nothing, evicted nothing and limited nothing. */
const ANSWERS: Record<string, object> = {
  logs: { log: 'A line that an instance printed.\n'.repeat(100) },
  samples: { now: 0, samples: [] },
  evictions: { evicted: [], sharedBytes: 0 },
  shaping: { until: null },
};

/** Speaks the agent's API, and runs nothing: an instance is ready, or gone, a moment after its command. */
export class SimulatedAgent {
  readonly name: string;
  /** When each command came, and for which service. */
  readonly commands: { time: number; service: string | undefined }[] = [];
  readonly instances: Map<string, InstanceReport> = new Map();
  /** How often the orchestrator has opened the event stream. More than once means that the link dropped. */
  links = 0;
  readonly #host: HostInfo;
  readonly #free: string[];
  /** Like a real agent's, it keeps an idle connection open. */
  readonly #server: Server = createServer({ keepAliveTimeout: 0 }, (...exchange) => void this.#answer(...exchange));
  #stream: ServerResponse | undefined;

  constructor(number: number) {
    const [name, prefix] = [`host${number}`, `127.${200 + Math.floor(number / 256)}.${number % 256}`];
    const runtimes = [{ name: 'process' as const, architecture: 'amd64', subnet: `${prefix}.0/24`, addresses: ROOM }];
    this.#host = {
      agentId: name,
      name,
      protocol: AGENT_PROTOCOL,
      architecture: 'amd64',
      cpus: 8,
      memory: 2 ** 35,
      maxInstances: ROOM,
      runtimes,
    };
    this.#free = Array.from({ length: ROOM }, (_, i) => `${prefix}.${i + 2}`);
    this.name = name;
  }

  /** Resolves to its URL. */
  async listen(): Promise<string> {
    const attempt = { who: 'A simulated agent', address: '127.0.0.1', port: 0, setting: 'nothing' };
    return `http://127.0.0.1:${await listen(this.#server, attempt)}`;
  }

  /** What a real agent sends every second. */
  report(opened: (instance: InstanceReport) => number, withFigures: boolean): void {
    const ready = [...this.instances.values()].filter(({ state }) => state === 'ready');
    const each = <Value>(value: (instance: InstanceReport) => Value): Record<string, Value> =>
      Object.fromEntries(ready.map((instance) => [instance.id, value(instance)]));
    this.#send({ type: 'connections', spanMs: 1000, instances: each((one) => ({ opened: opened(one), open: 0 })) });
    this.#send({ type: 'heartbeat' });
    // A real agent's figures keep no step with the clock.
    const figures: AgentEvent = { type: 'figures', host: USAGE, instances: each(() => USAGE) };
    if (withFigures) setTimeout(() => this.#send(figures), Math.random() * 2000).unref();
  }

  close(): void {
    this.#server.close().closeAllConnections();
  }

  async #answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const state = (): AgentState => ({ host: this.#host, instances: [...this.instances.values()] });
    const [resource = '', id, part] = String(request.url)
      .slice(AGENT_API.length + 1)
      .split(/[/?]/);
    const fixed = ANSWERS[part ?? resource];
    if (fixed) return void response.end(JSON.stringify(fixed));
    if (resource === 'events') {
      this.links++;
      this.#stream = response;
      return this.#send({ type: 'snapshot', ...state() });
    }
    if (resource === 'instances' && id) this.#obey(id, (await json(request)) as Command);
    response.end(JSON.stringify(resource === 'state' ? state() : {}));
  }

  #obey(id: string, command: Command): void {
    const { version } = command;
    const known = this.instances.get(id);
    this.commands.push({ time: Date.now(), service: (command.goal === 'gone' ? known : command.spec)?.service });
    if (command.goal === 'gone') {
      if (known) this.#change({ ...known, version, state: 'draining' });
    } else {
      const fresh = { id, ...labelsOf(command.spec), createdAt: Date.now() };
      this.#change({ ...(known ?? { ...fresh, address: this.#free.shift() }), version, state: 'starting' });
    }
    const fails = command.goal !== 'gone' && command.spec.command?.[0] === FAILING_COMMAND;
    setTimeout(() => this.#finish(id, version, fails), BOOT_MS).unref();
  }

  #finish(id: string, version: number, fails: boolean): void {
    const instance = this.instances.get(id);
    if (instance?.version !== version) return;
    if (instance.state === 'starting') {
      const startup = { image: 'local' as const, pull: 0, boot: BOOT_MS, probe: 0 };
      const ready = { ...instance, state: 'ready' as const, readyAt: Date.now(), startup };
      this.#change(fails ? { ...ready, state: 'failed', reason: 'It exited with 1.' } : ready);
    } else {
      this.instances.delete(id);
      this.#free.push(String(instance.address));
      this.#send({ type: 'gone', id });
    }
  }

  #change(instance: InstanceReport): void {
    this.instances.set(instance.id, instance);
    this.#send({ type: 'instance', instance });
  }

  #send(event: AgentEvent): void {
    this.#stream?.write(`${JSON.stringify(event)}\n`);
  }
}
