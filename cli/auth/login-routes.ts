import express, { type Request, type Response, type Router } from 'express';
import type { OwnDirectory } from './own-directory.ts';
import type { PasswordDoor } from './password-door.ts';
import { refuse } from './refusal.ts';
import { SESSION_SECONDS } from './sessions.ts';

/**
 * Answers the editor's login form and its "Logout" in Node-RED's place. Its own sessions outlive a change of
 * password, and its own brake lets any stranger lock a user out.
 */
export function loginRoutes(directory: OwnDirectory, door: PasswordDoor): Router {
  async function logIn({ body: { username, password }, socket }: Request, response: Response): Promise<void> {
    const caller =
      typeof username === 'string' && typeof password === 'string'
        ? await door.tryPassword(socket.remoteAddress ?? '', username, password, performance.now())
        : undefined;
    const token = caller && directory.beginSession(caller);
    response.set('cache-control', 'no-store');
    if (token) response.json({ access_token: token, expires_in: SESSION_SECONDS, token_type: 'Bearer' });
    else response.status(403).json({ error: 'invalid_grant', error_description: 'Wrong user or password.' });
  }

  const parsers = [express.json({ limit: '4kb' }), express.urlencoded({ limit: '4kb', extended: false })];
  return express
    .Router()
    .post('/auth/token', parsers, (request: Request, response: Response) => {
      logIn(request, response).catch((error: unknown) => refuse(response, error));
    })
    .post('/auth/revoke', parsers, ({ body }: Request, response: Response) => {
      directory.endSession(String(body.token));
      response.end();
    });
}
