import { addAbortListener } from 'node:events';
import type { RequestOptions } from 'node:https';
import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { connect } from 'node:tls';
import pLimit from 'p-limit';
import type { AgentRequest, AgentRoute, CallName, RouteName } from '../../lib/model/agent-routes.ts';
import { AGENT_ROUTES, pathOf } from '../../lib/model/agent-routes.ts';
import { AGENT_API, EPOCH_HEADER } from '../../lib/model/agent-wire.ts';
import { errorFromResponse } from '../../lib/model/error-wire.ts';
import { codeOf, EdgetideError, messageOf } from '../../lib/model/errors.ts';
import type { HostAccess } from '../../lib/model/host.ts';
import { type Caller, FLEET_HEADER, RUN_HEADER } from '../../lib/model/ownership.ts';
import { VOLUME_COPY_HEADER, type VolumeCopy } from '../../lib/model/volume-wire.ts';
import { isLoopback, withoutBrackets } from '../../lib/support/addresses.ts';
import { BACKGROUND_CLOCK } from '../../lib/support/clock.ts';
import { type JsonRequest, sendRequest } from '../../lib/support/http-request.ts';
import { KeptConnections } from '../../lib/support/kept-connections.ts';
import { linesOf } from '../../lib/support/lines.ts';
import type { SshTunnel } from './ssh-tunnels.ts';

const ANSWER_LIMIT_MS = 10_000;
// Removing a large image takes a while. This is still within what the orchestrator's own client waits.
const SLOW_ANSWER_LIMIT_MS = 25_000;
// Each command in flight needs a connection, whose handshake costs both ends far more than the command does.
const MOST_COMMANDS_AT_ONCE = 16;

export const USE_PRINTED_LINE = 'Use the `edgetide host add` line that the agent prints when it starts.';

export function answerLimitMs(name: CallName): number {
  return (AGENT_ROUTES[name] as AgentRoute).isSlow ? SLOW_ANSWER_LIMIT_MS : ANSWER_LIMIT_MS;
}

/** Carries requests to one agent. What it returns is not checked yet. */
export interface AgentTransport {
  /** Throws if no answer comes within `answerLimitMs`. */
  call(name: CallName, request: AgentRequest): Promise<unknown>;
  events(caller: Caller, signal: AbortSignal): AsyncIterable<unknown>;
  /** Resolves to a volume's content, or with `tar` fills the volume and resolves to the answer. It has no time limit. */
  copy(caller: Caller, copy: VolumeCopy, signal?: AbortSignal, tar?: Readable): Promise<Readable>;
  close(): void;
}

/** Reaches an agent over plain HTTP on loopback, through an SSH tunnel, or over HTTPS with a pinned certificate. */
export class HttpTransport implements AgentTransport {
  readonly #access: HostAccess;
  readonly #url: URL;
  readonly #tunnel: SshTunnel | undefined;
  /** Carries every request but the streams. A tunnel stays open by itself, and needs none. */
  readonly #kept: KeptConnections | undefined;
  readonly #inTurn = pLimit(MOST_COMMANDS_AT_ONCE);

  constructor(access: HostAccess, tunnel?: SshTunnel) {
    this.#tunnel = tunnel;
    this.#access = access;
    this.#url = new URL(access.url);
    const isHttps = this.#url.protocol === 'https:';
    const fault = [
      !isHttps && !isLoopback(this.#url.hostname) && `Plain HTTP to ${this.#url.host} would expose the token.`,
      isHttps && tunnel && 'A tunnel leads to plain HTTP on the host’s loopback, not to HTTPS.',
      isHttps && !access.fingerprint && 'An agent on HTTPS needs the fingerprint of its certificate.',
    ].find(Boolean);
    if (fault) {
      tunnel?.close();
      throw new EdgetideError('invalid', fault, USE_PRINTED_LINE);
    }
    const pinned = isHttps ? this.#pinnedConnection() : undefined;
    this.#kept = tunnel ? undefined : new KeptConnections(this.#url, pinned);
  }

  async call(name: CallName, request: AgentRequest): Promise<unknown> {
    // `AbortSignal.timeout` cannot be cancelled, and would make an error for every answered request.
    const limit = new AbortController();
    const cancel = BACKGROUND_CLOCK.after(answerLimitMs(name), () => limit.abort());
    const ask = (): Promise<string> => this.#open(name, request, { signal: limit.signal, kept: this.#kept }).then(text);
    const body = await (name === 'command' ? this.#inTurn(ask) : ask()).finally(cancel);
    if (!body.startsWith('{')) throw this.#unreachable('something else answers there');
    return JSON.parse(body);
  }

  async *events(caller: Caller, signal: AbortSignal): AsyncGenerator<unknown> {
    const input = await this.#open('events', { caller, params: {}, body: undefined }, { signal });
    try {
      for await (const line of linesOf(input)) yield JSON.parse(line);
    } finally {
      // Whatever broke the stream may have broken the idle connections silently, and a command would then time out.
      this.#kept?.dropIdle();
    }
  }

  copy(caller: Caller, { source, ...copy }: VolumeCopy, signal?: AbortSignal, tar?: Readable): Promise<Readable> {
    const headers = { [VOLUME_COPY_HEADER]: Buffer.from(JSON.stringify(copy)).toString('base64') };
    const request = { caller, params: { source }, body: undefined };
    return this.#open(tar ? 'importVolume' : 'exportVolume', request, { signal, headers, stream: tar });
  }

  close(): void {
    this.#tunnel?.close();
    this.#kept?.close();
  }

  async #open(name: RouteName, { caller, params, body }: AgentRequest, request: JsonRequest): Promise<Readable> {
    const { signal } = request;
    const isHttps = this.#url.protocol === 'https:';
    const createConnection = isHttps ? this.#pinnedConnection(signal) : this.#tunnelledConnection(signal);
    const { fleet, run, epoch } = caller;
    const headers = {
      ...request.headers,
      ...(fleet && { [FLEET_HEADER]: fleet }),
      ...(run && { [RUN_HEADER]: run }),
      ...(epoch !== undefined && { [EPOCH_HEADER]: String(epoch) }),
    };
    const { method } = AGENT_ROUTES[name];
    const url = new URL(AGENT_API + pathOf(name, params), this.#url);
    const options = { ...request, method, body, headers, token: this.#access.token, createConnection };
    const response = await sendRequest(url, options).catch((error: unknown) => {
      if (error instanceof EdgetideError) throw error;
      throw this.#unreachable(signal?.aborted ? 'no answer in time' : (codeOf(error) ?? messageOf(error)));
    });
    if (Number(response.statusCode) < 300) return response;
    throw errorFromResponse(await text(response)) ?? this.#unreachable('something else answers there');
  }

  #tunnelledConnection(signal: AbortSignal | undefined): RequestOptions['createConnection'] {
    const tunnel = this.#tunnel;
    if (!tunnel) return undefined;
    return (_options, done) => {
      const fail = done as (error: Error) => void;
      const { hostname, port } = this.#url;
      tunnel.open(withoutBrackets(hostname), Number(port || 80), signal).then((socket) => done(null, socket), fail);
      return undefined;
    };
  }

  /** The request, and so the token, gets the socket only once the certificate has matched. */
  #pinnedConnection(cancel?: AbortSignal): RequestOptions['createConnection'] {
    return (_options, done) => {
      const { hostname, port } = this.#url;
      const options = { host: withoutBrackets(hostname), port: Number(port || 443), rejectUnauthorized: false };
      const socket = connect(options).setNoDelay();
      // Only the handshake is limited here, since the connection may outlive its first request.
      const signal = cancel ?? AbortSignal.timeout(ANSWER_LIMIT_MS);
      const limit = addAbortListener(signal, () => socket.destroy(signal.reason));
      const fail = (error: Error): void => done(error, socket.destroy());
      socket.once('error', fail).once('secureConnect', () => {
        limit[Symbol.dispose]();
        socket.off('error', fail);
        const seen = socket.getPeerX509Certificate()?.fingerprint256.replaceAll(':', '').toLowerCase();
        if (seen === this.#access.fingerprint) return done(null, socket);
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
