import type { Fleet } from '../../fleet/index.ts';
import type { FleetEvent } from '../../lib/model/events.ts';

export interface Keeping<State> {
  /** The settings that the state depends on, as plain data. The state starts again when they change. */
  terms?: unknown;
  start(): State;
  /** Hears the fleet for as long as the state is kept, which includes the time while a deploy replaces the node. */
  onEvent?(state: State, event: FleetEvent): void;
}

/**
 * Returns the state that the node had under this `name` before a deploy, or else a new one. The fleet holds it, and
 * drops it after a deploy in which no node has asked for it.
 */
export function keptState<State>(fleet: Fleet, node: string, name: string, keeping: Keeping<State>): State {
  const { terms, start, onEvent } = keeping;
  const open = (): { state: State; close(): Promise<void> } => {
    const state = start();
    const unsubscribe = onEvent && fleet.subscribe((event) => onEvent(state, event));
    return { state, close: async () => unsubscribe?.() };
  };
  return (fleet.companions.take(JSON.stringify([node, name, terms]), node, open) as ReturnType<typeof open>).state;
}
