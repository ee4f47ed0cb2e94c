import { useState } from 'preact/hooks';

export interface Action {
  isBusy: boolean;
  /** Why the last one failed, until the next begins. */
  error?: Error;
  run(work: () => Promise<unknown>): void;
}

/** For buttons that change something. `after` runs when the work has succeeded. */
export function useAction(after?: () => void): Action {
  const [state, setState] = useState<Omit<Action, 'run'>>({ isBusy: false });
  function run(work: () => Promise<unknown>): void {
    setState({ isBusy: true });
    work().then(
      () => {
        setState({ isBusy: false });
        after?.();
      },
      (error: Error) => setState({ isBusy: false, error }),
    );
  }
  return { ...state, run };
}
