import { EdgetideError } from './errors.ts';
import { FLAVOUR_RULES, modeOf } from './flavour-rules.ts';
import type { UnikernelConfig } from './image.ts';
import type { InstanceSpec } from './instance.ts';

// Xen's start page holds 1,024 bytes with the closing NUL. Other loaders take more, but one limit keeps a build
// that works on one hypervisor working on the other.
export const LONGEST_CMDLINE = 1023;

// Guests split their command lines with tiny parsers that know quotes but few escapes, so these cannot be protected.
const UNQUOTABLE = /["'\\]|[^ -~]/;

// Unikraft splits its command line into at most 60 words, of which up to five are the loader's and the agent's.
const UNIKRAFT_WORDS = 55;
const UNIKRAFT_VARIABLES = 8;

type Image = Pick<UnikernelConfig, 'flavour' | 'cmdline' | 'mode'>;
type Fault = [problem: string, remedy: string];

export function quoted(word: string, mark: '"' | "'" = '"'): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : mark + word + mark;
}

/** The build's command takes the place of the image's arguments, as it does that of a container's CMD. */
export function argumentsOf(
  { command, imageArguments }: { command: readonly string[]; imageArguments: string },
  mark: '"' | "'" = '"',
): string {
  return command.length > 0 ? command.map((word) => quoted(word, mark)).join(' ') : imageArguments;
}

function variableFault(name: string, value: string, { flavour, cmdline = '' }: Image): Fault | undefined {
  const problem = `cannot be given env.${name}`;
  if (flavour === 'linux' && !/^[A-Z_][A-Z0-9_]*$/.test(name)) {
    return [problem, 'Name it in capitals, or the kernel may take it for a parameter of its own.'];
  }
  if (!value.includes(' ')) return undefined;
  if (flavour === 'osv') return [problem, 'Its loader splits options at every space, so use none.'];
  if (cmdline.includes(`$(${name})`))
    return [problem, 'The image puts it on its command line unquoted, so use no spaces.'];
  return undefined;
}

function wordFault(word: string, image: Image): Fault | undefined {
  if (word === '') return ['would drop an empty word of its command', 'Remove it.'];
  if (image.flavour === 'mirageos' && modeOf(image) === 'pv' && !word.includes('=')) {
    return [`would drop the word ${word} of its command`, 'On Xen PV it reads only words such as --port=80.'];
  }
  return undefined;
}

/** Beyond these counts Unikraft drops variables, and merges arguments, without a word. */
function countFault(
  { env = {}, command = [] }: Pick<InstanceSpec, 'env' | 'command'>,
  { flavour }: Image,
): Fault | undefined {
  if (flavour !== 'unikraft') return undefined;
  const variables = Object.keys(env).length;
  if (variables > UNIKRAFT_VARIABLES) return [`takes at most ${UNIKRAFT_VARIABLES} entries in env`, 'Use fewer.'];
  if (variables + command.length <= UNIKRAFT_WORDS) return undefined;
  return [`takes at most ${UNIKRAFT_WORDS} entries in env and command together`, 'Use fewer.'];
}

function faultIn(field: 'env' | 'command', values: [string, string][], image: Image): Fault | undefined {
  const { flavour } = image;
  if (values.length > 0 && !FLAVOUR_RULES[flavour].takes.includes(field)) {
    return [`takes no ${field}`, 'Set it only on the builds that use it.'];
  }
  for (const [key, value] of values) {
    if (UNQUOTABLE.test(value)) {
      return [`cannot be given ${field}.${key}`, 'Use printable ASCII, without quotes or backslashes.'];
    }
    const fault = field === 'env' ? variableFault(key, value, image) : wordFault(value, image);
    if (fault) return fault;
  }
  return undefined;
}

/** Refuses what is surely too long. The exact length depends on the address, so the agent checks again. */
function lengthFault(
  { env = {}, command = [] }: Pick<InstanceSpec, 'env' | 'command'>,
  { flavour }: Image,
): Fault | undefined {
  if (flavour === 'rumprun' || flavour === 'clickos') return undefined;
  const { length } = [...command, ...(flavour === 'custom' ? [] : Object.entries(env).flat())].join(' ');
  if (length <= LONGEST_CMDLINE) return undefined;
  return [
    `would need a command line of over ${length} bytes, and the limit is ${LONGEST_CMDLINE}`,
    'Shorten env or command.',
  ];
}

/** Throws unless the build's `env` and `command` can reach a guest of this image exactly as they are written. */
export function checkGuestFields(build: Pick<InstanceSpec, 'env' | 'command'>, image: Image): void {
  const fault =
    faultIn('env', Object.entries(build.env ?? {}), image) ??
    faultIn('command', Object.entries(build.command ?? []), image) ??
    countFault(build, image) ??
    lengthFault(build, image);
  if (fault) throw new EdgetideError('invalid', `This ${image.flavour} guest ${fault[0]}.`, fault[1]);
}
