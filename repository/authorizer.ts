import { z } from 'zod';
import type { RegistryAccess } from '../lib/model/image.ts';
import { parseDocument } from './manifest.ts';

export type Challenge = { scheme: 'basic' } | { scheme: 'bearer'; realm: string; service?: string; scope?: string };

// A lone word starts a challenge, and each name=value after it belongs to that one.
const WORD_OR_PARAMETER = /([\w.~+-]+)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?/g;

/** Parses a WWW-Authenticate header. Of several challenges, one for a token is preferred. */
export function parseChallenge(header: string | undefined): Challenge | undefined {
  const schemes = new Map<string, Map<string, string>>();
  let parameters = new Map<string, string>();
  for (const [, name = '', quoted, bare] of (header ?? '').matchAll(WORD_OR_PARAMETER)) {
    const value = quoted?.replace(/\\(.)/g, '$1') ?? bare;
    if (value === undefined) {
      parameters = new Map();
      schemes.set(name.toLowerCase(), parameters);
    } else parameters.set(name.toLowerCase(), value);
  }
  const bearer = schemes.get('bearer');
  const realm = bearer?.get('realm');
  if (realm) return { scheme: 'bearer', realm, service: bearer?.get('service'), scope: bearer?.get('scope') };
  return schemes.has('basic') ? { scheme: 'basic' } : undefined;
}

// It goes into a header, so it must be printable.
const tokenText = z.string().regex(/^[!-~]*$/);
const grantSchema = z.object({
  token: tokenText.optional(),
  access_token: tokenText.optional(),
  expires_in: z.number().optional(),
});

/** A token's default life, which is also the least that the protocol allows. */
const LIFE_SECONDS = 60;
const MARGIN_SECONDS = 10;

/** Fetches `realm` with these parameters. */
type FetchToken = (realm: string, query: [string, string][], authorization?: string) => Promise<Buffer>;

/** Answers a registry's challenges. It sends nothing until the registry has asked. */
export class Authorizer {
  readonly #basic: string | undefined;
  readonly #fetchToken: FetchToken;
  readonly #tokens = new Map<string, { header: string; until: number }>();
  #challenge: Challenge | undefined;

  constructor({ username, password = '' }: RegistryAccess, fetchToken: FetchToken) {
    this.#basic = username ? `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}` : undefined;
    this.#fetchToken = fetchToken;
  }

  /** Returns the Authorization header for a request in `scope`. Pass the `challenge` if the last one was refused. */
  async header(scope: string, challenge?: Challenge): Promise<string | undefined> {
    this.#challenge = challenge ?? this.#challenge;
    if (this.#challenge?.scheme !== 'bearer') return this.#challenge && this.#basic;
    const cached = this.#tokens.get(scope);
    if (cached && !challenge && performance.now() < cached.until) return cached.header;

    const { realm, service } = this.#challenge;
    const asked = challenge?.scheme === 'bearer' ? (challenge.scope ?? '').split(' ') : [];
    const query = [...new Set([scope, ...asked])].filter(Boolean).map((each): [string, string] => ['scope', each]);
    if (service) query.push(['service', service]);
    const grant = parseDocument(grantSchema, await this.#fetchToken(realm, query, this.#basic), 'The registry’s token');
    const header = `Bearer ${grant.token || grant.access_token || ''}`;
    const seconds = (grant.expires_in || LIFE_SECONDS) - MARGIN_SECONDS;
    this.#tokens.set(scope, { header, until: performance.now() + seconds * 1000 });
    return header;
  }
}
