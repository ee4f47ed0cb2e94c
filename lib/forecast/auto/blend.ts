import { zeros } from './numbers.ts';

const FORGET = 0.9998;
// Pulls each weight towards 0, as strongly as this many samples would.
const RIDGE = 3;
// The last solution is nearly right, so a few passes of Gauss-Seidel keep up with it.
const PASSES = 3;

/**
 * Weights for several forecasters, by least squares that forgets. It keeps the normal equations rather than their
 * inverse, which would blow up over a long stretch of constant demand.
 */
export interface Blend {
  weights: number[];
  /** The matrix of the normal equations, row by row. */
  products: number[];
  targets: number[];
}

export function emptyBlend(size: number): Blend {
  return { weights: zeros(size), products: zeros(size * size), targets: zeros(size) };
}

export function copyBlend({ weights, products, targets }: Blend): Blend {
  return { weights: weights.slice(), products: products.slice(), targets: targets.slice() };
}

export function blended({ weights }: Blend, inputs: readonly number[]): number {
  return inputs.reduce((sum, input, i) => sum + input * (weights[i] as number), 0);
}

/** Changes `blend`. `kept` is the share of the past to keep beyond the usual forgetting. */
export function fitBlend(blend: Blend, inputs: readonly number[], target: number, weight: number, kept = 1): void {
  const size = inputs.length;
  const { weights, products, targets } = blend;
  const forget = FORGET * kept;
  for (let i = 0; i < size; i++) {
    const weighted = weight * (inputs[i] as number);
    targets[i] = (targets[i] as number) * forget + weighted * target;
    for (let j = 0, at = i * size; j < size; j++, at++) {
      products[at] = (products[at] as number) * forget + weighted * (inputs[j] as number);
    }
  }
  for (let pass = 0; pass < PASSES; pass++) {
    for (let i = 0, row = 0; i < size; i++, row += size) {
      let rest = targets[i] as number;
      for (let j = 0; j < i; j++) rest -= (products[row + j] as number) * (weights[j] as number);
      for (let j = i + 1; j < size; j++) rest -= (products[row + j] as number) * (weights[j] as number);
      weights[i] = rest / ((products[row + i] as number) + RIDGE);
    }
  }
}
