import { z } from 'zod';
import { validate } from '../model/validate.ts';
import { asDemand, type Forecast } from './predictor.ts';

const LONGEST_NOTE = 200;

const answerSchema = z.object({
  forecast: z.array(z.number('must be a finite number'), 'must be a list of numbers'),
  training: z.boolean('must be true or false').nullish(),
  note: z.string('must be text').nullish(),
});

/** Checks the answer of a user's own predictor. `who` names the predictor at the start of an error's sentence. */
export function forecastOf(answer: unknown, steps: number, who: string): Forecast {
  const schema = answerSchema.refine(({ forecast }) => forecast.length === steps, {
    path: ['forecast'],
    message: `must have a number for each step, which is ${steps}`,
  });
  const { forecast, training, note } = validate(schema, answer, {
    name: `${who}’s answer`,
    remedy: 'Correct the predictor; docs/reference/nodes.md says what it must give.',
  });
  const words = note?.slice(0, LONGEST_NOTE) || (training ? 'training' : undefined);
  return { values: forecast.map(asDemand), training: training === true, ...(words && { note: words }) };
}
