import type { VNode } from 'preact';
import { type Checks, Field, Labelled } from './field.tsx';
import { type FrontDraft, type FrontField, SUPPLIED } from './front-draft.ts';

interface Props {
  draft: FrontDraft;
  checks: Checks;
  onChange(changes: Partial<FrontDraft>): void;
}

const TLS = { '': 'None', auto: 'Automatic', [SUPPLIED]: 'My own certificate' };
const PROTOCOLS = { '': 'By port and TLS', http: 'HTTP', tcp: 'TCP' };
const PROXY_PROTOCOL = { '': 'Default (off)', true: 'On', false: 'Off' };

export function FrontFields({ draft, checks, onChange }: Props): VNode {
  const text = (id: FrontField, label: string, hint: string): VNode => (
    <Field {...{ id, label, hint, checks }} value={draft[id]} onInput={(value) => onChange({ [id]: value })} />
  );
  function choice(id: FrontField, label: string, hint: string, options: Record<string, string>): VNode {
    const fault = checks.faultOf(id);
    return (
      <Labelled id={id} label={label} note={fault ? `It ${fault}.` : hint}>
        <select
          id={`et-${id}`}
          aria-invalid={fault !== undefined}
          aria-describedby={`et-${id}-note`}
          value={draft[id]}
          onChange={(event) => onChange({ [id]: event.currentTarget.value })}
          onBlur={() => checks.touch(id)}
        >
          {Object.entries(options).map(([value, words]) => (
            <option key={value} value={value}>
              {words}
            </option>
          ))}
        </select>
      </Labelled>
    );
  }
  return (
    <fieldset class="et-fields">
      <legend>Clients</legend>
      {text('hostnames', 'Domains', 'Its hostnames, such as example.com, www.example.com')}
      {choice('tls', 'TLS', 'Ended on a forwarded host', TLS)}
      {draft.tls === SUPPLIED && text('certificate', 'Certificate', 'The secret that holds its chain')}
      {draft.tls === SUPPLIED && text('key', 'Key', 'The secret that holds its key')}
      {choice('protocol', 'Protocol', 'HTTP, unless set, on port 80 or with TLS', PROTOCOLS)}
      {choice('proxyProtocol', 'PROXY header', 'Tells an instance its client’s address', PROXY_PROTOCOL)}
    </fieldset>
  );
}
