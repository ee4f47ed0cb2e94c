// What the server, the editor's login form and the dashboard agree on about a browser's login.

/** The route, under the editor's root, that answers with a `Session`. */
export const SESSION_PATH = 'edgetide/session';

export interface Session {
  /** The user's name. It is absent if the caller did not log in with the form or a token. */
  user?: string;
  /** True for a visitor whom `adminAuth.default` let in, and who could still log in. */
  isAnonymous: boolean;
  mayWrite: boolean;
}

export const LOGIN_ENDED = 'Your login has ended.';

/** Returns the key in `localStorage` under which the editor at `editorPath` keeps the login's token. */
export function tokenKey(editorPath: string): string {
  return `auth-tokens${editorPath.slice(0, -1).replaceAll('/', '-')}`;
}

/** Returns the query that makes the editor's login form lead to the path `next`, and say whether a login has ended. */
export function loginQuery(next: string, { hasEnded = false } = {}): string {
  return `?${new URLSearchParams({ next, ...(hasEnded && { ended: '1' }) })}`;
}

/** Returns the URL that a login may lead to, or undefined if `next` is anything but a path on `origin`. */
export function returnUrl(next: string, origin: string): string | undefined {
  const url = next.startsWith('/') ? URL.parse(next, origin) : null;
  return url?.origin === origin ? url.href : undefined;
}
