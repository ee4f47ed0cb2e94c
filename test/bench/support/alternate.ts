import type { Series } from '../comparison.ts';

type Samples<Sample> = { [Name in keyof Sample]: Sample[Name][] };

/**
 * Takes one sample of each contender per round. Each round begins with the next contender, so that neither a drift
 * of the machine nor a place in the order favours one.
 */
export async function alternate<Sample extends object>(
  contenders: { [Name in keyof Sample]: () => Promise<Sample[Name]> },
  rounds: number,
  afterRound?: () => Promise<unknown>,
): Promise<Samples<Sample>> {
  const names = Object.keys(contenders) as (keyof Sample)[];
  const samples = {} as Samples<Sample>;
  for (const name of names) samples[name] = [];
  for (let round = 0; round < rounds; round++) {
    const first = round % names.length;
    for (const name of [...names.slice(first), ...names.slice(0, first)]) samples[name].push(await contenders[name]());
    await afterRound?.();
  }
  return samples;
}

export function series(name: string, samples: number[]): Series {
  return { name, samples };
}
