import { z } from 'zod';
import { type Fronted, HTTP_PORT, HTTPS_PORT, speaksHttp } from './front.ts';

/**
 * What a forwarded host does with a service's clients. `tcp` passes bytes, `passthrough` does so by the name in a TLS
 * hello, and `tls` once it has decrypted them. `http` and `https` pass requests, by their Host.
 */
export const portModeSchema = z.enum(['tcp', 'http', 'passthrough', 'tls', 'https']);
export type PortMode = z.output<typeof portModeSchema>;

/** What a listener expects first. Services share a port if they agree on this, unless it is `tcp`. */
export type PortKind = 'tcp' | 'http' | 'tls';

export const MOST_SERVICES_ON_A_PORT = 100;

export function usualMode(port: number): PortMode {
  if (port === HTTP_PORT) return 'http';
  return port === HTTPS_PORT ? 'passthrough' : 'tcp';
}

export function modeOfService(service: Omit<Fronted, 'name'>): PortMode {
  if (service.tls) return speaksHttp(service) ? 'https' : 'tls';
  if (speaksHttp(service)) return 'http';
  return service.port === HTTPS_PORT ? 'passthrough' : 'tcp';
}

/** Of a spec or a report. One from before there were modes has its port's usual one. */
export function modeOf({
  mode,
  port = 0,
  publicPort,
}: {
  mode?: PortMode;
  port?: number;
  publicPort?: number;
}): PortMode {
  return mode ?? usualMode(publicPort ?? port);
}

export function kindOf(mode: PortMode): PortKind {
  return mode === 'tcp' || mode === 'http' ? mode : 'tls';
}

export function canShare(a: PortMode, b: PortMode): boolean {
  return a !== 'tcp' && kindOf(a) === kindOf(b);
}

export function endsTls(mode: PortMode | undefined): boolean {
  return mode === 'https' || mode === 'tls';
}

export function readsRequests(mode: PortMode): boolean {
  return mode === 'http' || mode === 'https';
}

/** Whether port 80 sends its clients to it. */
export function isRedirectedTo(port: number, mode: PortMode): boolean {
  return port === HTTPS_PORT && mode === 'https';
}
