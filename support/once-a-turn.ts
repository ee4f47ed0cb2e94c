/** Returns a function that has `job` done at the end of this turn of the event loop, however often it is called. */
export function onceATurn(job: () => void): (() => void) & { cancel(): void } {
  let pending: NodeJS.Immediate | undefined;
  const run = (): void => {
    pending = undefined;
    job();
  };
  const ask = (): void => {
    pending ??= setImmediate(run);
  };
  return Object.assign(ask, { cancel: (): void => clearImmediate(pending) });
}
