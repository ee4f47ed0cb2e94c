import { type IncomingMessage, type Server, ServerResponse } from 'node:http';
import type { Duplex } from 'node:stream';
import { messageOf } from '../../lib/model/errors.ts';
import { type Admission, admit, type Policy } from './admission.ts';
import type { Caller } from './authenticators.ts';
import { Refusal, refuse } from './refusal.ts';

type Emit = (event: string, ...args: unknown[]) => boolean;

const RECHECK_MS = 1000;

/** Checks every request before the server sees it, so that a route added by any node is closed by default. */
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
    // Middleware would not do: the editor's and the dashboard's sockets take their requests straight from the server.
    const emit = server.emit.bind(server) as Emit;
    server.emit = (event: string, ...args: unknown[]): boolean => {
      if (event !== 'request' && event !== 'upgrade') return emit(event, ...args);
      const [request, reply] = args as [IncomingMessage, ServerResponse | Duplex];
      if (event === 'upgrade') this.#catchSocketErrors(reply as Duplex);
      this.#admit(request, reply, () => emit(event, ...args)).catch((error: unknown) => {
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

  async #admit(request: IncomingMessage, reply: ServerResponse | Duplex, proceed: () => void): Promise<void> {
    const admission = await admit(request, !(reply instanceof ServerResponse), this.policy);
    if (request.socket.destroyed) return;
    this.#admissions.set(request, admission);
    if (admission.as === 'caller') {
      if (admission.cookies && reply instanceof ServerResponse) reply.setHeader('set-cookie', admission.cookies);
      this.#connections.set(reply, admission.caller);
      reply.once('close', () => this.#connections.delete(reply));
    }
    proceed();
  }

  #dropRevoked(): void {
    for (const [connection, caller] of this.#connections) if (!caller.isCurrent()) connection.destroy();
  }

  /** Node-RED's socket throws on some messages, such as `null`. That must end the socket, and not the process. */
  #catchSocketErrors(socket: Duplex): void {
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

type Next = (error?: Error) => void;

/** The part of a Socket.IO socket that is used here. */
interface DashboardSocket {
  request: IncomingMessage;
  use(step: (packet: unknown[], next: Next) => void): void;
  disconnect(close: boolean): void;
}

export interface DashboardSettings {
  ioMiddleware?: unknown;
}

/** The events by which the two dashboards only read a widget. Any other enters a flow or changes a widget. */
const VIEWING_EVENTS: unknown[] = ['widget-load', 'ui-replay-state'];

/** Returns dashboard settings that check each message of an admitted socket, before the user's own ioMiddleware. */
export function guardDashboard(gate: Gate, own: DashboardSettings | undefined): DashboardSettings {
  const guard = (socket: DashboardSocket, next: Next): void => {
    const caller = gate.callerOf(socket.request);
    socket.use(([event], deliver) => {
      if (caller && !caller.isCurrent()) socket.disconnect(true);
      else if (caller?.readOnly === false || VIEWING_EVENTS.includes(event)) deliver();
    });
    const isAllowed = caller || gate.admissionOf(socket.request)?.as === 'public';
    next(isAllowed ? undefined : new Error('The dashboard needs a login.'));
  };
  return { ...own, ioMiddleware: [guard, own?.ioMiddleware ?? []].flat() };
}
