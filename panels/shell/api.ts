import { API } from '../../model/api-wire.ts';
import type { ErrorBody } from '../../model/error-wire.ts';
import { EdgetideError } from '../../model/errors.ts';

const PATIENCE_MS = 30_000;
/** The bundle is served from resources/SCOPE/PACKAGE/ under the editor's root. */
export const editorUrl: URL = new URL('../../../', import.meta.url);

function editorLogin(): Record<string, string> {
  const stored = localStorage.getItem(`auth-tokens${editorUrl.pathname.slice(0, -1).replaceAll('/', '-')}`);
  return stored ? { authorization: `Bearer ${JSON.parse(stored).access_token}` } : {};
}

/** `path` is under /api/v1. Throws an EdgetideError. */
export async function api<Answer>(path: string, method: string = 'GET', body?: object): Promise<Answer> {
  const response = await fetch(new URL(`.${API}${path}`, editorUrl), {
    method,
    headers: { ...editorLogin(), ...(body && { 'content-type': 'application/json' }) },
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(PATIENCE_MS),
  }).catch(() => {
    throw new EdgetideError('unavailable', 'The orchestrator does not answer.', 'Check that it runs.');
  });
  if (response.ok) return response.json();
  const { error }: Partial<ErrorBody> = await response.json().catch(() => ({}));
  if (response.status === 401 && !error?.problem.includes('only read'))
    throw new EdgetideError('unauthorized', 'This needs a login that may do it.', 'Sign in to the editor.');
  if (error) throw new EdgetideError(error.kind, error.problem, error.remedy);
  throw new EdgetideError('unavailable', `The orchestrator answered ${response.status}.`, 'Look at its log.');
}
