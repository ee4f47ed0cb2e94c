import type { FunctionComponent, VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { Notice } from '../parts/index.tsx';
import type { EditorProps } from './editing.ts';

export function LazyEditor(props: EditorProps): VNode {
  const [loaded, setLoaded] = useState<{ Editor: FunctionComponent<EditorProps> } | 'failed'>();
  useEffect(() => void import('./editor.tsx').then(setLoaded, () => setLoaded('failed')), []);
  if (loaded === 'failed')
    return (
      <Notice tone="danger">The form did not load. Check that the orchestrator runs, and reload this page.</Notice>
    );
  return loaded ? <loaded.Editor {...props} /> : <p class="et-muted">Loading…</p>;
}
