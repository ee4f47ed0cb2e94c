import type { IncomingMessage } from 'node:http';
import { API } from '../../lib/model/api-wire.ts';

type Asked = Pick<IncomingMessage, 'method' | 'url'>;

/** What the editor needs to draw its login form: Node-RED's own files, the theme and the translations. */
const LOGIN_PAGE = /^(|favicon\.ico|theme|auth\/login|(red|vendor|theme|locales)\/.+)$/;
const LOGIN_STEP = /^auth\/(token|strategy|strategy\/callback)$/;

/** Undefined for a path that a later reader might take for another. */
export function plainPath({ url = '' }: Asked): string | undefined {
  const [path = ''] = url.split('?');
  return path.startsWith('/') && !/\.\.|\\|#|%2e|%2f|%5c/i.test(path) ? path : undefined;
}

/** All that a stranger may ask of the admin server. `root` begins and ends with a slash. */
export function isPartOfLogin(request: Asked, root: string): boolean {
  const path = plainPath(request);
  if (!path || !`${path}/`.startsWith(root)) return false;
  const rest = path.slice(root.length);
  return LOGIN_STEP.test(rest) || (isReading(request) && LOGIN_PAGE.test(rest));
}

/** All that `edgetide dns` asks of an orchestrator. */
export function isNameServerCall(request: Asked, root: string): boolean {
  const base = `${root}${API.slice(1)}/name-servers`;
  const calls = [`GET ${base}`, `POST ${base}/sync`, `POST ${base}/lookups`];
  return calls.includes(`${request.method} ${plainPath(request)}`);
}

/** Whether it is at or under one of `paths`. */
export function isUnder(request: Asked, paths: readonly string[]): boolean {
  const path = plainPath(request);
  return path !== undefined && paths.some((prefix) => `${path}/`.startsWith(prefix.replace(/\/?$/, '/')));
}

export function isReading({ method }: Asked): boolean {
  return method === 'GET' || method === 'HEAD';
}
