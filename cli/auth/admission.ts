import type { IncomingMessage } from 'node:http';
import { EdgetideError } from '../../lib/model/errors.ts';
import { foreignPage } from '../../nodes/fleet/same-origin.ts';
import { cookieWith, tokenInCookie } from './cookie.ts';
import type { Caller, Directory } from './directory.ts';
import type { LocalOwner } from './local-owner.ts';
import { isNameServerCall, isPartOfLogin, isUnder, plainPath } from './open-paths.ts';
import type { PasswordDoor } from './password-door.ts';
import { loginNeeded, nameServerRefusal, ownerOnlyRefusal, Refusal, readOnlyRefusal } from './refusal.ts';

export interface Policy {
  directory: Directory;
  door: PasswordDoor;
  /** Whom the directory's anonymous caller is limited to. A hand-written `adminAuth.default` is meant for anyone. */
  owner?: LocalOwner;
  /** For `httpNodeAuth`, if that is a user and a password. */
  flowsDoor?: PasswordDoor;
  adminRoot: string;
  origins: string[];
  publicPaths: string[];
  /** Where a hand-written adminAuth looks for a token, beside Authorization. */
  tokenHeader?: string;
  cookieKey(): Buffer;
}

export type Admission =
  /** `cookie` is for the response to set. */
  | { as: 'caller'; caller: Caller; isAnonymous?: boolean; byPassword?: boolean; cookie?: string }
  /** Only as far as the admin server. */
  | { as: 'logging-in' }
  /** Only as far as the flows' own routes. */
  | { as: 'public' };

const STRANGER_BODY_BYTES = 4096;

/** Decides from the headers alone how far a request may go, or throws a `Refusal`. */
export async function admit(request: IncomingMessage, isSocket: boolean, policy: Policy): Promise<Admission> {
  const anonymous = await policy.directory.anonymous();
  const foreign = foreignPage(request, { origins: policy.origins, loopbackOnly: anonymous !== undefined });
  const isLogin = !isSocket && isPartOfLogin(request, policy.adminRoot);
  const isPublic = !isLogin && !isEditorSocket(request, policy) && isUnder(request, policy.publicPaths);
  // A browser would lend httpNodeAuth's password to another site as readily as ours.
  if (foreign && (!isPublic || policy.flowsDoor)) throw new Refusal(403, foreign);

  const known = foreign ? undefined : await identify(request, policy, isPublic);
  const hadToken = tokenOf(request, policy) !== undefined;
  const mustBeOwner = anonymous !== undefined && !known && !isPublic;
  if (mustBeOwner && policy.owner && !(await policy.owner.holds(request.socket))) throw ownerOnlyRefusal(hadToken);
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
    checkStrangerBody(request);
    return { as: 'logging-in' };
  }
  // The editor has a form of its own, which the browser's prompt would cover.
  throw loginNeeded({ hadToken, prompt: !hadToken && !('node-red-api-version' in request.headers) });
}

function tokenOf({ headers }: IncomingMessage, { tokenHeader = '' }: Policy): string | undefined {
  return /^Bearer (\S+)$/i.exec(headers.authorization ?? '')?.[1] ?? headers[tokenHeader]?.toString();
}

async function identify(
  request: IncomingMessage,
  policy: Policy,
  isPublic: boolean,
): Promise<(Admission & { as: 'caller' }) | undefined> {
  const kept = tokenInCookie(request, policy.cookieKey);
  const token = tokenOf(request, policy);
  const given = token ?? kept;
  const caller = given === undefined ? undefined : await policy.directory.byToken(given);
  if (caller) {
    const isNewToEditor = token !== undefined && token !== kept && 'node-red-api-version' in request.headers;
    return { as: 'caller', caller, cookie: isNewToEditor ? cookieWith(token, request, policy.cookieKey()) : undefined };
  }
  // On a public path, a password is meant for the flow or for httpNodeAuth, and is no guess at ours.
  const user = isPublic ? undefined : await policy.door.tryBasic(request, performance.now());
  return user && { as: 'caller', caller: user, byPassword: true };
}

/** Any other socket is a `websocket in` node, where whatever is sent enters a flow. */
function isViewingSocket(request: IncomingMessage, policy: Policy): boolean {
  return isEditorSocket(request, policy) || plainPath(request)?.endsWith('/socket.io/') === true;
}

function isEditorSocket(request: IncomingMessage, { adminRoot }: Policy): boolean {
  return plainPath(request) === `${adminRoot}comms`;
}

/** These never reach Express, where `httpNodeAuth` guards the rest. */
function isFlowSocket(request: IncomingMessage, isSocket: boolean, policy: Policy): boolean {
  return isSocket ? !isEditorSocket(request, policy) : (request.url ?? '').includes('/socket.io/');
}

export async function checkFlowsPassword(request: IncomingMessage, { flowsDoor }: Policy): Promise<void> {
  if (flowsDoor && !(await flowsDoor.tryBasic(request, performance.now()))) throw loginNeeded({});
}

function checkStrangerBody({ headers }: IncomingMessage): void {
  const isUnmeasured = 'transfer-encoding' in headers || 'content-encoding' in headers;
  if (!isUnmeasured && Number(headers['content-length'] ?? 0) <= STRANGER_BODY_BYTES) return;
  const problem = `Before logging in, a request may hold at most ${STRANGER_BODY_BYTES} bytes.`;
  throw new Refusal(413, new EdgetideError('invalid', problem, 'Send less, uncompressed and with a Content-Length.'));
}
