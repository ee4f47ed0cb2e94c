import { returnUrl } from '../../../lib/model/session.ts';

const KEY = `edgetide-next${location.pathname}`;

/**
 * Returns the function that goes to the page which asked for the login, if one did. The page is remembered while the
 * browser is away at a strategy's provider, and while the editor reloads itself to drop the provider's code from its address.
 */
export function takeNextPage(query: URLSearchParams): (() => void) | undefined {
  const next = query.get('next');
  const isSameVisit = query.size > 0 || URL.parse(document.referrer)?.pathname === location.pathname;
  // The classic dashboard keeps its tab in the hash, which a redirect passes on.
  if (next !== null) sessionStorage.setItem(KEY, next + location.hash);
  else if (!isSameVisit) sessionStorage.removeItem(KEY);

  const url = returnUrl(sessionStorage.getItem(KEY) ?? '', location.origin);
  const willReload = query.has('code');
  if (!url || willReload) return undefined;
  return (): void => {
    sessionStorage.removeItem(KEY);
    location.replace(url);
  };
}
