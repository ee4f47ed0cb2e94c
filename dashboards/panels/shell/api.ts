import { useEffect, useState } from 'preact/hooks';
import { API } from '../../../lib/model/api-wire.ts';
import type { ErrorBody } from '../../../lib/model/error-wire.ts';
import { EdgetideError } from '../../../lib/model/errors.ts';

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

let refusedToken: string | undefined;

/** Returns the login token from where Node-RED's editor keeps it. */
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
    signal: AbortSignal.timeout(method === 'GET' ? TIMEOUT_MS.read : TIMEOUT_MS.write),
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
