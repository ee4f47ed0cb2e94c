// The address holds the whole view. These choices are its query, and every change of one is written there.

import { useEffect, useState } from 'preact/hooks';

/** These go with the user to the next page. Any other choice is its own page's. */
const SHARED = ['service', 'site', 'range'];

let chosen = new URLSearchParams(location.search);
const listeners = new Set<() => void>();

function sharedChoices(): Record<string, string> {
  return Object.fromEntries([...chosen].filter(([name]) => SHARED.includes(name)));
}

function queryOf(choices: URLSearchParams): string {
  return choices.size > 0 ? `?${choices}` : '';
}

/** Returns the query for a link to another page, with the shared choices and `changes`. */
export function choicesWith(changes: Record<string, string>): string {
  return queryOf(new URLSearchParams({ ...sharedChoices(), ...changes }));
}

/** Back undoes a `step`. An `amendment`, such as a typed letter, changes the present step. */
type Change = 'step' | 'amendment';

function writeAddress(change: Change): void {
  // The classic dashboard keeps its tab in the hash.
  const address = location.pathname + queryOf(chosen) + location.hash;
  // When the dashboard's router leaves an entry of the history, it sets the entry's address to `current`.
  const state = { ...history.state, current: address };
  if (change === 'step') history.pushState(state, '', address);
  else history.replaceState(state, '', address);
}

function redrawAll(): void {
  for (const redraw of listeners) redraw();
}

/** Takes the choices from the address. The side menu's links have no query, so they keep the shared choices. */
export function followAddress(): void {
  chosen = new URLSearchParams(location.search || sharedChoices());
  redrawAll();
}

export type Choose = (value?: string, change?: Change) => void;

/**
 * A choice such as `service`. While none is made, `fallback` is written into the address, so that a link shows the
 * same after the default has changed.
 */
export function useChoice(name: string, fallback?: string): [string | undefined, Choose] {
  const [, setRound] = useState(0);
  const [page] = useState(location.pathname);
  const made = chosen.get(name) || undefined;
  const choose: Choose = (value, change = 'step') => {
    // A page that is being left must not write into the next one's address.
    if (location.pathname !== page || (chosen.get(name) ?? '') === (value ?? '')) return;
    if (value) chosen.set(name, value);
    else chosen.delete(name);
    writeAddress(change);
    redrawAll();
  };
  useEffect(() => {
    const redraw = (): void => setRound((count) => count + 1);
    listeners.add(redraw);
    if (location.search !== queryOf(chosen)) writeAddress('amendment');
    return () => void listeners.delete(redraw);
  }, []);
  useEffect(() => {
    if (fallback && !chosen.get(name)) choose(fallback, 'amendment');
  });
  return [made ?? fallback, choose];
}
