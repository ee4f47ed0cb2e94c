import type { V1Pod } from '@kubernetes/client-node';
import { BoundedMap } from '../../../lib/support/bounded-map.ts';

// An API server gives a request up after a minute.
export const SETTLED_AFTER_MS = 90_000;

/** Names of Pods and Secrets whose create had no answer. One may still appear after its instance has been removed. */
export class UnconfirmedCreates {
  readonly #removedAt = new Map<string, number | undefined>();

  add(name: string): void {
    this.#removedAt.set(name, undefined);
  }

  removed(name: string, now: number): void {
    if (this.#removedAt.has(name)) this.#removedAt.set(name, now);
  }

  /** Returns the names to delete again. The agent cannot list Secrets, so a name is also due once none can appear. */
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

/** The Pods by name, as known from lists, watches and the answers to creates, which can arrive out of order. */
export class PodCache {
  readonly #present = new Map<string, { pod: V1Pod; mark: number }>();
  /** Deleted Pods as they were last seen, which shows why they went. */
  readonly #deleted = new BoundedMap<string, V1Pod>(DELETED_KEPT);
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

  /** Call this before asking for a list, since that list says nothing about a Pod that is created later. */
  mark(): number {
    return ++this.#marks;
  }

  /** Takes the answer to a create. The watch may be ahead of it, or may miss the Pod's whole life. */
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
