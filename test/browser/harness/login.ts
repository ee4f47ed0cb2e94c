import { PASSWORD } from '../../access/requests.ts';

export const loginForm = (page) => page.locator('#node-dialog-login');

/** Fills in the login form, once `page` shows it. */
export async function submitLogin(page, user, password = PASSWORD) {
  await page.locator('#node-dialog-login-username').fill(user);
  await page.locator('#node-dialog-login-password').fill(password);
  await page.locator('#node-dialog-login-password').press('Enter');
}

/** Returns the status of a call that the page makes with no token: with only what the browser adds by itself. */
export function statusWithoutToken(page, url, method = 'GET') {
  return page.evaluate(async ([url, method]) => (await fetch(url, { method })).status, [String(url), method]);
}
