import { type ImageReport, type ImagesEvent, imageKey, type WantedImage } from '../../lib/model/pull-ahead.ts';

const GATHER_MS = 200;

/** Gathers changes into few events: an agent that restarts finds a thousand images held within a second. */
export class Announcer {
  readonly #announce: (event: ImagesEvent) => void;
  readonly #changed = new Map<string, ImageReport>();
  readonly #dropped = new Map<string, WantedImage>();
  #timer: NodeJS.Timeout | undefined;

  constructor(announce: (event: ImagesEvent) => void) {
    this.#announce = announce;
  }

  changed(report: ImageReport): void {
    this.#dropped.delete(imageKey(report));
    this.#changed.set(imageKey(report), report);
    this.#timer ??= setTimeout(() => this.#flush(), GATHER_MS).unref();
  }

  dropped({ runtime, image }: WantedImage): void {
    const wanted = { runtime, image };
    this.#changed.delete(imageKey(wanted));
    this.#dropped.set(imageKey(wanted), wanted);
    this.#timer ??= setTimeout(() => this.#flush(), GATHER_MS).unref();
  }

  #flush(): void {
    const [changed, dropped] = [[...this.#changed.values()], [...this.#dropped.values()]];
    this.#timer = undefined;
    this.#changed.clear();
    this.#dropped.clear();
    this.#announce({ type: 'images', changed, dropped });
  }
}
