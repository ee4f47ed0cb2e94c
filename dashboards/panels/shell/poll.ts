import { useEffect, useState } from 'preact/hooks';
import { api } from './api.ts';

export interface Polled<Answer> {
  /** The last answer, kept through a failure. */
  data?: Answer;
  error?: Error;
  refresh(): void;
}

/** Asks while the tab is visible. A new `key` drops the old answer; without a key, nothing is asked. */
export function usePoll<Answer>(
  key: string | undefined,
  everyMs: number = 3000,
  ask: (key: string) => Promise<Answer> = api,
): Polled<Answer> {
  const [last, setLast] = useState<{ key?: string; data?: Answer; error?: Error }>({});
  const [round, setRound] = useState(0);
  useEffect(() => {
    if (key === undefined) return undefined;
    let isWanted = true;
    let timer: number | undefined;
    const poll = async (): Promise<void> => {
      if (!document.hidden) {
        const outcome = await ask(key).then(
          (data) => ({ data }),
          (error: Error) => ({ error }),
        );
        if (!isWanted) return;
        setLast((old) => ({ key, data: old.key === key ? old.data : undefined, ...outcome }));
      }
      timer = window.setTimeout(poll, document.hidden ? Math.min(everyMs, 1000) : everyMs);
    };
    void poll();
    return (): void => {
      isWanted = false;
      clearTimeout(timer);
    };
  }, [key, everyMs, round]);
  return { ...(last.key === key && last), refresh: () => setRound((count) => count + 1) };
}
