/**
 * A monotonic clock that stands still while this process does. A flow that blocks hears nobody, and the name servers
 * must not count as silent for that. It must be read more often than every `longestStepMs`.
 */
export function attentionClock(longestStepMs: number, read: () => number = () => performance.now()): () => number {
  let [readAt, elapsed] = [read(), 0];
  return () => {
    const now = read();
    elapsed += Math.min(now - readAt, longestStepMs);
    readAt = now;
    return elapsed;
  };
}
