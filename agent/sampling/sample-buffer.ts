import type { HostSample } from '../../lib/model/host-controls.ts';

// Two minutes at the fastest pace, and a whole lease at that pace with 160 instances in every sample.
export const MOST_SAMPLES = 1200;
export const MOST_INSTANCE_READINGS = 50_000;

const readingsIn = ({ instances }: HostSample): number => Object.keys(instances).length;

/** The newest samples. */
export class SampleBuffer {
  readonly #samples: HostSample[] = [];
  #readings = 0;

  add(sample: HostSample): void {
    this.#samples.push(sample);
    this.#readings += readingsIn(sample);
    while (this.#samples.length > MOST_SAMPLES || this.#readings > MOST_INSTANCE_READINGS) {
      this.#readings -= readingsIn(this.#samples.shift() ?? sample);
    }
  }

  after(time: number = -Infinity): HostSample[] {
    return this.#samples.filter((sample) => sample.time > time);
  }
}
