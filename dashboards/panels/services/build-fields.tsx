import type { VNode } from 'preact';
import { RUNTIMES, type Runtime, runs, runtimeOf } from '../../../lib/model/runtimes.ts';
import { Button } from '../parts/index.tsx';
import { type BuildDraft, buildField } from './draft.ts';
import { type Checks, Field, Kept, Labelled } from './field.tsx';

interface Props {
  build: BuildDraft;
  /** Those that some host has. */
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

export function BuildFields({ build, runtimes, checks, onChange, onRemove }: Props): VNode {
  const isProcess = runtimeOf(build.runtime).artifact === 'command';
  const runtimeId = buildField(build, 'runtime');
  return (
    <fieldset class="et-fields">
      <legend>Build {build.name}</legend>
      <Field
        id={buildField(build, 'name')}
        label="Build name"
        hint="One way to run the service"
        value={build.name}
        checks={checks}
        onInput={(name) => onChange({ name })}
      />
      <Labelled id={runtimeId} label="Runtime" note={runtimeNote(build.runtime, runtimes)}>
        <select
          id={`et-${runtimeId}`}
          aria-describedby={`et-${runtimeId}-note`}
          value={build.runtime}
          onChange={(event) => onChange({ runtime: event.currentTarget.value as Runtime })}
        >
          {RUNTIMES.map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      </Labelled>
      {!isProcess && (
        <Field
          id={buildField(build, 'image')}
          label="Image"
          hint="Such as registry.example:5000/web:1"
          value={build.image}
          checks={checks}
          onInput={(image) => onChange({ image })}
        />
      )}
      {build.command !== undefined && (
        <Field
          id={buildField(build, 'command')}
          label="Command"
          hint={`The program and each argument on a line of its own, with no shell. ${isProcess ? 'It must listen on $(HOST) and $(PORT).' : 'Leave it empty for the image’s own.'}`}
          placeholder={isProcess ? 'python3\n-m\nhttp.server\n--bind\n$(HOST)\n$(PORT)' : undefined}
          rows={Math.min(Math.max(build.command.split('\n').length, isProcess && !build.command ? 6 : 2), 12)}
          value={build.command}
          checks={checks}
          onInput={(command) => onChange({ command })}
        />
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
