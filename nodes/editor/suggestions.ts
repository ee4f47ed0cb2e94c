import type { EditorApi, EditorNode } from './editor-api.ts';
import type { Suggestions } from './form.ts';

async function namesInFleet(kind: 'services' | 'hosts'): Promise<string[]> {
  try {
    // Through jQuery, since the editor adds its login and its path prefix there.
    const status: Record<typeof kind, { name: string }[]> = await $.getJSON('api/v1/status');
    return status[kind].map(({ name }) => name);
  } catch {
    // No fleet runs before the first deploy, and a name can still be typed.
    return [];
  }
}

export async function suggestionsFor(kind: Suggestions, node: EditorNode, RED: EditorApi): Promise<string[]> {
  if (kind === 'timeZones') return ['UTC', ...Intl.supportedValuesOf('timeZone')];
  if (kind !== 'senders') return namesInFleet(kind);
  return RED.nodes
    .filterLinks({ target: node })
    .flatMap(({ source }) => (source.type !== 'inject' && source.name) || []);
}
