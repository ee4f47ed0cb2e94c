import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import type { AgentRequest, AgentRoute, AnswerOf, BodyOf, CallName } from '../../lib/model/agent-routes.ts';
import { AGENT_ROUTES, routeAt } from '../../lib/model/agent-routes.ts';
import { type AgentEvent, type AgentState, agentEventSchema, type Command } from '../../lib/model/agent-wire.ts';
import type { FrontList } from '../../lib/model/front-wire.ts';
import type { HostAccess } from '../../lib/model/host.ts';
import type { Caller } from '../../lib/model/ownership.ts';
import type { ImageList } from '../../lib/model/pull-ahead.ts';
import type { LookupReply } from '../../lib/model/resolver.ts';
import { validate } from '../../lib/model/validate.ts';
import type { VolumeCopy } from '../../lib/model/volume-wire.ts';
import type { JsonRequest } from '../../lib/support/http-request.ts';
import { parseOrNothing } from '../../lib/support/parse-json.ts';
import type { AgentTransport } from './agent-http.ts';
import { HttpTransport } from './agent-http.ts';
import type { SshTunnel } from './ssh/tunnel.ts';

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

/** One agent's API. A request that only a leader may make is refused here unless the sender leads. */
export class AgentClient {
  readonly #sender: Sender;
  readonly #transport: AgentTransport;

  constructor(
    access: HostAccess,
    tunnel?: SshTunnel,
    sender: Sender = SOLE_SENDER,
    transport: AgentTransport = new HttpTransport(access, tunnel),
  ) {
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

  async weigh(id: string, weight: number): Promise<void> {
    await this.call('weigh', { weight }, { id });
  }

  async holdImages(list: ImageList): Promise<void> {
    await this.call('images', list);
  }

  async holdFronts(list: FrontList): Promise<void> {
    await this.call('fronts', list);
  }

  async hurry(): Promise<void> {
    await this.call('reportNow');
  }

  /** Binds the agent to the sender's fleet at this epoch, whomever it has obeyed. */
  async takeOver(epoch: number): Promise<void> {
    await this.call('takeOver', { epoch });
  }

  /** Frees the agent for any fleet. */
  async release(): Promise<void> {
    await this.call('release');
  }

  /** Whether another orchestrator leads the agent, and answers it. */
  async callRoll(): Promise<boolean> {
    return (await this.call('callRoll')).answered;
  }

  async answerRollCall(): Promise<void> {
    await this.call('answerRollCall');
  }

  async answerLookup(reply: LookupReply): Promise<void> {
    await this.call('answerLookup', reply);
  }

  async logs(id: string, lines: number): Promise<string> {
    return (await this.call('logs', undefined, { id, lines: String(lines) })).log;
  }

  async hasVolume(source: string): Promise<boolean> {
    return (await this.call('hasVolume', undefined, { source })).exists;
  }

  /** False if there was none. */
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

  /** Calls the route at that method and path, for the requests in lib/model/host-controls.ts. */
  control(resource: string, { method, body }: JsonRequest): Promise<unknown> {
    return this.call(routeAt(method, `/${resource}`)?.name as CallName, body as never);
  }

  /** A leader thereby announces its epoch, which the agent takes before it makes the snapshot. */
  async *events(signal: AbortSignal): AsyncGenerator<AgentEvent> {
    const caller = { ...this.#caller(false), epoch: this.#sender.epoch };
    for await (const event of this.#transport.events(caller, signal))
      yield validate(agentEventSchema, event, FOREIGN_ANSWER);
  }

  close(): void {
    this.#transport.close();
  }

  #caller(mustLead: boolean): Caller {
    const { fleet, run } = this.#sender;
    return { fleet, run, epoch: mustLead ? this.#sender.require() : undefined };
  }
}
