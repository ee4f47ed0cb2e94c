import { z } from 'zod';
import { matching, nameSchema, wholeNumber } from './fields.ts';
import { DNS_LABEL, hostnamesSchema } from './hostname.ts';
import { portModeSchema } from './ingress.ts';

export const INGRESS_FORMAT = 1;
/** Key and chain go to HAProxy as one command, which must fit one of its buffers. */
export const LONGEST_KEY_PAIR = 30_000;

const zoneSchema = matching(new RegExp(`^(?=.{1,253}$)${DNS_LABEL}(\\.${DNS_LABEL})*$`), 'must be a domain name');

/**
 * Checks PEM strictly, since an empty line would end HAProxy's command and start another. The error never quotes a key.
 */
function pemSchema(label: string): z.ZodType<string> {
  const blocks = new RegExp(`^(-----BEGIN ${label}-----\\n([A-Za-z0-9+/=]{1,76}\\n)+-----END ${label}-----\\n)+$`);
  const isPem = (text: unknown): boolean =>
    typeof text === 'string' && text.length <= LONGEST_KEY_PAIR * 4 && blocks.test(text);
  return z.custom<string>(isPem, 'must be PEM, with nothing between its blocks');
}

const ingressRouteSchema = z.object({
  service: nameSchema,
  /** The ports on which its names are reserved, so that no other service is given their clients. */
  ports: z.array(wholeNumber(1, 65_535)),
  hostnames: hostnamesSchema,
  builds: z.array(nameSchema),
  /** Set if clients are to wait on this port whenever the host has no instance for them. */
  queue: z.object({ port: wholeNumber(1, 65_535), mode: portModeSchema }).optional(),
  /** Sent only to a host that has an instance of the service, or queues its clients. */
  keyPair: z.object({ chain: pemSchema('CERTIFICATE'), key: pemSchema('(RSA |EC )?PRIVATE KEY') }).optional(),
});
/** The part of a service that a forwarded host can change without restarting an instance. */
export type IngressRoute = z.output<typeof ingressRouteSchema>;

/** The routes of every service on a host's shared ports, whether it runs there or not. It replaces the last list. */
export const routeListSchema = z.object({
  format: z.literal(INGRESS_FORMAT),
  epoch: z.int().nonnegative(),
  /** `version` rises with each list from one `sender`, which is one run of the orchestrator. */
  sender: z.string().max(64),
  version: z.int().positive(),
  /**
   * Empty while the orchestrator has no name server, as just after its start. The host then keeps the zones that it
   * has.
   */
  zones: z.array(zoneSchema),
  fronts: z.array(ingressRouteSchema),
});
export type RouteList = z.output<typeof routeListSchema>;
