import { join } from 'node:path';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { type AgentCore, openAgent } from '../../agent/agent.ts';
import { AgentStore } from '../../agent/state.ts';
import { type AgentTransport, answerLimitMs } from '../../fleet/hosts/agent-http.ts';
import { errorFromResponse, errorResponse } from '../../lib/model/error-wire.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { Disk } from './disk.ts';
import { Connection, Process } from './network.ts';
import { Runtime } from './runtime.ts';
import type { World } from './world.ts';

const nothing = async () => undefined;
const asJson = (value) => value && JSON.parse(JSON.stringify(value));

/** A machine with a simulated container engine and the real agent. */
export class Host {
  readonly name: string;
  readonly runtime: Runtime;
  readonly disk: Disk;
  /** Set while the agent serves its API. */
  agent: AgentCore | undefined;
  process: Process | undefined;
  maxInstances: number;
  readonly #world: World;

  constructor(world: World, name: string, subnet: string, maxInstances: number) {
    this.name = name;
    this.#world = world;
    this.maxInstances = maxInstances;
    this.runtime = new Runtime(world, name, subnet);
    this.disk = new Disk(join(world.folder, name), () => world.trace.count('write refused by an agent’s disk'));
  }

  get access() {
    return { name: this.name, url: `http://${this.name}.invalid`, token: 'simulated-agent-token' };
  }

  async start(): Promise<void> {
    if (this.process) return;
    const { clock, random, trace, network, invariants } = this.#world;
    network.poweredOff.delete(this.name);
    const process = new Process(this.name, clock);
    this.process = process;
    const platform = {
      clock: process.clock,
      ids: random,
      probe: this.runtime.probe,
      hardware: () => ({ architecture: 'amd64', cpus: 4, memory: 2 ** 33 }),
      consumption: () => ({ cpuSeconds: 0, memory: 2 ** 30 }),
      refusals: () => ({ bringInStep: nothing, close: nothing }),
    };
    const drivers = [async () => this.runtime.driverFor(process)];
    const options = { name: this.name, dataDir: this.disk.path, maxInstances: this.maxInstances, drivers };
    const agent = await openAgent(options, new AgentStore(this.disk.path, platform), platform);
    agent.instances.on('event', (event) => invariants.agentSaid(this.name, event));
    for (const instance of agent.instances.reports()) invariants.agentSaid(this.name, { type: 'instance', instance });
    agent.instances.on('warning', (warning) =>
      trace.note(this.name, `warns: ${warning.replaceAll(this.#world.folder, '')}`),
    );
    this.agent = agent;
    trace.note(this.name, 'agent has started');
  }

  killAgent(): void {
    this.process?.end();
    this.disk.closeFiles();
    this.process = this.agent = undefined;
  }

  cutPower(): void {
    this.#world.network.poweredOff.add(this.name);
    this.killAgent();
    for (const container of this.runtime.containers.values()) this.runtime.kill(container);
  }

  /** How an orchestrator reaches the agent's API, in place of HTTP. */
  transportFrom(
    client: Process,
    listener: { onStream(connection: Connection): void; onCommand(id, command): void },
  ): AgentTransport {
    const { network } = this.#world;
    const unreachable = (cause) => new EdgetideError('unavailable', `No agent answers on ${this.name} (${cause}).`, '');
    const serve = async (work) => {
      if (!this.agent) throw unreachable('ECONNREFUSED');
      return Promise.try(work, this.agent.api).catch((error) => {
        throw errorFromResponse(JSON.stringify(errorResponse(error).body));
      });
    };
    const request = (limitMs, mayRepeat, work) =>
      network.request(client, this.name, { limitMs, mayRepeat, timedOut: () => unreachable('no answer in time') }, () =>
        serve(work),
      );
    return {
      call(name, sent) {
        if (name === 'command') listener.onCommand(sent.params.id, sent.body);
        const wire = JSON.stringify(sent);
        return request(answerLimitMs(name), true, async (api) => asJson(await api.call(name, JSON.parse(wire))));
      },
      events: (caller, signal) => {
        const connection = new Connection(network, client, this.name);
        listener.onStream(connection);
        return connection.read(signal, () =>
          serve((api) => {
            this.process.connections.add(connection);
            return api.events(caller, connection);
          }),
        );
      },
      async copy(caller, copy, signal, tar) {
        const sent = tar && (await text(tar));
        // TCP's keep-alive is what ends a copy whose other end has gone.
        const answer = await request(30_000, false, async (api) => {
          const volumes = api.volumesFor(caller);
          if (tar) return JSON.stringify({ bytes: await volumes.import(copy, signal, Readable.from(sent)) });
          let content;
          await volumes.export(copy, signal, async (stream) => {
            content = await text(stream);
          });
          return content;
        });
        return Readable.from(answer);
      },
      close: () => undefined,
    };
  }
}
