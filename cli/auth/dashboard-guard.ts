import type { IncomingMessage } from 'node:http';
import type { Gate } from './gate.ts';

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

/** How the two dashboards ask for what a widget shows. Every other event enters a flow or changes a widget. */
const VIEWING_EVENTS: unknown[] = ['widget-load', 'ui-replay-state'];

/** The gate has let the socket in; this looks at what it sends. The owner's own ioMiddleware follows. */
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
