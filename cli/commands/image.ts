import { machine } from 'node:os';
import { Command, InvalidArgumentError, Option } from 'commander';
import { EdgetideError, messageOf } from '../../lib/model/errors.ts';
import {
  FLAVOURS,
  type FlavourName,
  HYPERVISORS,
  type Hypervisor,
  type ImagePart,
  ociArchitecture,
  type UnikernelConfig,
  unikernelConfigSchema,
} from '../../lib/model/image.ts';
import type { ListedImage } from '../../lib/model/image-list.ts';
import { formatSize, memoryBytes } from '../../lib/model/units.ts';
import { quote, validate } from '../../lib/model/validate.ts';
import type { PushProgress } from '../../repository/push.ts';
import { isRepository, parseReference, parseRegistryName } from '../../repository/reference.ts';
import { accessTo, type RegistryFlags, readLogins, withRegistryOptions } from '../support/logins.ts';
import { commandGroup } from '../support/options.ts';
import { joinLines, listing, ProgressLine, printable, report, shortDigest } from '../support/output.ts';

interface PushOptions extends RegistryFlags, Partial<Record<ImagePart, string>> {
  flavour: FlavourName;
  hypervisor?: Hypervisor;
  arch?: string;
  mode?: UnikernelConfig['mode'];
  cmdline?: string;
  memory?: number;
  add?: boolean;
}

export function imageCommand(): Command {
  const push = new Command('push')
    .description('store a unikernel in a registry')
    .argument('<reference>', 'such as registry.example:5000/web:1')
    .addOption(new Option('--flavour <name>', 'its family').choices(FLAVOURS).makeOptionMandatory())
    .addOption(
      new Option('--hypervisor <name>', 'what it is built for; by default what the kernel says').choices(HYPERVISORS),
    )
    .option('--arch <name>', 'its architecture; by default what the kernel says')
    .addOption(new Option('--mode <mode>', 'how Xen runs it; by default what the kernel says').choices(['pv', 'pvh']))
    .option('--kernel <file>', 'the kernel')
    .option('--initrd <file>', 'an initial RAM disk')
    .option('--disk <file>', 'a raw disk')
    .option('--click <file>', 'a Click configuration')
    .option('--cmdline <text>', 'its own arguments; for the custom flavour, the whole template')
    .option('--memory <size>', 'the memory for builds that set none, such as 64Mi', memoryOption)
    .option('--add', 'keep the tag’s other platforms')
    .action(pushUnikernel);
  const list = new Command('ls')
    .description('list containers and unikernels')
    .argument('[registry[/repository]]', 'default: the registries that you are logged in to')
    .action(listAll);
  return commandGroup('image', 'push and list images', [push, list].map(withRegistryOptions));
}

function memoryOption(text: string): number {
  const bytes = memoryBytes(text);
  if (bytes >= 2 ** 20) return bytes;
  throw new InvalidArgumentError('It must be a size of at least 1Mi, such as 64Mi.');
}

async function pushUnikernel(image: string, options: PushOptions): Promise<void> {
  const { flavour, hypervisor, arch, mode, cmdline, memory } = options;
  const { kernel, initrd, disk, click, add } = options;
  const { platformFor, readKernel } = await import('../../repository/kernel-headers.ts');
  // The push itself says why a file cannot be read.
  const headers = kernel === undefined ? undefined : await readKernel(kernel).catch(() => undefined);
  const given = { flavour, hypervisor, mode, architecture: arch && ociArchitecture(arch) };
  const fields = { ...platformFor(headers, given, ociArchitecture(machine())), cmdline, memory };
  const config = validate(unikernelConfigSchema, fields, { name: 'The image', remedy: 'Correct that option.' });
  const access = accessTo(parseReference(image).registry, options);

  const { pushImage } = await import('../../repository/push.ts');
  const progress = new ProgressLine();
  const onProgress = (step: PushProgress): void => showPush(progress, step);
  const push = { config, files: { kernel, initrd, disk, click }, add, onProgress };
  const pushed = await pushImage(image, access, push).finally(() => progress.clear());
  report(options, pushed, `${image} is now ${pushed.reference}, for ${pushed.platforms.join(' and ')}.`);
}

export function showPush(progress: ProgressLine, { part, stage, done, size }: PushProgress, now?: number): void {
  const file = `${part.padEnd(6)} ${formatSize(size).padStart(8)}`;
  if (stage === 'sent') progress.finish(`${file}  sent`);
  else if (stage === 'present') progress.finish(`${file}  already there`);
  else progress.update(`${file}  ${stage} ${Math.floor((100 * done) / size)}%`, now);
}

/** Returns the registry, and the repository if the text names one. */
function parsePlace(text: string): [string, string?] {
  const [, host = '', path] = /^((?:https?:\/\/)?[^/]*)\/?(.*)$/s.exec(text) ?? [];
  const registry = parseRegistryName(host);
  if (!path) return [registry];
  if (isRepository(path)) return [registry, parseReference(`${registry}/${path}`).repository];
  const remedy = 'Give one without a tag, such as registry.example:5000/web.';
  throw new EdgetideError('invalid', `${quote(path)} is not the name of a repository.`, remedy);
}

async function listAll(place: string | undefined, options: RegistryFlags): Promise<void> {
  if (place === undefined && options.plainHttp) {
    // For all registries, it would send every stored password in the clear.
    throw new EdgetideError('invalid', '--plain-http is for one registry.', 'Name it: `edgetide image ls HOST`.');
  }
  const places = place === undefined ? [...readLogins().keys()].map(parsePlace) : [parsePlace(place)];
  if (places.length === 0) {
    const remedy = 'Name one, or run `edgetide registry login HOST`.';
    throw new EdgetideError('invalid', 'You are not logged in to any registry.', remedy);
  }
  const { listImages } = await import('../../repository/list.ts');
  const results = await Promise.allSettled(
    places.map(([registry, repository]) => listImages(registry, repository, accessTo(registry, options))),
  );
  // One registry that is down does not hide the others.
  const images = results.flatMap((result) => (result.status === 'fulfilled' ? result.value : []));
  const failures = results.flatMap((result) => (result.status === 'rejected' ? messageOf(result.reason) : []));
  if (failures.length < places.length) report(options, { images }, imagesText(images));
  for (const failure of failures) console.error(printable(failure));
  if (failures.length > 0) process.exitCode = 1;
}

function imagesText(images: ListedImage[]): string {
  const rows = images.flatMap((image) => {
    if ('problem' in image) return [[image.name, 'other', '-', '-', '-', '-']];
    return image.platforms.map(({ architecture, size, unikernel }) => [
      image.name,
      image.kind,
      unikernel?.flavour ?? '-',
      `${unikernel?.hypervisor ?? 'linux'}/${architecture}`,
      formatSize(size),
      shortDigest(image.reference),
    ]);
  });
  const problems = images.flatMap((image) => ('problem' in image ? image.problem : []));
  const none = 'No images. Store one with `edgetide image push` or `docker push`.';
  return joinLines([listing(['IMAGE', 'KIND', 'FLAVOUR', 'PLATFORM', 'SIZE', 'DIGEST'], rows, none), ...problems]);
}
