import { z } from 'zod';
import { hostnamesSchema } from './hostname.ts';
import { secretReferenceSchema } from './secret.ts';

export const HTTP_PORT = 80;
const HTTPS_PORT = 443;

/** The fields of a service that say how clients come in. */
export const ingressFields = {
  hostnames: hostnamesSchema.optional(),
  protocol: z.enum(['http', 'tcp'], 'must be http or tcp').optional(),
  tls: z
    .union(
      [z.literal('auto'), z.strictObject({ certificate: secretReferenceSchema, key: secretReferenceSchema })],
      'must be auto, or a map such as {certificate: {secret: web-crt}, key: {secret: web-key}}',
    )
    .optional(),
  proxyProtocol: z.boolean('must be true or false').optional(),
};

export type ServiceIngress = z.output<z.ZodObject<typeof ingressFields>> & { name: string; port: number };

/** Both in PEM. The chain begins with the service's own certificate. */
export interface KeyPair {
  chain: string;
  key: string;
}

/** Whether a forwarded host reads its clients' requests, rather than pass their bytes on. */
export function speaksHttp({ protocol, tls, port }: Omit<ServiceIngress, 'name'>): boolean {
  return protocol ? protocol === 'http' : tls !== undefined || port === HTTP_PORT;
}

/** Returns every name that a service's clients may use: its hostnames, then its own name in each zone. */
export function namesServed(
  { name, hostnames = [] }: Pick<ServiceIngress, 'name' | 'hostnames'>,
  zones: readonly string[],
): string[] {
  return [...new Set([...hostnames, ...zones.map((zone) => `${name}.${zone}`)])];
}

/** Returns the ingress fields that conflict with the rest of the service, each with the end of a sentence. */
export function ingressFaults(service: ServiceIngress & { health?: unknown }): [keyof ServiceIngress, string][] {
  const faults: [keyof ServiceIngress, string][] = [];
  if (service.tls && service.port === HTTP_PORT) {
    faults.push(['port', 'is where clients connect, so with `tls` make it 443; the instance’s own is `targetPort`']);
  }
  for (const field of ['tls', 'protocol', 'proxyProtocol'] as const) {
    if (service[field] && service.health === 'ping') {
      faults.push([field, 'needs a port that takes connections, so give `health` as tcp or a path, not ping']);
    }
  }
  return faults;
}

/**
 * What a forwarded host does with a service's clients. `tcp` passes bytes, `passthrough` does so by the name in a TLS
 * hello, and `tls` once it has decrypted them. `http` and `https` pass requests, by their Host.
 */
export const portModeSchema = z.enum(['tcp', 'http', 'passthrough', 'tls', 'https']);
export type PortMode = z.output<typeof portModeSchema>;

/** What a listener expects first. Services share a port if they agree on this, unless it is `tcp`. */
export type PortKind = 'tcp' | 'http' | 'tls';

type ListeningPort = { mode: PortMode; port: number; publicPort: number };

export const MOST_SERVICES_ON_A_PORT = 100;

export function usualMode(port: number): PortMode {
  if (port === HTTP_PORT) return 'http';
  return port === HTTPS_PORT ? 'passthrough' : 'tcp';
}

export function modeOfService(service: Omit<ServiceIngress, 'name'>): PortMode {
  if (service.tls) return speaksHttp(service) ? 'https' : 'tls';
  if (speaksHttp(service)) return 'http';
  return service.port === HTTPS_PORT ? 'passthrough' : 'tcp';
}

/** Returns the mode of a spec or a report. One from before there were modes has the usual mode of its port. */
export function modeOf({ mode, port = 0, publicPort }: Partial<ListeningPort>): PortMode {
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

/** Whether port 80 redirects clients to a service on this port and in this mode. */
export function isRedirectedTo(port: number, mode: PortMode): boolean {
  return port === HTTPS_PORT && mode === 'https';
}
