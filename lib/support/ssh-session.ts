import { connect, Socket } from 'node:net';
import { Duplex } from 'node:stream';
import type { AuthHandlerMiddleware, Client, ClientChannel } from 'ssh2';
import { codeOf, EdgetideError, messageOf } from '../model/errors.ts';
import { type SshAddress, type SshHop, sshAddressText } from '../model/ssh.ts';
import { hostAndPort } from './addresses.ts';
import { hostKeyAlgorithms, loadSsh2, publicKeyText } from './ssh-keys.ts';

const GREETING_LIMIT_MS = 10_000;
const UNANSWERED_PINGS = 3;

export interface SshLogin {
  address: SshAddress;
  knownKeys: readonly string[];
  /** Throws to refuse the server's key, before anything of ours is sent. */
  checkKey(key: string): void | Promise<void>;
  authenticate: AuthHandlerMiddleware;
  /** What to do if the server takes none of our keys. */
  refusalRemedy: string;
  /** A server that leaves three pings in a row unanswered is given up on. */
  pingMs: number;
  /** The jump host. */
  through?: Pick<SshSession, 'forward'>;
  /** Ends the attempt, or the session. */
  signal?: AbortSignal;
}

/** The SSH server was reached, and did not make the connection that it was asked for. */
export class ForwardFailed extends EdgetideError {
  /** Its settings forbid that, so it did not try. */
  readonly isProhibited: boolean;

  constructor(problem: string, isProhibited: boolean) {
    const remedy = isProhibited
      ? 'Set AllowTcpForwarding to yes or local in its sshd_config, and run `edgetide host add` again.'
      : 'Check that the agent or SSH server there is running.';
    super('unavailable', problem, remedy);
    this.isProhibited = isProhibited;
  }
}

/** One logged-in SSH connection. */
export class SshSession {
  readonly client: Client;
  readonly hop: SshHop;
  readonly closed: Promise<void>;
  readonly #socket: Duplex;

  constructor(client: Client, hop: SshHop, socket: Duplex) {
    this.client = client;
    this.hop = hop;
    this.#socket = socket;
    this.closed = new Promise((done) => client.once('close', done));
  }

  /** The IP address that was dialled, unless a jump host did the dialling. */
  get peer(): string | undefined {
    return this.#socket instanceof Socket ? this.#socket.remoteAddress : undefined;
  }

  /** A TCP connection made by the server. */
  async forward(host: string, port: number): Promise<Duplex> {
    try {
      return await new Promise((resolve, reject) => {
        this.client.forwardOut('127.0.0.1', 0, host, port, (error, channel) =>
          error ? reject(error) : resolve(asSocket(channel)),
        );
      });
    } catch (error) {
      const cause = messageOf(error).replace('(SSH) Channel open failure: ', '');
      const problem = `${sshAddressText(this.hop)} cannot connect to ${hostAndPort(host, port)} (${cause}).`;
      throw new ForwardFailed(problem, (error as { reason?: number }).reason === 1);
    }
  }

  close(): void {
    this.#socket.destroy();
  }
}

export async function openSession(login: SshLogin): Promise<SshSession> {
  const { address, through } = login;
  const socket = through
    ? await through.forward(address.host, address.port)
    : connect({ host: address.host, port: address.port, noDelay: true });
  if (login.signal?.aborted) socket.destroy();
  login.signal?.throwIfAborted();
  const client = new (loadSsh2().Client)();
  const { promise, resolve, reject } = Promise.withResolvers<SshSession>();
  const fail = (error: unknown): void => {
    reject(explain(error, login));
    socket.destroy();
  };
  // ssh2's own limit would also run while a person reads a fingerprint or types a passphrase.
  const overdue = setTimeout(() => fail(new Error('no answer in time')), GREETING_LIMIT_MS);
  let hostKey: string | undefined;
  const hostVerifier = (blob: Buffer, accept: (fit: boolean) => void): void => {
    clearTimeout(overdue);
    const key = publicKeyText(blob);
    const check = async (): Promise<void> => {
      if (key !== hostKey) await login.checkKey(key);
      hostKey = key;
      accept(true);
    };
    check().catch(fail);
  };
  client.on('ready', () => resolve(new SshSession(client, { ...address, hostKey: String(hostKey) }, socket)));
  client.on('close', () => fail(new Error('the connection closed')));
  // After a fault in the user's SSH agent, ssh2 goes on to the next key.
  client.on('error', (error) => error.level === 'agent' || fail(error));
  client.connect({
    sock: socket,
    username: address.user,
    readyTimeout: 0,
    keepaliveInterval: login.pingMs,
    keepaliveCountMax: UNANSWERED_PINGS,
    algorithms: { serverHostKey: hostKeyAlgorithms(login.knownKeys) },
    authHandler: login.authenticate,
    hostVerifier,
  });
  login.signal?.addEventListener('abort', () => fail(new Error('no answer in time')), { once: true });
  return promise.finally(() => clearTimeout(overdue));
}

function explain(error: unknown, { address, refusalRemedy }: SshLogin): EdgetideError {
  if (error instanceof EdgetideError) return error;
  const who = sshAddressText(address);
  if ((error as { level?: string }).level === 'client-authentication' || /authentication/i.test(messageOf(error))) {
    return new EdgetideError('unauthorized', `${who} refused the login.`, refusalRemedy);
  }
  const problem = `Cannot reach ${who} over SSH (${codeOf(error) ?? messageOf(error)}).`;
  const lockOut =
    codeOf(error) === 'ECONNREFUSED' ? ' Under `ufw limit`, an address’s sixth connection in 30 s is refused too.' : '';
  return new EdgetideError('unavailable', problem, `Check the address, and that its SSH server runs.${lockOut}`);
}

/**
 * Wraps a channel so that it closes at once. A bare one waits for the server to agree, which an unreachable server
 * never does.
 */
function asSocket(channel: ClientChannel): Duplex {
  const socket = new Duplex({
    allowHalfOpen: false,
    read: () => channel.resume(),
    write(chunk, _encoding, done): void {
      channel.write(chunk);
      done();
    },
    destroy(error, done): void {
      channel.removeAllListeners('data').resume().close();
      done(error);
    },
  });
  channel.on('data', (chunk: Buffer) => socket.push(chunk) || channel.pause());
  channel.on('end', () => socket.push(null));
  channel.on('error', (error: Error) => socket.destroy(error));
  return socket;
}
