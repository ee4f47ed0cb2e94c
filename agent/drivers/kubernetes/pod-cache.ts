import type { V1Pod } from '@kubernetes/client-node';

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

// Enough for every Pod of a host to go at once.
const DELETED_KEPT = 4096;

export interface PodEntry {
  pod: V1Pod;
  isDeleted: boolean;
}

/** What is known of the Pods by their names, from lists, watches and the answers to creates, which can cross. */
export class PodBook {
  readonly #present = new Map<string, { pod: V1Pod; mark: number }>();
  /** As they were last seen, which tells why they went. */
  readonly #deleted = new Map<string, V1Pod>();
  #marks = 0;

  get(name: string): PodEntry | undefined {
    const pod = this.#present.get(name)?.pod ?? this.#deleted.get(name);
    return pod && { pod, isDeleted: !this.#present.has(name) };
  }

  has(name: string): boolean {
    return this.#present.has(name);
  }

  pods(): V1Pod[] {
    return [...this.#present.values()].map(({ pod }) => pod);
  }

  /** Taken before a list is asked for, which cannot speak for a Pod that is made after that. */
  mark(): number {
    return ++this.#marks;
  }

  /** The watch may be ahead of this answer, or may miss the Pod's whole life. */
  created(pod: V1Pod): void {
    if (this.get(nameOf(pod))?.pod.metadata?.uid !== pod.metadata?.uid) this.seen(pod, false);
  }

  seen(pod: V1Pod, isDeleted: boolean): void {
    const name = nameOf(pod);
    this.#deleted.delete(name);
    if (!isDeleted) {
      this.#present.set(name, { pod, mark: this.#marks });
      return;
    }
    this.#present.delete(name);
    this.#deleted.set(name, pod);
    const [oldest = ''] = this.#deleted.keys();
    if (this.#deleted.size > DELETED_KEPT) this.#deleted.delete(oldest);
  }

  listed(pods: readonly V1Pod[], asked: number): void {
    const names = new Set(pods.map(nameOf));
    for (const [name, { pod, mark }] of this.#present) if (!names.has(name) && mark < asked) this.seen(pod, true);
    for (const pod of pods) this.seen(pod, false);
  }

  forgetDeleted(name: string): void {
    this.#deleted.delete(name);
  }
}

export function nameOf({ metadata }: V1Pod): string {
  return metadata?.name ?? '';
}
