import { z } from 'zod';
import { matching, nameSchema, wholeNumber } from './fields.ts';
import { hostnamesSchema } from './hostname.ts';

export const FRONTS_FORMAT = 1;
/** Key and chain go to HAProxy as one command, which must fit one of its buffers. */
export const LONGEST_KEY_PAIR = 30_000;

const LABEL = '[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?';
const zoneSchema = matching(new RegExp(`^(?=.{1,253}$)${LABEL}(\\.${LABEL})*$`), 'must be a domain name');

/** An empty line would end HAProxy's command, and what followed would be the next. The fault never quotes a key. */
function pemSchema(label: string): z.ZodType<string> {
  const blocks = new RegExp(`^(-----BEGIN ${label}-----\\n([A-Za-z0-9+/=]{1,76}\\n)+-----END ${label}-----\\n)+$`);
  const isPem = (text: unknown): boolean =>
    typeof text === 'string' && text.length <= LONGEST_KEY_PAIR * 4 && blocks.test(text);
  return z.custom<string>(isPem, 'must be PEM, with nothing between its blocks');
}

const frontSchema = z.object({
  service: nameSchema,
  /** Those on which its names are its own, so that no neighbour is given their clients. */
  ports: z.array(wholeNumber(1, 65_535)),
  hostnames: hostnamesSchema,
  builds: z.array(nameSchema),
  /** Only for a host that has an instance of it. */
  keyPair: z.object({ chain: pemSchema('CERTIFICATE'), key: pemSchema('(RSA |EC )?PRIVATE KEY') }).optional(),
});
/** The part of a service that a forwarded host can change without restarting an instance. */
export type Front = z.output<typeof frontSchema>;

/** Every service on the ports that a host shares, whether it runs there or not. It replaces the last list. */
export const frontListSchema = z.object({
  format: z.literal(FRONTS_FORMAT),
  epoch: z.int().nonnegative(),
  /** `version` rises with each list from one `sender`, which is one run of the orchestrator. */
  sender: z.string().max(64),
  version: z.int().positive(),
  /** Empty while the orchestrator has no name server, as just after its start: those last given then still hold. */
  zones: z.array(zoneSchema),
  fronts: z.array(frontSchema),
});
export type FrontList = z.output<typeof frontListSchema>;
