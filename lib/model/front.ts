import { z } from 'zod';
import { hostnamesSchema } from './hostname.ts';
import { secretReferenceSchema } from './secret.ts';

/** The front fields that make no sense beside the rest of the service, each with the end of a sentence. */
export function frontFaults(service: Fronted & { health?: unknown }): [keyof Fronted, string][] {
  const faults: [keyof Fronted, string][] = [];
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

export const HTTP_PORT = 80;
export const HTTPS_PORT = 443;

/** The fields of a service that say how clients come in. */
export const frontFields = {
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

export type Fronted = z.output<z.ZodObject<typeof frontFields>> & { name: string; port: number };

/** Both in PEM. The chain begins with the service's own certificate. */
export interface KeyPair {
  chain: string;
  key: string;
}

/** Whether a forwarded host reads its clients' requests, rather than pass their bytes on. */
export function speaksHttp({ protocol, tls, port }: Omit<Fronted, 'name'>): boolean {
  return protocol ? protocol === 'http' : tls !== undefined || port === HTTP_PORT;
}

/** Every name that its clients may use: those that the owner chose, then its own in each zone. */
export function namesServed(
  { name, hostnames = [] }: Pick<Fronted, 'name' | 'hostnames'>,
  zones: readonly string[],
): string[] {
  return [...new Set([...hostnames, ...zones.map((zone) => `${name}.${zone}`)])];
}
