import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import type { output, ZodObject } from 'zod';
import type { AgentRequest, AgentRoute, AnswerOf, BodyOf, CallName } from '../../lib/model/agent-routes.ts';
import { AGENT_ROUTES } from '../../lib/model/agent-routes.ts';
import {
  type AgentEvent,
  type AgentState,
  agentEventSchema,
  agentStateSchema,
  type Command,
} from '../../lib/model/agent-wire.ts';
import type { EdgetideError } from '../../lib/model/errors.ts';
import { type HostAccess, hostInfoSchema, protocolMismatch } from '../../lib/model/host.ts';
import { instanceReportSchema } from '../../lib/model/instance.ts';
import type { Caller } from '../../lib/model/ownership.ts';
import { validate } from '../../lib/model/validate.ts';
import type { VolumeCopy } from '../../lib/model/volume-wire.ts';
import { parseOrNothing } from '../../lib/support/parse-json.ts';
import { type AgentTransport, HttpTransport } from './agent-http.ts';
import type { SshTunnel } from './ssh-tunnels.ts';

const UNKNOWN_HOST = { agentId: '', name: '', architecture: '', cpus: 0, memory: 0, maxInstances: 0, runtimes: [] };

export const FOREIGN_ANSWER = { name: 'The agent’s answer', remedy: 'Run the same version of Edgetide on both.' };

/** The orchestrator that sends the requests. */
export interface Sender {
  readonly fleet?: string;
  readonly run?: string;
  /** Undefined while it does not lead. */
  readonly epoch: number | undefined;
  /** Returns the epoch, and throws while there is none. */
  require(): number;
}

const SOLE_SENDER: Sender = { epoch: 0, require: () => 0 };

/** One agent's API. A leader's request is refused here unless the sender leads, and the agent speaks its protocol. */
export class AgentClient {
  readonly #name: string;
  readonly #sender: Sender;
  readonly #transport: AgentTransport;
  /** As of the agent's last snapshot. */
  #mismatch: EdgetideError | undefined;

  constructor(
    access: HostAccess,
    tunnel?: SshTunnel,
    sender: Sender = SOLE_SENDER,
    transport: AgentTransport = new HttpTransport(access, tunnel),
  ) {
    this.#name = access.name ?? access.url;
    this.#sender = sender;
    this.#transport = transport;
  }

  async call<Name extends CallName>(
    name: Name,
    body?: BodyOf<Name>,
    params: AgentRequest['params'] = {},
  ): Promise<AnswerOf<Name>> {
    const { from, answer }: AgentRoute = AGENT_ROUTES[name];
    const given = await this.#transport.call(name, { caller: this.#caller(from === 'leader'), params, body });
    return (answer ? validate(answer, given, FOREIGN_ANSWER) : given) as AnswerOf<Name>;
  }

  state(): Promise<AgentState> {
    return this.call('state');
  }

  async command(id: string, command: Command): Promise<void> {
    await this.call('command', command, { id });
  }

  async logs(id: string, lines: number): Promise<string> {
    return (await this.call('logs', undefined, { id, lines: String(lines) })).log;
  }

  async hasVolume(source: string): Promise<boolean> {
    return (await this.call('hasVolume', undefined, { source })).exists;
  }

  /** Resolves to false if there was none. */
  async deleteVolume(source: string): Promise<boolean> {
    return (await this.call('deleteVolume', undefined, { source })).deleted;
  }

  /** Resolves to its content as a tar. */
  async exportVolume(copy: VolumeCopy, signal?: AbortSignal): Promise<Readable> {
    return this.#transport.copy(this.#caller(true), copy, signal);
  }

  /** Resolves to the tar's bytes. */
  async importVolume(copy: VolumeCopy, tar: Readable, signal?: AbortSignal): Promise<number> {
    const done = new AbortController();
    const either = AbortSignal.any([done.signal, ...(signal ? [signal] : [])]);
    try {
      const answer = parseOrNothing(await text(await this.#transport.copy(this.#caller(true), copy, either, tar)));
      return validate(AGENT_ROUTES.importVolume.answer, answer, FOREIGN_ANSWER).bytes;
    } finally {
      // An agent that has refused waits for the sender to hang up.
      done.abort();
      tar.destroy();
    }
  }

  /**
   * A leader thereby announces its epoch, which the agent takes before it makes the snapshot. Yields undefined for an
   * event of another protocol that cannot be read, which still shows that the agent is alive.
   */
  async *events(signal: AbortSignal): AsyncGenerator<AgentEvent | undefined> {
    const caller = { ...this.#caller(false), epoch: this.#sender.epoch };
    for await (const line of this.#transport.events(caller, signal)) {
      const { type, host } = Object(line);
      if (type === 'snapshot') this.#mismatch = protocolMismatch(this.#name, Object(host));
      if (!this.#mismatch) yield validate(agentEventSchema, line, FOREIGN_ANSWER);
      else yield type === 'snapshot' ? readableSnapshot(Object(line)) : agentEventSchema.safeParse(line).data;
    }
  }

  close(): void {
    this.#transport.close();
  }

  #caller(mustLead: boolean): Caller {
    if (mustLead && this.#mismatch) throw this.#mismatch;
    const { fleet, run } = this.#sender;
    return { fleet, run, epoch: mustLead ? this.#sender.require() : undefined };
  }
}

/** Keeps as much of a snapshot in another protocol as this one can read. */
function readableSnapshot(line: Record<string, unknown>): AgentEvent {
  const listed = Array.isArray(line.instances) ? line.instances : undefined;
  const instances = listed?.flatMap((each) => instanceReportSchema.safeParse(each).data ?? []) ?? [];
  const host = { ...UNKNOWN_HOST, ...readableFields(hostInfoSchema, line.host) };
  const isPartial = instances.length !== listed?.length;
  return { ...readableFields(agentStateSchema, line), type: 'snapshot', host, instances, isPartial };
}

function readableFields<Schema extends ZodObject>({ shape }: Schema, value: unknown): Partial<output<Schema>> {
  const fields = Object.entries(shape).map(([name, field]) => [name, field.safeParse(Object(value)[name]).data]);
  return Object.fromEntries(fields.filter(([, parsed]) => parsed !== undefined));
}
