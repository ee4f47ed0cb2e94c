import type { InstanceSpec } from '../../lib/model/instance.ts';
import { type ImageReport, type ImagesEvent, imageKey, type WantedImage } from '../../lib/model/pull-ahead.ts';
import { DeferredTable } from './deferred-table.ts';
import type { HostNote, Pull } from './entries.ts';
import { imageIdentity } from './profile-keys.ts';
import { speedOf, withSample } from './profiles.ts';

export type Holding = Pick<ImageReport, 'state' | 'reason'>;

// Nearly all are held, and a large fleet has 200,000 of them.
const HELD: Holding = { state: 'held' };

/** What the agents say of the images on their lists. */
export class HostImages {
  readonly #byImage = new Map<string, Map<string, Holding>>();

  /** By host. */
  of(key: string): ReadonlyMap<string, Holding> | undefined {
    return this.#byImage.get(key);
  }

  isHeld(host: string, image: WantedImage): boolean {
    return this.of(imageKey(image))?.get(host)?.state === 'held';
  }

  replace(host: string, reports: ImageReport[]): void {
    for (const key of this.#byImage.keys()) this.#drop(host, key);
    this.amend(host, { changed: reports, dropped: [] });
  }

  amend(host: string, { changed, dropped }: Omit<ImagesEvent, 'type'>): void {
    for (const wanted of dropped) this.#drop(host, imageKey(wanted));
    for (const report of changed) {
      const { state, reason } = report;
      const key = imageKey(report);
      const hosts = this.#byImage.get(key) ?? new Map<string, Holding>();
      this.#byImage.set(key, hosts.set(host, state === 'held' ? HELD : { state, reason }));
    }
  }

  #drop(host: string, key: string): void {
    const hosts = this.#byImage.get(key);
    if (hosts?.delete(host) && hosts.size === 0) this.#byImage.delete(key);
  }
}

const IMAGES_KEPT = 200;

/** What deploys have shown of each host: how fast it pulls, and which images it has. */
export class HostNotes extends DeferredTable<HostNote> {
  #usual: { speed: number | undefined } | undefined;

  holds(host: string, image: string): boolean {
    return this.entries.get(host)?.images.includes(imageIdentity(image)) === true;
  }

  /** In bytes per second. */
  speed(host: string): number | undefined {
    return speedOf(this.entries.get(host)?.pulls ?? []);
  }

  /** The speed to assume for a host that has pulled nothing. */
  usualSpeed(): number | undefined {
    this.#usual ??= { speed: speedOf([...this.entries.values()].flatMap(({ pulls }) => pulls)) };
    return this.#usual.speed;
  }

  ran(host: string, agentId: string, image: string, pull: Pull | undefined): void {
    if (!pull && this.holds(host, image)) return;
    const { pulls = [], images = [] } = this.entries.get(host) ?? {};
    const identity = imageIdentity(image);
    const held = [...images.filter((each) => each !== identity), identity].slice(-IMAGES_KEPT);
    this.set(host, { agentId, pulls: pull ? withSample(pulls, pull) : pulls, images: held });
  }

  lacks(host: string, image: string): void {
    const note = this.entries.get(host);
    if (!note || !this.holds(host, image)) return;
    this.set(host, { ...note, images: note.images.filter((each) => each !== imageIdentity(image)) });
  }

  /** With no `agentId`, the host has left. */
  forgetUnless(host: string, agentId: string | undefined): void {
    if (this.entries.get(host)?.agentId !== agentId) this.set(host, undefined);
  }

  override set(host: string, note: HostNote | undefined, isStored = false): void {
    super.set(host, note, isStored);
    this.#usual = undefined;
  }
}

/** Whether the host has the image, as far as is known. A build without an image needs none. */
export function hasImage(
  { hostImages, hostNotes }: { hostImages: HostImages; hostNotes: HostNotes },
  host: string,
  { runtime, image }: InstanceSpec,
): boolean {
  return image === undefined || hostImages.isHeld(host, { runtime, image }) || hostNotes.holds(host, image);
}
