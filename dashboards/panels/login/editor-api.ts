/// <reference types="jquery" />

export type LoginArguments = [done: () => void] | [options: object, done: () => void];

/** The part of the editor's `RED` that logging in uses. */
interface EditorApi {
  settings: {
    user?: { username?: string; anonymous?: boolean };
    get(key: string): unknown;
    refreshSettings(done: () => void): void;
  };
  user: { login(...args: LoginArguments): void };
  notify(text: string, options: object): void;
}

export const { RED } = window as unknown as { RED: EditorApi };
