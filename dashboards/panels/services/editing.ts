import type { Applied, Status } from '../../../lib/model/api-wire.ts';
import type { Service } from '../../../lib/model/service.ts';

/** What the form starts from. */
export interface Editing {
  /** Undefined for a blank form. */
  from?: Service;
  /** The revision of the service being changed. Undefined when one is being added. */
  revision?: number;
}

export interface EditorProps extends Editing {
  status: Status;
  onApplied(applied: Applied): void;
  onCancel(): void;
}

export function copyOf(service: Service, taken: readonly string[]): Service {
  // This leaves room for the number within the 48 characters of a name.
  const stem = service.name.slice(0, 42);
  let number = 2;
  while (taken.includes(`${stem}-${number}`)) number++;
  // A host name belongs to one service.
  const { hostnames: _, ...shared } = service;
  return { ...shared, name: `${stem}-${number}` };
}
