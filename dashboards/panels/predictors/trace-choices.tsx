import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { TraceOptions } from '../../../lib/model/trace-options.ts';
import { Button, Select } from '../parts/index.tsx';
import { TRACE_CHOICES, type TraceChoice } from './trace-words.ts';

const CHOICES = Object.keys(TRACE_CHOICES) as TraceChoice[];
const FROM_FILE = 'from the file';

interface FieldProps {
  choice: TraceChoice;
  value: string;
  /** The file's series, once the reader has listed them. */
  series?: string[];
  onInput(value: string): void;
}

function Field({ choice, value, series, onInput }: FieldProps): VNode {
  const { label, hint, values, isSeconds } = TRACE_CHOICES[choice];
  const options = choice === 'series' ? series && [...series, 'sum'] : values && Object.entries(values);
  const control = { id: `et-trace-${choice}`, 'aria-describedby': `et-trace-${choice}-note`, value };
  return (
    <div class="et-field">
      <label for={control.id}>{label}</label>
      {options ? (
        <Select {...control} options={[['', FROM_FILE], ...options]} onChoose={onInput} />
      ) : (
        <input
          {...control}
          {...(isSeconds ? ({ type: 'number', step: 'any' } as const) : ({ type: 'text' } as const))}
          placeholder={FROM_FILE}
          onInput={(event) => onInput(event.currentTarget.value)}
        />
      )}
      <small id={control['aria-describedby']}>{hint}</small>
    </div>
  );
}

interface TraceChoicesProps {
  name: string;
  series?: string[];
  isOpen: boolean;
  disabled: boolean;
  onReplay(options: TraceOptions): void;
}

/** Asks for what an uploaded file leaves unclear. */
export function TraceChoices({ name, series, isOpen, disabled, onReplay }: TraceChoicesProps): VNode {
  const [typed, setTyped] = useState<Partial<Record<TraceChoice, string>>>({});
  function onSubmit(event: Event): void {
    event.preventDefault();
    const given = CHOICES.flatMap((choice) => {
      const text = typed[choice]?.trim();
      return text ? [[choice, TRACE_CHOICES[choice].isSeconds ? Number(text) : text]] : [];
    });
    onReplay(Object.fromEntries(given));
  }
  return (
    <details class="et-card et-trace-choices" open={isOpen}>
      <summary>How to read {name}</summary>
      <form onSubmit={onSubmit}>
        <div class="et-fields">
          {CHOICES.map((choice) => (
            <Field
              key={choice}
              choice={choice}
              value={typed[choice] ?? ''}
              series={series}
              onInput={(value) => setTyped((old) => ({ ...old, [choice]: value }))}
            />
          ))}
        </div>
        <Button disabled={disabled}>Replay with these choices</Button>
      </form>
    </details>
  );
}
