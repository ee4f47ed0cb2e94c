import { useEffect, useState } from 'preact/hooks';
import { API } from '../../../lib/model/api-wire.ts';
import type { ErrorBody } from '../../../lib/model/error-wire.ts';
import { EdgetideError } from '../../../lib/model/errors.ts';
import { LOGIN_ENDED, tokenKey } from '../../../lib/model/session.ts';

export interface Action {
  isBusy: boolean;
  /** Why the last run failed. It is cleared when the next begins. */
  error?: Error;
  run(work: () => Promise<unknown>): void;
}

/** Tracks a request that changes something. `after` runs when the work has succeeded. */
export function useAction(after?: () => void): Action {
  const [state, setState] = useState<Omit<Action, 'run'>>({ isBusy: false });
  function run(work: () => Promise<unknown>): void {
    setState({ isBusy: true });
    work().then(
      () => {
        setState({ isBusy: false });
        after?.();
      },
      (error: Error) => setState({ isBusy: false, error }),
    );
  }
  return { ...state, run };
}

export interface Polled<Answer> {
  /** The last answer, kept through a failure. */
  data?: Answer;
  error?: Error;
  refresh(): void;
}

/** Polls while the tab is visible. A new `key` drops the old answer, and without a key nothing is asked. */
export function usePoll<Answer>(
  key: string | undefined,
  everyMs: number = 3000,
  ask: (key: string) => Promise<Answer> = api,
): Polled<Answer> {
  const [last, setLast] = useState<{ key?: string; data?: Answer; error?: Error }>({});
  const [round, setRound] = useState(0);
  useEffect(() => {
    if (key === undefined) return undefined;
    let isWanted = true;
    let timer: number | undefined;
    const poll = async (): Promise<void> => {
      if (!document.hidden) {
        const outcome = await ask(key).then(
          (data) => ({ data }),
          (error: Error) => ({ error }),
        );
        if (!isWanted) return;
        setLast((old) => ({ key, data: old.key === key ? old.data : undefined, ...outcome }));
      }
      timer = window.setTimeout(poll, document.hidden ? Math.min(everyMs, 1000) : everyMs);
    };
    void poll();
    return (): void => {
      isWanted = false;
      clearTimeout(timer);
    };
  }, [key, everyMs, round]);
  return { ...(last.key === key && last), refresh: () => setRound((count) => count + 1) };
}

/** A change may have to wait for a registry. */
const TIMEOUT_MS = { read: 15_000, write: 60_000 };
/** The bundle is served from resources/SCOPE/PACKAGE/ under the editor's root. */
export const editorUrl: URL = new URL('../../../', import.meta.url);

export const TOKEN_KEY: string = tokenKey(editorUrl.pathname);

let refusedToken: string | undefined;

export function editorToken(): string | undefined {
  const stored = localStorage.getItem(TOKEN_KEY);
  const token = stored ? JSON.parse(stored).access_token : undefined;
  return token === refusedToken ? undefined : token;
}

/** The browser has no login that the orchestrator knows. */
export class LoginNeeded extends EdgetideError {
  constructor() {
    super('unauthorized', refusedToken ? LOGIN_ENDED : 'You are not logged in.', 'Log in to go on.');
  }
}

function send(path: string, method: string, body: object | undefined, token: string | undefined): Promise<Response> {
  return fetch(new URL(path, editorUrl), {
    method,
    headers: {
      ...(token && { authorization: `Bearer ${token}` }),
      ...(body && { 'content-type': 'application/json' }),
    },
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(method === 'GET' ? TIMEOUT_MS.read : TIMEOUT_MS.write),
  }).catch(() => {
    const remedy = method === 'GET' ? 'Check that it runs; this page keeps trying.' : 'Check that it runs.';
    throw new EdgetideError('unavailable', 'The orchestrator does not answer, so this page is out of date.', remedy);
  });
}

/** `path` is relative to the editor's root. Throws an EdgetideError unless the request succeeds. */
export async function request(path: string, method: string = 'GET', body?: object): Promise<Response> {
  const token = editorToken();
  const response = await send(path, method, body, token);
  if (response.ok) return response;
  if (response.headers.has('www-authenticate')) {
    if (!token) throw new LoginNeeded();
    // Where the editor is turned off, an old token would hide the password that the browser has for the dashboard.
    refusedToken = token;
    return request(path, method, body);
  }
  const { error }: Partial<ErrorBody> = await response.json().catch(() => ({}));
  if (error) throw new EdgetideError(error.kind, error.problem, error.remedy, error.choices);
  if (response.status === 401) {
    throw new EdgetideError('unauthorized', 'This login lacks the permission for that.', 'Log in as another user.');
  }
  throw new EdgetideError('unavailable', `The orchestrator answered ${response.status}.`, 'Look at its log.');
}

/** `path` is under /api/v1. Throws an EdgetideError. */
export async function api<Answer>(path: string, method: string = 'GET', body?: object): Promise<Answer> {
  return (await request(`.${API}${path}`, method, body)).json();
}
