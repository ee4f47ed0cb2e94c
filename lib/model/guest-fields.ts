import { EdgetideError } from './errors.ts';
import { FLAVOUR_RULES, isXenPv } from './flavour-rules.ts';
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

type Image = Omit<UnikernelConfig, 'architecture'>;
type GuestFields = Pick<InstanceSpec, 'env' | 'command' | 'files'>;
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

/** A build's `command` replaces the image's, and its `env` adds to the image's. */
export function withImageDefaults(
  build: GuestFields,
  { flavour, command = [], env, unikraft }: Image,
): { env: Record<string, string>; command: string[] } {
  // Image builders add a PATH to anything, also to a guest that has no environment.
  const hasEnvironment = FLAVOUR_RULES[flavour].takes.includes('env') && unikraft?.variables !== 0;
  return { env: { ...(hasEnvironment && env), ...build.env }, command: build.command ?? command };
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
  if (image.flavour === 'mirageos' && isXenPv(image) && !word.includes('=')) {
    return [`would drop the word ${word} of its command`, 'On Xen PV it reads only words such as --port=80.'];
  }
  return undefined;
}

/** Beyond these counts Unikraft drops variables, and merges arguments, without a word. */
function countFault(
  { env = {}, command = [] }: Pick<InstanceSpec, 'env' | 'command'>,
  { flavour, unikraft: { variables: most = UNIKRAFT_VARIABLES } = {} }: Image,
): Fault | undefined {
  if (flavour !== 'unikraft') return undefined;
  const variables = Object.keys(env).length;
  if (variables > 0 && most === 0) return ['takes no env', 'Build it with CONFIG_LIBPOSIX_ENVIRON_LIBPARAM.'];
  if (variables > most) return [`takes at most ${most} entries in env`, 'Use fewer.'];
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
      return [
        `cannot be given ${field}.${key}`,
        'Use printable ASCII, without quotes or backslashes. A value from the image can be replaced in the build.',
      ];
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

function kernelFault({ files = {} }: GuestFields, { flavour, unikraft }: Image): Fault | undefined {
  if (unikraft?.takesAddress === false) {
    const option = unikraft.hasOldParameters ? 'LIBUKLIBPARAM' : 'LIBUKNETDEV_EINFO_LIBPARAM';
    return ['cannot be told its address', `Choose an image that was built with CONFIG_${option}.`];
  }
  if (Object.keys(files).length === 0) return undefined;
  if (!FLAVOUR_RULES[flavour].takes.includes('files')) return ['takes no files', 'Put them in its image.'];
  if (unikraft?.takesFiles !== false) return undefined;
  const remedy =
    'Build it from Unikraft 0.16.2 or later, with LIBUKCPIO, and with LIBVFSCORE_AUTOMOUNT_UP or both ' +
    'LIBPOSIX_VFS_FSTAB_USER and _BUILTIN.';
  return ['takes no files, since it cannot extract an initrd', remedy];
}

/** Throws unless an address, and the build's fields exactly as they are written, can reach a guest of this image. */
export function checkGuestFields(build: GuestFields, image: Image): void {
  const fields = withImageDefaults(build, image);
  const fault =
    kernelFault(build, image) ??
    faultIn('env', Object.entries(fields.env), image) ??
    faultIn('command', Object.entries(fields.command), image) ??
    countFault(fields, image) ??
    lengthFault(fields, image);
  if (fault) throw new EdgetideError('invalid', `This ${image.flavour} guest ${fault[0]}.`, fault[1]);
}
