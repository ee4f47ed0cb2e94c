import type { Store } from './store.ts';

const KEY = 'epoch/1';

/** The highest that this store has heard of. Agents obey none lower, whatever becomes of etcd. */
export function storedEpoch(store: Store): number {
  return (store.replica.get(KEY) as number | undefined) ?? 0;
}

export function raiseEpoch(store: Store, epoch: number): void {
  if (epoch > storedEpoch(store)) store.record(() => store.replica.set(KEY, epoch));
}
