import type { Node } from 'node-red';
import { type StatusLine, statusLine } from './status-line.ts';

/** Shows faults under predictors that have no check of their own, such as Function nodes. */
export class SenderStatus {
  readonly #intervalSeconds: () => number;
  readonly #marked = new Map<string, { node: Node; line: StatusLine; faultAt: number }>();

  constructor(intervalSeconds: () => number) {
    this.#intervalSeconds = intervalSeconds;
  }

  /** A node gets its status back once it has had no fault for two intervals, in which every topic has had its turn. */
  note(node: Node, topic: string, fault: string | undefined, now: number): void {
    // A deploy may have replaced the node.
    if (this.#marked.get(node.id)?.node !== node) this.#forget(node.id);
    const mark = this.#marked.get(node.id);
    if (fault !== undefined) {
      const line = mark?.line ?? statusLine(node, this.#intervalSeconds);
      this.#marked.set(node.id, { node, line, faultAt: now });
      line.show('red', `${topic}: ${fault}`, topic);
    } else if (mark && now - mark.faultAt > 2000 * this.#intervalSeconds()) {
      this.#forget(node.id);
      node.status({});
    } else {
      mark?.line.show('green', `${topic}: the forecast is good`, topic);
    }
  }

  close(): void {
    for (const { node, line } of this.#marked.values()) {
      line.stopShowing();
      node.status({});
    }
  }

  #forget(id: string): void {
    this.#marked.get(id)?.line.stopShowing();
    this.#marked.delete(id);
  }
}
