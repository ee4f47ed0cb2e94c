import type { EventEmitter } from 'node:events';

interface RuntimeEvent {
  id: string;
  payload?: { state?: string; error?: string; types?: string[]; deploy?: boolean; problem?: string };
}

/** The listener is called when the flows stop or fail to start, but not as a deploy replaces them. */
export function onFlowsHalted(events: EventEmitter, listener: () => void): void {
  events.on('runtime-event', ({ id, payload }: RuntimeEvent) => {
    if (id === 'runtime-state' && payload && payload.state !== 'start' && !payload.deploy) listener();
  });
}

/** Follows whether Node-RED runs its flows. The returned function says why not, in words. */
export function followFlowState(events: EventEmitter): () => string | undefined {
  let trouble: string | undefined;
  events.on('runtime-event', ({ id, payload }: RuntimeEvent) => {
    if (id !== 'runtime-state' || !payload) return;
    const { state, error = 'stopped', types, problem } = payload;
    const cause = types ? `these node types are not installed: ${types.join(', ')}` : error.replace(/[-_]/g, ' ');
    const stopped = problem ?? `The flows are not running (${cause}), so nothing scales. Open the editor.`;
    trouble = state === 'start' ? undefined : stopped;
  });
  return () => trouble;
}
