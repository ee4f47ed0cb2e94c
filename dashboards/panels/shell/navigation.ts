import { followAddress } from './choice.ts';

interface Place {
  path: string;
  fullPath: string;
  hash: string;
  query: Record<string, unknown>;
  redirectedFrom?: Place;
}

/** What is used here of Vue Router. */
interface Router {
  beforeEach(guard: (to: Place, from: Place) => true | (Partial<Place> & { replace: boolean })): void;
  afterEach(hook: () => void): void;
}

interface VueRoot extends Element {
  __vue_app__?: { config: { globalProperties: { $router?: Router } } };
}

/**
 * At each reconnect and deploy, the dashboard's router goes again to the address that it last knew. That would drop the
 * choices made since, and add an entry to the history, which ends Forward. The open page's menu link would do the same.
 */
function keepPlace(to: Place, from: Place): ReturnType<Parameters<Router['beforeEach']>[0]> {
  const asksNothingNew = to.fullPath === from.fullPath || Object.keys(to.query).length === 0;
  if (to.redirectedFrom || to.path !== from.path || !asksNothingNew) return true;
  const query = Object.fromEntries(new URLSearchParams(location.search));
  return { path: to.path, hash: to.hash, query, replace: true };
}

/** Makes the choices follow Back, Forward and the dashboard's own router. The classic dashboard has no such router. */
export function followNavigation(): void {
  window.addEventListener('popstate', followAddress, { capture: true });
  const router = document.querySelector<VueRoot>('#app')?.__vue_app__?.config.globalProperties.$router;
  router?.beforeEach(keepPlace);
  router?.afterEach(followAddress);
}
