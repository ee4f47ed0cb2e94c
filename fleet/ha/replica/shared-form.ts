import type { Change, InstanceEntry, Store } from '../../state/index.ts';

/** A command is its leader's alone, so of an instance only what its agent has said is shared. */
export function asShared(change: Change): Change {
  if (change.kind !== 'instances' || change.value === undefined) return change;
  const { reported, since } = change.value as InstanceEntry;
  return { ...change, value: reported.version === 0 ? undefined : { reported, since } };
}

export function sharedEntries(store: Store): Change[] {
  return store.shared
    .entries()
    .map(asShared)
    .filter(({ value }) => value !== undefined);
}
