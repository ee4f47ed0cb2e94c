import './session-bar.css';
import type { ComponentChildren, VNode } from 'preact';
import { useEffect } from 'preact/hooks';
import { loginQuery, SESSION_PATH, type Session } from '../../../lib/model/session.ts';
import { Button, Failure, Notice } from '../parts/index.tsx';
import { editorToken, editorUrl, LoginNeeded, request, TOKEN_KEY, useAction, usePoll } from './api.ts';
import { SessionContext, useReadOnlyReason } from './session.ts';

/** Returns the address of the login form, which leads back to the view that is shown now. */
function formUrl(options?: { hasEnded: boolean }): string {
  return editorUrl.href + loginQuery(location.pathname + location.search, options) + location.hash;
}

async function logOut(): Promise<void> {
  const reply = await request('auth/revoke', 'POST', { token: editorToken() }).catch((error: unknown) => {
    if (!(error instanceof LoginNeeded)) throw error;
  });
  // Node-RED answers with a body only if `editorTheme.logout.redirect` is set.
  const answer: { redirect?: string } | undefined = await reply?.json().catch(() => undefined);
  localStorage.removeItem(TOKEN_KEY);
  location.assign(answer?.redirect ?? formUrl({ hasEnded: true }));
}

function LoginButton({ hasEnded = false }: { hasEnded?: boolean }): VNode {
  return (
    <Button viewOnly onClick={() => location.assign(formUrl({ hasEnded }))}>
      Log in
    </Button>
  );
}

function SessionBar({ user, isAnonymous }: Session): VNode | null {
  const readOnlyReason = useReadOnlyReason();
  const { run, error } = useAction();
  if (!user && !isAnonymous && !readOnlyReason) return null;
  return (
    <section class="et-session" aria-label="Login">
      {user && (
        <span>
          Logged in as <strong>{user}</strong>.
        </span>
      )}
      {readOnlyReason && <span class="et-muted">{readOnlyReason}</span>}
      {isAnonymous && <LoginButton />}
      {user && editorToken() && (
        <Button viewOnly onClick={() => run(logOut)}>
          Log out
        </Button>
      )}
      <Failure error={error} />
    </section>
  );
}

/** Puts the user's name above a page, and tells the page's buttons whether that user may change anything. */
export function WithSession({ children }: { children: ComponentChildren }): VNode {
  const { data, error, refresh } = usePoll<Session>(SESSION_PATH, 3000, async (path) => (await request(path)).json());
  useEffect(() => {
    // Another tab has logged in or out.
    const follow = ({ key, newValue }: StorageEvent): void => {
      if (key === TOKEN_KEY && newValue) refresh();
      else if (key === TOKEN_KEY) location.assign(formUrl({ hasEnded: true }));
    };
    window.addEventListener('storage', follow);
    return () => window.removeEventListener('storage', follow);
  }, []);
  return (
    <SessionContext.Provider value={data}>
      {error instanceof LoginNeeded ? (
        <div class="et-logged-out">
          <Notice tone="danger">
            {error.problem} <LoginButton hasEnded={data?.user !== undefined} />
          </Notice>
        </div>
      ) : (
        data && <SessionBar {...data} />
      )}
      {children}
    </SessionContext.Provider>
  );
}
