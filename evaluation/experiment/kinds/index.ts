import type { Design } from '../run/kind.ts';
import type { Variant } from '../run/variants.ts';
import type { ScenarioFile } from '../scenario/file.ts';
import { density } from './density.ts';
import { deployment } from './deployment.ts';
import { elasticity } from './elasticity.ts';
import { hybrid } from './hybrid.ts';
import { operation } from './operation.ts';
import { saturation } from './saturation.ts';

export function designOf({ scenario, refusal }: ScenarioFile, variants: Variant[]): Design {
  switch (scenario.kind) {
    case 'deployment': {
      const design = deployment(scenario, variants);
      if (design.cases.length > 0) return design;
      throw refusal(['images'], 'is only pulled, and processes have no image', 'Add local, or a build with an image.');
    }
    case 'operation':
      return operation(scenario, variants);
    case 'elasticity':
      return elasticity(scenario, variants, refusal);
    case 'density':
      return density(scenario, variants);
    case 'saturation':
      return saturation(scenario, variants);
    case 'hybrid':
      return hybrid(scenario, variants);
  }
}
