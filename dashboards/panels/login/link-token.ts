import { tokenKey } from '../../../lib/model/session.ts';

/**
 * Moves a link's token from the address to where the editor looks for it. The editor would do that by a reload, which
 * can leave the link in the tab's history, so that Back shows the token and logs in again after a logout.
 */
export function takeLinkToken(): void {
  const url = new URL(location.href);
  const token = url.searchParams.get('access_token');
  if (token === null) return;
  url.searchParams.delete('access_token');
  history.replaceState(null, '', url);
  localStorage.setItem(tokenKey(url.pathname), JSON.stringify({ access_token: token }));
}
