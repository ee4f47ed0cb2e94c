import type { Values } from './form.ts';
import type { Translate } from './problem.ts';

export interface EditorNode extends Values {
  id: string;
  type: string;
  name?: string;
  changed?: boolean;
}

/** The part of the editor's `RED` that the forms use. */
export interface EditorApi {
  nodes: {
    registerType(type: string, definition: object): void;
    getType(type: string): { _: Translate };
    filterLinks(filter: { target: EditorNode }): { source: EditorNode }[];
    registry: { getNodeSetForType(type: string): { id: string } };
  };
  settings: object;
  notify(text: string, kind: 'error'): void;
}
