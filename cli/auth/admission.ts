import type { IncomingMessage } from 'node:http';
import { API } from '../../lib/model/api-wire.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { foreignPage } from '../../nodes/fleet/same-origin.ts';
import type { Authenticator, Caller } from './authenticators.ts';
import { isFromBrowser, loginFormFor } from './browsers.ts';
import { cookiesWith, endedCookies, tokenInCookie } from './cookie.ts';
import type { LocalOwner } from './local-owner.ts';
import type { LoginThrottle } from './login-throttle.ts';
import { loginNeeded, nameServerRefusal, ownerOnlyRefusal, Refusal, readOnlyRefusal, sentToForm } from './refusal.ts';

export interface Policy {
  authenticator: Authenticator;
  throttle: LoginThrottle;
  /** If set, only this machine's owner counts as the anonymous caller. `adminAuth.default` is meant for anyone. */
  owner?: LocalOwner;
  /** Checks `httpNodeAuth`, if that is a user and a password. */
  flowsThrottle?: LoginThrottle;
  adminRoot: string;
  /** Whether the editor has a login form. Where it has none, a browser must still use HTTP Basic. */
  hasForm: boolean;
  origins: string[];
  publicPaths: string[];
  /** The header, beside Authorization, in which an adminAuth in the settings looks for a token. */
  tokenHeader?: string;
  cookieKey(): Buffer;
}

/** An authenticated request. The response sets `cookies`, if there are any. */
type Known = { as: 'caller'; caller: Caller; isAnonymous?: boolean; byPassword?: boolean; cookies?: string[] };

export type Admission =
  | Known
  /** A step of logging in, which may reach only the editor's routes. */
  | { as: 'logging-in' }
  /** A request to a public path, which may reach only the flows' own routes. */
  | { as: 'public' };

const ANONYMOUS_BODY_BYTES = 4096;

/** Decides from the headers alone how far a request may go, or throws a `Refusal`. */
export async function admit(request: IncomingMessage, isSocket: boolean, policy: Policy): Promise<Admission> {
  const anonymous = await policy.authenticator.anonymous();
  const foreign = foreignPage(request, { origins: policy.origins, loopbackOnly: anonymous !== undefined });
  const isLogin = !isSocket && isPartOfLogin(request, policy.adminRoot);
  const isPublic = !isLogin && !isEditorSocket(request, policy) && isUnder(request, policy.publicPaths);
  // A browser sends httpNodeAuth's password with another site's requests too, so those are refused on public paths.
  if (foreign && (!isPublic || policy.flowsThrottle)) throw new Refusal(403, foreign);

  const known = foreign ? undefined : await identify(request, policy, isPublic);
  const hadToken = tokenOf(request, policy) !== undefined;
  const mustBeOwner = anonymous !== undefined && !known && !isPublic;
  if (mustBeOwner && policy.owner && !(await policy.owner.isOwner(request.socket))) throw ownerOnlyRefusal(hadToken);
  const isVisitor = !known && (isPublic || anonymous !== undefined);
  if (isVisitor && isFlowSocket(request, isSocket, policy)) await checkFlowsPassword(request, policy);
  if (isPublic && (!known || known.caller.readOnly)) return { as: 'public' };
  if (known?.caller.nameServer && (isSocket || !isNameServerCall(request, policy.adminRoot))) throw nameServerRefusal();
  const admission = known ?? (anonymous && { as: 'caller', caller: anonymous, isAnonymous: true });
  if (admission) {
    if (isSocket && admission.caller.readOnly && !isViewingSocket(request, policy)) throw readOnlyRefusal();
    return admission;
  }
  // A browser sends no credentials when it asks whether a listed site may make a call.
  const isPreflight = !isSocket && request.method === 'OPTIONS' && 'access-control-request-method' in request.headers;
  if (isLogin || isPreflight) {
    checkAnonymousBody(request);
    return { as: 'logging-in' };
  }
  const isForForm = usesForm(request, policy);
  const form = isForForm && !isSocket && loginFormFor(request, policy.adminRoot);
  throw form ? sentToForm(form) : loginNeeded({ hadToken, prompt: !hadToken && !isForForm });
}

/** A browser keeps an HTTP Basic password that no logout can take from it, so it must use the form instead. */
function usesForm(request: IncomingMessage, { hasForm }: Policy): boolean {
  return hasForm && isFromBrowser(request);
}

function tokenOf({ headers }: IncomingMessage, { tokenHeader = '' }: Policy): string | undefined {
  return /^Bearer (\S+)$/i.exec(headers.authorization ?? '')?.[1] ?? headers[tokenHeader]?.toString();
}

async function identify(request: IncomingMessage, policy: Policy, isPublic: boolean): Promise<Known | undefined> {
  const kept = tokenInCookie(request, policy.cookieKey);
  const token = tokenOf(request, policy);
  const given = token ?? kept;
  const caller = given === undefined ? undefined : await policy.authenticator.byToken(given);
  if (caller) return { as: 'caller', caller, cookies: cookiesFor(request, token === kept ? undefined : token, policy) };
  // On a public path, a password is meant for the flow or for httpNodeAuth, so it does not count as a guess.
  if (isPublic || usesForm(request, policy)) return undefined;
  const user = await policy.throttle.tryBasic(request, performance.now());
  return user && { as: 'caller', caller: user, byPassword: true };
}

/** The editor's first call with a new token sets the cookie, and a logout takes it away. */
function cookiesFor(request: IncomingMessage, newToken: string | undefined, policy: Policy): string[] | undefined {
  const isLogout = request.method === 'POST' && plainPath(request) === `${policy.adminRoot}auth/revoke`;
  if (isLogout) return endedCookies(request);
  if (newToken === undefined || !('node-red-api-version' in request.headers)) return undefined;
  return cookiesWith(newToken, request, policy.cookieKey());
}

/** True for the editor's and the dashboard's sockets. Any other is a `websocket in` node, which feeds a flow. */
function isViewingSocket(request: IncomingMessage, policy: Policy): boolean {
  return isEditorSocket(request, policy) || plainPath(request)?.endsWith('/socket.io/') === true;
}

function isEditorSocket(request: IncomingMessage, { adminRoot }: Policy): boolean {
  return plainPath(request) === `${adminRoot}comms`;
}

/** True for the flows' sockets. They bypass Express, so `httpNodeAuth` must be checked for them here. */
function isFlowSocket(request: IncomingMessage, isSocket: boolean, policy: Policy): boolean {
  return isSocket ? !isEditorSocket(request, policy) : (request.url ?? '').includes('/socket.io/');
}

export async function checkFlowsPassword(request: IncomingMessage, { flowsThrottle }: Policy): Promise<void> {
  if (flowsThrottle && !(await flowsThrottle.tryBasic(request, performance.now()))) throw loginNeeded({});
}

function checkAnonymousBody({ headers }: IncomingMessage): void {
  const isUnmeasured = 'transfer-encoding' in headers || 'content-encoding' in headers;
  if (!isUnmeasured && Number(headers['content-length'] ?? 0) <= ANONYMOUS_BODY_BYTES) return;
  const problem = `Before logging in, a request may hold at most ${ANONYMOUS_BODY_BYTES} bytes.`;
  throw new Refusal(413, new EdgetideError('invalid', problem, 'Send less, uncompressed and with a Content-Length.'));
}

type RequestLine = Pick<IncomingMessage, 'method' | 'url'>;

/** What the editor needs to draw its login form: Node-RED's own files, the theme and the translations. */
const LOGIN_PAGE = /^(|favicon\.ico|theme|auth\/login|(red|vendor|theme|locales)\/.+)$/;
const LOGIN_STEP = /^auth\/(token|strategy|strategy\/callback)$/;

/** Returns the request's path, or undefined if it has dots or escapes that a router might resolve to another. */
function plainPath({ url = '' }: RequestLine): string | undefined {
  const [path = ''] = url.split('?');
  return path.startsWith('/') && !/\.\.|\\|#|%2e|%2f|%5c/i.test(path) ? path : undefined;
}

/** Whether the request is one that logging in needs. `root` begins and ends with a slash. */
export function isPartOfLogin(request: RequestLine, root: string): boolean {
  const path = plainPath(request);
  if (!path || !`${path}/`.startsWith(root)) return false;
  const rest = path.slice(root.length);
  return LOGIN_STEP.test(rest) || (isReading(request) && LOGIN_PAGE.test(rest));
}

/** Whether the request is one that `edgetide dns` makes. */
function isNameServerCall(request: RequestLine, root: string): boolean {
  const base = `${root}${API.slice(1)}/name-servers`;
  const calls = [`GET ${base}`, `POST ${base}/sync`, `POST ${base}/lookups`];
  return calls.includes(`${request.method} ${plainPath(request)}`);
}

/** Whether the request's path is at or under one of `paths`. */
export function isUnder(request: RequestLine, paths: readonly string[]): boolean {
  const path = plainPath(request);
  return path !== undefined && paths.some((prefix) => `${path}/`.startsWith(prefix.replace(/\/?$/, '/')));
}

export function isReading({ method }: RequestLine): boolean {
  return method === 'GET' || method === 'HEAD';
}
