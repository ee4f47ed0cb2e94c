import type { ComponentChildren, VNode } from 'preact';
import { ingressFields, speaksHttp } from '../../../lib/model/ingress.ts';
import { DEFAULT_RUNTIME, RUNTIMES, type Runtime, runs, runtimeOf } from '../../../lib/model/runtimes.ts';
import { SERVICE_DEFAULTS } from '../../../lib/model/service.ts';
import { Button, Select } from '../parts/index.tsx';
import { focusNext } from '../shell/focus.ts';
import type { IngressField } from './draft.ts';
import { type BuildDraft, buildField, type Draft, newBuild, SUPPLIED, type TextField } from './draft.ts';

/** What a field needs to know of the form's faults. */
export interface Checks {
  faultOf(field: string): string | undefined;
  /** Notes that the user has left the field, so its fault may now be shown. */
  touch(field: string): void;
}

interface FieldProps {
  id: string;
  label: string;
  hint: string;
  value: string;
  checks: Checks;
  onInput(text: string): void;
  placeholder?: string;
  readOnly?: boolean;
  /** Makes it a text area of that many lines. */
  rows?: number;
  /** Makes it a choice. */
  options?: readonly (string | [value: string, text: string])[];
}

function Field({ id, label, hint, checks, onInput, rows, options, ...rest }: FieldProps): VNode {
  const fault = checks.faultOf(id);
  const control = {
    ...rest,
    id: `et-${id}`,
    'aria-invalid': fault !== undefined,
    'aria-describedby': `et-${id}-note`,
    onBlur: () => checks.touch(id),
  };
  const typed = {
    ...control,
    autocomplete: 'off',
    autocapitalize: 'off',
    spellcheck: false,
    onInput: (event: { currentTarget: { value: string } }) => onInput(event.currentTarget.value),
  } as const;
  return (
    <Labelled id={id} label={label} note={fault ? `It ${fault}.` : hint} isWide={rows !== undefined}>
      {options && <Select {...control} options={options} onChoose={onInput} />}
      {!options && (rows ? <textarea {...typed} rows={rows} wrap="off" /> : <input {...typed} type="text" />)}
    </Labelled>
  );
}

export function Labelled(props: {
  id: string;
  label: string;
  note: string;
  isWide?: boolean;
  children: ComponentChildren;
}): VNode {
  return (
    <div class={props.isWide ? 'et-field et-field-wide' : 'et-field'}>
      <label for={`et-${props.id}`}>{props.label}</label>
      {props.children}
      <small id={`et-${props.id}-note`}>{props.note}</small>
    </div>
  );
}

/** Names the fields that the form does not show. */
function Kept({ fields }: { fields: object }): VNode | null {
  const names = Object.keys(fields);
  if (names.length === 0) return null;
  return <p class="et-muted et-field-wide">Also set, and kept: {names.join(', ')}. Change these in the YAML view.</p>;
}

interface BuildFieldsProps {
  build: BuildDraft;
  /** The runtimes that some host offers. */
  runtimes: readonly Runtime[];
  checks: Checks;
  onChange(changes: Partial<BuildDraft>): void;
  onRemove?(): void;
}

function runtimeNote(wanted: Runtime, offered: readonly Runtime[]): string {
  if (!offered.some((runtime) => runs(runtime, wanted))) return 'No host has it yet';
  if (runtimeOf(wanted).network === 'cluster') return 'Runs on clusters only';
  return offered.some((runtime) => runtimeOf(runtime).alsoRuns === wanted) ? 'Runs on Docker hosts and clusters' : '';
}

function BuildFields({ build, runtimes, checks, onChange, onRemove }: BuildFieldsProps): VNode {
  const isProcess = runtimeOf(build.runtime).artifact === 'command';
  const field = (
    name: Parameters<typeof buildField>[1],
    label: string,
    hint: string,
    more?: Partial<FieldProps>,
  ): VNode => (
    <Field
      id={buildField(build, name)}
      value={build[name] ?? ''}
      onInput={(text) => onChange({ [name]: text })}
      {...{ label, hint, checks, ...more }}
    />
  );
  const commandHint = isProcess ? 'It must listen on $(HOST) and $(PORT).' : 'Leave it empty for the image’s own.';
  return (
    <fieldset class="et-fields">
      <legend>Build {build.name}</legend>
      {field('name', 'Build name', 'One way to run the service')}
      {field('runtime', 'Runtime', runtimeNote(build.runtime, runtimes), { options: RUNTIMES })}
      {!isProcess && field('image', 'Image', 'Such as registry.example:5000/web:1')}
      {build.command !== undefined &&
        field(
          'command',
          'Command',
          `The program and each argument on a line of its own, with no shell. ${commandHint}`,
          {
            placeholder: isProcess ? 'python3\n-m\nhttp.server\n--bind\n$(HOST)\n$(PORT)' : undefined,
            rows: Math.min(Math.max(build.command.split('\n').length, isProcess && !build.command ? 6 : 2), 12),
          },
        )}
      <Kept fields={build.kept} />
      {onRemove && (
        <div class="et-field-wide">
          <Button onClick={onRemove}>Remove this build</Button>
        </div>
      )}
    </fieldset>
  );
}

const ADD_BUILD = 'et-add-build';
const TLS = Object.entries({ '': 'None', auto: 'Automatic', [SUPPLIED]: 'My own certificate' });
const PROTOCOLS = Object.entries({ '': 'By port and TLS', http: 'HTTP', tcp: 'TCP' });
const PROXY_PROTOCOL = Object.entries({ '': 'Default (off)', true: 'On', false: 'Off' });

interface ServiceFieldsProps {
  draft: Draft;
  isNew: boolean;
  runtimes: readonly Runtime[];
  /** In seconds. */
  interval: number;
  checks: Checks;
  onChange(draft: Draft): void;
}

export function ServiceFields({ draft, isNew, runtimes, interval, checks, onChange }: ServiceFieldsProps): VNode {
  const field = (id: TextField | IngressField, label: string, hint: string, more?: Partial<FieldProps>): VNode => (
    <Field
      value={draft[id]}
      onInput={(text) => onChange({ ...draft, [id]: text })}
      {...{ id, label, hint, checks, ...more }}
    />
  );
  const orElse = (fallback?: string | number): Partial<FieldProps> => ({ placeholder: fallback?.toString() });
  const ingress = {
    port: Number(draft.port),
    protocol: ingressFields.protocol.safeParse(draft.protocol).data,
    tls: draft.tls ? ('auto' as const) : undefined,
  };
  const usualProbe = speaksHttp(ingress) ? 'GET /, under 500' : SERVICE_DEFAULTS.health;
  const setBuilds = (builds: BuildDraft[]): void => onChange({ ...draft, builds });
  function addBuild(): void {
    const build = newBuild(draft.builds, runtimes[0] ?? DEFAULT_RUNTIME);
    focusNext(`et-${buildField(build, 'name')}`);
    setBuilds([...draft.builds, build]);
  }
  function removeBuild(build: BuildDraft): void {
    focusNext(ADD_BUILD);
    setBuilds(draft.builds.filter((each) => each !== build));
  }
  return (
    <>
      <fieldset class="et-fields">
        <legend>Service</legend>
        {field('name', 'Name', isNew ? 'Its name in DNS' : 'For another name, make a copy', { readOnly: !isNew })}
        {field('port', 'Port', 'Where clients connect')}
        {field(
          'capacity',
          'Capacity',
          `Of one instance: requests per ${interval} s, a rate such as 200/s, or 0.6 cpu`,
          orElse('learned'),
        )}
        {field('responseTime', 'Response time', 'The seconds to answer within, if the capacity is learned')}
        {field('health', 'Health check', 'tcp, ping, or an HTTP path such as /healthz', orElse(usualProbe))}
        {field(
          'use',
          'Build to run',
          'Or several in order, or a mix: blue: 80, green: 20',
          orElse(draft.builds[0]?.name),
        )}
        <Kept fields={draft.kept} />
      </fieldset>
      <fieldset class="et-fields">
        <legend>Clients</legend>
        {field('hostnames', 'Domains', 'Its hostnames, such as example.com, www.example.com')}
        {field('tls', 'TLS', 'Ended on a forwarded host', { options: TLS })}
        {draft.tls === SUPPLIED && field('certificate', 'Certificate', 'The secret that holds its chain')}
        {draft.tls === SUPPLIED && field('key', 'Key', 'The secret that holds its key')}
        {field('protocol', 'Protocol', 'HTTP, unless set, on port 80 or with TLS', { options: PROTOCOLS })}
        {field('proxyProtocol', 'PROXY header', 'Tells an instance its client’s address', { options: PROXY_PROTOCOL })}
      </fieldset>
      <fieldset class="et-fields">
        <legend>Instances</legend>
        {field('min', 'Minimum', 'With 0 it sleeps when unused', orElse(SERVICE_DEFAULTS.min))}
        {field('max', 'Maximum', 'Over all hosts', orElse(Math.max(Number(draft.min) || 0, SERVICE_DEFAULTS.max)))}
        {field('warm', 'Warm', 'Kept paused, for a quick start', orElse(0))}
        {field('idle', 'Idle time', 'Seconds unused before it sleeps', orElse(SERVICE_DEFAULTS.idle))}
      </fieldset>
      {draft.builds.map((build) => (
        <BuildFields
          key={build.key}
          build={build}
          runtimes={runtimes}
          checks={checks}
          onChange={(changes) =>
            setBuilds(draft.builds.map((each) => (each === build ? { ...each, ...changes } : each)))
          }
          onRemove={draft.builds.length > 1 ? () => removeBuild(build) : undefined}
        />
      ))}
      <div>
        <Button id={ADD_BUILD} onClick={addBuild}>
          Add a build
        </Button>
      </div>
    </>
  );
}
