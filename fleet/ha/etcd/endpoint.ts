import { once } from 'node:events';
import { Agent as HttpAgent, request as httpRequest, type IncomingMessage } from 'node:http';
import { Agent as HttpsAgent, request as httpsRequest } from 'node:https';
import { text } from 'node:stream/consumers';
import { codeOf, messageOf } from '../../../lib/model/errors.ts';
import { linesOf } from '../../../lib/support/lines.ts';
import { EtcdError, errorFromEtcd, silence } from './errors.ts';

/** Each in PEM. */
export interface EtcdTls {
  ca?: string;
  cert?: string;
  key?: string;
}

export interface Sending {
  path: string;
  body: object;
  signal: AbortSignal;
  token?: string;
  repeatable: boolean;
}

interface Envelope {
  header?: object;
  result?: object;
  error?: string | { message?: string };
  message?: string;
}

const CONNECT_LIMIT_MS = 1500;

/** The JSON gateway of one member. It throws only EtcdError. */
export class Endpoint {
  readonly origin: string;
  readonly #secure: boolean;
  readonly #kept: HttpAgent;
  /** A write gets a new connection, so that a failure to connect proves that it was not applied. */
  readonly #fresh: HttpAgent;

  constructor(url: string, tls: EtcdTls = {}) {
    this.origin = new URL(url).origin;
    this.#secure = this.origin.startsWith('https:');
    const agent = (keepAlive: boolean): HttpAgent =>
      this.#secure ? new HttpsAgent({ ...tls, keepAlive }) : new HttpAgent({ keepAlive });
    this.#kept = agent(true);
    this.#fresh = agent(false);
  }

  async call<T>(sending: Sending): Promise<T> {
    const response = await this.#open(sending);
    const answer = await text(response).catch((error: unknown) => {
      throw this.#broken(error, sending, true);
    });
    // A streamed answer, such as a keep-alive's, may have a second line.
    return this.#read(answer.split('\n', 1)[0] ?? '', response);
  }

  async *stream<T>(sending: Sending): AsyncGenerator<T, never> {
    const response = await this.#open(sending);
    try {
      for await (const line of linesOf(response)) yield this.#read<T>(line, response);
    } catch (error) {
      throw error instanceof EtcdError ? error : this.#broken(error, sending, false);
    } finally {
      response.destroy();
    }
    throw silence(this.origin, 'it ended a watch');
  }

  /** Returns an empty text after any failure. */
  async metrics(signal: AbortSignal): Promise<string> {
    const request = (this.#secure ? httpsRequest : httpRequest)(`${this.origin}/metrics`, {
      signal,
      agent: this.#fresh,
    });
    request.on('error', () => undefined).end();
    return once(request, 'response')
      .then(([response]) => text(response))
      .catch(() => '');
  }

  close(): void {
    this.#kept.destroy();
    this.#fresh.destroy();
  }

  async #open(sending: Sending): Promise<IncomingMessage> {
    const { path, body, signal, token, repeatable } = sending;
    // Without this header a member that has no leader holds requests for seconds, and watches for ever.
    const headers = { 'grpc-metadata-hasleader': 'true', ...(token && { authorization: token }) };
    const options = { method: 'POST', headers, signal, agent: repeatable ? this.#kept : this.#fresh };
    const request = (this.#secure ? httpsRequest : httpRequest)(`${this.origin}/v3/${path}`, options);
    let connected = false;
    const limit = setTimeout(() => {
      // After a stall of this process, the timer is due before the connection has been noticed.
      setImmediate(() => connected || request.destroy(new Error('no answer in time')));
    }, CONNECT_LIMIT_MS);
    request.on('error', () => undefined);
    request.once('socket', (socket) => {
      connected = !socket.connecting;
      if (!connected) socket.once('connect', () => (connected = true));
    });
    request.end(JSON.stringify(body));
    try {
      return (await once(request, 'response'))[0];
    } catch (error) {
      const wasStale = request.reusedSocket && ['ECONNRESET', 'EPIPE'].includes(codeOf(error) ?? '');
      if (wasStale) return await this.#open(sending);
      throw this.#broken(error, sending, connected);
    } finally {
      clearTimeout(limit);
    }
  }

  #read<T>(line: string, { statusCode }: IncomingMessage): T {
    const envelope = parseObject(line);
    const said = typeof envelope?.error === 'object' ? envelope.error?.message : envelope?.message;
    if (typeof said === 'string') throw errorFromEtcd(said, this.origin);
    if (statusCode === 200 && (envelope?.result ?? envelope?.header)) return (envelope?.result ?? envelope) as T;
    if (statusCode === 400 && /CommonName|HTTPS/.test(line)) throw errorFromEtcd(line.slice(0, 200), this.origin);
    throw silence(this.origin, `what answers with status ${statusCode} is not the gateway of etcd 3.4 or later`, true);
  }

  #broken(error: unknown, { signal }: Sending, connected: boolean): EtcdError {
    if (signal.aborted) return silence(this.origin, 'no answer in time', connected);
    const code = codeOf(error);
    if (!/CERT|SSL|TLS|SIGNATURE|EPROTO/.test(code ?? '')) {
      return silence(this.origin, code ?? messageOf(error), connected);
    }
    return new EtcdError('tls', `TLS with etcd at ${this.origin} failed (${code}).`);
  }
}

function parseObject(line: string): Envelope | undefined {
  try {
    return JSON.parse(line) ?? undefined;
  } catch {
    return undefined;
  }
}
