import type { Draft } from './draft.ts';
import type { Editing } from './editing.ts';

/** A form in which something has been typed. */
interface Unapplied {
  editing: Editing;
  draft: Draft;
  /** Set while the YAML view is open. */
  yaml?: string;
}

/** It outlives the page's panel, but is never stored, since a service's environment may hold a password. */
let kept: Unapplied | undefined;

const askFirst = (event: Event): void => event.preventDefault();

export function unappliedForm(): Unapplied | undefined {
  return kept;
}

/** Keeps the form while other pages are shown, and has the browser ask before the document goes. */
export function keepForm(form: Unapplied | undefined): void {
  kept = form;
  if (form) addEventListener('beforeunload', askFirst);
  else removeEventListener('beforeunload', askFirst);
}
