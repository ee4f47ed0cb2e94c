import type { BookEntry } from '../../state/instances.ts';
import type { Change } from '../../state/store/mirror.ts';
import type { Store } from '../../state/store/store.ts';

/** A command is its leader's alone, so of an instance only what its agent has said is shared. */
export function asShared(change: Change): Change {
  if (change.kind !== 'instances' || change.value === undefined) return change;
  const { reported, since } = change.value as BookEntry;
  return { ...change, value: reported.version === 0 ? undefined : { reported, since } };
}

export function sharedEntries(store: Store): Change[] {
  return store.shared
    .entries()
    .map(asShared)
    .filter(({ value }) => value !== undefined);
}
