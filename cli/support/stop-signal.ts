/**
 * Resolves when the process is asked to stop, or must. Later signals are ignored rather than fatal, because npm passes on
 * the Ctrl-C that the terminal has already delivered.
 */
export function stopRequested(): Promise<void> {
  return new Promise((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => resolve());
    process.on('uncaughtException', (error) => {
      console.error(`Edgetide is stopping after an unexpected error: ${error.message}.`);
      process.exitCode = 1;
      resolve();
    });
  });
}
