import { z } from 'zod';
import { matching, wholeNumber } from './fields.ts';

export const SSH_PORT = 22;
/** The remedy in the error for a postponed dial. `host add` recognises it, and waits. */
export const DIAL_LATER = 'It may dial again within half a minute.';

/** Where an SSH server is, and whom to log in as. The patterns keep both safe to write into OpenSSH's files. */
export const sshAddressSchema = z.strictObject(
  {
    user: matching(/^\w[\w.@-]{0,63}$/, 'must be a user name'),
    host: matching(/^[\w:][\w.:-]{0,252}$/, 'must be a host name or an IP address'),
    port: wholeNumber(1, 65_535),
  },
  'must be a map with user, host and port',
);
export type SshAddress = z.output<typeof sshAddressSchema>;

/** As in known_hosts and authorized_keys: the type, a space and the key in base64. */
export const publicKeySchema = matching(/^[a-z0-9-]{1,64} [A-Za-z0-9+/]{16,4096}={0,2}$/, 'must be an SSH public key');

const sshHopSchema = sshAddressSchema.extend({ hostKey: publicKeySchema });
export type SshHop = z.output<typeof sshHopSchema>;

export const MOST_JUMP_HOSTS = 4;

/** The servers that a tunnel passes: any jump hosts in order, and then the host itself. */
export const sshRouteSchema = z
  .array(sshHopSchema, 'must be a list')
  .min(1, 'must name the host')
  .max(MOST_JUMP_HOSTS + 1, `must have at most ${MOST_JUMP_HOSTS} jump hosts`);

export interface SshKeyPair {
  publicKey: string;
  privateKey: string;
}

export function sshAddressText({ user, host, port }: SshAddress): string {
  if (port === SSH_PORT) return `${user}@${host}`;
  return `${user}@${host.includes(':') ? `[${host}]` : host}:${port}`;
}
