import { type IncomingMessage, type Server, ServerResponse } from 'node:http';
import type { Duplex } from 'node:stream';
import { messageOf } from '../../lib/model/errors.ts';
import { type Admission, admit, type Policy } from './admission.ts';
import type { Caller } from './directory.ts';
import { Refusal, refuse } from './refusal.ts';

type Emit = (event: string, ...args: unknown[]) => boolean;

const RECHECK_MS = 1000;

/** Stands before everything on the server, so whatever a node or a later release adds is closed until opened. */
export class Gate {
  readonly policy: Policy;
  readonly #warn: (text: string) => void;
  readonly #admissions = new WeakMap<IncomingMessage, Admission>();
  readonly #connections = new Map<ServerResponse | Duplex, Caller>();

  constructor(policy: Policy, warn: (text: string) => void) {
    this.policy = policy;
    this.#warn = warn;
  }

  guard(server: Server): void {
    // Not middleware: the editor's and the dashboard's sockets take their requests straight from the server.
    const emit = server.emit.bind(server) as Emit;
    server.emit = (event: string, ...args: unknown[]): boolean => {
      if (event !== 'request' && event !== 'upgrade') return emit(event, ...args);
      const [request, reply] = args as [IncomingMessage, ServerResponse | Duplex];
      if (event === 'upgrade') this.#contain(reply as Duplex);
      this.#pass(request, reply, () => emit(event, ...args)).catch((error: unknown) => {
        if (!(error instanceof Refusal)) this.#warn(`A request failed: ${messageOf(error)}`);
        if ((reply as ServerResponse).headersSent) reply.destroy();
        else refuse(reply, error);
      });
      return true;
    };
    const timer = setInterval(() => this.#dropRevoked(), RECHECK_MS).unref();
    server.on('close', () => clearInterval(timer));
  }

  admissionOf(request: IncomingMessage): Admission | undefined {
    return this.#admissions.get(request);
  }

  callerOf(request: IncomingMessage): Caller | undefined {
    const admission = this.admissionOf(request);
    return admission?.as === 'caller' ? admission.caller : undefined;
  }

  async #pass(request: IncomingMessage, reply: ServerResponse | Duplex, onward: () => void): Promise<void> {
    const admission = await admit(request, !(reply instanceof ServerResponse), this.policy);
    if (request.socket.destroyed) return;
    this.#admissions.set(request, admission);
    if (admission.as === 'caller') {
      if (admission.cookie && reply instanceof ServerResponse) reply.setHeader('set-cookie', admission.cookie);
      this.#connections.set(reply, admission.caller);
      reply.once('close', () => this.#connections.delete(reply));
    }
    onward();
  }

  #dropRevoked(): void {
    for (const [connection, caller] of this.#connections) if (!caller.isCurrent()) connection.destroy();
  }

  /** Node-RED's socket throws on some messages, such as `null`. That must end the socket, and not the process. */
  #contain(socket: Duplex): void {
    socket.on('error', () => undefined);
    const emit = socket.emit.bind(socket) as Emit;
    socket.emit = (event: string, ...args: unknown[]): boolean => {
      try {
        return emit(event, ...args);
      } catch (error) {
        this.#warn(`A socket was closed over a message that it sent: ${messageOf(error)}`);
        socket.destroy();
        return true;
      }
    };
  }
}
