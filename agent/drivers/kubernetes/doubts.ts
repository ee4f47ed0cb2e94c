// An API server gives a request up after a minute.
export const SETTLED_AFTER_MS = 90_000;

/** Names of Pods and Secrets whose create had no answer. One may still appear after its instance has been removed. */
export class Doubts {
  readonly #removedAt = new Map<string, number | undefined>();

  add(name: string): void {
    this.#removedAt.set(name, undefined);
  }

  removed(name: string, now: number): void {
    if (this.#removedAt.has(name)) this.#removedAt.set(name, now);
  }

  /** Those to delete once more. A Secret cannot be seen, so it is due when it can no longer come. */
  takeDue(hasAppeared: (name: string) => boolean, now: number): string[] {
    const due = [...this.#removedAt].flatMap(([name, at]) =>
      at !== undefined && (hasAppeared(name) || now - at >= SETTLED_AFTER_MS) ? name : [],
    );
    for (const name of due) this.#removedAt.delete(name);
    return due;
  }
}
