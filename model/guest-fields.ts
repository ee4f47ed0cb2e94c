import type { Build } from './build.ts';
import { EdgetideError } from './errors.ts';
import { FLAVOUR_RULES } from './flavour-rules.ts';
import type { FlavourName } from './image.ts';

// Guests split their command lines with tiny parsers that know quotes but no escapes, so these cannot be protected.
const UNQUOTABLE = /["'\\]|[^ -~]/;

/** Throws unless the build's `env` and `command` can reach a guest of this flavour exactly as they are written. */
export function checkGuestFields(build: Pick<Build, 'env' | 'command'>, flavour: FlavourName): void {
  const refuse = (problem: string, remedy: string): never => {
    throw new EdgetideError('invalid', `A ${flavour} guest ${problem}.`, remedy);
  };
  for (const field of ['env', 'command'] as const) {
    const values = Object.entries(build[field] ?? {});
    if (values.length > 0 && !FLAVOUR_RULES[flavour].takes.includes(field)) {
      refuse(`takes no ${field}`, 'Set it only on the builds that use it.');
    }
    // Beyond these it drops variables, and merges arguments, without a word.
    const most = flavour === 'unikraft' ? { env: 8, command: 48 }[field] : Infinity;
    if (values.length > most) refuse(`takes at most ${most} entries in ${field}`, 'Use fewer.');
    for (const [key, value] of values) {
      if (field === 'command' && value === '') refuse('would drop an empty word of its command', 'Remove it.');
      if (UNQUOTABLE.test(value)) {
        refuse(`cannot be given ${field}.${key}`, 'Use printable ASCII, without quotes or backslashes.');
      }
      if (flavour === 'osv' && field === 'env' && value.includes(' ')) {
        refuse(`cannot be given env.${key}`, 'Its loader splits options at every space, so use none.');
      }
    }
  }
}
