/**
 * Resolves when the process is asked to stop. Later signals are ignored rather than fatal, because npm passes on
 * the Ctrl-C that the terminal has already delivered.
 */
export function stopRequested(): Promise<void> {
  return new Promise((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => resolve());
  });
}
