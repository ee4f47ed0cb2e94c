import { z } from 'zod';
import { hostnamesSchema } from './hostname.ts';
import { secretReferenceSchema } from './secret.ts';

export const HTTP_PORT = 80;
const HTTPS_PORT = 443;

/** The fields of a service that say how clients come in. */
export const ingressFields = {
  /**
   * Further names that the service answers at, such as `[example.com, www.example.com]`. Each is a whole name in
   * ASCII, with no wildcard, and their lookups count as the service's own. On a shared port, list every name
   * that clients use, including a CNAME's. A change restarts nothing.
   *
   * For a name outside the zone, add a CNAME to `<name>.<zone>` in that name's own zone. `apply` refuses a name
   * that belongs to another service or a name server, or that has a static A, AAAA or CNAME record.
   */
  hostnames: hostnamesSchema.optional(),
  /**
   * What a forwarded host does with clients. A change rolls out.
   *
   * - `http` routes each request by its `Host`, so services can share the port. The host sets `X-Forwarded-For`
   *   and `X-Forwarded-Proto`, and drops the client's own and `Forwarded`.
   * - `tcp` passes the bytes on. Use it behind a CDN whose headers you need. The port can be shared only by SNI,
   *   which takes `tls` or port 443.
   *
   * Up to 100 services share one port of a host. A service is found there by its `hostnames`, `<name>.<zone>`,
   * `<build>.<name>.<zone>` or its bare name. Case, a port and a final dot in `Host` do not matter. A client that names
   * no service gets 404, unless one service is alone on the port. A client that names a service which is not on the host
   * gets 421. In TLS, the host closes the connection in both cases.
   *
   * WebSockets work with either protocol, and a connection that is silent for an hour is closed. With `http`, a
   * request's headers must arrive within a minute and fit in about 31 KiB. An idle keep-alive connection is closed
   * after five minutes.
   *
   * An HTTP instance drains until its requests have ended. While a host's last instance drains, HTTP/1.1 replies say
   * `Connection: close`, so that clients look the name up again. Once the TTL has run out, all HTTP/2 clients on that
   * port get a GOAWAY, and their requests in flight finish. A client that was silent all along gets one 421, and its
   * connection ends. Every 32nd GOAWAY takes a new HAProxy process, and the old process closes its idle connections.
   *
   * If `protocol` or `tls` changes on the same port, all of a host's clients move once its first new instance is ready.
   * @default `http` on port 80 or with `tls`, and otherwise `tcp`
   */
  protocol: z.enum(['http', 'tcp'], 'must be http or tcp').optional(),
  /**
   * Makes the host end TLS 1.2 or later, and offer HTTP/2 to an HTTP service's clients. The service then runs
   * only on forwarded hosts, and its `port` cannot be 80. An instance stays `starting` until its host has the
   * certificate. Adding `tls` rolls out, but a new certificate restarts nothing.
   *
   * `auto` orders and renews a certificate by ACME, for the `hostnames` and `<name>.<zone>`. It needs
   * `--acme-agree`, a delegated zone, and every name inside that zone. A map supplies your own certificate. If
   * one file holds both parts, name its secret twice.
   */
  tls: z
    .union(
      [
        z.literal('auto'),
        z.strictObject({
          /**
           * The chain in PEM, beginning with the server's certificate. It must be valid now, and cover the `hostnames`,
           * or the service's own name if there are none.
           */
          certificate: secretReferenceSchema,
          /** The matching private key in PEM, with no passphrase. It is ECDSA, or RSA of at least 2048 bits. */
          key: secretReferenceSchema,
        }),
      ],
      'must be auto, or a map such as {certificate: {secret: web-crt}, key: {secret: web-key}}',
    )
    .optional(),
  /**
   * Begins each connection to an instance, and each probe, with a PROXY v2 header that carries the client's
   * address. The service then runs only on forwarded hosts. A change rolls out.
   * @default false
   */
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
