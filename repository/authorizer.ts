import { z } from 'zod';
import type { RegistryAccess } from '../lib/model/image.ts';
import { parseDocument } from './document.ts';
import type { Challenge } from './headers.ts';

// It goes into a header, so it must be printable.
const tokenText = z.string().regex(/^[!-~]*$/);
const grantSchema = z.object({
  token: tokenText.optional(),
  access_token: tokenText.optional(),
  expires_in: z.number().optional(),
});

/** The token protocol's default, and also the least that it allows. */
const LIFE_SECONDS = 60;
const MARGIN_SECONDS = 10;

/** Fetches `realm` with these parameters. */
export type TokenSource = (realm: string, query: [string, string][], authorization?: string) => Promise<Buffer>;

/** Answers a registry's challenges. It sends nothing until the registry has asked. */
export class Authorizer {
  readonly #basic: string | undefined;
  readonly #source: TokenSource;
  readonly #tokens = new Map<string, { header: string; until: number }>();
  #challenge: Challenge | undefined;

  constructor({ username, password = '' }: RegistryAccess, source: TokenSource) {
    this.#basic = username ? `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}` : undefined;
    this.#source = source;
  }

  /** The Authorization header for a request in `scope`. A `challenge` says that the last one was refused. */
  async header(scope: string, challenge?: Challenge): Promise<string | undefined> {
    this.#challenge = challenge ?? this.#challenge;
    if (this.#challenge?.scheme !== 'bearer') return this.#challenge && this.#basic;
    const held = this.#tokens.get(scope);
    if (held && !challenge && performance.now() < held.until) return held.header;

    const { realm, service } = this.#challenge;
    const asked = challenge?.scheme === 'bearer' ? (challenge.scope ?? '').split(' ') : [];
    const query = [...new Set([scope, ...asked])].filter(Boolean).map((each): [string, string] => ['scope', each]);
    if (service) query.push(['service', service]);
    const grant = parseDocument(grantSchema, await this.#source(realm, query, this.#basic), 'The registry’s token');
    const header = `Bearer ${grant.token || grant.access_token || ''}`;
    const seconds = (grant.expires_in || LIFE_SECONDS) - MARGIN_SECONDS;
    this.#tokens.set(scope, { header, until: performance.now() + seconds * 1000 });
    return header;
  }
}
