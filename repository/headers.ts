export type Challenge = { scheme: 'basic' } | { scheme: 'bearer'; realm: string; service?: string; scope?: string };

// A lone word starts a challenge, and each name=value after it belongs to that one.
const WORD_OR_PARAMETER = /([\w.~+-]+)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?/g;

/** The login that a WWW-Authenticate header asks for. Of several, a token is preferred. */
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

/** Where a Link header says that a list goes on. */
export function nextLink(header: string | string[] | undefined): string | undefined {
  const links = [...String(header ?? '').matchAll(/<([^<>]*)>([^<]*)/g)];
  return links.find(([, , parameters = '']) => /;\s*rel\s*=\s*"?next\b/i.test(parameters))?.[1];
}

/** The first byte that a Content-Range header names. */
export function rangeStart(header: string | undefined): number | undefined {
  const start = /^bytes (\d+)-/.exec(header ?? '')?.[1];
  return start === undefined ? undefined : Number(start);
}
