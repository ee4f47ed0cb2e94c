import type { Build } from '../../../lib/model/build.ts';
import { isMix } from '../../../lib/model/capacity.ts';
import { nameSchema, toNumber } from '../../../lib/model/fields.ts';
import { RUNTIMES, type Runtime, runtimeOf } from '../../../lib/model/runtimes.ts';
import { type Service, serviceSchema } from '../../../lib/model/service.ts';
import { faultsOf } from '../../../lib/model/validate.ts';

export type IngressField = 'hostnames' | 'protocol' | 'tls' | 'certificate' | 'key' | 'proxyProtocol';

/** How clients come in, as typed or chosen. Empty stands for a field that is not set. */
type IngressDraft = Record<IngressField, string>;

type Ingress = Pick<Service, 'hostnames' | 'protocol' | 'tls' | 'proxyProtocol'>;

export const SUPPLIED = 'supplied';

function ingressDraftOf({ hostnames = [], protocol, tls, proxyProtocol }: Ingress): IngressDraft {
  const supplied = typeof tls === 'object' ? tls : undefined;
  return {
    hostnames: hostnames.join(', '),
    protocol: protocol ?? '',
    tls: typeof tls === 'object' ? SUPPLIED : (tls ?? ''),
    certificate: supplied?.certificate.secret ?? '',
    key: supplied?.key.secret ?? '',
    proxyProtocol: String(proxyProtocol ?? ''),
  };
}

/** Returns the draft's ingress fields, unchecked. */
function ingressIn({ hostnames, protocol, tls, certificate, key, proxyProtocol }: IngressDraft): object {
  const names = hostnames.split(/[\s,]+/).filter(Boolean);
  const supplied = { certificate: { secret: certificate.trim() }, key: { secret: key.trim() } };
  return {
    hostnames: names.length > 0 ? names : undefined,
    protocol: protocol || undefined,
    tls: tls === SUPPLIED ? supplied : tls || undefined,
    proxyProtocol: proxyProtocol ? proxyProtocol === 'true' : undefined,
  };
}

/** Returns the field that shows a fault at that path of a service. */
function ingressFieldAt([first, second]: string[]): IngressField | undefined {
  if (first === 'tls' && (second === 'certificate' || second === 'key')) return second;
  return (['hostnames', 'protocol', 'tls', 'proxyProtocol'] as const).find((field) => field === first);
}

export type TextField =
  'name' | 'port' | 'capacity' | 'responseTime' | 'health' | 'min' | 'max' | 'warm' | 'idle' | 'use';

export interface BuildDraft {
  /** Identifies the build while its name is being edited. */
  key: number;
  name: string;
  runtime: Runtime;
  image: string;
  /** One word on each line. Undefined if lines cannot show the command, which is then in `kept`. */
  command: string | undefined;
  kept: Partial<Build>;
}

/** A service as it stands in the form: what was typed, and the fields that the form does not show. */
export interface Draft extends Record<TextField, string>, IngressDraft {
  builds: BuildDraft[];
  kept: Partial<Service>;
}

export function newBuild(others: readonly BuildDraft[], runtime: Runtime): BuildDraft {
  const key = Math.max(0, ...others.map((build) => build.key + 1));
  // A `docker` build runs on the cluster too, and on any Docker host that joins later.
  const widest = RUNTIMES.find((other) => other === runtimeOf(runtime).alsoRuns) ?? runtime;
  return { key, name: others.length === 0 ? 'main' : '', runtime: widest, image: '', command: '', kept: {} };
}

export function blankDraft(runtime: Runtime): Draft {
  const optional = { capacity: '', responseTime: '', health: '', min: '', max: '', warm: '', idle: '', use: '' };
  // A process may run as a user who cannot listen on port 80.
  const port = runtimeOf(runtime).artifact === 'command' ? '8080' : '80';
  return {
    name: '',
    port,
    ...optional,
    ...ingressDraftOf({}),
    builds: [newBuild([], runtime)],
    kept: {},
  };
}

export function draftOf({ hostnames, protocol, tls, proxyProtocol, ...service }: Service): Draft {
  const { name, port, capacity, responseTime, health, replicas, use, builds, ...kept } = service;
  return {
    name,
    port: String(port),
    ...ingressDraftOf({ hostnames, protocol, tls, proxyProtocol }),
    capacity: String(capacity ?? ''),
    responseTime: String(responseTime ?? ''),
    health: typeof health === 'object' ? health.path : (health ?? ''),
    min: String(replicas.min),
    max: String(replicas.max),
    warm: String(replicas.warm ?? ''),
    idle: String(replicas.idle ?? ''),
    use: (isMix(use) ? Object.entries(use).map((share) => share.join(': ')) : [use ?? []].flat()).join(', '),
    builds: Object.entries(builds).map(([name, { runtime, image = '', command = [], ...kept }], key) => {
      const fitsLines = command.every((word) => word !== '' && !/[\r\n]/.test(word));
      const shown = fitsLines
        ? { command: command.join('\n'), kept }
        : { command: undefined, kept: { ...kept, command } };
      return { key, name, runtime, image, ...shown };
    }),
    kept,
  };
}

/** Text that is no number stays text, for the schema to take or refuse. */
function numberIn(text: string): number | string | undefined {
  return Number.isNaN(toNumber(text)) ? text.trim() || undefined : toNumber(text);
}

function buildIn({ runtime, image, command = '', kept }: BuildDraft): object {
  const words = command.split('\n').filter((word) => word !== '');
  return {
    runtime,
    image: (runtimeOf(runtime).artifact !== 'command' && image.trim()) || undefined,
    command: words.length > 0 ? words : undefined,
    ...kept,
  };
}

/** Parses "blue", "core, edge" or "blue: 80, green: 20". */
function useIn(text: string): unknown {
  const words = text
    .replace(/\s*:\s*/g, ':')
    .split(/[\s,]+/)
    .filter(Boolean);
  if (!text.includes(':')) return words.length > 1 ? words : words[0];
  const shares = words.map((word) => word.split(':'));
  return Object.fromEntries(shares.map(([build, ...share]) => [build, numberIn(share.join(':')) ?? '']));
}

/** Returns the draft as an unchecked service. Empty fields are left out. */
export function inputOf(draft: Draft): unknown {
  const health = draft.health.trim();
  const input = {
    name: draft.name.trim() || undefined,
    port: numberIn(draft.port),
    ...ingressIn(draft),
    capacity: numberIn(draft.capacity),
    responseTime: numberIn(draft.responseTime),
    replicas: Object.fromEntries((['min', 'max', 'warm', 'idle'] as const).map((key) => [key, numberIn(draft[key])])),
    health: health.startsWith('/') ? { path: health } : health || undefined,
    ...draft.kept,
    use: useIn(draft.use),
    builds: Object.fromEntries(draft.builds.map((build) => [build.name.trim(), buildIn(build)])),
  };
  // This drops the keys of empty fields, whose mere presence the schema would notice.
  return JSON.parse(JSON.stringify(input));
}

export function buildField({ key }: BuildDraft, field: 'name' | 'runtime' | 'image' | 'command'): string {
  return `build-${key}-${field}`;
}

export interface Fault {
  /** Undefined if the form does not show the field. */
  field: string | undefined;
  text: string;
}

/** Returns the faults of build names, which would be lost once the builds become keys of one map. */
export function buildNameFaults({ builds }: Draft): Fault[] {
  return builds.flatMap((build, position) => {
    const name = build.name.trim();
    const isRepeat = builds.findIndex((other) => other.name.trim() === name) < position;
    const text = isRepeat ? 'is taken by another build' : nameSchema.safeParse(name).error?.issues[0]?.message;
    return text ? { field: buildField(build, 'name'), text } : [];
  });
}

/** Checks the draft with the model's own schema. It returns a service only if there is no fault. */
export function checkDraft(draft: Draft, taken: readonly string[]): { service?: Service; faults: Fault[] } {
  const { data, error } = serviceSchema.safeParse(inputOf(draft), { reportInput: true });
  const faults = [
    ...(taken.includes(draft.name.trim()) ? [{ field: 'name', text: 'is taken by another service' }] : []),
    ...buildNameFaults(draft),
    ...(error?.issues ?? []).flatMap(faultsOf).map(({ path, text }): Fault => {
      const field = fieldAt(path.map(String), draft);
      if (field === 'health') return { field, text: 'must be tcp, ping or a path with no spaces, such as /healthz' };
      return { field, text: field ? text : `${path.map(String).join('.')} ${text}` };
    }),
  ];
  return { service: faults.length === 0 ? data : undefined, faults };
}

function fieldAt(path: string[], { builds }: Draft): string | undefined {
  const [first = '', second, third] = path;
  if (['name', 'port', 'capacity', 'responseTime', 'health', 'use'].includes(first)) return first;
  if (first === 'replicas') return second;
  const build = first === 'builds' ? builds.findLast(({ name }) => name.trim() === second) : undefined;
  if (!build) return ingressFieldAt(path);
  if (third === undefined) return buildField(build, 'name');
  const isShown = third === 'image' || (third === 'command' && build.command !== undefined);
  return isShown ? buildField(build, third) : undefined;
}
