import { randomUUID } from 'node:crypto';
import { MOST_PATCHES } from '../../../dns-lb/follow/wire.ts';
import type { DnsPatch } from '../../../dns-lb/table.ts';

/** The latest patches of one table, numbered. */
export class Feed {
  readonly id: string = randomUUID();
  #patches: DnsPatch[] = [];
  #position = 0;

  get position(): number {
    return this.#position;
  }

  /** With nobody to read it, nothing is kept. */
  add(patch: DnsPatch, isRead: boolean): void {
    this.#position += 1;
    this.#patches = isRead ? [...this.#patches.slice(1 - MOST_PATCHES), patch] : [];
  }

  /** Undefined if only the whole table will do. */
  since(position: number): DnsPatch[] | undefined {
    const from = this.#patches.length - (this.#position - position);
    return from < 0 || position > this.#position ? undefined : this.#patches.slice(from);
  }
}
