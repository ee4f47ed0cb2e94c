import { addAbortListener } from 'node:events';
import type { RequestOptions } from 'node:https';
import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { connect } from 'node:tls';
import {
  AGENT_API,
  type AgentEvent,
  type AgentState,
  agentEventSchema,
  agentStateSchema,
  type Command,
  EPOCH_HEADER,
} from '../../lib/model/agent-wire.ts';
import { errorFromResponse } from '../../lib/model/error-wire.ts';
import { codeOf, EdgetideError, messageOf } from '../../lib/model/errors.ts';
import type { FrontList } from '../../lib/model/front-wire.ts';
import type { HostAccess } from '../../lib/model/host.ts';
import { FLEET_HEADER, RUN_HEADER, rollCallSchema } from '../../lib/model/ownership.ts';
import type { ImageList } from '../../lib/model/pull-ahead.ts';
import type { LookupReply } from '../../lib/model/resolver.ts';
import { validate } from '../../lib/model/validate.ts';
import {
  copyHeaders,
  type VolumeCopy,
  volumeDeletedSchema,
  volumeImportedSchema,
  volumePresenceSchema,
  volumeRoute,
} from '../../lib/model/volume-wire.ts';
import { isLoopback, withoutBrackets } from '../../lib/support/addresses.ts';
import { type JsonRequest, sendRequest } from '../../lib/support/http-request.ts';
import { KeptConnections } from '../../lib/support/kept-connections.ts';
import { linesOf } from '../../lib/support/lines.ts';
import { parseOrNothing } from '../../lib/support/parse-json.ts';
import type { SshTunnel } from './ssh/tunnel.ts';

const ANSWER_LIMIT_MS = 10_000;
// Removing a large image takes a while. This is still within what the orchestrator's own client waits.
const CONTROL_LIMIT_MS = 25_000;
export const FOREIGN_ANSWER = { name: 'The agent’s answer', remedy: 'Run the same version of Edgetide on both.' };

/** Whose word a request is. */
export interface Sender {
  readonly fleet?: string;
  readonly run?: string;
  /** Undefined while it does not lead. */
  readonly epoch: number | undefined;
  /** The epoch; it throws while there is none. */
  require(): number;
}

const SOLE_SENDER: Sender = { epoch: 0, require: () => 0 };

/** One agent's HTTP API. Whatever would change the host is refused here unless the sender leads. */
export class AgentClient {
  readonly #access: HostAccess;
  readonly #url: URL;
  readonly #sender: Sender;
  readonly #tunnel: SshTunnel | undefined;
  /** For all but the event stream. A tunnel is kept open itself. */
  readonly #kept: KeptConnections | undefined;

  constructor(access: HostAccess, tunnel?: SshTunnel, sender: Sender = SOLE_SENDER) {
    this.#sender = sender;
    this.#tunnel = tunnel;
    this.#access = access;
    this.#url = new URL(access.url);
    const remedy = 'Use the `edgetide host add` line that the agent prints when it starts.';
    if (this.#url.protocol === 'http:' && !isLoopback(this.#url.hostname)) {
      throw new EdgetideError('invalid', `Plain HTTP to ${this.#url.host} would expose the token.`, remedy);
    }
    if (this.#url.protocol === 'https:' && tunnel) {
      throw new EdgetideError('invalid', 'A tunnel leads to plain HTTP on the host’s loopback, not to HTTPS.', remedy);
    }
    if (this.#url.protocol === 'https:' && !access.fingerprint) {
      throw new EdgetideError('invalid', 'An agent on HTTPS needs the fingerprint of its certificate.', remedy);
    }
    const pinned = this.#url.protocol === 'https:' ? this.#pinnedConnection() : undefined;
    this.#kept = tunnel ? undefined : new KeptConnections(this.#url, pinned);
  }

  async state(): Promise<AgentState> {
    return validate(agentStateSchema, await this.#call('/state'), FOREIGN_ANSWER);
  }

  async command(id: string, command: Command): Promise<void> {
    await this.#change(`/instances/${id}`, { method: 'PUT', body: command });
  }

  async weigh(id: string, weight: number): Promise<void> {
    await this.#change(`/instances/${id}/weight`, { method: 'PUT', body: { weight } });
  }

  async holdImages(list: ImageList): Promise<void> {
    await this.#change('/images', { method: 'PUT', body: list });
  }

  async holdFronts(list: FrontList): Promise<void> {
    await this.#change('/fronts', { method: 'PUT', body: list });
  }

  async hurry(): Promise<void> {
    await this.#change('/hurry', { method: 'POST' });
  }

  /** Binds the agent to the sender's fleet at this epoch, whomever it has obeyed. */
  async takeOver(epoch: number): Promise<void> {
    await this.#call('/epoch', { method: 'PUT', body: { epoch } });
  }

  /** Frees the agent for any fleet. */
  async release(): Promise<void> {
    await this.#change('/fleet', { method: 'DELETE' });
  }

  /** Whether another orchestrator leads the agent, and answers it. */
  async callRoll(): Promise<boolean> {
    return validate(rollCallSchema, await this.#call('/roll-call', { method: 'POST' }), FOREIGN_ANSWER).answered;
  }

  async answerRollCall(): Promise<void> {
    await this.#call('/roll-call/answer', { method: 'POST' });
  }

  /** It changes nothing, so instances find each other while nobody leads. */
  async answerLookup(reply: LookupReply): Promise<void> {
    await this.#call('/resolver/replies', { method: 'POST', body: reply });
  }

  async logs(id: string, lines: number): Promise<string> {
    return String(((await this.#call(`/instances/${id}/logs?lines=${lines}`)) as { log: unknown }).log);
  }

  async hasVolume(name: string): Promise<boolean> {
    const answer = await this.#change(volumeRoute(name), {}).catch(explainOldAgent);
    return validate(volumePresenceSchema, answer, FOREIGN_ANSWER).exists;
  }

  /** False if there was none. */
  async deleteVolume(name: string): Promise<boolean> {
    const answer = await this.#change(volumeRoute(name), { method: 'DELETE' }, CONTROL_LIMIT_MS).catch(explainOldAgent);
    return validate(volumeDeletedSchema, answer, FOREIGN_ANSWER).deleted;
  }

  /** Its content as a tar. Neither this nor an import has a time limit. */
  exportVolume(copy: VolumeCopy, signal?: AbortSignal): Promise<Readable> {
    return this.#copyVolume(copy, { signal });
  }

  /** Resolves to the tar's bytes. */
  async importVolume(copy: VolumeCopy, tar: Readable, signal?: AbortSignal): Promise<number> {
    const done = new AbortController();
    const request = { method: 'PUT', stream: tar, signal: AbortSignal.any([done.signal, ...(signal ? [signal] : [])]) };
    try {
      const answer = parseOrNothing(await text(await this.#copyVolume(copy, request)));
      return validate(volumeImportedSchema, answer, FOREIGN_ANSWER).bytes;
    } finally {
      // An agent that has refused waits for the sender to hang up.
      done.abort();
      tar.destroy();
    }
  }

  /** One of the requests in lib/model/host-controls.ts. */
  control(resource: string, request: JsonRequest): Promise<unknown> {
    return this.#change(`/${resource}`, request, CONTROL_LIMIT_MS);
  }

  /** A leader thereby announces its epoch, which the agent takes before it makes the snapshot. */
  async *events(signal: AbortSignal): AsyncGenerator<AgentEvent> {
    const { epoch } = this.#sender;
    const input = await this.#open('/events', { signal, headers: epoch === undefined ? {} : naming(epoch) });
    try {
      for await (const line of linesOf(input)) {
        yield validate(agentEventSchema, JSON.parse(line), FOREIGN_ANSWER);
      }
    } finally {
      // Whatever broke the stream may have broken them silently, and a command would then wait out its limit.
      this.#kept?.dropIdle();
    }
  }

  close(): void {
    this.#tunnel?.close();
    this.#kept?.close();
  }

  async #change(path: string, request: JsonRequest, limitMs?: number): Promise<unknown> {
    return this.#call(path, { ...request, headers: naming(this.#sender.require()) }, limitMs);
  }

  async #copyVolume(copy: VolumeCopy, request: JsonRequest): Promise<Readable> {
    const headers = { ...naming(this.#sender.require()), ...copyHeaders(copy) };
    return this.#open(volumeRoute(copy.source, '/content'), { ...request, headers }).catch(explainOldAgent);
  }

  async #call(path: string, request: JsonRequest = {}, limitMs: number = ANSWER_LIMIT_MS): Promise<unknown> {
    const signal = AbortSignal.timeout(limitMs);
    const body = await text(await this.#open(path, { ...request, signal, kept: this.#kept }));
    if (!body.startsWith('{')) throw this.#unreachable('something else answers there');
    return JSON.parse(body);
  }

  async #open(path: string, request: JsonRequest): Promise<Readable> {
    const createConnection =
      this.#url.protocol === 'https:'
        ? this.#pinnedConnection(request.signal)
        : this.#tunnelledConnection(request.signal);
    const { fleet, run } = this.#sender;
    const headers = { ...request.headers, ...(fleet && { [FLEET_HEADER]: fleet }), ...(run && { [RUN_HEADER]: run }) };
    const options = { ...request, headers, token: this.#access.token, createConnection };
    const response = await sendRequest(new URL(AGENT_API + path, this.#url), options).catch((error: unknown) => {
      if (error instanceof EdgetideError) throw error;
      throw this.#unreachable(request.signal?.aborted ? 'no answer in time' : (codeOf(error) ?? messageOf(error)));
    });
    if (Number(response.statusCode) < 300) return response;
    throw errorFromResponse(await text(response)) ?? this.#unreachable('something else answers there');
  }

  #tunnelledConnection(signal: AbortSignal | undefined): RequestOptions['createConnection'] {
    const tunnel = this.#tunnel;
    if (!tunnel) return undefined;
    return (_options, hand) => {
      const fail = hand as (error: Error) => void;
      const { hostname, port } = this.#url;
      tunnel.open(withoutBrackets(hostname), Number(port || 80), signal).then((socket) => hand(null, socket), fail);
      return undefined;
    };
  }

  /** The request, and so the token, gets the socket only once the certificate has matched. */
  #pinnedConnection(cancel?: AbortSignal): RequestOptions['createConnection'] {
    return (_options, hand) => {
      const { hostname, port } = this.#url;
      const options = { host: withoutBrackets(hostname), port: Number(port || 443), rejectUnauthorized: false };
      const socket = connect(options).setNoDelay();
      // Only the handshake is limited here, since the connection may outlive its first request.
      const signal = cancel ?? AbortSignal.timeout(ANSWER_LIMIT_MS);
      const limit = addAbortListener(signal, () => socket.destroy(signal.reason));
      const fail = (error: Error): void => hand(error, socket.destroy());
      socket.once('error', fail).once('secureConnect', () => {
        limit[Symbol.dispose]();
        socket.off('error', fail);
        const seen = socket.getPeerX509Certificate()?.fingerprint256.replaceAll(':', '').toLowerCase();
        if (seen === this.#access.fingerprint) return hand(null, socket);
        const problem = `The certificate at ${this.#url.host} does not have the expected fingerprint.`;
        const remedy = 'If the agent was reinstalled, add the host again with the fingerprint that it prints.';
        return fail(new EdgetideError('unauthorized', problem, remedy));
      });
      return undefined;
    };
  }

  #unreachable(cause: string): EdgetideError {
    const remedy = 'Check that `edgetide agent` runs there, and that this machine can reach it.';
    const place = this.#tunnel ? `${this.#url.origin} on ${this.#tunnel.destination}` : this.#url.origin;
    return new EdgetideError('unavailable', `No agent answers at ${place} (${cause}).`, remedy);
  }
}

function naming(epoch: number): Record<string, string> {
  return { [EPOCH_HEADER]: String(epoch) };
}

/** Keeps a route that an older agent lacks from reading as a volume that is not there. */
function explainOldAgent(error: unknown): never {
  if (!(error instanceof EdgetideError && error.problem.startsWith('The agent has no route'))) throw error;
  throw new EdgetideError('unavailable', 'This host’s agent is too old to handle volumes.', 'Upgrade it.');
}
