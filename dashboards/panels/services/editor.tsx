import type { VNode } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { stringify } from 'yaml';
import type { Applied } from '../../../lib/model/api-wire.ts';
import { EdgetideError } from '../../../lib/model/errors.ts';
import { DEFAULT_RUNTIME } from '../../../lib/model/runtimes.ts';
import type { Service } from '../../../lib/model/service.ts';
import { parseServiceFile } from '../../../lib/model/service-file.ts';
import { Button, Card, Failure, Notice } from '../parts/index.tsx';
import { api, useAction } from '../shell/api.ts';
import { blankDraft, buildNameFaults, checkDraft, type Draft, draftOf, inputOf } from './draft.ts';
import type { EditorProps } from './editing.ts';
import { type Checks, Labelled, ServiceFields } from './service-fields.tsx';
import { keepForm, unappliedForm } from './unapplied.ts';

function yamlOf(draft: Draft): string {
  return stringify(inputOf(draft), { lineWidth: 0 });
}

/** The form, and its YAML view. It brings the schema and the YAML parser, so it is loaded only when opened. */
export function Editor({ from, revision, opener, status, onApplied, onCancel }: EditorProps): VNode {
  const runtimes = status.outline.runtimes;
  const [first] = useState(() => (from ? draftOf(from) : blankDraft(runtimes[0] ?? DEFAULT_RUNTIME)));
  const [draft, setDraft] = useState(unappliedForm()?.draft ?? first);
  const [yaml, setYaml] = useState(unappliedForm()?.yaml);
  const [touched, setTouched] = useState<string[]>([]);
  const [tries, setTries] = useState(0);
  const { run, isBusy, error } = useAction();
  const form = useRef<HTMLFormElement>(null);
  useEffect(() => form.current?.querySelector<HTMLElement>('input:not([readonly]), textarea')?.focus(), []);
  useEffect(() => form.current?.querySelector<HTMLElement>('[aria-invalid=true]')?.focus(), [tries]);

  const isNew = revision === undefined;
  const taken = isNew ? status.outline.services : [];
  const { service, faults } = checkDraft(draft, taken);
  const checks: Checks = {
    faultOf: (id) => (tries > 0 || touched.includes(id) ? faults.find(({ field }) => field === id)?.text : undefined),
    touch: (id) => setTouched((others) => [...new Set(others).add(id)]),
  };
  const isChanged = (yaml ?? yamlOf(draft)) !== yamlOf(first);
  useLayoutEffect(
    () => keepForm(isChanged ? { editing: { from, revision, opener }, draft, yaml } : undefined),
    [isChanged, draft, yaml],
  );
  const current = status.services.find(({ name }) => name === first.name);

  function readYaml(text: string): Service {
    const read = parseServiceFile(text, 'The YAML');
    if (taken.includes(read.name))
      throw new EdgetideError('conflict', `There already is a service ${read.name}.`, 'Choose another name.');
    if (!isNew && read.name !== first.name)
      throw new EdgetideError('invalid', `The name must stay ${first.name}.`, 'For another name, make a copy.');
    return read;
  }

  async function switchView(): Promise<void> {
    if (yaml === undefined) return buildNameFaults(draft).length > 0 ? setTries(tries + 1) : setYaml(yamlOf(draft));
    if (yaml !== yamlOf(draft)) setDraft(draftOf(readYaml(yaml)));
    setYaml(undefined);
  }

  async function apply(): Promise<void> {
    const wanted = yaml === undefined ? service : readYaml(yaml);
    if (!wanted) return setTries(tries + 1);
    onApplied(await api<Applied>(`/services/${wanted.name}`, 'PUT', wanted));
  }

  return (
    <Card
      title={isNew ? 'Add a service' : `Change ${first.name}`}
      actions={
        <Button disabled={isBusy} onClick={() => run(switchView)}>
          {yaml === undefined ? 'Edit as YAML' : 'Edit as a form'}
        </Button>
      }
    >
      <form
        ref={form}
        class="et-stack"
        onSubmit={(event) => {
          event.preventDefault();
          run(apply);
        }}
      >
        {!from && taken.length > 0 && (
          <p class="et-muted">To start from a service that works, cancel and press its Copy.</p>
        )}
        {yaml === undefined ? (
          <ServiceFields {...{ draft, isNew, runtimes, checks }} interval={status.interval} onChange={setDraft} />
        ) : (
          <Labelled
            id="yaml"
            label="YAML"
            note="The same as a file for edgetide apply, except that a file’s text cannot come from a path. Comments are not stored."
            isWide
          >
            <textarea
              id="et-yaml"
              rows={Math.min(yaml.split('\n').length + 2, 30)}
              wrap="off"
              spellcheck={false}
              value={yaml}
              onInput={(event) => setYaml(event.currentTarget.value)}
            />
          </Labelled>
        )}
        {yaml === undefined &&
          faults
            .filter(({ field }) => field === undefined)
            .map(({ text }) => (
              <Notice key={text} tone="danger">
                {text}. Change that in the YAML view.
              </Notice>
            ))}
        {!isNew && !isBusy && current?.revision !== revision && (
          <Notice tone="warning">
            {first.name} has been {current ? 'changed' : 'deleted'} since you opened this form. Applying will undo that.
          </Notice>
        )}
        <Failure error={error} />
        <div class="et-inline">
          <button type="submit" class="et-button et-primary" disabled={isBusy}>
            Apply
          </button>
          <Button onClick={onCancel} confirm={isChanged ? 'Discard what you have typed?' : undefined}>
            Cancel
          </Button>
        </div>
      </form>
    </Card>
  );
}
