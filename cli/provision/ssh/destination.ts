import { isIPv6 } from 'node:net';
import { EdgetideError } from '../../../lib/model/errors.ts';
import { type SshAddress, sshAddressSchema } from '../../../lib/model/ssh.ts';
import { quote } from '../../../lib/model/validate.ts';

/** As it was typed: `host` may be an alias, and ~/.ssh/config may supply the rest. */
export type Destination = Pick<SshAddress, 'host'> & Partial<SshAddress>;

const FORM = /^(?:ssh:\/\/)?(?:(?<user>.*)@)?(?:\[(?<bracketed>[^\]]+)\]|(?<plain>[^:]+))(?::(?<port>\d{1,5}))?$/;
const destinationSchema = sshAddressSchema.partial({ user: true, port: true });

/** Reads `[user@]host[:port]`. An IPv6 address needs brackets only before a port. */
export function parseDestination(text: string): Destination {
  const tail = text.slice(text.lastIndexOf('@') + 1);
  const bracketed = isIPv6(tail) ? `${text.slice(0, -tail.length)}[${tail}]` : text;
  const parts = FORM.exec(bracketed)?.groups ?? {};
  const port = parts.port === undefined ? undefined : Number(parts.port);
  const { data } = destinationSchema.safeParse({ user: parts.user, host: parts.bracketed ?? parts.plain, port });
  if (data) return data;
  const remedy = 'Give one such as admin@203.0.113.7 or admin@edge1.example:2222.';
  throw new EdgetideError('invalid', `${quote(text)} is not of the form [user@]host[:port].`, remedy);
}
