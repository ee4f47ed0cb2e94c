import type { Size } from './size.ts';

/** One way for a fleet to grow, while the rest of it stays as it is. */
export interface Dimension {
  sizes: number[];
  /** Past this, the simulated fleet itself has no room. */
  most: number;
  fleetOf(count: number): Size;
}

export const DIMENSIONS = {
  services: {
    sizes: [2000, 4000, 8000, 16_000],
    most: 24_000,
    fleetOf: (services) => ({ services, hosts: 200, each: 1 }),
  },
  instances: {
    sizes: [2500, 5000, 10_000, 20_000, 40_000],
    most: 80_000,
    fleetOf: (instances) => ({ services: 500, hosts: 500, each: Math.ceil(instances / 500) }),
  },
  hosts: {
    sizes: [1500, 3000, 6000],
    most: 14_000,
    fleetOf: (hosts) => ({ services: 500, hosts, each: 5 }),
  },
  queries: {
    sizes: [25_000, 50_000, 100_000, 200_000, 400_000],
    most: 10_000_000,
    fleetOf: (queries) => ({ services: 500, hosts: 100, each: 5, queries }),
  },
} satisfies Record<string, Dimension>;
