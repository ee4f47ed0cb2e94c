import type { Applied, StatusPart } from '../../../lib/model/api-wire.ts';
import type { Service } from '../../../lib/model/service.ts';

/** What the form starts from. */
export interface Editing {
  /** Undefined for a blank form. */
  from?: Service;
  /** The revision of the service being changed. Undefined when one is being added. */
  revision?: number;
  /** The ID of the button that opened the form, which has the focus again if it is cancelled. */
  opener: string;
}

export interface EditorProps extends Editing {
  status: StatusPart;
  onApplied(applied: Applied): void;
  onCancel(): void;
}

export const BUTTONS = { add: 'et-add-service', change: 'et-change-service', copy: 'et-copy-service' } as const;

/** Returns the ID of the button that opens a service's row. */
export function openerOf(service: string): string {
  return `et-service-${service}-row`;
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
