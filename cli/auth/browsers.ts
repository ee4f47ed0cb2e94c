import type { IncomingMessage } from 'node:http';
import { loginQuery } from '../../lib/model/session.ts';
import { packagePath } from '../../lib/support/paths.ts';

type Asked = Pick<IncomingMessage, 'headers' | 'method' | 'url'>;

/** Over plain HTTP a browser sends no Sec-Fetch-Site, but each page load, change and socket has one of the others. */
const BROWSER_HEADERS = ['sec-fetch-site', 'origin', 'referer', 'upgrade-insecure-requests'];

/** Neither sign is enough alone: PowerShell calls itself Mozilla, and some WebSocket libraries send an Origin. */
export function isFromBrowser({ headers }: Asked): boolean {
  return headers['user-agent']?.startsWith('Mozilla/') === true && BROWSER_HEADERS.some((name) => name in headers);
}

/** If a browser's request is for a page to show, returns the address of the login form that leads back to the page. */
export function loginFormFor(request: Asked, adminRoot: string): string | undefined {
  const isPage = request.method === 'GET' && request.headers.accept?.includes('text/html');
  return isPage ? adminRoot + loginQuery(wantedPage(request)) : undefined;
}

/**
 * The dashboard goes to this address, whatever its own path and prefix, when its socket stays closed or a page from its
 * service worker's cache is refused its data. Only the Referer then names the page that the user had open.
 */
const DASHBOARD_RELOAD = /^\/dashboard\?(.*&)?reloadTime=/;

function wantedPage({ url = '/', headers }: Asked): string {
  const from = DASHBOARD_RELOAD.test(url) ? URL.parse(headers.referer ?? '') : null;
  return from ? from.pathname + from.search : url;
}

export interface EditorTheme {
  page?: { scripts?: string | string[]; css?: string | string[] };
}

/** Adds dashboards/panels/login/ to the editor. Only a theme's files are loaded before the user has logged in. */
export function withLoginForm(theme: EditorTheme = {}): EditorTheme {
  const { scripts = [], css = [] } = theme.page ?? {};
  const own = packagePath('resources/edgetide-login');
  return { ...theme, page: { ...theme.page, scripts: [`${own}.js`, scripts].flat(), css: [`${own}.css`, css].flat() } };
}
