// Node-RED's own form is the one login form, since it also serves every kind of adminAuth. This script runs in the
// editor. It makes that form lead back to the page that asked for it, and show again when the login ends.

import './login.css';
import { LOGIN_ENDED, SESSION_PATH, tokenKey } from '../../../lib/model/session.ts';
import { RED } from './editor-api.ts';
import { explainLogins, isFormOpen } from './form.ts';
import { takeLinkToken } from './link-token.ts';
import { takeNextPage } from './next-page.ts';

const CHECK_MS = 3000;
const NO_COOKIE =
  'This browser does not keep the login’s cookie, so that page cannot open. Allow cookies, or open it outside a frame.';

takeLinkToken();
const query = new URLSearchParams(location.search);
const leaveForNextPage = takeNextPage(query);
let watchTimer: number | undefined;

/** The editor itself would only say that it has lost its connection. The form opens in place, so no edit is lost. */
function checkLogin(): void {
  if (isFormOpen() || document.hidden) return;
  $.ajax(SESSION_PATH).fail((reply) => {
    if (!reply.getResponseHeader('www-authenticate') || isFormOpen()) return;
    const user = RED.settings.user?.username;
    // The editor builds its menus for one user.
    RED.user.login(() => RED.settings.refreshSettings(() => RED.settings.user?.username !== user && location.reload()));
  });
}

/** The answer that holds the settings also sets the cookie, which the next page needs. */
async function onSettings(): Promise<void> {
  watchTimer ??= window.setInterval(checkLogin, CHECK_MS);
  if (!leaveForNextPage) return;
  if (RED.settings.user?.anonymous) RED.user.login(() => RED.settings.refreshSettings(() => undefined));
  // An icon needs only the cookie. Without this test, the next page and the form would send the browser to and fro.
  else if ((await fetch('icons/node-red/inject.svg', { cache: 'no-store' })).status !== 401) leaveForNextPage();
  else RED.notify(NO_COOKIE, { type: 'error', fixed: true });
}

explainLogins(() => {
  const { user } = RED.settings;
  const hadLogin = user ? !user.anonymous : query.has('ended') || RED.settings.get('auth-tokens');
  return hadLogin ? `${LOGIN_ENDED} Log in again.` : '';
});
$(document).on('ajaxSuccess', (_event, _reply, { url }: JQuery.AjaxSettings) => {
  if (url?.split('?')[0] === 'settings') void onSettings();
});
// Another tab has logged in or out.
window.addEventListener('storage', ({ key, newValue }) => {
  if (key !== tokenKey(location.pathname)) return;
  if (watchTimer !== undefined) checkLogin();
  else if (newValue) location.reload();
});
