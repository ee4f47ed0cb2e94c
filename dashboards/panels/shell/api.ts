import { API } from '../../../lib/model/api-wire.ts';
import type { ErrorBody } from '../../../lib/model/error-wire.ts';
import { EdgetideError } from '../../../lib/model/errors.ts';

/** A change may have to wait for a registry. */
const PATIENCE_MS = { read: 15_000, write: 60_000 };
/** The bundle is served from resources/SCOPE/PACKAGE/ under the editor's root. */
export const editorUrl: URL = new URL('../../../', import.meta.url);

let refusedToken: string | undefined;

/** Where Node-RED's editor keeps it. */
function editorToken(): string | undefined {
  const stored = localStorage.getItem(`auth-tokens${editorUrl.pathname.slice(0, -1).replaceAll('/', '-')}`);
  const token = stored ? JSON.parse(stored).access_token : undefined;
  return token === refusedToken ? undefined : token;
}

function send(path: string, method: string, body: object | undefined, token: string | undefined): Promise<Response> {
  return fetch(new URL(`.${API}${path}`, editorUrl), {
    method,
    headers: {
      ...(token && { authorization: `Bearer ${token}` }),
      ...(body && { 'content-type': 'application/json' }),
    },
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(method === 'GET' ? PATIENCE_MS.read : PATIENCE_MS.write),
  }).catch(() => {
    const remedy = method === 'GET' ? 'Check that it runs; this page keeps trying.' : 'Check that it runs.';
    throw new EdgetideError('unavailable', 'The orchestrator does not answer, so this page is out of date.', remedy);
  });
}

/** `path` is under /api/v1. Throws an EdgetideError. */
export async function api<Answer>(path: string, method: string = 'GET', body?: object): Promise<Answer> {
  const token = editorToken();
  const response = await send(path, method, body, token);
  if (response.ok) return response.json();
  if (token && response.headers.has('www-authenticate')) {
    // A session that has ended would hide the password that the browser has for the dashboard.
    refusedToken = token;
    return api(path, method, body);
  }
  const { error }: Partial<ErrorBody> = await response.json().catch(() => ({}));
  if (response.status === 401 && (!error || response.headers.has('www-authenticate'))) {
    throw new EdgetideError('unauthorized', 'This needs a login that may do it.', `Log in at ${editorUrl}`);
  }
  if (error) throw new EdgetideError(error.kind, error.problem, error.remedy);
  throw new EdgetideError('unavailable', `The orchestrator answered ${response.status}.`, 'Look at its log.');
}
