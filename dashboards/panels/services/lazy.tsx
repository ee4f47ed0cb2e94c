import type { FunctionComponent } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { Notice } from '../parts/index.tsx';

/** Returns a component whose code is fetched when it is first shown. `subject` names it in a failure. */
export function lazy<Props extends object>(
  subject: string,
  load: () => Promise<FunctionComponent<Props>>,
): FunctionComponent<Props> {
  return (props) => {
    const [loaded, setLoaded] = useState<{ Part: FunctionComponent<Props> } | 'failed'>();
    useEffect(() => {
      load().then(
        (Part) => setLoaded({ Part }),
        () => setLoaded('failed'),
      );
    }, []);
    if (loaded === 'failed')
      return (
        <Notice tone="danger">{subject} did not load. Check that the orchestrator runs, and reload this page.</Notice>
      );
    return loaded ? <loaded.Part {...props} /> : <p class="et-muted">Loading…</p>;
  };
}
