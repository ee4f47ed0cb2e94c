import type { ErrorBody } from '../../../lib/model/error-wire.ts';
import { type LoginArguments, RED } from './editor-api.ts';

export function isFormOpen(): boolean {
  return $('#node-dialog-login').length > 0;
}

function failureText({ status, responseJSON: body }: JQuery.jqXHR): string {
  if (status === 0) return 'The orchestrator does not answer. Check that it runs.';
  if (body?.error === 'invalid_grant') return 'Wrong user or password.';
  const { problem, remedy }: Partial<ErrorBody['error']> = body?.error ?? {};
  if (problem) return `${problem} ${remedy}`;
  // Under adminAuth, Node-RED gives its own wait here.
  return body?.error_description ?? `The orchestrator answered ${status}. Look at its log.`;
}

/** Makes the form say why it has opened, and why a login failed. By itself it only ever says "Login failed". */
export function explainLogins(whyOpened: () => string): void {
  const note = $('<p id="edgetide-login-note" role="alert">');
  const open = RED.user.login;
  let waiting: (() => void)[] = [];
  RED.user.login = (...args: LoginArguments): void => {
    const [options, done] = args.length === 1 ? [{}, ...args] : args;
    // The editor's socket asks for a login too, and must not open a second form.
    if (isFormOpen()) {
      waiting.push(done);
      return;
    }
    waiting = [done];
    open(options, () => {
      for (const goOn of waiting) goOn();
    });
    note.text(whyOpened()).insertBefore('#node-dialog-login-fields');
    note.closest('.ui-dialog').find('.ui-dialog-title').text('Log in to Edgetide');
  };
  $(document).on('ajaxError', (_event, reply: JQuery.jqXHR, { url }: JQuery.AjaxSettings) => {
    if (url === 'auth/token') note.text(failureText(reply));
  });
}
