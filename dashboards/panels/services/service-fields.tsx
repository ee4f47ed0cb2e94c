import type { VNode } from 'preact';
import { frontFields, speaksHttp } from '../../../lib/model/front.ts';
import { DEFAULT_RUNTIME, type Runtime } from '../../../lib/model/runtimes.ts';
import { SERVICE_DEFAULTS } from '../../../lib/model/service.ts';
import { Button } from '../parts/index.tsx';
import { BuildFields } from './build-fields.tsx';
import { type BuildDraft, type Draft, newBuild, type TextField } from './draft.ts';
import { type Checks, Field, Kept } from './field.tsx';
import { FrontFields } from './front-fields.tsx';

interface Props {
  draft: Draft;
  isNew: boolean;
  runtimes: readonly Runtime[];
  /** In seconds. */
  interval: number;
  checks: Checks;
  onChange(draft: Draft): void;
}

export function ServiceFields({ draft, isNew, runtimes, interval, checks, onChange }: Props): VNode {
  const field = (id: TextField, label: string, hint: string, fallback?: string | number): VNode => (
    <Field
      id={id}
      label={label}
      hint={hint}
      placeholder={fallback?.toString()}
      readOnly={id === 'name' && !isNew}
      value={draft[id]}
      checks={checks}
      onInput={(text) => onChange({ ...draft, [id]: text })}
    />
  );
  const front = {
    port: Number(draft.port),
    protocol: frontFields.protocol.safeParse(draft.protocol).data,
    tls: draft.tls ? ('auto' as const) : undefined,
  };
  const usualProbe = speaksHttp(front) ? 'GET /, under 500' : SERVICE_DEFAULTS.health;
  const setBuilds = (builds: BuildDraft[]): void => onChange({ ...draft, builds });
  return (
    <>
      <fieldset class="et-fields">
        <legend>Service</legend>
        {field('name', 'Name', isNew ? 'Its name in DNS' : 'For another name, make a copy')}
        {field('port', 'Port', 'Where clients connect')}
        {field('capacity', 'Capacity', `Of one instance: requests per ${interval} s, a rate such as 200/s, or 0.6 cpu`)}
        {field('health', 'Health check', 'tcp, ping, or an HTTP path such as /healthz', usualProbe)}
        {field('use', 'Build to run', 'Or several in order, or a mix: blue: 80, green: 20', draft.builds[0]?.name)}
        <Kept fields={draft.kept} />
      </fieldset>
      <FrontFields draft={draft} checks={checks} onChange={(changes) => onChange({ ...draft, ...changes })} />
      <fieldset class="et-fields">
        <legend>Instances</legend>
        {field('min', 'Minimum', 'With 0 it sleeps when unused', SERVICE_DEFAULTS.min)}
        {field('max', 'Maximum', 'Over all hosts', Math.max(Number(draft.min) || 0, SERVICE_DEFAULTS.max))}
        {field('warm', 'Warm', 'Kept paused, for a quick start', 0)}
        {field('idle', 'Idle time', 'Seconds unused before it sleeps', SERVICE_DEFAULTS.idle)}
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
          onRemove={
            draft.builds.length > 1 ? () => setBuilds(draft.builds.filter((each) => each !== build)) : undefined
          }
        />
      ))}
      <div>
        <Button onClick={() => setBuilds([...draft.builds, newBuild(draft.builds, runtimes[0] ?? DEFAULT_RUNTIME)])}>
          Add a build
        </Button>
      </div>
    </>
  );
}
