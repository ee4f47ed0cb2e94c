import { useEffect, useState } from 'preact/hooks';

/** The dashboard's links drop the query, so the choices are kept here too. */
const chosen = new URLSearchParams(location.search);
const listeners = new Set<() => void>();

/** Returns the query for a link that keeps the current choices, except for `changes`. */
export function choicesWith(changes: Record<string, string>): string {
  const query = new URLSearchParams({ ...Object.fromEntries(chosen), ...changes });
  return query.size > 0 ? `?${query}` : '';
}

export function showInUrl(): void {
  // The classic dashboard keeps its tab in the hash.
  history.replaceState(history.state, '', location.pathname + choicesWith({}) + location.hash);
}

/** A choice such as `service`, shared among pages and kept in the URL. */
export function useChoice(name: string): [string | undefined, (value?: string) => void] {
  const [, setRound] = useState(0);
  useEffect(() => {
    const redraw = (): void => setRound((count) => count + 1);
    listeners.add(redraw);
    showInUrl();
    return () => void listeners.delete(redraw);
  }, []);
  function choose(value?: string): void {
    if (value === undefined) chosen.delete(name);
    else chosen.set(name, value);
    showInUrl();
    for (const redraw of listeners) redraw();
  }
  return [chosen.get(name) ?? undefined, choose];
}
