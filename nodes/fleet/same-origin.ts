import type { IncomingMessage } from 'node:http';
import { EdgetideError } from '../../lib/model/errors.ts';
import { isLoopback } from '../../lib/support/addresses.ts';

export interface OriginRule {
  /** Other sites whose pages are trusted, and the names under which a proxy offers this one. */
  origins: readonly string[];
  /** Without a login, a site that points its own name at loopback would pass for one of our pages. */
  loopbackOnly: boolean;
}

/** Says why, if a page from elsewhere made this request. A browser adds its user's login to those by itself. */
export function foreignPage(
  { headers, method }: Pick<IncomingMessage, 'headers' | 'method'>,
  { origins, loopbackOnly }: OriginRule,
): EdgetideError | undefined {
  const listed = origins.flatMap((origin) => URL.parse(origin) ?? []);
  const named = URL.parse(`http://${headers.host ?? ''}`);
  if (!named || (loopbackOnly && !isLoopback(named.hostname) && !listed.some(({ host }) => host === named.host))) {
    const remedy = 'Use 127.0.0.1, or set a login; docs/guides/operations.md shows how.';
    return new EdgetideError('unauthorized', 'Without a login, Edgetide answers only at a loopback name.', remedy);
  }

  const page = URL.parse(headers.origin ?? headers.referer ?? '');
  if (listed.some(({ origin }) => origin === page?.origin)) return undefined;
  // Images, scripts and frames carry no Origin. Following a link is the one thing that any page may do.
  const isLink = method === 'GET' && headers['sec-fetch-dest'] === 'document';
  const isEmbedded = ['cross-site', 'same-site'].includes(String(headers['sec-fetch-site'])) && !isLink;
  if (!isEmbedded && (headers.origin === undefined || page?.host === named.host)) return undefined;
  const remedy = 'To trust that site, list it under edgetide.origins in settings.js.';
  return new EdgetideError('unauthorized', 'Edgetide does not answer pages from other sites.', remedy);
}
