import { z } from 'zod';
import { EdgetideError, ERROR_KINDS, type ErrorKind, messageOf } from './errors.ts';

const STATUS_BY_KIND: Record<ErrorKind, number> = {
  invalid: 400,
  unauthorized: 401,
  'not-found': 404,
  conflict: 409,
  unavailable: 503,
};

/** The client calls this on a failure, so that a command whose request succeeds need not load zod. */
const makeErrorBodySchema = () =>
  z.object({
    error: z.object({
      kind: z.enum(ERROR_KINDS),
      problem: z.string(),
      remedy: z.string(),
      choices: z.array(z.string()).optional().describe('The values to choose from, if the remedy is a choice'),
    }),
  });
export const errorBodySchema = makeErrorBodySchema();
export type ErrorBody = z.output<typeof errorBodySchema>;

/** Returns the status and body with which both HTTP APIs answer a failure. */
export function errorResponse(error: unknown): { status: number; body: ErrorBody } {
  if (error instanceof EdgetideError) {
    const { kind, problem, remedy, choices } = error;
    return { status: STATUS_BY_KIND[kind], body: { error: { kind, problem, remedy, ...(choices && { choices }) } } };
  }
  const problem = `The request failed: ${messageOf(error)}.`;
  return { status: 500, body: { error: { kind: 'unavailable', problem, remedy: 'Look at the server’s log.' } } };
}

/** Returns the error in a response's body, if it is one of Edgetide's. */
export function errorFromResponse(text: string): EdgetideError | undefined {
  try {
    const { kind, problem, remedy, choices } = makeErrorBodySchema().parse(JSON.parse(text)).error;
    return new EdgetideError(kind, problem, remedy, choices);
  } catch {
    return undefined;
  }
}
